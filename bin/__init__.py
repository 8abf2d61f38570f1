"""The commands. Each is run as `python -m bin.<name>`, and imports TensorFlow only after its flags."""
