"""`K.rnn`: running a step function along the time axis."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf


def rnn(
    step_function: Callable[..., Any],
    inputs: Any,
    initial_states: Sequence[Any],
    go_backwards: bool = False,
    mask: Any = None,
    constants: Sequence[Any] | None = None,
    unroll: bool = False,
    input_length: int | None = None,
) -> tuple[Any, Any, Sequence[Any]]:
    """Returns the last output, all outputs [batch, time, ...], and the last states.

    `step_function(input, states + constants)` returns `(output, new_states)`. A masked step keeps its states.
    """
    if inputs.shape.rank < 3:
        raise ValueError(f"K.rnn needs inputs of shape [batch, time, ...], but got the shape {inputs.shape}.")
    if mask is not None and not initial_states and not unroll:
        raise ValueError("K.rnn needs initial_states to use a mask: a masked step repeats the first state.")
    sequences = [_swap_time(inputs)] + ([] if mask is None else [_swap_time(tf.cast(mask, tf.bool))])
    if go_backwards:
        sequences = [tf.reverse(sequence, [0]) for sequence in sequences]
    phases = []

    def step(values: Sequence[Any], states: Sequence[Any], masked_output: Any) -> tuple[Any, list[Any]]:
        output, new_states = step_function(values[0], [*states, *(constants or ())])
        phases.append(getattr(output, "_uses_learning_phase", False))
        if len(values) == 1:
            return output, list(new_states)
        output = _where(values[1], output, tf.zeros_like(output) if masked_output is None else masked_output)
        return output, [_where(values[1], new, old) for new, old in zip(new_states, states, strict=False)]

    states = [tf.convert_to_tensor(state) for state in initial_states]
    last, outputs, states = (
        _unrolled(step, sequences, states) if unroll else _looped(step, sequences, states, input_length)
    )
    last._uses_learning_phase = any(phases)
    return last, _swap_time(outputs), states


def _unrolled(step: Callable[..., Any], sequences: list[Any], states: Any) -> tuple[Any, Any, Any]:
    if not sequences[0].shape.as_list()[0]:
        raise ValueError("An RNN can only be unrolled over a fixed number of time steps.")
    outputs: list[Any] = []
    count = sequences[0].shape.as_list()[0]
    for values in zip(*(tf.unstack(sequence, count) for sequence in sequences), strict=True):
        output, states = step(values, states, outputs[-1] if outputs else None)
        outputs.append(output)
    return outputs[-1], tf.stack(outputs), states


def _looped(step: Callable[..., Any], sequences: list[Any], states: Any, limit: Any) -> tuple[Any, Any, Any]:
    count = tf.shape(sequences[0])[0]
    # Besides giving the type, this makes a cell draw its dropout masks outside the loop, once for all steps.
    sample, _ = step([sequences[0][0]], states, None)
    arrays = [tf.TensorArray(sequence.dtype, count).unstack(sequence) for sequence in sequences]

    def body(time: Any, outputs: Any, *states: Any) -> tuple[Any, ...]:
        output, new_states = step(
            [array.read(time) for array in arrays], states, states[0] if states else None
        )
        for new, old in zip(new_states, states, strict=False):
            new.set_shape(old.shape)
        return time + 1, outputs.write(time, output), *new_states

    start = (tf.constant(0), tf.TensorArray(sample.dtype, count), *states)
    end, outputs, *states = tf.while_loop(
        lambda time, *_: time < count,
        body,
        start,
        parallel_iterations=32,
        swap_memory=True,
        maximum_iterations=limit,
    )
    return outputs.read(end - 1), outputs.stack(), states


def _swap_time(sequence: Any) -> Any:
    return tf.transpose(sequence, [1, 0, *range(2, sequence.shape.rank)])


def _where(mask: Any, new: Any, old: Any) -> Any:
    for _ in range(new.shape.rank - mask.shape.rank):
        mask = mask[..., None]
    chosen = tf.where_v2(mask, new, old)
    chosen.set_shape(new.shape)
    return chosen
