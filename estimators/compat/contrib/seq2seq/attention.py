"""The attention mechanisms, which weigh a memory [batch, time, depth] against a query [batch, depth]."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.ops.rnn_cell_impl import _zero_state_tensors

from estimators.compat.contrib.sequence_math import additive_scores, size_of

_MONOTONIC_MODES = ("recursive", "parallel", "hard")


class AttentionMechanism:
    """The interface of a mechanism: `mechanism(query, state)` gives the alignments and the next state."""

    @property
    def alignments_size(self) -> Any:
        raise NotImplementedError

    @property
    def state_size(self) -> Any:
        raise NotImplementedError


def masked_memory(
    memory: Any,
    memory_sequence_length: Any = None,
    memory_mask: Any = None,
    check_inner_dims_defined: bool = True,
) -> Any:
    """Returns the memory with zeros past each length."""

    def masked(part: Any) -> tf.Tensor:
        part = tf.convert_to_tensor(part, name="memory")
        if check_inner_dims_defined and not part.shape[2:].is_fully_defined():
            raise ValueError(
                f"The memory's shape must be known beyond batch and time, but it is {part.shape}."
            )
        mask = _mask_for(part, memory_sequence_length, memory_mask)
        if mask is None:
            return part
        return part * tf.cast(mask, part.dtype)[(..., *[None] * (part.shape.rank - 2))]

    return tf.nest.map_structure(masked, memory)


def masked_scores(
    score: tf.Tensor,
    memory_sequence_length: Any = None,
    memory_mask: Any = None,
    score_mask_value: Any = None,
) -> tf.Tensor:
    """Returns the scores with `score_mask_value` past each length."""
    checks = []
    if memory_sequence_length is not None:  # A softmax over nothing would be NaN.
        checks = [
            tf.assert_positive(memory_sequence_length, message="A memory_sequence_length is not positive.")
        ]
    with tf.control_dependencies(checks):
        mask = _mask_for(score, memory_sequence_length, memory_mask)
        return score if mask is None else tf.where(mask, score, score_mask_value * tf.ones_like(score))


def _mask_for(values: tf.Tensor, lengths: Any, mask: Any) -> Any:
    if lengths is None:
        return mask
    if mask is not None:
        raise ValueError("Pass either memory_sequence_length or memory_mask, not both.")
    return tf.sequence_mask(lengths, tf.shape(values)[1])


class BaseAttention(AttentionMechanism):
    """Holds the memory as `values`, and its projection as `keys`. A subclass scores them in `__call__`."""

    def __init__(
        self,
        query_layer: Any,
        memory: Any,
        probability_fn: Callable[[tf.Tensor, Any], tf.Tensor],
        memory_sequence_length: Any = None,
        memory_layer: Any = None,
        check_inner_dims_defined: bool = True,
        score_mask_value: Any = None,
        custom_key_value_fn: Callable[..., Any] | None = None,
        name: str | None = None,
    ) -> None:
        self._query_layer, self._memory_layer, self._name = query_layer, memory_layer, name
        mask_value = -math.inf if score_mask_value is None else score_mask_value
        self._probability_fn = lambda score, previous: probability_fn(
            masked_scores(score, memory_sequence_length, score_mask_value=mask_value), previous
        )
        with tf.name_scope(name, "BaseAttentionMechanismInit"):
            self._values = masked_memory(memory, memory_sequence_length, None, check_inner_dims_defined)
            self._keys = memory_layer(self._values) if memory_layer else self._values
            self.dtype = memory_layer.dtype if memory_layer else self._keys.dtype
            if custom_key_value_fn:
                self._keys, self._values = custom_key_value_fn(self._keys, self._values)
            self._batch_size, self._alignments_size = size_of(self._keys, 0), size_of(self._keys, 1)

    memory_layer = property(lambda self: self._memory_layer)
    query_layer = property(lambda self: self._query_layer)
    values = property(lambda self: self._values)
    keys = property(lambda self: self._keys)
    batch_size = property(lambda self: self._batch_size)

    @property
    def alignments_size(self) -> Any:
        return self._alignments_size

    @property
    def state_size(self) -> Any:
        return self._alignments_size

    def initial_alignments(self, batch_size: Any, dtype: Any) -> tf.Tensor:
        return _zero_state_tensors(self._alignments_size, batch_size, dtype)

    def initial_state(self, batch_size: Any, dtype: Any) -> tf.Tensor:
        return self.initial_alignments(batch_size, dtype)


def multiplicative_scores(query: tf.Tensor, keys: tf.Tensor, scale: Any) -> tf.Tensor:
    """Returns Luong's scores [batch, time]: the dot products of the query with the keys."""
    if not query.shape[-1:].is_compatible_with(keys.shape[-1:]):
        raise ValueError(
            f"Luong attention needs a query {query.shape} as deep as the keys {keys.shape}. "
            "Set its num_units to the output size of the cell."
        )
    scores = tf.squeeze(tf.matmul(tf.expand_dims(query, 1), keys, transpose_b=True), 1)
    return scores if scale is None else scale * scores


