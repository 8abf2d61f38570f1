"""Gives resource variables, as in Keras layers and on TPUs, their `initialized_value()` back."""

import tensorflow.compat.v1 as tf
from tensorflow.python.ops.resource_variable_ops import BaseResourceVariable

from estimators.compat import patches


def repair() -> None:
    why = "A resource variable's `initialized_value()` now raises NotImplementedError."
    patches.replace(
        BaseResourceVariable, "initialized_value", tf.Variable.initialized_value, group="required", reason=why
    )
