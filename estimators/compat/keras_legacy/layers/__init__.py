"""The built-in layers of Keras 2.2.4."""