def _projection(name: str, num_units: int, dtype: Any) -> tf.layers.Layer:
    return tf.layers.Dense(num_units, use_bias=False, name=name, dtype=dtype or tf.float32)


def _luong(mechanism: Any, query: tf.Tensor) -> tf.Tensor:
    gain = (
        tf.get_variable("attention_g", [], query.dtype, tf.ones_initializer()) if mechanism._scale else None
    )
    return multiplicative_scores(query, mechanism._keys, gain)


def _bahdanau(mechanism: Any, query: tf.Tensor) -> tf.Tensor:
    units, dtype = mechanism._num_units, query.dtype
    projected = mechanism.query_layer(query) if mechanism.query_layer else query
    vector, gain, bias = tf.get_variable("attention_v", [units], dtype), None, None
    if mechanism._normalize:
        gain = tf.get_variable("attention_g", [], dtype, tf.constant_initializer(math.sqrt(1 / units)))
        bias = tf.get_variable("attention_b", [units], dtype, tf.zeros_initializer())
    return additive_scores(projected, mechanism._keys, vector, gain, bias)


class LuongAttention(BaseAttention):
    """Multiplicative attention. With `scale`, the scores have a learned gain."""

    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        scale: bool = False,
        probability_fn: Callable[[tf.Tensor], tf.Tensor] | None = None,
        score_mask_value: Any = None,
        dtype: Any = None,
        custom_key_value_fn: Callable[..., Any] | None = None,
        name: str = "LuongAttention",
    ) -> None:
        super().__init__(
            None,
            memory,
            lambda score, _: (probability_fn or tf.nn.softmax)(score),
            memory_sequence_length,
            _projection("memory_layer", num_units, dtype),
            score_mask_value=score_mask_value,
            custom_key_value_fn=custom_key_value_fn,
            name=name,
        )
        self._num_units, self._scale = num_units, scale

    def __call__(self, query: tf.Tensor, state: Any) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.variable_scope(None, "luong_attention"):
            scores = _luong(self, query)
        alignments = self._probability_fn(scores, state)
        return alignments, alignments


class BahdanauAttention(BaseAttention):
    """Additive attention. With `normalize`, its vector is weight-normalized."""

    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        normalize: bool = False,
        probability_fn: Callable[[tf.Tensor], tf.Tensor] | None = None,
        score_mask_value: Any = None,
        dtype: Any = None,
        custom_key_value_fn: Callable[..., Any] | None = None,
        name: str = "BahdanauAttention",
    ) -> None:
        super().__init__(
            _projection("query_layer", num_units, dtype),
            memory,
            lambda score, _: (probability_fn or tf.nn.softmax)(score),
            memory_sequence_length,
            _projection("memory_layer", num_units, dtype),
            score_mask_value=score_mask_value,
            custom_key_value_fn=custom_key_value_fn,
            name=name,
        )
        self._num_units, self._normalize = num_units, normalize

    def __call__(self, query: tf.Tensor, state: Any) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.variable_scope(None, "bahdanau_attention"):
            scores = _bahdanau(self, query)
        alignments = self._probability_fn(scores, state)
        return alignments, alignments


def hardmax(logits: Any, name: str | None = None) -> tf.Tensor:
    """Returns a one-hot vector at the largest logit."""
    with tf.name_scope(name, "Hardmax"):
        logits = tf.convert_to_tensor(logits)
        return tf.one_hot(tf.argmax(logits, -1), size_of(logits, -1), dtype=logits.dtype)


def safe_cumprod(x: Any, *args: Any, **kwargs: Any) -> tf.Tensor:
    """Returns `tf.cumprod` of probabilities, computed from logarithms so that zeros have a gradient."""
    with tf.name_scope("SafeCumprod"):
        x = tf.convert_to_tensor(x)
        smallest = np.finfo(x.dtype.as_numpy_dtype).tiny
        return tf.exp(tf.cumsum(tf.log(tf.clip_by_value(x, smallest, 1)), *args, **kwargs))


