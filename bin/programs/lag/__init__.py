"""The LAG commands."""
