"""The interface of a decoder, the plain decoder, and the loop that runs one."""

import abc
import collections
import contextlib
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.ops import control_flow_util
from tensorflow.python.ops.rnn import _should_cache, _transpose_batch_time
from tensorflow.python.ops.rnn_cell_impl import _zero_state_tensors, assert_like_rnncell

from estimators.compat.contrib.seq2seq.helpers import Helper
from estimators.compat.contrib.sequence_math import require_rank

_map = tf.nest.map_structure

BasicDecoderOutput = collections.namedtuple("BasicDecoderOutput", "rnn_output sample_id")


class Decoder(abc.ABC):
    """The interface of what `dynamic_decode` runs."""

    @property
    def batch_size(self) -> Any:
        raise NotImplementedError

    @property
    def output_size(self) -> Any:
        """The shapes of a step's outputs, without the batch."""
        raise NotImplementedError

    @property
    def output_dtype(self) -> Any:
        raise NotImplementedError

    @property
    def tracks_own_finished(self) -> bool:
        """Whether `step` has the last word. Otherwise a sequence that has finished stays finished."""
        return False

    @abc.abstractmethod
    def initialize(self, name: str | None = None) -> tuple[tf.Tensor, Any, Any]:
        """Returns which sequences have finished, the first inputs, and the first state."""

    @abc.abstractmethod
    def step(self, time: Any, inputs: Any, state: Any, name: str | None = None) -> tuple[Any, Any, Any, Any]:
        """Returns the outputs, the next state, the next inputs, and which sequences have finished."""

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: tf.Tensor) -> tuple[Any, Any]:
        """Returns the outputs and the state that the caller gets, if they differ from the loop's."""
        raise NotImplementedError


def projected_size(cell: Any, output_layer: Any) -> Any:
    """Returns the size of a cell's outputs after a layer, which may be None."""
    if output_layer is None:
        return cell.output_size
    batched = _map(lambda size: tf.TensorShape([None]).concatenate(size), cell.output_size)
    return _map(lambda shape: shape[1:], output_layer.compute_output_shape(batched))


def check_cell_and_layer(cell: Any, output_layer: Any) -> None:
    """Raises TypeError unless these are a cell, and a layer or None."""
    assert_like_rnncell("cell", cell)
    if output_layer is not None and not hasattr(output_layer, "compute_output_shape"):
        raise TypeError(f"output_layer must be a layer, such as tf.layers.Dense, but it is {output_layer!r}.")


class BasicDecoder(Decoder):
    """Runs a cell and an optional output layer, with a helper that chooses the next inputs."""

    def __init__(self, cell: Any, helper: Helper, initial_state: Any, output_layer: Any = None) -> None:
        check_cell_and_layer(cell, output_layer)
        if not isinstance(helper, Helper):
            raise TypeError(f"helper must be a tf.contrib.seq2seq.Helper, but it is {helper!r}.")
        self._cell, self._helper = cell, helper
        self._initial_state, self._output_layer = initial_state, output_layer

    @property
    def batch_size(self) -> Any:
        return self._helper.batch_size

    def _rnn_output_size(self) -> Any:
        return projected_size(self._cell, self._output_layer)

    @property
    def output_size(self) -> BasicDecoderOutput:
        return BasicDecoderOutput(self._rnn_output_size(), self._helper.sample_ids_shape)

    @property
    def output_dtype(self) -> BasicDecoderOutput:
        dtype = tf.nest.flatten(self._initial_state)[0].dtype
        return BasicDecoderOutput(
            _map(lambda _: dtype, self._rnn_output_size()), self._helper.sample_ids_dtype
        )

    def initialize(self, name: str | None = None) -> tuple[tf.Tensor, Any, Any]:
        return (*self._helper.initialize(), self._initial_state)

    def step(self, time: Any, inputs: Any, state: Any, name: str | None = None) -> tuple[Any, Any, Any, Any]:
        with tf.name_scope(name, "BasicDecoderStep"):
            outputs, state = self._cell(inputs, state)
            if self._output_layer is not None:
                outputs = self._output_layer(outputs)
            ids = self._helper.sample(time=time, outputs=outputs, state=state)
            finished, inputs, state = self._helper.next_inputs(
                time=time, outputs=outputs, state=state, sample_ids=ids
            )
        return BasicDecoderOutput(outputs, ids), state, inputs, finished


