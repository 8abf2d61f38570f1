"""The cells whose state is one matrix: the block GRU, and its simpler relatives."""

from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat.contrib.rnn.base import Activation, LayerRNNCell, SizedCell, blend
from estimators.compat.contrib.sequence_math import depth_of, linear


class GRUBlockCell(SizedCell, LayerRNNCell):
    """A GRU, with variable names of its own."""

    _VARIABLE_NAMES = ("w_ru", "b_ru", "w_c", "b_c")

    def __init__(
        self,
        num_units: int | None = None,
        cell_size: int | None = None,
        reuse: Any = None,
        name: str = "gru_cell",
    ) -> None:
        if (num_units is None) == (cell_size is None):
            raise ValueError("Pass either num_units or its older name, cell_size, but not both.")
        super().__init__(num_units or cell_size, num_units or cell_size, reuse, name=name)

    def build(self, input_shape: tf.TensorShape) -> None:
        units = self.output_size
        rows = depth_of(input_shape) + units
        gate_kernel, gate_bias, candidate_kernel, candidate_bias = self._VARIABLE_NAMES
        self._gate_kernel = self.add_weight(gate_kernel, [rows, 2 * units])
        self._gate_bias = self.add_weight(gate_bias, [2 * units], initializer=tf.ones_initializer())
        self._candidate_kernel = self.add_weight(candidate_kernel, [rows, units])
        self._candidate_bias = self.add_weight(candidate_bias, [units], initializer=tf.zeros_initializer())
        self.built = True

    def call(self, inputs: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        gates = tf.nn.xw_plus_b(tf.concat([inputs, state], 1), self._gate_kernel, self._gate_bias)
        reset, update = tf.split(gates, 2, 1)
        seen = tf.concat([inputs, state * tf.sigmoid(reset)], 1)
        h = blend(update, state, tf.tanh(tf.nn.xw_plus_b(seen, self._candidate_kernel, self._candidate_bias)))
        return h, h


class GRUBlockCellV2(GRUBlockCell):
    """A GRU, with the variable names of `GRUCell`."""

    _VARIABLE_NAMES = ("gates/kernel", "gates/bias", "candidate/kernel", "candidate/bias")


class UGRNNCell(SizedCell):
    """A plain recurrent cell with an update gate."""

    def __init__(
        self,
        num_units: int,
        initializer: Any = None,
        forget_bias: float = 1.0,
        activation: Activation = tf.tanh,
        reuse: Any = None,
    ) -> None:
        super().__init__(num_units, num_units, reuse)
        self._initializer, self._forget_bias, self._activation = initializer, forget_bias, activation

    def call(self, inputs: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        both = linear([inputs, state], 2 * self.output_size, bias=True, kernel_initializer=self._initializer)
        gate, candidate = tf.split(both, 2, 1)
        h = blend(gate + self._forget_bias, state, self._activation(candidate))
        return h, h


class IntersectionRNNCell(SizedCell):
    """A cell with one gate through time and another through depth, from its input to its output."""

    def __init__(
        self,
        num_units: int,
        num_in_proj: int | None = None,
        initializer: Any = None,
        forget_bias: float = 1.0,
        y_activation: Activation = tf.nn.relu,
        reuse: Any = None,
    ) -> None:
        super().__init__(num_units, num_units, reuse)
        self._num_input_proj, self._initializer = num_in_proj, initializer
        self._forget_bias, self._y_activation = forget_bias, y_activation

    def call(self, inputs: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        units = self.output_size
        if (depth := depth_of(inputs.shape)) != units:
            if not self._num_input_proj:
                raise ValueError(
                    f"The inputs have {depth} features and the cell has {units} units. "
                    f"Pass num_in_proj={units} to project them."
                )
            with tf.variable_scope("in_projection"):
                inputs = linear(inputs, units, bias=True, kernel_initializer=self._initializer)
        joined = linear([inputs, state], 4 * units, bias=True, kernel_initializer=self._initializer)
        time_gate, h, depth_gate, y = tf.split(joined, 4, 1)
        output = blend(depth_gate + self._forget_bias, inputs, self._y_activation(y))
        return output, blend(time_gate + self._forget_bias, state, tf.tanh(h))


class SRUCell(SizedCell, LayerRNNCell):
    """The simple recurrent unit, whose gates depend on the input alone."""

    def __init__(
        self,
        num_units: int,
        activation: Activation | None = None,
        reuse: Any = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, num_units, reuse, name=name, **kwargs)
        self._activation = activation or tf.tanh

    def build(self, inputs_shape: tf.TensorShape) -> None:
        self._kernel = self.add_weight("kernel", [depth_of(inputs_shape), 4 * self.output_size])
        self._bias = self.add_weight("bias", [2 * self.output_size], initializer=tf.zeros_initializer())
        self.built = True

    def call(self, inputs: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        candidate, forget, reset, highway = tf.split(tf.matmul(inputs, self._kernel), 4, 1)
        forget_bias, reset_bias = tf.split(self._bias, 2)
        c = blend(forget + forget_bias, state, candidate)
        return blend(reset + reset_bias, self._activation(c), highway), c
