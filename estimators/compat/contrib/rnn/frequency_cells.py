"""The LSTM cells for speech, which within each time step also run along windows of the frequency axis."""

import collections
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat.contrib.rnn.base import SizedCell, clipped, next_memory, sharded_matrix, zeros_variable
from estimators.compat.contrib.sequence_math import depth_of, size_of


def _windows(inputs: tf.Tensor, start: int, end: int, size: int, skip: int) -> list[tf.Tensor]:
    return [inputs[:, first : first + size] for first in range(start, end - size + 1, skip)]


class TimeFreqLSTMCell(SizedCell):
    """One LSTM along time that also sees its output at the previous window.

    The state is c and h of each window, side by side. As in TensorFlow 1.15, `state_size` and `output_size`
    count one window only.
    """

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        cell_clip: float | None = None,
        initializer: Any = None,  # TensorFlow 1.15 ignored it.
        num_unit_shards: int = 1,
        forget_bias: float = 1.0,
        feature_size: Any = None,
        frequency_skip: int = 1,
        reuse: Any = None,
    ) -> None:
        super().__init__(2 * num_units, num_units, reuse)
        self._use_peepholes, self._cell_clip, self._forget_bias = use_peepholes, cell_clip, forget_bias
        self._num_unit_shards = num_unit_shards
        self._feature_size, self._frequency_skip = feature_size, frequency_skip

    def call(self, inputs: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        units, dtype = self.output_size, inputs.dtype
        kernel = sharded_matrix("W", self._feature_size + 2 * units, 4 * units, dtype, self._num_unit_shards)
        bias = zeros_variable("B", 4 * units, dtype)
        peephole = {
            gate: tf.get_variable(f"W_{gate}_diag", [units], dtype) if self._use_peepholes else 0
            for gate in "FIO"
        }
        windows = _windows(inputs, 0, depth_of(inputs.shape), self._feature_size, self._frequency_skip)
        old = _windows(state, 0, 2 * units * len(windows), units, units)
        h, new = tf.zeros([size_of(inputs, 0), units], dtype), []
        for window, c, old_h in zip(windows, old[::2], old[1::2], strict=True):
            i, j, f, o = tf.split(tf.matmul(tf.concat([window, old_h, h], 1), kernel) + bias, 4, 1)
            c = next_memory(c, i + peephole["I"] * c, tf.tanh(j), f + self._forget_bias + peephole["F"] * c)
            c = clipped(c, self._cell_clip)
            h = tf.sigmoid(o + peephole["O"] * c) * tf.tanh(c)
            new += [c, h]
        return tf.concat(new[1::2], 1), tf.concat(new, 1)


class GridLSTMCell(SizedCell):
    """Two LSTMs, along time and along frequency, that see each other's outputs.

    The frequency axis may be cut into blocks, each with its own variables. The state is the time LSTM's c and
    h at each window. The output is the h of both LSTMs at each window.
    """

    _DIRECTIONS: tuple[str, ...] = ("",)  # What the names of the state's fields start with.

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        share_time_frequency_weights: bool = False,
        cell_clip: float | None = None,
        initializer: Any = None,  # TensorFlow 1.15 ignored it.
        num_unit_shards: int = 1,
        forget_bias: float = 1.0,
        feature_size: Any = None,
        frequency_skip: Any = None,
        num_frequency_blocks: Sequence[int] | None = None,
        start_freqindex_list: Sequence[int] | None = None,
        end_freqindex_list: Sequence[int] | None = None,
        couple_input_forget_gates: bool = False,
        state_is_tuple: bool = True,
        reuse: Any = None,
    ) -> None:
        if num_frequency_blocks is None:
            raise ValueError(
                "num_frequency_blocks is required: a list with the number of windows in each block."
            )
        fields = [
            f"{direction}state_f{window:02d}_b{block:02d}_{part}"
            for direction in self._DIRECTIONS
            for block, count in enumerate(num_frequency_blocks)
            for window in range(count)
            for part in "cm"
        ]
        kind: Any = collections.namedtuple("GridLSTMStateTuple", fields)  # type: ignore[misc]
        total = num_units * len(fields)
        super().__init__(kind(*[num_units] * len(fields)) if state_is_tuple else total, total, reuse)
        self.state_tuple_type = kind if state_is_tuple else None
        self._num_units, self._num_unit_shards = num_units, num_unit_shards
        self._use_peepholes, self._cell_clip, self._forget_bias = use_peepholes, cell_clip, forget_bias
        self._shared, self._coupled = share_time_frequency_weights, couple_input_forget_gates
        self._feature_size, self._frequency_skip = feature_size, frequency_skip
        self._window_counts = list(num_frequency_blocks)
        self._starts, self._ends = start_freqindex_list, end_freqindex_list

    def call(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        if self.state_tuple_type:
            outputs, new = self._run_blocks(self._blocks(inputs), list(state))
            return tf.concat(outputs, 1), self.state_tuple_type(*new)
        # As in TensorFlow 1.15, every block reads a concatenated state from its start.
        parts = _windows(state, 0, self.state_size, self._num_units, self._num_units)
        old = [part for count in self._window_counts for part in parts[: 2 * count]]
        outputs, new = self._run_blocks(self._blocks(inputs), old)
        return tf.concat(outputs, 1), tf.concat(new, 1)

    def _blocks(self, inputs: tf.Tensor) -> list[list[tf.Tensor]]:
        """Returns the windows of each block."""
        spans = (
            zip(self._starts, self._ends or (), strict=True)
            if self._starts
            else [(0, depth_of(inputs.shape))]
        )
        blocks = [_windows(inputs, *span, self._feature_size, self._frequency_skip) for span in spans]
        if (counts := list(map(len, blocks))) != self._window_counts:
            raise ValueError(
                f"num_frequency_blocks is {self._window_counts}, but feature_size and frequency_skip "
                f"cut these inputs into {counts} windows."
            )
        return blocks

    def _run_blocks(
        self, blocks: list[list[tf.Tensor]], old: list[tf.Tensor]
    ) -> tuple[list[tf.Tensor], list[tf.Tensor]]:
        """Returns the parts of the output and of the new state."""
        outputs: list[tf.Tensor] = []
        new: list[tf.Tensor] = []
        for number, windows in enumerate(blocks):
            step = self._grid_step(number, windows[0].dtype)
            c_freq = h_freq = tf.zeros([size_of(windows[0], 0), self._num_units], windows[0].dtype)
            for window in windows:
                c_time, h_time = old[len(new) : len(new) + 2]
                c_freq, c_time, h_freq, h_time = step(tf.concat([window, h_time, h_freq], 1), c_freq, c_time)
                outputs += [h_time, h_freq]
                new += [c_time, h_time]
        return outputs, new

    def _grid_step(self, block: int, dtype: Any) -> Callable[..., list[tf.Tensor]]:
        """Makes a block's variables, and returns the step of both LSTMs: frequency first, then time."""
        units, gate_names = self._num_units, "IJO" if self._coupled else "IJFO"
        owners = ("freq", "freq") if self._shared else ("freq", "time")  # Whose variables each LSTM uses.
        rows, width = self._feature_size + 2 * units, len(gate_names) * units
        dense = {
            owner: (
                sharded_matrix(f"W_{owner[0]}_{block}", rows, width, dtype, self._num_unit_shards),
                zeros_variable(f"B_{owner[0]}_{block}", width, dtype),
            )
            for owner in dict.fromkeys(owners)
        }
        peepholes = {
            (owner, gate): [
                tf.get_variable(f"W_{gate}_diag_{owner}{c}_{block}", [units], dtype) for c in "ft"
            ]
            for owner in dense
            for gate in "FIO"
            if self._use_peepholes and gate in gate_names
        }

        def step(seen: tf.Tensor, *old_memories: tf.Tensor) -> list[tf.Tensor]:
            logits = {
                (owner, gate): part
                for owner, weights in dense.items()
                for gate, part in zip(
                    gate_names, tf.split(tf.nn.xw_plus_b(seen, *weights), len(gate_names), 1), strict=True
                )
            }

            def opened(owner: str, gate: str, memories: Sequence[tf.Tensor], bias: float = 0) -> tf.Tensor:
                peeks = (w * c for w, c in zip(peepholes.get((owner, gate), ()), memories, strict=False))
                return tf.sigmoid(sum(peeks, logits[owner, gate] + bias))

            memories = []
            for owner, c in zip(owners, old_memories, strict=True):
                taken = opened(owner, "I", old_memories)
                kept = 1 - taken if self._coupled else opened(owner, "F", old_memories, self._forget_bias)
                memories.append(clipped(kept * c + taken * tf.tanh(logits[owner, "J"]), self._cell_clip))
            outputs = [
                opened(owner, "O", memories) * tf.tanh(c) for owner, c in zip(owners, memories, strict=True)
            ]
            return memories + outputs

        return step


class BidirectionalGridLSTMCell(GridLSTMCell):
    """Two grid LSTMs, one up the frequency axis and one down, over windows shifted by an offset."""

    _DIRECTIONS = ("fwd_", "bwd_")

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        share_time_frequency_weights: bool = False,
        cell_clip: float | None = None,
        initializer: Any = None,
        num_unit_shards: int = 1,
        forget_bias: float = 1.0,
        feature_size: Any = None,
        frequency_skip: Any = None,
        num_frequency_blocks: Sequence[int] | None = None,
        start_freqindex_list: Sequence[int] | None = None,
        end_freqindex_list: Sequence[int] | None = None,
        couple_input_forget_gates: bool = False,
        backward_slice_offset: int = 0,
        reuse: Any = None,
    ) -> None:
        super().__init__(
            num_units,
            use_peepholes,
            share_time_frequency_weights,
            cell_clip,
            initializer,
            num_unit_shards,
            forget_bias,
            feature_size,
            frequency_skip,
            num_frequency_blocks,
            start_freqindex_list,
            end_freqindex_list,
            couple_input_forget_gates,
            reuse=reuse,
        )
        self._offset = int(backward_slice_offset)

    def call(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        half, skipped = len(state) // 2, max(self._offset, 0)
        padded = tf.pad(inputs, [[0, 0], [max(-self._offset, 0), skipped]])
        shifted = padded[:, skipped : skipped + depth_of(inputs.shape)]
        with tf.variable_scope("fwd"):
            up, up_state = self._run_blocks(self._blocks(inputs), list(state[:half]))
        with tf.variable_scope("bwd"):
            down, down_state = self._run_blocks([w[::-1] for w in self._blocks(shifted)], list(state[half:]))
        return tf.concat(up + down, 1), type(self.state_size)(*up_state, *down_state)
