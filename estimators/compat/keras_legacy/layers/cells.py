"""Recurrent cells: one time step each."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import tensorflow.compat.v1 as tf

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy.api import conv_utils
from estimators.compat.keras_legacy.engine import base_layer
from estimators.compat.keras_legacy.generic_utils import has_arg
from estimators.compat.keras_legacy.layers.convolutional import WINDOW, Windowed
from estimators.compat.keras_legacy.layers.declared import REQUIRED, Declared, initializers_of, penalties_of

WEIGHTS = ("kernel", "recurrent", "bias")
_START = {"use_bias": True, **initializers_of(*WEIGHTS)}
_GATED = {"activation": "tanh", "recurrent_activation": "hard_sigmoid", **_START}
_END = {**penalties_of(*WEIGHTS, activity=False), "dropout": 0.0, "recurrent_dropout": 0.0}


def _generate_dropout_mask(ones: Any, rate: float, training: Any = None, count: int = 1) -> Any:
    masks = [K.in_train_phase(lambda: K.dropout(ones, rate), ones, training) for _ in range(count)]
    return masks if count > 1 else masks[0]


def state_sizes(cell: Any) -> list[Any]:
    return list(cell.state_size) if hasattr(cell.state_size, "__len__") else [cell.state_size]


def output_size(cell: Any) -> Any:
    return getattr(cell, "output_size", None) or state_sizes(cell)[0]


class _Cell(Declared):
    """Keeps the matrices of all gates side by side, in `kernel` and `recurrent_kernel`."""

    _gates: ClassVar[str]  # A letter for each gate, in the order of the columns.
    _states: ClassVar[int] = 1
    _dropout_mask: Any = None
    _recurrent_dropout_mask: Any = None
    implementation = 1  # With 1, each gate has a dropout mask of its own.

    def _configure(self) -> None:
        self.state_size = self.units if self._states == 1 else (self.units,) * self._states
        self.output_size = self.units

    def build(self, input_shape: Any) -> None:
        self._add_weights([self._size_of_axis(input_shape, -1)], [self.units])

    def _add_weights(self, inputs: Sequence[int], states: Sequence[int]) -> None:
        width = self.units * len(self._gates)
        self.kernel = self._weight("kernel", [*inputs, width])
        self.recurrent_kernel = self._weight("recurrent_kernel", [*states, width], "recurrent")
        self.bias = self._add_bias(width) if self.use_bias else None
        for name in ("kernel", "recurrent_kernel", "bias"):  # Subclasses use `kernel_i` and its kin.
            weight = getattr(self, name)
            parts = [None] * len(self._gates) if weight is None else tf.split(weight, len(self._gates), -1)
            vars(self).update({f"{name}_{gate}": part for gate, part in zip(self._gates, parts, strict=True)})
        self.built = True

    def _add_bias(self, width: int) -> Any:
        return self._weight("bias", [width])

    def _dropped(self, value: Any, recurrent: bool, training: Any) -> list[Any]:
        """Returns the value for each gate, or one for all. The masks are drawn at the first step."""
        name, rate = (
            ("_recurrent_dropout_mask", self.recurrent_dropout)
            if recurrent
            else ("_dropout_mask", self.dropout)
        )
        if not 0 < rate < 1:
            return [value]
        if getattr(self, name) is None:
            setattr(self, name, _generate_dropout_mask(K.ones_like(value), rate, training, len(self._gates)))
        masks = tf.nest.flatten(getattr(self, name))
        return [value * mask for mask in (masks[:1] if self.implementation == 2 else masks)]

    def _product(self, value: Any, kernel: Any, recurrent: bool) -> Any:
        return K.dot(value, kernel)

    def _by_gate(self, values: list[Any], recurrent: bool, axis: int = -1) -> list[Any]:
        name = "recurrent_kernel" if recurrent else "kernel"
        if len(values) == 1:
            return tf.split(self._product(values[0], getattr(self, name), recurrent), len(self._gates), axis)
        pairs = zip(values, self._gates, strict=True)
        return [self._product(value, getattr(self, f"{name}_{gate}"), recurrent) for value, gate in pairs]

    def _sums(self, inputs: Any, state: Any, training: Any, data_format: str = "channels_last") -> list[Any]:
        """Returns each gate's sum of the input, the state and the bias."""
        axis = 1 if data_format == "channels_first" else -1
        of_input = self._by_gate(self._dropped(inputs, False, training), False, axis)
        of_state = self._by_gate(self._dropped(state, True, training), True, axis)
        sums = [x + h for x, h in zip(of_input, of_state, strict=True)]
        if not self.use_bias:
            return sums
        biases = [getattr(self, f"bias_{gate}") for gate in self._gates]
        return [K.bias_add(each, bias, data_format) for each, bias in zip(sums, biases, strict=True)]

    def _result(self, training: Any, *states: Any) -> tuple[Any, list[Any]]:
        if training is None and self.dropout + self.recurrent_dropout > 0:
            states[0]._uses_learning_phase = True
        return states[0], list(states)


