"""The independently recurrent cells, in which a unit sees only its own state."""

from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat.contrib.rnn.base import (
    Activation,
    LayerRNNCell,
    LSTMStateTuple,
    SizedCell,
    blend,
    next_memory,
)
from estimators.compat.contrib.sequence_math import depth_of

_Gates = Callable[[tf.Tensor, tf.Tensor], list[tf.Tensor]]


class _IndependentCell(SizedCell, LayerRNNCell):
    def __init__(
        self,
        state_size: Any,
        num_units: int,
        activation: Activation | None,
        reuse: Any,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        **layer: Any,
    ) -> None:
        super().__init__(state_size, num_units, reuse, **layer)
        self._num_units, self._activation = num_units, activation or tf.tanh
        self._kernel_initializer, self._bias_initializer = kernel_initializer, bias_initializer

    def _add_gates(
        self, inputs_shape: Any, count: int, folder: str = "", kernel_name: str = "kernel_w", bias: float = 0
    ) -> _Gates:
        """Makes the variables of `count` gates, and returns the function of (inputs, h) that uses them."""
        width = count * self._num_units
        kernel = self.add_weight(
            folder + kernel_name, [depth_of(inputs_shape), width], initializer=self._kernel_initializer
        )
        own = self.add_weight(
            f"{folder}kernel_u", [1, width], initializer=tf.random_uniform_initializer(-1, 1)
        )
        biases = self.add_weight(
            f"{folder}bias", [width], initializer=self._bias_initializer or tf.constant_initializer(bias)
        )
        return lambda inputs, h: tf.split(
            tf.matmul(inputs, kernel) + tf.tile(h, [1, count]) * own + biases, count, 1
        )


class IndRNNCell(_IndependentCell):
    """The plain independently recurrent cell."""

    def __init__(
        self,
        num_units: int,
        activation: Activation | None = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(num_units, num_units, activation, reuse, name=name, dtype=dtype)

    def build(self, inputs_shape: tf.TensorShape) -> None:
        self._gates = self._add_gates(inputs_shape, 1)
        self.built = True

    def call(self, inputs: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        h = self._activation(*self._gates(inputs, state))
        return h, h


class IndyGRUCell(_IndependentCell):
    """The independently recurrent GRU."""

    def __init__(
        self,
        num_units: int,
        activation: Activation | None = None,
        reuse: Any = None,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: str | None = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(
            num_units,
            num_units,
            activation,
            reuse,
            kernel_initializer,
            bias_initializer,
            name=name,
            dtype=dtype,
        )

    def build(self, inputs_shape: tf.TensorShape) -> None:
        self._gates = self._add_gates(inputs_shape, 2, "gates/", bias=1)
        self._candidate = self._add_gates(inputs_shape, 1, "candidate/", kernel_name="kernel")
        self.built = True

    def call(self, inputs: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        reset, update = self._gates(inputs, state)
        h = blend(update, state, self._activation(*self._candidate(inputs, tf.sigmoid(reset) * state)))
        return h, h


class IndyLSTMCell(_IndependentCell):
    """The independently recurrent LSTM."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        activation: Activation | None = None,
        reuse: Any = None,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: str | None = None,
        dtype: Any = None,
    ) -> None:
        sizes = LSTMStateTuple(num_units, num_units)
        super().__init__(
            sizes, num_units, activation, reuse, kernel_initializer, bias_initializer, name=name, dtype=dtype
        )
        self._forget_bias = forget_bias

    def build(self, inputs_shape: tf.TensorShape) -> None:
        self._gates = self._add_gates(inputs_shape, 4)
        self.built = True

    def call(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        c, h = state
        i, j, f, o = self._gates(inputs, h)
        c = next_memory(c, i, self._activation(j), f + self._forget_bias)
        h = self._activation(c) * tf.sigmoid(o)
        return h, LSTMStateTuple(c, h)
