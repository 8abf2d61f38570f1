"""`tf.contrib.cudnn_rnn`, in plain ops that run on any device.

cuDNN's layers saved their opaque buffer under the names of the equivalent `CudnnCompatible` cells. Here those
are the variables themselves.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat.contrib.rnn.base import LayerRNNCell, SizedCell, blend, next_memory
from estimators.compat.contrib.rnn.block import LSTMBlockCell
from estimators.compat.contrib.sequence_math import depth_of

CUDNN_RNN_UNIDIRECTION = "unidirectional"
CUDNN_RNN_BIDIRECTION = "bidirectional"
CUDNN_INPUT_LINEAR_MODE = "linear_input"

_State = tuple[tf.Tensor, ...]  # (h,), or (h, c) in an LSTM.


def _gru(weights: Sequence[Any], inputs: tf.Tensor, h: tf.Tensor) -> tf.Tensor:
    """Steps cuDNN's GRU, whose reset gate comes after the product with the state and not before it."""
    gate_kernel, gate_bias, input_kernel, state_kernel, input_bias, state_bias = weights
    reset, update = tf.split(tf.nn.xw_plus_b(tf.concat([inputs, h], 1), gate_kernel, gate_bias), 2, 1)
    remembered = tf.sigmoid(reset) * tf.nn.xw_plus_b(h, state_kernel, state_bias)
    return blend(update, h, tf.tanh(tf.nn.xw_plus_b(inputs, input_kernel, input_bias) + remembered))


def _gru_shapes(depth: int, units: int) -> dict[str, list[int]]:
    return {
        "gates/kernel": [depth + units, 2 * units],
        "gates/bias": [2 * units],
        "candidate/input_projection/kernel": [depth, units],
        "candidate/hidden_projection/kernel": [units, units],
        "candidate/input_projection/bias": [units],
        "candidate/hidden_projection/bias": [units],
    }


class CudnnCompatibleLSTMCell(LSTMBlockCell):
    """One step of `CudnnLSTM`: an LSTM without a forget bias."""

    def __init__(self, num_units: int, reuse: Any = None) -> None:
        super().__init__(num_units, forget_bias=0, reuse=reuse, name="cudnn_compatible_lstm_cell")


