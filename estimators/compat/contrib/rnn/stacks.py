"""Stacks of bidirectional layers, in which each layer sees both directions of the one below."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

_Result = tuple[Any, tuple[Any, ...], tuple[Any, ...]]  # Outputs, forward states, backward states.


def stack_bidirectional_rnn(
    cells_fw: Sequence[Any],
    cells_bw: Sequence[Any],
    inputs: Sequence[tf.Tensor],
    initial_states_fw: Sequence[Any] | None = None,
    initial_states_bw: Sequence[Any] | None = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> _Result:
    """Runs the stack unrolled, over a list of [batch, depth]."""

    def layer(cell_fw: Any, cell_bw: Any, below: Any, state_fw: Any, state_bw: Any) -> Any:
        return tf.nn.static_bidirectional_rnn(
            cell_fw, cell_bw, below, state_fw, state_bw, dtype, sequence_length, tf.get_variable_scope()
        )

    return _stack(layer, cells_fw, cells_bw, inputs, initial_states_fw, initial_states_bw, scope)


def stack_bidirectional_dynamic_rnn(
    cells_fw: Sequence[Any],
    cells_bw: Sequence[Any],
    inputs: tf.Tensor,
    initial_states_fw: Sequence[Any] | None = None,
    initial_states_bw: Sequence[Any] | None = None,
    dtype: Any = None,
    sequence_length: Any = None,
    parallel_iterations: int | None = None,
    time_major: bool = False,
    scope: Any = None,
    swap_memory: bool = False,
) -> _Result:
    """Runs the stack in loops, over a tensor [batch, time, depth] or [time, batch, depth]."""

    def layer(cell_fw: Any, cell_bw: Any, below: Any, state_fw: Any, state_bw: Any) -> Any:
        outputs, states = tf.nn.bidirectional_dynamic_rnn(
            cell_fw,
            cell_bw,
            below,
            sequence_length,
            state_fw,
            state_bw,
            dtype,
            parallel_iterations,
            swap_memory,
            time_major,
        )
        return tf.concat(outputs, 2), *states

    return _stack(layer, cells_fw, cells_bw, inputs, initial_states_fw, initial_states_bw, scope)


def _stack(
    layer: Callable[..., Any],
    cells_fw: Sequence[Any],
    cells_bw: Sequence[Any],
    outputs: Any,
    first_fw: Sequence[Any] | None,
    first_bw: Sequence[Any] | None,
    scope: Any,
) -> _Result:
    first_fw, first_bw = (states or [None] * len(cells_fw) for states in (first_fw, first_bw))
    counts = [len(part) for part in (cells_fw, cells_bw, first_fw, first_bw)]
    if not cells_fw or len(set(counts)) > 1:
        raise ValueError(
            "cells_fw, cells_bw and the initial states need one entry for each layer, and at least one "
            f"layer, but their lengths are {counts}."
        )
    last_fw, last_bw = list(first_fw), list(first_bw)
    with tf.variable_scope(scope or "stack_bidirectional_rnn"):
        for i in range(len(cells_fw)):
            with tf.variable_scope(f"cell_{i}"):
                outputs, last_fw[i], last_bw[i] = layer(
                    cells_fw[i], cells_bw[i], outputs, first_fw[i], first_bw[i]
                )
    return outputs, tuple(last_fw), tuple(last_bw)
