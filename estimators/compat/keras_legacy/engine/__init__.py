"""Keras 2.2.4's layers, models and training loops, as TF1 graphs."""
