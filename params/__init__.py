"""Typed settings and their file formats. Nothing here imports TensorFlow, so mistakes show at once."""