class SimpleRNNCell(_Cell):
    _gates, _arguments = "h", {"units": REQUIRED, "activation": "tanh", **_START, **_END}

    def call(self, inputs: Any, states: Any, training: Any = None) -> Any:
        return self._result(training, self.activation(*self._sums(inputs, states[0], training)))


class GRUCell(_Cell):
    _gates, _arguments = (
        "zrh",
        {"units": REQUIRED, **_GATED, **_END, "implementation": 1, "reset_after": False},
    )

    def _add_bias(self, width: int) -> Any:
        bias = self._weight("bias", [2, width] if self.reset_after else [width])
        both: Any = tf.unstack(bias) if self.reset_after else (bias, None)
        self.input_bias, self.recurrent_bias = both
        for name in ("input_bias", "recurrent_bias")[: 1 + self.reset_after]:
            vars(self).update(
                zip((f"{name}_{gate}" for gate in self._gates), tf.split(getattr(self, name), 3), strict=True)
            )
        return bias

    def _biased(self, values: list[Any], name: str) -> list[Any]:
        return [
            value + getattr(self, f"{name}_{gate}", 0.0)
            for value, gate in zip(values, self._gates, strict=True)
        ]

    def call(self, inputs: Any, states: Any, training: Any = None) -> Any:
        x_z, x_r, x_h = self._biased(
            self._by_gate(self._dropped(inputs, False, training), False), "input_bias"
        )
        dropped = self._dropped(states[0], True, training)
        # Without `reset_after`, the last of these three products is not used, and TensorFlow prunes it.
        by_gate = dropped if self.reset_after else (dropped * 3)[:3]
        h_z, h_r, h_h = self._biased(self._by_gate(by_gate, True), "recurrent_bias")
        update, reset = self.recurrent_activation(x_z + h_z), self.recurrent_activation(x_r + h_r)
        recalled = reset * h_h if self.reset_after else K.dot(reset * dropped[-1], self.recurrent_kernel_h)
        kept = dropped[0] if self.implementation == 2 else states[0]  # As in Keras, 2 drops from this too.
        return self._result(training, update * kept + (1 - update) * self.activation(x_h + recalled))


class LSTMCell(_Cell):
    _gates, _states = "ifco", 2
    _arguments = {"units": REQUIRED, **_GATED, "unit_forget_bias": True, **_END, "implementation": 1}

    def _add_bias(self, width: int, gates_before: int = 1) -> Any:
        def with_open_forget_gate(shape: Any) -> Any:
            before, after = (self.bias_initializer((count * self.units,)) for count in (gates_before, 2))
            return K.concatenate([before, K.constant(1, shape=[self.units]), after])

        initializer = with_open_forget_gate if self.unit_forget_bias else self.bias_initializer
        return self._weight("bias", [width], initializer=initializer)

    def call(self, inputs: Any, states: Any, training: Any = None) -> Any:
        i, f, c, o = self._sums(inputs, states[0], training, getattr(self, "data_format", "channels_last"))
        memory = self.recurrent_activation(f) * states[1] + self.recurrent_activation(i) * self.activation(c)
        return self._result(training, self.recurrent_activation(o) * self.activation(memory), memory)


class ConvLSTM2DCell(Windowed, LSTMCell):
    rank, _arguments = 2, {**WINDOW, **_GATED, "unit_forget_bias": True, **_END}

    def _configure(self) -> None:
        self.units = self.filters
        Windowed._configure(self)
        LSTMCell._configure(self)

    def build(self, input_shape: Any) -> None:
        self._add_weights([*self.kernel_size, self._channels(input_shape)], [*self.kernel_size, self.filters])
        self.kernel_shape = K.int_shape(self.kernel)

    def _product(self, value: Any, kernel: Any, recurrent: bool) -> Any:
        return K.conv2d(value, kernel, *(((1, 1), "same", self.data_format) if recurrent else self._window()))

    def _zero_state(self, inputs: Any) -> Any:
        sizes = [K.shape(inputs)[axis] for axis in (0, 2, 3, 4)]
        batch, spatial, _ = conv_utils.split_shape(sizes, self.data_format)
        return tf.zeros(
            conv_utils.join_shape(batch, self._output_sizes(spatial), self.filters, self.data_format),
            inputs.dtype,
        )


