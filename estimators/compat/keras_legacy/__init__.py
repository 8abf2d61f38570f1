"""Keras 2.2.4 for `tf1-run`, and in `tf_keras_v1` the `tf.keras` of TensorFlow 1.15.

Importing this package loads nothing else. docs/keras-legacy.md says what it supplies.
"""
