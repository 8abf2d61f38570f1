"""Gives `slim.batch_norm` the layer that it is built on."""

import importlib

import tensorflow.compat.v1 as tf
from tensorflow.python.layers import normalization

from estimators.compat import patches

_BATCH_NORM = "`slim.batch_norm` loads its layer from a path that no tf-keras wheel has."


def repair() -> None:
    layers = importlib.import_module(tf.layers.BatchNormalization.__module__)
    patches.replace(normalization, "normalization", layers, group="required", reason=_BATCH_NORM)
