"""The object detection commands."""
