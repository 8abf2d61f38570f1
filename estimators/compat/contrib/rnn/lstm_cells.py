"""The variants of the LSTM cell. Unless a class says otherwise, the state is the pair (c, h)."""

import math
from collections.abc import Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat.contrib.rnn.base import (
    Activation,
    LayerRNNCell,
    LSTMStateTuple,
    SizedCell,
    blend,
    clipped,
    next_memory,
    sharded_matrix,
    zeros_variable,
)
from estimators.compat.contrib.sequence_math import depth_of, linear


def _layer_norm(values: tf.Tensor, scope: str, gain: float, shift: float) -> tf.Tensor:
    shape, dtype = [depth_of(values.shape)], values.dtype
    with tf.variable_scope(scope):
        gamma = tf.get_variable("gamma", shape, dtype, tf.constant_initializer(gain))
        beta = tf.get_variable("beta", shape, dtype, tf.constant_initializer(shift))
        mean, variance = tf.nn.moments(values, [1], keep_dims=True)
        epsilon = 1e-3 if dtype == tf.float16 else 1e-12
        return tf.nn.batch_normalization(values, mean, variance, beta, gamma, epsilon)


class LayerNormBasicLSTMCell(SizedCell):
    """An LSTM with layer normalization of each gate and of the memory, and dropout of the update."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        input_size: int | None = None,  # TensorFlow 1.15 ignored it.
        activation: Activation = tf.tanh,
        layer_norm: bool = True,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
        dropout_keep_prob: Any = 1.0,
        dropout_prob_seed: int | None = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(LSTMStateTuple(num_units, num_units), num_units, reuse)
        self._num_units, self._forget_bias, self._activation = num_units, forget_bias, activation
        self._layer_norm, self._norm_gain, self._norm_shift = layer_norm, norm_gain, norm_shift
        self._keep_prob, self._seed = dropout_keep_prob, dropout_prob_seed

    def _norm(self, inp: tf.Tensor, scope: str) -> tf.Tensor:
        return _layer_norm(inp, scope, self._norm_gain, self._norm_shift) if self._layer_norm else inp

    def call(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        c, h = state
        gates = linear([inputs, h], 4 * self._num_units, bias=False)
        if not self._layer_norm:  # Unlike other biases, this one starts from the scope's initializer.
            gates += tf.get_variable("bias", [4 * self._num_units], gates.dtype)
        i, j, f, o = map(self._norm, tf.split(gates, 4, 1), ("input", "transform", "forget", "output"))
        update = self._activation(j)
        if not isinstance(self._keep_prob, float) or self._keep_prob < 1:
            update = tf.nn.dropout(update, self._keep_prob, seed=self._seed)
        c = self._norm(next_memory(c, i, update, f + self._forget_bias), "state")
        h = self._activation(c) * tf.sigmoid(o)
        return h, LSTMStateTuple(c, h)


class CoupledInputForgetGateLSTMCell(SizedCell):
    """An LSTM whose input gate is one minus its forget gate."""

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        initializer: Any = None,  # TensorFlow 1.15 ignored it.
        num_proj: int | None = None,
        proj_clip: float | None = None,
        num_unit_shards: int = 1,
        num_proj_shards: int = 1,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Activation = tf.tanh,
        reuse: Any = None,
        layer_norm: bool = False,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
    ) -> None:
        sizes = LSTMStateTuple(num_units, num_proj or num_units)
        super().__init__(sizes if state_is_tuple else sum(sizes), sizes.h, reuse)
        self._num_units, self._num_proj, self._proj_clip = num_units, num_proj, proj_clip
        self._num_unit_shards, self._num_proj_shards = num_unit_shards, num_proj_shards
        self._use_peepholes, self._forget_bias, self._activation = use_peepholes, forget_bias, activation
        self._layer_norm, self._norm_gain, self._norm_shift = layer_norm, norm_gain, norm_shift
        self._state_is_tuple = state_is_tuple

    _norm = LayerNormBasicLSTMCell._norm

    def call(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        units, dtype = self._num_units, inputs.dtype
        c, h = state if self._state_is_tuple else tf.split(state, [units, self.output_size], 1)
        rows = depth_of(inputs.shape) + self.output_size
        kernel = sharded_matrix("W", rows, 3 * units, dtype, self._num_unit_shards)
        bias = zeros_variable("B", 3 * units, dtype)  # Checkpoints have it even where it is not used.
        gates = tf.matmul(tf.concat([inputs, h], 1), kernel)
        gates = gates if self._layer_norm else gates + bias
        j, f, o = map(self._norm, tf.split(gates, 3, 1), ("transform", "forget", "output"))
        if self._use_peepholes:
            f += tf.get_variable("W_F_diag", [units], dtype) * c
            output_peephole = tf.get_variable("W_O_diag", [units], dtype)
        c = self._norm(blend(f + self._forget_bias, c, self._activation(j)), "state")
        h = tf.sigmoid(o + output_peephole * c if self._use_peepholes else o) * self._activation(c)
        if self._num_proj:
            projection = sharded_matrix("W_P", units, self._num_proj, dtype, self._num_proj_shards)
            h = clipped(tf.matmul(h, projection), self._proj_clip)
        return h, LSTMStateTuple(c, h) if self._state_is_tuple else tf.concat([c, h], 1)


class NASCell(SizedCell, LayerRNNCell):
    """The cell that Zoph and Le found by neural architecture search."""

    _BRANCHES = (tf.sigmoid, tf.nn.relu, tf.sigmoid, tf.nn.relu, tf.tanh, tf.sigmoid, tf.tanh, tf.sigmoid)
    _PRODUCT_BRANCH = 3  # It multiplies its two parts, where the others add them.

    def __init__(
        self,
        num_units: int,
        num_proj: int | None = None,
        use_bias: bool = False,
        reuse: Any = None,
        **kwargs: Any,
    ) -> None:
        sizes = LSTMStateTuple(num_units, num_proj or num_units)
        super().__init__(sizes, sizes.h, reuse, **kwargs)
        self._num_units, self._num_proj, self._use_bias = num_units, num_proj, use_bias

    def build(self, inputs_shape: tf.TensorShape) -> None:
        width = len(self._BRANCHES) * self._num_units
        self.recurrent_kernel = self.add_weight("recurrent_kernel", [self.output_size, width])
        self.kernel = self.add_weight("kernel", [depth_of(inputs_shape), width])
        if self._use_bias:
            self.bias = self.add_weight("bias", [width], initializer=tf.zeros_initializer())
        if self._num_proj:
            self.projection_weights = self.add_weight("projection_weights", [self._num_units, self._num_proj])
        self.built = True

    def call(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        c, h = state
        recurrent = tf.matmul(h, self.recurrent_kernel)
        recurrent = recurrent + self.bias if self._use_bias else recurrent
        xs, hs = (
            tf.split(part, len(self._BRANCHES), 1) for part in (tf.matmul(inputs, self.kernel), recurrent)
        )
        leaf = [
            activation(xs[i] * hs[i] if i == self._PRODUCT_BRANCH else xs[i] + hs[i])
            for i, activation in enumerate(self._BRANCHES)
        ]
        c = tf.tanh(tf.tanh(leaf[0] * leaf[1]) + c) * tf.tanh(leaf[2] + leaf[3])
        h = tf.tanh(c * tf.tanh(tf.tanh(leaf[4] * leaf[5]) + tf.sigmoid(leaf[6] + leaf[7])))
        if self._num_proj:
            h = tf.matmul(h, self.projection_weights)
        return h, LSTMStateTuple(c, h)


class GLSTMCell(SizedCell):
    """An LSTM whose inputs and units are split into groups, each with its own kernel."""

    def __init__(
        self,
        num_units: int,
        initializer: Any = None,
        num_proj: int | None = None,
        number_of_groups: int = 1,
        forget_bias: float = 1.0,
        activation: Activation = tf.tanh,
        reuse: Any = None,
    ) -> None:
        sizes = LSTMStateTuple(num_units, num_proj or num_units)
        if any(size % number_of_groups for size in sizes):
            raise ValueError(
                f"num_units ({num_units}) and num_proj ({num_proj}) must be multiples of "
                f"number_of_groups ({number_of_groups})."
            )
        super().__init__(sizes, sizes.h, reuse)
        self._num_units, self._num_proj, self._number_of_groups = num_units, num_proj, number_of_groups
        self._initializer, self._forget_bias, self._activation = initializer, forget_bias, activation

    def call(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        c, h = state
        count = self._number_of_groups
        groups = []
        for number, parts in enumerate(zip(tf.split(inputs, count, 1), tf.split(h, count, 1), strict=True)):
            with tf.variable_scope(f"group{number}", initializer=self._initializer):
                groups.append(tf.split(linear(parts, 4 * self._num_units // count, bias=False), 4, 1))
        i, j, f, o = (
            tf.concat(parts, 1) + zeros_variable(f"bias_{gate}", self._num_units, inputs.dtype)
            for gate, *parts in zip("ijfo", *groups, strict=True)
        )
        c = next_memory(c, i, tf.tanh(j), f + self._forget_bias)
        h = tf.sigmoid(o) * self._activation(c)
        if self._num_proj:
            with tf.variable_scope("projection"):
                h = linear(h, self._num_proj, bias=False)
        return h, LSTMStateTuple(c, h)


class PhasedLSTMCell(SizedCell):
    """An LSTM whose units update only in a part of their own period. Its inputs are (time, features)."""

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        leak: float = 0.001,
        ratio_on: float = 0.1,
        trainable_ratio_on: bool = True,
        period_init_min: float = 1.0,
        period_init_max: float = 1000.0,
        reuse: Any = None,
    ) -> None:
        # Times may be float64 beside float32 features.
        super().__init__(LSTMStateTuple(num_units, num_units), num_units, reuse, autocast=False)
        self._num_units, self._use_peepholes, self._leak = num_units, use_peepholes, leak
        self._ratio_on, self._trainable_ratio_on = ratio_on, trainable_ratio_on
        self._log_periods = math.log(period_init_min), math.log(period_init_max)

    def call(self, inputs: Any, state: Any) -> tuple[tf.Tensor, Any]:
        (time, features), (old_c, old_h) = inputs, state

        def dense(scope: str, count: int, peephole: tf.Tensor | None) -> tf.Tensor:
            seen = [peephole] if self._use_peepholes and peephole is not None else []
            with tf.variable_scope(scope):
                return linear([features, old_h, *seen], count * self._num_units, bias=True)

        i, f = tf.split(dense("mask_gates", 2, old_c), 2, 1)
        c = next_memory(old_c, i, tf.tanh(dense("new_input", 1, None)), f)
        h = tf.tanh(c) * tf.sigmoid(dense("output_gate", 1, c))
        openness = self._time_gate(time)
        c, h = (openness * new + (1 - openness) * old for new, old in ((c, old_c), (h, old_h)))
        return h, LSTMStateTuple(c, h)

    def _time_gate(self, time: tf.Tensor) -> tf.Tensor:
        def log_uniform(shape: Any, dtype: Any = tf.float32, partition_info: Any = None) -> tf.Tensor:
            return tf.exp(tf.random_uniform(shape, *self._log_periods, dtype))

        shape = [self._num_units]
        period = tf.get_variable("period", shape, initializer=log_uniform)
        phase = tf.get_variable(
            "phase", shape, initializer=tf.random_uniform_initializer(0.0, period.initial_value)
        )
        ratio_on = tf.get_variable(
            "ratio_on",
            shape,
            initializer=tf.constant_initializer(self._ratio_on),
            trainable=self._trainable_ratio_on,
        )
        elapsed, length = time - tf.cast(phase, time.dtype), tf.cast(period, time.dtype)
        # The remainder passes its gradient to `elapsed` alone.
        remainder = tf.stop_gradient(tf.mod(elapsed, length) - elapsed) + elapsed
        position = tf.cast(remainder / length, tf.float32)
        rising = 2 * position / ratio_on
        after_peak = tf.where(position < ratio_on, 2 - rising, self._leak * position)
        return tf.where(position < ratio_on / 2, rising, after_peak)


class ConvLSTMCell(SizedCell):
    """An LSTM over feature maps, with a convolution in place of the matrix product."""

    def __init__(
        self,
        conv_ndims: int,
        input_shape: Sequence[int],
        output_channels: int,
        kernel_shape: Sequence[int],
        use_bias: bool = True,
        skip_connection: bool = False,
        forget_bias: float = 1.0,
        initializers: Any = None,  # TensorFlow 1.15 ignored it.
        name: str = "conv_lstm_cell",
    ) -> None:
        *extent, input_channels = input_shape
        if len(extent) != conv_ndims:
            raise ValueError(f"input_shape is {input_shape}, but needs {conv_ndims} sizes and the channels.")
        maps = tf.TensorShape([*extent, output_channels])
        outputs = tf.TensorShape([*extent, output_channels + (input_channels if skip_connection else 0)])
        super().__init__(LSTMStateTuple(maps, maps), outputs, name=name)
        self._kernel_shape, self._output_channels = list(kernel_shape), output_channels
        self._use_bias, self._skip_connection, self._forget_bias = use_bias, skip_connection, forget_bias

    def call(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        c, h = state
        joined, width = tf.concat([inputs, h], -1), 4 * self._output_channels
        kernel = tf.get_variable("kernel", [*self._kernel_shape, depth_of(joined.shape), width], joined.dtype)
        gates = tf.nn.convolution(joined, kernel, "SAME")
        if self._use_bias:
            gates += zeros_variable("biases", width, joined.dtype)
        i, j, f, o = tf.split(gates, 4, -1)
        c = next_memory(c, i, tf.tanh(j), f + self._forget_bias)
        h = tf.tanh(c) * tf.sigmoid(o)
        if self._skip_connection:
            h = tf.concat([h, inputs], -1)
        return h, LSTMStateTuple(c, h)


class Conv1DLSTMCell(ConvLSTMCell):
    """A `ConvLSTMCell` over [length, channels]."""

    def __init__(self, name: str = "conv_1d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(1, name=name, **kwargs)


class Conv2DLSTMCell(ConvLSTMCell):
    """A `ConvLSTMCell` over [height, width, channels]."""

    def __init__(self, name: str = "conv_2d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(2, name=name, **kwargs)


class Conv3DLSTMCell(ConvLSTMCell):
    """A `ConvLSTMCell` over [depth, height, width, channels]."""

    def __init__(self, name: str = "conv_3d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(3, name=name, **kwargs)
