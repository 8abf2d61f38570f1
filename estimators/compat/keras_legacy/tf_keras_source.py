"""The private modules of the Keras 2 behind `tf.keras`: `tf_keras.src`, or on TensorFlow 2.15 `keras.src`."""

import importlib
from typing import Any

import tensorflow.compat.v1 as tf


def module(path: str) -> Any:
    root = tf.keras.backend.get_uid.__module__.removesuffix(".backend")
    return importlib.import_module(f"{root}.{path}")
