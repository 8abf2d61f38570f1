"""The helpers, which tell `BasicDecoder` what to sample from an output and what to feed the next step."""

import abc
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.ops.rnn import _transpose_batch_time

from estimators.compat.contrib.sequence_math import require_rank

_Next = tuple[tf.Tensor, Any, Any]  # Which sequences have finished, the next inputs, and the next state.


def embedding_function(embedding: Any) -> Callable[[tf.Tensor], tf.Tensor]:
    """Returns the function from ids to vectors, given a table or such a function."""
    return embedding if callable(embedding) else lambda ids: tf.nn.embedding_lookup(embedding, ids)


def as_tensor_array(inp: tf.Tensor) -> tf.TensorArray:
    """Returns the steps of a time-major tensor."""
    return tf.TensorArray(inp.dtype, tf.shape(inp)[0], element_shape=inp.shape[1:]).unstack(inp)


def categorical_sample(logits: tf.Tensor, dtype: Any = tf.int32, *, seed: int | None = None) -> tf.Tensor:
    """Draws one class from each row of logits."""
    draws = tf.multinomial(tf.reshape(logits, [-1, tf.shape(logits)[-1]]), 1, seed, output_dtype=dtype)
    return tf.ensure_shape(tf.reshape(draws, tf.shape(logits)[:-1]), logits.shape[:-1])


def _replace_rows(
    rows: tf.Tensor, chosen: tf.Tensor, new_rows: Callable[[tf.Tensor], tf.Tensor]
) -> tf.Tensor:
    """Replaces the chosen rows. Only they are computed, so no other row of an embedding gets a gradient."""
    places = tf.cast(tf.where(chosen), tf.int32)  # With int64, gather_nd has no gradient inside a cond.
    return tf.tensor_scatter_nd_update(rows, places, new_rows(places))


class Helper(abc.ABC):
    """The interface of a helper."""

    @property
    @abc.abstractmethod
    def batch_size(self) -> Any: ...

    @property
    @abc.abstractmethod
    def sample_ids_shape(self) -> tf.TensorShape:
        """The shape of what `sample` returns, without the batch."""

    @property
    @abc.abstractmethod
    def sample_ids_dtype(self) -> tf.DType: ...

    @abc.abstractmethod
    def initialize(self, name: str | None = None) -> tuple[tf.Tensor, Any]:
        """Returns which sequences have finished before the first step, and the first inputs."""

    @abc.abstractmethod
    def sample(self, time: Any, outputs: Any, state: Any, name: str | None = None) -> tf.Tensor:
        """Returns the ids for a step's outputs."""

    @abc.abstractmethod
    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> _Next:
        """Returns which sequences have finished, and the inputs and state of the next step."""


class _StoredSizes(Helper):
    """A helper that keeps its sizes in attributes. By default a sample is one int32."""

    _batch_size: Any = None
    _sample_ids_shape = tf.TensorShape([])
    _sample_ids_dtype = tf.int32

    @property
    def batch_size(self) -> Any:
        if self._batch_size is None:
            raise ValueError("The batch size is not known until initialize() has been called.")
        return self._batch_size

    @property
    def sample_ids_shape(self) -> tf.TensorShape:
        return self._sample_ids_shape

    @property
    def sample_ids_dtype(self) -> tf.DType:
        return self._sample_ids_dtype


class CustomHelper(_StoredSizes):
    """A helper made of three functions, which take the methods' arguments by name."""

    def __init__(
        self,
        initialize_fn: Callable[[], Any],
        sample_fn: Callable[..., tf.Tensor],
        next_inputs_fn: Callable[..., _Next],
        sample_ids_shape: Any = None,
        sample_ids_dtype: Any = None,
    ) -> None:
        self._initialize_fn, self._sample_fn, self._next_inputs_fn = initialize_fn, sample_fn, next_inputs_fn
        self._sample_ids_shape = tf.TensorShape(sample_ids_shape or [])
        self._sample_ids_dtype = sample_ids_dtype or tf.int32

    def initialize(self, name: str | None = None) -> tuple[tf.Tensor, Any]:
        finished, inputs = self._initialize_fn()
        self._batch_size = tf.size(finished)
        return finished, inputs

    def sample(self, time: Any, outputs: Any, state: Any, name: str | None = None) -> tf.Tensor:
        return self._sample_fn(time=time, outputs=outputs, state=state)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> _Next:
        return self._next_inputs_fn(time=time, outputs=outputs, state=state, sample_ids=sample_ids)