def zero_outputs(size: Any, dtype: Any, batch_size: Any) -> Any:
    """Returns zeros in the form of a step's outputs."""
    return _map(lambda shape, kind: _zero_state_tensors(shape, batch_size, kind), size, dtype)


def dynamic_decode(
    decoder: Decoder,
    output_time_major: bool = False,
    impute_finished: bool = False,
    maximum_iterations: Any = None,
    parallel_iterations: int = 32,
    swap_memory: bool = False,
    scope: Any = None,
) -> tuple[Any, Any, tf.Tensor]:
    """Steps a decoder until every sequence has finished. Returns the outputs, last state and lengths.

    With `impute_finished`, a sequence that has finished keeps its state, and its outputs are zeros.
    """
    if not isinstance(decoder, Decoder):
        raise TypeError(f"decoder must be a tf.contrib.seq2seq.Decoder, but it is {decoder!r}.")
    with tf.variable_scope(scope, "decoder") as variables:
        if variables.caching_device is None and _should_cache():  # Read each variable once, not at each step.
            variables.set_caching_device(lambda op: op.device)
        finished, inputs, state = decoder.initialize()
        if maximum_iterations is not None:
            maximum_iterations = require_rank(maximum_iterations, "maximum_iterations", 0, dtype=tf.int32)
            finished = tf.logical_or(finished, maximum_iterations <= 0)
        zeros = zero_outputs(decoder.output_size, decoder.output_dtype, decoder.batch_size)

        def step(time: tf.Tensor, arrays: Any, state: Any, inputs: Any, finished: Any, lengths: Any) -> Any:
            outputs, next_state, next_inputs, next_finished = decoder.step(time, inputs, state)
            if not decoder.tracks_own_finished:
                next_finished = tf.logical_or(next_finished, finished)
            if impute_finished:
                outputs = _map(lambda zero, new: tf.where(finished, zero, new), zeros, outputs)
                next_state = _map(lambda old, new: _keep_finished(finished, old, new), state, next_state)
            arrays = _map(lambda array, new: array.write(time, new), arrays, outputs)
            lengths = tf.where(finished, lengths, tf.fill(tf.shape(lengths), time + 1))
            return time + 1, arrays, next_state, next_inputs, next_finished, lengths

        arrays = _output_arrays(decoder, maximum_iterations)
        _, arrays, state, _, _, lengths = tf.while_loop(
            lambda time, arrays, state, inputs, finished, lengths: ~tf.reduce_all(finished),
            step,
            (tf.constant(0), arrays, state, inputs, finished, tf.zeros_like(finished, tf.int32)),
            parallel_iterations=parallel_iterations,
            swap_memory=swap_memory,
            maximum_iterations=maximum_iterations,
        )
        outputs = _map(lambda array: array.stack(), arrays)
        with contextlib.suppress(NotImplementedError):
            outputs, state = decoder.finalize(outputs, state, lengths)
        return outputs if output_time_major else _map(_transpose_batch_time, outputs), state, lengths


def _output_arrays(decoder: Decoder, maximum_iterations: Any) -> Any:
    is_compiled = control_flow_util.GraphOrParentsInXlaContext(tf.get_default_graph())
    if is_compiled and maximum_iterations is None:
        raise ValueError("Under XLA, as on a TPU, dynamic_decode needs maximum_iterations.")
    batch = tf.TensorShape([tf.get_static_value(tf.convert_to_tensor(decoder.batch_size))])

    def array(size: Any, dtype: Any) -> tf.TensorArray:
        is_known = isinstance(size, tf.TensorShape) and size.rank != 0
        return tf.TensorArray(
            dtype,
            size=maximum_iterations if is_compiled else 0,
            dynamic_size=not is_compiled,
            element_shape=batch.concatenate(size) if is_known else None,
        )

    return _map(array, decoder.output_size, decoder.output_dtype)


def _keep_finished(finished: tf.Tensor, old: Any, new: Any) -> Any:
    if isinstance(old, tf.TensorArray):
        return new
    new.set_shape(old.shape)
    return new if new.shape.rank == 0 else tf.where(finished, old, new)
