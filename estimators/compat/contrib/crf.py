"""`tf.contrib.crf`: a linear-chain conditional random field.

Scores are [batch, time, tags], tags are [batch, time], and lengths are [batch].
`transition_params[i, j]` is the score of tag j following tag i.
"""

from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf


def crf_log_likelihood(
    inputs: tf.Tensor, tag_indices: tf.Tensor, sequence_lengths: tf.Tensor, transition_params: Any = None
) -> tuple[tf.Tensor, Any]:
    """Returns each sequence's log-likelihood, and the transitions: by default a new variable."""
    inputs = tf.convert_to_tensor(inputs)
    if transition_params is None:
        num_tags = inputs.shape.as_list()[2]
        transition_params = tf.get_variable("transitions", [num_tags, num_tags])
    score = crf_sequence_score(inputs, tag_indices, sequence_lengths, transition_params)
    return score - crf_log_norm(inputs, sequence_lengths, transition_params), transition_params


def crf_sequence_score(
    inputs: tf.Tensor, tag_indices: tf.Tensor, sequence_lengths: tf.Tensor, transition_params: Any
) -> tf.Tensor:
    unary = crf_unary_score(tag_indices, sequence_lengths, inputs)
    return unary + crf_binary_score(tag_indices, sequence_lengths, transition_params)


def crf_unary_score(tag_indices: tf.Tensor, sequence_lengths: tf.Tensor, inputs: tf.Tensor) -> tf.Tensor:
    tags, is_real = _without_padding(tag_indices, sequence_lengths)
    return _sum_where(is_real, tf.gather(inputs, tags, axis=2, batch_dims=2))


def crf_binary_score(
    tag_indices: tf.Tensor, sequence_lengths: tf.Tensor, transition_params: Any
) -> tf.Tensor:
    tags, is_real = _without_padding(tag_indices, sequence_lengths)
    pairs = tf.stack([tags[:, :-1], tags[:, 1:]], axis=2)
    return _sum_where(is_real[:, 1:], tf.gather_nd(tf.convert_to_tensor(transition_params), pairs))


def crf_log_norm(inputs: tf.Tensor, sequence_lengths: tf.Tensor, transition_params: Any) -> tf.Tensor:
    """The log of the sum over all tag sequences; 0 for an empty one."""
    totals = _forward(inputs, sequence_lengths, transition_params, tf.reduce_logsumexp)[-1]
    log_norm = tf.reduce_logsumexp(totals, 1)
    return tf.where_v2(tf.greater(sequence_lengths, 0), log_norm, tf.zeros_like(log_norm))


def crf_decode(
    potentials: tf.Tensor, transition_params: Any, sequence_length: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the best tags (int32; 0 past each end) and their scores. A length of 0 counts as 1."""
    potentials, transitions = tf.convert_to_tensor(potentials), tf.convert_to_tensor(transition_params)
    lengths = tf.maximum(tf.cast(sequence_length, tf.int32), 1)
    best = _forward(potentials, lengths, transitions, tf.reduce_max)

    def step_back(next_tag: tf.Tensor, step: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        time, scores = step
        onward = tf.gather(tf.transpose(transitions), next_tag)
        scores += tf.where_v2((time + 1 < lengths)[:, None], onward, tf.zeros_like(onward))
        return tf.where_v2(time < lengths, tf.argmax(scores, 1, output_type=tf.int32), 0)

    steps = (tf.range(tf.shape(best)[0]), best)
    tags = tf.transpose(tf.scan(step_back, steps, tf.zeros_like(lengths), reverse=True))
    tags.set_shape(potentials.shape[:2])
    return tags, tf.reduce_max(best[-1], 1)


def viterbi_decode(score: np.ndarray, transition_params: np.ndarray) -> tuple[list[Any], Any]:
    """Decodes one sequence [time, tags] in NumPy. Returns the best tags and their score."""
    best = [score[0]]
    for scores in score[1:]:
        best.append(scores + np.max(best[-1][:, None] + transition_params, axis=0))
    tags = [np.argmax(best[-1])]
    for scores in reversed(best[:-1]):
        tags.append(np.argmax(scores + transition_params[:, tags[-1]]))
    return tags[::-1], np.max(best[-1])


def _forward(inputs: tf.Tensor, lengths: tf.Tensor, transition_params: Any, combine: Any) -> tf.Tensor:
    """Returns [time, batch, tags]: the paths that end in each tag, combined. Past an end it repeats."""
    by_time, transitions = tf.transpose(inputs, [1, 0, 2]), tf.convert_to_tensor(transition_params)
    lengths = tf.cast(lengths, tf.int32)

    def advance(so_far: tf.Tensor, step: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        time, scores = step
        extended = scores + combine(so_far[:, :, None] + transitions, 1)
        result = tf.where_v2(((time > 0) & (time < lengths))[:, None], extended, so_far)
        result.set_shape(so_far.shape)
        return result

    return tf.scan(advance, (tf.range(tf.shape(by_time)[0]), by_time), by_time[0])


def _without_padding(tag_indices: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the tags with 0 past each end, where anything may stand; and which positions are real."""
    tags = tf.cast(tag_indices, tf.int32)
    is_real = tf.sequence_mask(lengths, tf.shape(tags)[1])
    return tf.where_v2(is_real, tags, 0), is_real


def _sum_where(mask: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.where_v2(mask, values, tf.zeros_like(values)), 1)
