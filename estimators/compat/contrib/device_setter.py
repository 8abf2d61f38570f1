"""`tf.contrib.training`'s `ps_strategy` for `tf.train.replica_device_setter`."""

from collections.abc import Callable

import tensorflow.compat.v1 as tf


class GreedyLoadBalancingStrategy:
    """Gives each variable to the parameter server that has the least load so far."""

    def __init__(self, num_tasks: int, load_fn: Callable[[tf.Operation], float]) -> None:
        self._loads, self._load_fn = [0.0] * num_tasks, load_fn

    def __call__(self, op: tf.Operation) -> int:
        task = self._loads.index(min(self._loads))
        self._loads[task] += self._load_fn(op)
        return task


def byte_size_load_fn(op: tf.Operation) -> int:
    """Returns the size in bytes of an op's only output."""
    (output,) = op.outputs
    shape = output.shape if output.shape.is_fully_defined() else tf.TensorShape(op.get_attr("shape"))
    shape.assert_is_fully_defined()
    return shape.num_elements() * output.dtype.size
