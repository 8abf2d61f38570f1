"""What TF1 programs use, and has since been removed, in Python and the libraries around TensorFlow."""
