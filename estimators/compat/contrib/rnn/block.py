"""`tf.contrib.rnn`'s block and fused cells, on TensorFlow's `BlockLSTM` kernel.

A fused cell takes a whole sequence: a tensor [time, batch, depth], or a list of [batch, depth].
"""

import abc
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat.contrib.sequence_math import depth_of

_State = tf.nn.rnn_cell.LSTMStateTuple
_PEEPHOLES = ("w_i_diag", "w_f_diag", "w_o_diag")


class _BlockLSTM(tf.layers.Layer):
    """The variables, named and laid out as `LSTMCell`'s, and the kernel that uses them."""

    def __init__(
        self, num_units: int, forget_bias: float, cell_clip: float | None, use_peephole: bool, **layer: Any
    ) -> None:
        super().__init__(**layer)
        self.num_units = num_units
        self._options = {
            "forget_bias": forget_bias,
            "cell_clip": -1 if cell_clip is None else cell_clip,
            "use_peephole": use_peephole,
        }

    def build(self, input_shape: tf.TensorShape) -> None:
        depth = depth_of(input_shape)
        self._kernel = self.add_weight("kernel", [depth + self.num_units, 4 * self.num_units])
        self._bias = self.add_weight("bias", [4 * self.num_units], initializer=tf.zeros_initializer())
        names = _PEEPHOLES if self._options["use_peephole"] else ()
        self._peepholes = [self.add_weight(name, [self.num_units]) for name in names]
        self.built = True

    def _run(self, inputs: tf.Tensor, state: Any, steps: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the cell states and the outputs, each [time, batch, units]."""
        wci, wcf, wco = self._peepholes or [tf.zeros([self.num_units], inputs.dtype)] * 3
        result = tf.raw_ops.BlockLSTM(
            seq_len_max=tf.cast(steps, tf.int64),
            x=inputs,
            cs_prev=state[0],
            h_prev=state[1],
            w=self._kernel,
            b=self._bias,
            wci=wci,
            wcf=wcf,
            wco=wco,
            **self._options,
        )
        return result.cs, result.h


class LSTMBlockCell(_BlockLSTM, tf.nn.rnn_cell.RNNCell):
    """One step at a time, for `dynamic_rnn` and the like."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        dtype: Any = None,
        reuse: Any = None,
        name: str = "lstm_cell",
    ) -> None:
        super().__init__(
            num_units, forget_bias, cell_clip, use_peephole, _reuse=reuse, dtype=dtype, name=name
        )

    # RNNCell's own is for cells that make their variables in `call`.
    __call__ = tf.layers.Layer.__call__

    @property
    def state_size(self) -> Any:
        return _State(self.num_units, self.num_units)

    @property
    def output_size(self) -> int:
        return self.num_units

    def call(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        cells, outputs = self._run(inputs[None], state, 1)
        return outputs[0], _State(cells[0], outputs[0])


class LSTMBlockWrapper(tf.layers.Layer):
    """The base of fused LSTMs. Outputs are 0 past each length, and the state is the one at that length.

    A subclass has `num_units`, and a `_call_cell` that returns every step's cell state and output.
    """

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        is_list = isinstance(inputs, list)
        outputs, state = super().__call__(tf.stack(inputs) if is_list else inputs, *args, **kwargs)
        return tf.unstack(outputs) if is_list else outputs, state

    def call(
        self, inputs: tf.Tensor, initial_state: Any = None, dtype: Any = None, sequence_length: Any = None
    ) -> tuple[tf.Tensor, Any]:
        time, batch = tf.shape(inputs)[0], tf.shape(inputs)[1]
        if initial_state is None:
            initial_state = [tf.zeros([batch, self.num_units], dtype or inputs.dtype)] * 2
        lengths = None if sequence_length is None else tf.cast(sequence_length, tf.int32)
        cells, outputs = self._call_cell(inputs, *initial_state, dtype or inputs.dtype, lengths)
        if lengths is None:
            return outputs, _State(cells[-1], outputs[-1])

        ends = tf.stack([lengths, tf.range(batch)], axis=1)
        final = [
            tf.gather_nd(tf.concat([tf.expand_dims(first, 0), later], 0), ends)
            for first, later in zip(initial_state, (cells, outputs), strict=True)
        ]
        is_real = tf.transpose(tf.sequence_mask(lengths, time, outputs.dtype))
        return outputs * is_real[:, :, None], _State(*final)


class LSTMBlockFusedCell(_BlockLSTM, LSTMBlockWrapper):
    """A whole sequence in one op."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        reuse: Any = None,
        dtype: Any = None,
        name: str = "lstm_fused_cell",
    ) -> None:
        super().__init__(
            num_units, forget_bias, cell_clip, use_peephole, _reuse=reuse, dtype=dtype, name=name
        )

    def _call_cell(
        self,
        inputs: tf.Tensor,
        initial_cell_state: Any,
        initial_output: Any,
        dtype: Any,
        sequence_length: Any,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        steps = tf.shape(inputs)[0] if sequence_length is None else tf.reduce_max(sequence_length)
        return self._run(inputs, (initial_cell_state, initial_output), steps)


class FusedRNNCell(abc.ABC):
    """The interface of a cell that takes a whole sequence."""

    @abc.abstractmethod
    def __call__(
        self,
        inputs: Any,
        initial_state: Any = None,
        dtype: Any = None,
        sequence_length: Any = None,
        scope: Any = None,
    ) -> tuple[Any, Any]:
        """Returns the outputs, in the form of the inputs, and the final state."""


class TimeReversedFusedRNN(FusedRNNCell):
    """Runs a fused cell from each sequence's end to its start."""

    def __init__(self, cell: Any) -> None:
        self._cell = cell

    def __call__(
        self,
        inputs: Any,
        initial_state: Any = None,
        dtype: Any = None,
        sequence_length: Any = None,
        scope: Any = None,
    ) -> tuple[Any, Any]:
        def reverse(sequence: Any) -> Any:
            if isinstance(sequence, list):  # As in TF 1.15, a list is reversed whole, whatever the lengths.
                return sequence[::-1]
            if sequence_length is None:
                return tf.reverse(sequence, [0])
            return tf.reverse_sequence(sequence, sequence_length, seq_axis=0, batch_axis=1)

        outputs, state = self._cell(
            reverse(inputs),
            initial_state=initial_state,
            dtype=dtype,
            sequence_length=sequence_length,
            scope=scope,
        )
        return reverse(outputs), state


class FusedRNNCellAdaptor(FusedRNNCell):
    """Gives an ordinary cell the interface of a fused one."""

    def __init__(self, cell: Any, use_dynamic_rnn: bool = False) -> None:
        self._cell, self._use_dynamic_rnn = cell, use_dynamic_rnn

    def __call__(
        self,
        inputs: Any,
        initial_state: Any = None,
        dtype: Any = None,
        sequence_length: Any = None,
        scope: Any = None,
    ) -> tuple[Any, Any]:
        options = {
            "initial_state": initial_state,
            "dtype": dtype,
            "sequence_length": sequence_length,
            "scope": scope,
        }
        is_list = isinstance(inputs, list)
        if self._use_dynamic_rnn:
            outputs, state = tf.nn.dynamic_rnn(self._cell, tf.stack(inputs), time_major=True, **options)
            return tf.unstack(outputs) if is_list else outputs, state
        outputs, state = tf.nn.static_rnn(self._cell, inputs if is_list else tf.unstack(inputs), **options)
        return outputs if is_list else tf.stack(outputs), state