def monotonic_attention(p_choose_i: Any, previous_attention: Any, mode: str) -> tf.Tensor:
    """Returns where a scan stops that starts from the previous attention and moves only forward.

    Args:
        p_choose_i: [batch, time]. The chance of stopping at each place.
        previous_attention: [batch, time].
        mode: "recursive" is exact. "parallel" is its closed form, with clipped products. "hard" needs
            chances of 0 or 1.
    """
    if mode not in _MONOTONIC_MODES:
        raise ValueError(f"mode is {mode!r}, but must be one of {_MONOTONIC_MODES}.")
    stop, start = tf.convert_to_tensor(p_choose_i), tf.convert_to_tensor(previous_attention)
    if mode == "hard":
        stop *= tf.cumsum(start, 1)
        return stop * tf.cumprod(1 - stop, 1, exclusive=True)
    if mode == "parallel":
        passed = safe_cumprod(1 - stop, axis=1, exclusive=True)
        return stop * passed * tf.cumsum(start / tf.clip_by_value(passed, 1e-10, 1.0), 1)
    moved_on = tf.concat([tf.ones_like(stop[:, :1]), 1 - stop[:, :-1]], 1)
    reached = tf.scan(
        lambda before, here: here[0] * before + here[1],
        [tf.transpose(moved_on), tf.transpose(start)],
        tf.zeros_like(stop[:, 0]),
    )
    return stop * tf.transpose(reached)


def monotonic_alignments(
    score: tf.Tensor, previous_alignments: tf.Tensor, sigmoid_noise: float, mode: str, seed: int | None = None
) -> tf.Tensor:
    """Returns the monotonic attention for scores, after adding noise to them."""
    if sigmoid_noise > 0:
        score += sigmoid_noise * tf.random_normal(tf.shape(score), dtype=score.dtype, seed=seed)
    chances = tf.cast(score > 0, score.dtype) if mode == "hard" else tf.sigmoid(score)
    return monotonic_attention(chances, previous_alignments, mode)


class BaseMonotonicAttention(BaseAttention):
    """A mechanism whose attention starts at the first place of the memory."""

    _score_bias_init: Any

    def initial_alignments(self, batch_size: Any, dtype: Any) -> tf.Tensor:
        return tf.one_hot(tf.zeros([batch_size], tf.int32), self._alignments_size, dtype=dtype)

    def _align(self, scores: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        bias = tf.get_variable("attention_score_bias", dtype=scores.dtype, initializer=self._score_bias_init)
        alignments = self._probability_fn(scores + bias, state)
        return alignments, alignments


class BahdanauMonotonicAttention(BaseMonotonicAttention):
    """Monotonic attention with additive scores."""

    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        normalize: bool = False,
        score_mask_value: Any = None,
        sigmoid_noise: float = 0.0,
        sigmoid_noise_seed: int | None = None,
        score_bias_init: float = 0.0,
        mode: str = "parallel",
        dtype: Any = None,
        name: str = "BahdanauMonotonicAttention",
    ) -> None:
        super().__init__(
            _projection("query_layer", num_units, dtype),
            memory,
            lambda score, previous: monotonic_alignments(
                score, previous, sigmoid_noise, mode, sigmoid_noise_seed
            ),
            memory_sequence_length,
            _projection("memory_layer", num_units, dtype),
            score_mask_value=score_mask_value,
            name=name,
        )
        self._num_units, self._normalize, self._score_bias_init = num_units, normalize, score_bias_init

    def __call__(self, query: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.variable_scope(None, "bahdanau_monotonic_attention"):
            return self._align(_bahdanau(self, query), state)


class LuongMonotonicAttention(BaseMonotonicAttention):
    """Monotonic attention with multiplicative scores."""

    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        scale: bool = False,
        score_mask_value: Any = None,
        sigmoid_noise: float = 0.0,
        sigmoid_noise_seed: int | None = None,
        score_bias_init: float = 0.0,
        mode: str = "parallel",
        dtype: Any = None,
        name: str = "LuongMonotonicAttention",
    ) -> None:
        super().__init__(
            None,
            memory,
            lambda score, previous: monotonic_alignments(
                score, previous, sigmoid_noise, mode, sigmoid_noise_seed
            ),
            memory_sequence_length,
            _projection("memory_layer", num_units, dtype),
            score_mask_value=score_mask_value,
            name=name,
        )
        self._num_units, self._scale, self._score_bias_init = num_units, scale, score_bias_init

    def __call__(self, query: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.variable_scope(None, "luong_monotonic_attention"):
            return self._align(_luong(self, query), state)
