"""The Object Detection API's `pipeline.config`: its schema, and the typed settings made from it."""