class TrainingHelper(_StoredSizes):
    """Teacher forcing: feeds the given inputs, and samples the largest output."""

    def __init__(
        self, inputs: Any, sequence_length: Any, time_major: bool = False, name: str | None = None
    ) -> None:
        with tf.name_scope(name, "TrainingHelper"):
            self._inputs = tf.convert_to_tensor(inputs, name="inputs")
            by_time = self._inputs if time_major else _transpose_batch_time(self._inputs)
            self._input_tas = as_tensor_array(by_time)
            self._zero_inputs = tf.zeros_like(by_time[0])
            self._sequence_length = require_rank(sequence_length, "sequence_length", 1)
            self._batch_size = tf.size(self._sequence_length)

    inputs = property(lambda self: self._inputs)
    sequence_length = property(lambda self: self._sequence_length)

    def _read(self, time: Any) -> tuple[tf.Tensor, tf.Tensor]:
        finished = self._sequence_length <= tf.cast(time, self._sequence_length.dtype)
        inputs = tf.cond(
            tf.reduce_all(finished), lambda: self._zero_inputs, lambda: self._input_tas.read(time)
        )
        return finished, inputs

    def initialize(self, name: str | None = None) -> tuple[tf.Tensor, Any]:
        with tf.name_scope(name, "TrainingHelperInitialize"):
            return self._read(0)

    def sample(self, time: Any, outputs: Any, state: Any = None, name: str | None = None) -> tf.Tensor:
        return tf.argmax(outputs, -1, name, output_type=tf.int32)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any = None, name: str | None = None
    ) -> _Next:
        with tf.name_scope(name, "TrainingHelperNextInputs"):
            return (*self._read(time + 1), state)


class _ScheduledHelper(TrainingHelper):
    """Scheduled sampling: at each step, each sequence is fed its own output with some probability."""

    def __init__(self, sampling_probability: Any, *args: Any) -> None:
        super().__init__(*args)
        self._sampling_probability = require_rank(sampling_probability, "sampling_probability", 0, 1)

    def _choose(self, seed: int | None) -> tf.Tensor:
        probability = self._sampling_probability
        return (
            tf.random_uniform([self.batch_size], dtype=probability.dtype.base_dtype, seed=seed) < probability
        )


class ScheduledEmbeddingTrainingHelper(_ScheduledHelper):
    """Feeds the embedding of an id drawn from the outputs. The id is -1 where the given input is fed."""

    def __init__(
        self,
        inputs: Any,
        sequence_length: Any,
        embedding: Any,
        sampling_probability: Any,
        time_major: bool = False,
        seed: int | None = None,
        scheduling_seed: int | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(sampling_probability, inputs, sequence_length, time_major, name)
        self._embedding_fn = embedding_function(embedding)
        self._seed, self._scheduling_seed = seed, scheduling_seed

    def sample(self, time: Any, outputs: Any, state: Any = None, name: str | None = None) -> tf.Tensor:
        chosen, ids = self._choose(self._scheduling_seed), categorical_sample(outputs, seed=self._seed)
        return tf.where(chosen, ids, -tf.ones_like(ids), name)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any = None, name: str | None = None
    ) -> _Next:
        def embedded(places: tf.Tensor) -> tf.Tensor:
            return self._embedding_fn(tf.gather_nd(sample_ids, places))

        finished, given, state = super().next_inputs(time, outputs, state, sample_ids, name)
        inputs = tf.cond(
            tf.reduce_all(finished), lambda: given, lambda: _replace_rows(given, sample_ids >= 0, embedded)
        )
        return finished, inputs, state