class _CuDNNCell(_Cell):
    """Stores its weights as the cuDNN layers did, and computes with plain ops, on any device."""

    activation, recurrent_activation = staticmethod(tf.tanh), staticmethod(tf.sigmoid)
    use_bias, dropout, recurrent_dropout = True, 0.0, 0.0

    def build(self, input_shape: Any) -> None:
        super().build(input_shape)
        for name in ("kernel", "recurrent_kernel"):
            # cuDNN reads each gate's matrix row by row as its transpose.
            stored = [getattr(self, f"{name}_{gate}") for gate in self._gates]
            read = [tf.transpose(tf.reshape(part, part.shape[::-1])) for part in stored]
            vars(self)[f"_plain_{name}"] = tf.concat(read, 1)
        self._input_bias, self._state_bias = tf.split(self.bias, 2)

    def _by_gate(self, values: list[Any], recurrent: bool, axis: int = -1) -> list[Any]:
        kernel, bias = (
            (self._plain_recurrent_kernel, self._state_bias)
            if recurrent
            else (self._plain_kernel, self._input_bias)
        )
        return tf.split(K.dot(values[0], kernel) + bias, len(self._gates), axis)

    def _sums(self, inputs: Any, state: Any, training: Any, data_format: str = "channels_last") -> list[Any]:
        return [
            x + h for x, h in zip(self._by_gate([inputs], False), self._by_gate([state], True), strict=True)
        ]


class _CuDNNGRUCell(_CuDNNCell, GRUCell):
    _arguments = {"units": REQUIRED, **initializers_of(*WEIGHTS), **penalties_of(*WEIGHTS, activity=False)}
    reset_after = True

    def _add_bias(self, width: int) -> Any:
        return self._weight("bias", [2 * width])


class _CuDNNLSTMCell(_CuDNNCell, LSTMCell):
    _arguments = {
        "units": REQUIRED,
        **initializers_of(*WEIGHTS),
        "unit_forget_bias": True,
        **penalties_of(*WEIGHTS, activity=False),
    }

    def _add_bias(self, width: int, gates_before: int = 5) -> Any:
        return super()._add_bias(2 * width, gates_before)


class StackedRNNCells(base_layer.Container):
    """Makes a list of cells act as one. Its states are theirs, in one flat list."""

    def __init__(self, cells: Sequence[Any], reverse_state_order: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.cells, self.reverse_state_order = cells, reverse_state_order

    def _parts(self) -> list[Any]:
        return [cell for cell in self.cells if isinstance(cell, base_layer.Layer)]

    def _state_order(self) -> list[int]:
        return sorted(range(len(self.cells)), reverse=self.reverse_state_order)

    @property
    def state_size(self) -> tuple[Any, ...]:
        return tuple(size for index in self._state_order() for size in state_sizes(self.cells[index]))

    @property
    def output_size(self) -> Any:
        return output_size(self.cells[-1])

    def build(self, input_shape: Any) -> None:
        shape, *constants = input_shape if isinstance(input_shape, list) else [input_shape]
        for cell in self.cells:
            if isinstance(cell, base_layer.Layer):
                cell.build([shape, *constants] if has_arg(cell.call, "constants") else shape)
            shape = (shape[0], output_size(cell))
        self.built = True

    def call(self, inputs: Any, states: Any, constants: Any = None) -> Any:
        given = iter(states)
        own = {index: [next(given) for _ in state_sizes(self.cells[index])] for index in self._state_order()}
        for index, cell in enumerate(self.cells):
            options = {"constants": constants} if has_arg(cell.call, "constants") else {}
            inputs, own[index] = cell.call(inputs, own[index], **options)
        return inputs, [state for part in own.values() for state in part]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "cells": [base_layer.serialize(cell) for cell in self.cells]}

    @classmethod
    def from_config(cls, config: Mapping[str, Any], custom_objects: Any = None) -> Any:
        return cls(
            **{**config, "cells": [base_layer.deserialize(cell, custom_objects) for cell in config["cells"]]}
        )
