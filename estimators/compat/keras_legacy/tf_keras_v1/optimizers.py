"""The optimizers of `tf.contrib.keras` and `tensorflow.python.keras`, which are older than `tf.keras`'s."""

import functools
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat.keras_legacy import tf_keras_source
from estimators.compat.keras_legacy.tf_keras_v1 import patching


def apply() -> None:
    """Nothing orders the write of Nadam's momentum schedule after its reads, and now the write may win."""
    nadam = tf_keras_source.module("optimizers.optimizer_v1").Nadam
    original = nadam.get_updates

    @functools.wraps(original)
    def get_updates(self: Any, loss: Any, params: Any) -> list[Any]:
        (schedule, new_value), *steps = original(self, loss, params)
        with tf.control_dependencies(steps):
            self.updates[0] = (schedule, tf.identity(new_value))
        return self.updates

    why = "A step of the older Nadam read its momentum schedule before it wrote it."
    patching.replace(nadam, "get_updates", get_updates, reason=why)