class ScheduledOutputTrainingHelper(_ScheduledHelper):
    """Feeds the output itself, or `next_inputs_fn` of it. The id is 1 where it does, and 0 elsewhere.

    `auxiliary_inputs` are appended to the inputs of every step, whether given or sampled.
    """

    def __init__(
        self,
        inputs: Any,
        sequence_length: Any,
        sampling_probability: Any,
        time_major: bool = False,
        seed: int | None = None,
        next_inputs_fn: Callable[[tf.Tensor], tf.Tensor] | None = None,
        auxiliary_inputs: Any = None,
        name: str | None = None,
    ) -> None:
        self._auxiliary_input_tas = None
        if auxiliary_inputs is not None:
            extra = tf.convert_to_tensor(auxiliary_inputs)
            inputs = tf.concat([inputs, extra], -1)
            self._auxiliary_input_tas = as_tensor_array(extra if time_major else _transpose_batch_time(extra))
        super().__init__(sampling_probability, inputs, sequence_length, time_major, name)
        self._seed, self._next_inputs_fn = seed, next_inputs_fn

    def sample(self, time: Any, outputs: Any, state: Any = None, name: str | None = None) -> tf.Tensor:
        return tf.cast(self._choose(self._seed), tf.int32, name)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any = None, name: str | None = None
    ) -> _Next:
        def fed_back(places: tf.Tensor) -> tf.Tensor:
            rows = tf.gather_nd(outputs, places)
            rows = self._next_inputs_fn(rows) if self._next_inputs_fn else rows
            if self._auxiliary_input_tas is None:
                return rows
            return tf.concat([rows, tf.gather_nd(self._auxiliary_input_tas.read(time + 1), places)], -1)

        finished, given, state = super().next_inputs(time, outputs, state, sample_ids, name)
        chosen = tf.cast(sample_ids, tf.bool)
        is_needed = tf.reduce_any(chosen) & ~tf.reduce_all(finished)
        return (
            finished,
            tf.cond(is_needed, lambda: _replace_rows(given, chosen, fed_back), lambda: given),
            state,
        )


class GreedyEmbeddingHelper(_StoredSizes):
    """Feeds the embedding of the likeliest id, until `end_token`."""

    def __init__(self, embedding: Any, start_tokens: Any, end_token: Any) -> None:
        self._embedding_fn = embedding_function(embedding)
        self._start_tokens = require_rank(start_tokens, "start_tokens", 1, dtype=tf.int32)
        self._end_token = require_rank(end_token, "end_token", 0, dtype=tf.int32)
        self._batch_size = tf.size(self._start_tokens)
        self._start_inputs = self._embedding_fn(self._start_tokens)

    def initialize(self, name: str | None = None) -> tuple[tf.Tensor, Any]:
        return tf.tile([False], [self._batch_size]), self._start_inputs

    def sample(self, time: Any, outputs: Any, state: Any, name: str | None = None) -> tf.Tensor:
        return tf.argmax(outputs, -1, name, output_type=tf.int32)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> _Next:
        finished = tf.equal(sample_ids, self._end_token)
        # The end token need not have an embedding.
        inputs = tf.cond(
            tf.reduce_all(finished), lambda: self._start_inputs, lambda: self._embedding_fn(sample_ids)
        )
        return finished, inputs, state


class SampleEmbeddingHelper(GreedyEmbeddingHelper):
    """Feeds the embedding of an id drawn from the softmax of the outputs, until `end_token`."""

    def __init__(
        self,
        embedding: Any,
        start_tokens: Any,
        end_token: Any,
        softmax_temperature: Any = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(embedding, start_tokens, end_token)
        self._softmax_temperature, self._seed = softmax_temperature, seed

    def sample(self, time: Any, outputs: Any, state: Any, name: str | None = None) -> tf.Tensor:
        temperature = self._softmax_temperature
        return categorical_sample(outputs if temperature is None else outputs / temperature, seed=self._seed)


class InferenceHelper(_StoredSizes):
    """Feeds `sample_fn` of the outputs, or `next_inputs_fn` of that, until `end_fn` of it is true."""

    def __init__(
        self,
        sample_fn: Callable[[Any], tf.Tensor],
        sample_shape: Any,
        sample_dtype: Any,
        start_inputs: Any,
        end_fn: Callable[[tf.Tensor], tf.Tensor],
        next_inputs_fn: Callable[[tf.Tensor], Any] | None = None,
    ) -> None:
        self._sample_fn, self._end_fn, self._next_inputs_fn = sample_fn, end_fn, next_inputs_fn
        self._sample_ids_shape, self._sample_ids_dtype = tf.TensorShape(sample_shape), sample_dtype
        self._start_inputs = tf.convert_to_tensor(start_inputs, name="start_inputs")
        self._batch_size = tf.shape(self._start_inputs)[0]

    def initialize(self, name: str | None = None) -> tuple[tf.Tensor, Any]:
        return tf.tile([False], [self._batch_size]), self._start_inputs

    def sample(self, time: Any, outputs: Any, state: Any, name: str | None = None) -> tf.Tensor:
        return self._sample_fn(outputs)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> _Next:
        inputs = self._next_inputs_fn(sample_ids) if self._next_inputs_fn else sample_ids
        return self._end_fn(sample_ids), inputs, state
