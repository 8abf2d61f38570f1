"""Object detection, with the configs, records and checkpoints of the TF1 Object Detection API."""