class CudnnCompatibleGRUCell(SizedCell, LayerRNNCell):
    """One step of `CudnnGRU`."""

    def __init__(self, num_units: int, reuse: Any = None, kernel_initializer: Any = None) -> None:
        super().__init__(num_units, num_units, reuse)
        self._kernel_initializer = kernel_initializer

    def build(self, inputs_shape: tf.TensorShape) -> None:
        def initializer(name: str) -> Any:
            is_kernel = name.endswith("kernel")
            return (
                self._kernel_initializer
                if is_kernel
                else tf.constant_initializer(float(name == "gates/bias"))
            )

        shapes = _gru_shapes(depth_of(inputs_shape), self.output_size)
        self._parts = [
            self.add_weight(name, shape, initializer=initializer(name)) for name, shape in shapes.items()
        ]
        self.built = True

    def call(self, inputs: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        h = _gru(self._parts, inputs, state)
        return h, h


class _Step(SizedCell):
    """Presents a function from inputs and a state to the next state as a cell."""

    def __init__(self, function: Callable[..., _State], state_size: tuple[int, ...]) -> None:
        super().__init__(state_size, state_size[0])
        self._function = function

    def __call__(self, inputs: tf.Tensor, state: _State, scope: Any = None) -> tuple[tf.Tensor, _State]:
        state = self._function(inputs, *state)
        return state[0], state


class _CudnnLayer(tf.layers.Layer):
    """A stack of recurrent layers. Each part of the state is [layers * directions, batch, units]."""

    built: bool
    _CELL_NAME: str
    _GATES = 1
    _STATE_PARTS = 1

    def __init__(
        self,
        num_layers: int,
        num_units: int,
        input_mode: str = CUDNN_INPUT_LINEAR_MODE,
        direction: str = CUDNN_RNN_UNIDIRECTION,
        dropout: float = 0.0,
        seed: int | None = None,
        dtype: Any = tf.float32,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype, name=name)
        if input_mode != CUDNN_INPUT_LINEAR_MODE:
            raise ValueError(
                f"input_mode is {input_mode!r}, but only {CUDNN_INPUT_LINEAR_MODE!r} is supplied."
            )
        if direction not in (CUDNN_RNN_UNIDIRECTION, CUDNN_RNN_BIDIRECTION):
            raise ValueError(f"direction is {direction!r}, but must be 'unidirectional' or 'bidirectional'.")
        self.num_layers, self.num_units, self.direction = num_layers, num_units, direction
        self.num_dirs = 1 if direction == CUDNN_RNN_UNIDIRECTION else 2
        self._dropout, self._seed = dropout, seed
        self._kernel_initializer = kernel_initializer or tf.glorot_uniform_initializer(seed)
        self._bias_initializer = bias_initializer or tf.zeros_initializer()

    def state_shape(self, batch_size: Any) -> tuple[list[Any], ...]:
        return ([self.num_layers * self.num_dirs, batch_size, self.num_units],) * self._STATE_PARTS

    def _shapes(self, depth: int) -> dict[str, list[int]]:
        width = self._GATES * self.num_units
        return {"kernel": [depth + self.num_units, width], "bias": [width]}

    def _step(self, weights: Sequence[Any], inputs: tf.Tensor, *state: tf.Tensor) -> _State:
        raise NotImplementedError

    def _first_value(
        self, depth: int, name: str, shape: Any, dtype: Any, partition_info: Any = None
    ) -> tf.Tensor:
        """Initializes as cuDNN did: each gate apart, and its input's part apart from its state's."""
        units, parts = self.num_units, [depth, self.num_units]
        if "projection" in name:
            parts = [depth if "input" in name else units]

        def one_gate() -> tf.Tensor:
            if name.endswith("bias"):
                return tf.add_n([self._bias_initializer([units], dtype=dtype) for _ in parts])
            return tf.transpose(
                tf.concat([self._kernel_initializer([units, n], dtype=dtype) for n in parts], 1)
            )

        return tf.concat([one_gate() for _ in range(shape[-1] // units)], -1)

    def build(self, input_shape: Any) -> None:
        if self.built:
            return
        self.input_size = depth_of(input_shape)
        self._cells = []
        for layer in range(self.num_layers):
            depth = self.num_dirs * self.num_units if layer else self.input_size
            scopes = [f"stack_bidirectional_rnn/cell_{layer}/bidirectional_rnn/{way}" for way in ("fw", "bw")]
            for scope in scopes if self.num_dirs == 2 else [f"rnn/multi_rnn_cell/cell_{layer}"]:
                weights = [
                    self.add_weight(
                        f"{scope}/{self._CELL_NAME}/{name}",
                        shape,
                        initializer=functools.partial(self._first_value, depth, name),
                    )
                    for name, shape in self._shapes(depth).items()
                ]
                self._cells.append(
                    _Step(functools.partial(self._step, weights), (self.num_units,) * self._STATE_PARTS)
                )
        self.built = True

    def call(
        self,
        inputs: tf.Tensor,
        initial_state: _State | None = None,
        sequence_lengths: Any = None,
        time_major: bool = True,
        training: bool = True,
    ) -> tuple[tf.Tensor, _State]:
        first = [initial_state and tuple(part[i] for part in initial_state) for i in range(len(self._cells))]
        options = {"sequence_length": sequence_lengths, "dtype": self.dtype, "time_major": time_major}
        last: list[_State] = []
        for i in range(0, len(self._cells), self.num_dirs):
            if i and training and self._dropout:
                inputs = tf.nn.dropout(inputs, rate=self._dropout, seed=self._seed)
            if self.num_dirs == 1:
                inputs, state = tf.nn.dynamic_rnn(self._cells[i], inputs, initial_state=first[i], **options)
                last.append(state)
            else:
                both, states = tf.nn.bidirectional_dynamic_rnn(
                    *self._cells[i : i + 2],
                    inputs,
                    initial_state_fw=first[i],
                    initial_state_bw=first[i + 1],
                    **options,
                )
                inputs = tf.concat(both, 2)
                last += states
        return inputs, tuple(tf.stack(parts) for parts in zip(*last, strict=True))


class CudnnLSTM(_CudnnLayer):
    """Stacked LSTMs, whose state is (h, c)."""

    _CELL_NAME, _GATES, _STATE_PARTS = "cudnn_compatible_lstm_cell", 4, 2

    def _step(self, weights: Sequence[Any], inputs: tf.Tensor, *state: tf.Tensor) -> _State:
        h, c = state
        i, j, f, o = tf.split(tf.nn.xw_plus_b(tf.concat([inputs, h], 1), *weights), 4, 1)
        c = next_memory(c, i, tf.tanh(j), f)
        return tf.sigmoid(o) * tf.tanh(c), c


class CudnnGRU(_CudnnLayer):
    """Stacked GRUs, whose state is (h,)."""

    _CELL_NAME = "cudnn_compatible_gru_cell"

    def _shapes(self, depth: int) -> dict[str, list[int]]:
        return _gru_shapes(depth, self.num_units)

    def _step(self, weights: Sequence[Any], inputs: tf.Tensor, *state: tf.Tensor) -> _State:
        return (_gru(weights, inputs, *state),)


class CudnnRNNTanh(_CudnnLayer):
    """Stacked plain recurrent layers with tanh, whose state is (h,)."""

    _CELL_NAME, _activation = "basic_rnn_cell", staticmethod(tf.tanh)

    def _step(self, weights: Sequence[Any], inputs: tf.Tensor, *state: tf.Tensor) -> _State:
        return (self._activation(tf.nn.xw_plus_b(tf.concat([inputs, *state], 1), *weights)),)


class CudnnRNNRelu(CudnnRNNTanh):
    """Stacked plain recurrent layers with ReLU, whose state is (h,)."""

    _activation = staticmethod(tf.nn.relu)
