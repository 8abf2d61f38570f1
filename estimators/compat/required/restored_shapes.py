"""Makes `Saver.restore` refuse a tensor of another shape, as it did with TF1's default variables.

TF2's default, the resource variable, takes any shape, so a changed model would run on the old weights.
"""

import functools
from collections.abc import Mapping
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.ops.resource_variable_ops import is_resource_variable

from estimators.compat import patches
from estimators.errors import first_few

_WHY = "Variables are now resource variables, which `Saver.restore` would give a tensor of any shape."


def repair() -> None:
    original = tf.train.Saver.restore

    @functools.wraps(original)
    def restore(saver: Any, sess: tf.Session, save_path: str) -> None:
        original(saver, sess, save_path)  # First, for its own errors.
        if tf.resource_variables_enabled() and _shapes_to_restore(saver):
            check(saver, tf.train.NewCheckpointReader(save_path).get_variable_to_shape_map(), save_path)

    patches.replace(tf.train.Saver, "restore", restore, group="required", reason=_WHY)


def check(saver: Any, stored: Mapping[str, list[int]], save_path: str) -> None:
    """Raises TF1's InvalidArgumentError if a stored shape is not that of the saver's variable."""
    problems = [
        f"{name} has shape {stored[name]} there and {shape} here"
        for name, shape in _shapes_to_restore(saver).items()
        if stored.get(name, shape) != shape
    ]
    if problems:
        raise tf.errors.InvalidArgumentError(
            None, None, f"Restoring from checkpoint {save_path} failed: {first_few(problems, 3, '; ')}."
        )


def _shapes_to_restore(saver: Any) -> dict[str, list[int]]:
    """Leaves out the variables that may change shape, and partitioned ones, which TensorFlow checks."""
    given = None if saver._reshape else saver._var_list
    if not isinstance(given, Mapping):
        given = {each.name.removesuffix(":0"): each for each in given or () if is_resource_variable(each)}
    return {
        name: variable.shape.as_list()
        for name, variable in given.items()
        if is_resource_variable(variable)
        and variable.shape.is_fully_defined()
        and getattr(variable, "_validate_shape", True)
        and not getattr(variable, "_save_slice_info", None)
    }
