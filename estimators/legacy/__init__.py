"""Running programs that were written for TensorFlow 1, unchanged. Importing this loads no TensorFlow."""
