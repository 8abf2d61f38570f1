"""The base classes of the cells, and the pieces that they are made of.

A cell's variable scope is named after its class, so class names are checkpoint keys.
"""

import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import tensorflow.compat.v1 as tf

Activation = Callable[[tf.Tensor], tf.Tensor]

RNNCell: TypeAlias = tf.nn.rnn_cell.RNNCell
LSTMStateTuple = tf.nn.rnn_cell.LSTMStateTuple
# The base of cells that make their variables in `build`. It is in RNNCell's file, but not public.
LayerRNNCell: Any = sys.modules[RNNCell.__module__].LayerRNNCell


class SizedCell(RNNCell):
    """A cell whose sizes are known when it is made."""

    def __init__(self, state_size: Any, output_size: Any, reuse: Any = None, **layer: Any) -> None:
        super().__init__(_reuse=reuse, **layer)
        self._state_size, self._output_size = state_size, output_size

    @property
    def state_size(self) -> Any:
        return self._state_size

    @property
    def output_size(self) -> Any:
        return self._output_size


def zeros_variable(name: str, size: int, dtype: Any) -> tf.Variable:
    """Returns a vector of the current scope that starts at zero."""
    return tf.get_variable(name, [size], dtype, tf.zeros_initializer())


def sharded_matrix(name: str, rows: int, columns: int, dtype: Any, num_shards: int) -> Any:
    """Returns a matrix whose rows are stored in the variables `name_0`, `name_1` and so on."""
    if num_shards > rows:
        raise ValueError(f"{name} has {rows} rows, which is too few for {num_shards} shards.")
    heights = [len(range(shard, rows, num_shards)) for shard in range(num_shards)]
    shards = [tf.get_variable(f"{name}_{i}", [height, columns], dtype) for i, height in enumerate(heights)]
    return tf.concat(shards, 0)


def clipped(values: tf.Tensor, limit: float | None) -> tf.Tensor:
    """Returns the values within plus and minus `limit`, if there is one."""
    return values if limit is None else tf.clip_by_value(values, -limit, limit)


def blend(gate: tf.Tensor, old: tf.Tensor, new: tf.Tensor) -> tf.Tensor:
    """Keeps the fraction sigmoid(gate) of `old`, and takes the rest from `new`."""
    kept = tf.sigmoid(gate)
    return kept * old + (1 - kept) * new


def next_memory(c: tf.Tensor, input_gate: tf.Tensor, update: tf.Tensor, forget_gate: tf.Tensor) -> tf.Tensor:
    """Returns an LSTM's new c, given its gates before the sigmoid."""
    return c * tf.sigmoid(forget_gate) + tf.sigmoid(input_gate) * update
