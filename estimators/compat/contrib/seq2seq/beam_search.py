"""Beam search. The cell sees [batch * beam, ...]; the search itself works on [batch, beam, ...]."""

import collections
import math
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat.contrib.seq2seq.attention_wrapper import AttentionWrapperState
from estimators.compat.contrib.seq2seq.decoder import Decoder, check_cell_and_layer, projected_size
from estimators.compat.contrib.seq2seq.helpers import embedding_function
from estimators.compat.contrib.sequence_math import require_rank, size_of

_map = tf.nest.map_structure

BeamSearchDecoderState = collections.namedtuple(
    "BeamSearchDecoderState", "cell_state log_probs finished lengths accumulated_attention_probs"
)
BeamSearchDecoderOutput = collections.namedtuple("BeamSearchDecoderOutput", "scores predicted_ids parent_ids")
FinalBeamSearchDecoderOutput = collections.namedtuple(
    "FinalBeamSearchDecoderOutput", "predicted_ids beam_search_decoder_output"
)


def tile_batch(t: Any, multiplier: int, name: str | None = None) -> Any:
    """Repeats each entry of the batch `multiplier` times in a row, in every tensor of a structure."""

    def repeat(part: Any) -> tf.Tensor:
        part = tf.convert_to_tensor(part)
        if not part.shape.rank:
            raise ValueError(f"tile_batch needs a known rank of at least 1, but a shape is {part.shape}.")
        size, *inner = part.shape.as_list()
        copies = tf.tile(tf.expand_dims(part, 1), [1, multiplier, *[1] * len(inner)])
        repeated = tf.reshape(copies, tf.concat([[tf.shape(part)[0] * multiplier], tf.shape(part)[1:]], 0))
        repeated.set_shape([None if size is None or tf.is_tensor(multiplier) else size * multiplier, *inner])
        return repeated

    with tf.name_scope(name, "tile_batch"):
        return _map(repeat, t)


def _ancestors(parent_ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Returns, as [time, batch, beam], the beam that each final hypothesis was in at each step."""
    time, batch, width = tf.unstack(tf.shape(parent_ids), 3)
    itself = tf.broadcast_to(tf.range(width), [1, batch, width])
    parents = tf.where_v2(_is_before(time, lengths[:, None]), parent_ids, itself)
    beams = tf.scan(
        lambda later, parents: tf.gather(parents, later, batch_dims=1),
        tf.concat([parents[1:], itself], 0),
        itself[0],
        reverse=True,
        infer_shape=False,
    )
    return tf.reshape(beams[:time], tf.shape(parent_ids))


def _is_before(time: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    return tf.range(time)[:, None, None] < tf.cast(lengths, tf.int32)


def gather_tree(
    step_ids: Any, parent_ids: Any, max_sequence_lengths: Any, end_token: Any, name: str | None = None
) -> tf.Tensor:
    """Follows the parents back from each final beam, and returns whole sequences as [time, batch, beam].

    Everything after the first `end_token`, or past the entry's length, is `end_token`.
    """
    with tf.name_scope(name, "GatherTree"):
        step_ids, parent_ids, lengths = map(
            tf.convert_to_tensor, (step_ids, parent_ids, max_sequence_lengths)
        )
        ids = tf.gather(step_ids, _ancestors(parent_ids, lengths), axis=2, batch_dims=2)
        ends_before = tf.cumsum(tf.cast(tf.equal(ids, end_token), tf.int32), exclusive=True)
        is_real = tf.equal(ends_before, 0) & _is_before(tf.shape(ids)[0], lengths[:, None])
        return tf.ensure_shape(tf.where_v2(is_real, ids, end_token), step_ids.shape)


def gather_tree_from_array(t: tf.Tensor, parent_ids: tf.Tensor, sequence_length: tf.Tensor) -> tf.Tensor:
    """Reorders values [time, batch * beam, ...] so that each beam has its own history, up to its length."""
    time, batch, width = tf.unstack(tf.shape(parent_ids), 3)
    ancestors = _ancestors(parent_ids, tf.reduce_max(sequence_length, 1))
    beams = tf.where_v2(_is_before(time, sequence_length), ancestors, tf.range(width))
    ordered = tf.gather(tf.reshape(t, [time, batch, width, -1]), beams, axis=2, batch_dims=2)
    return tf.reshape(ordered, tf.shape(t))


def _mean_alignments(cell_state: Any) -> tf.Tensor:
    """Returns the attention of one step, averaged over the mechanisms and then over the layers."""
    is_stack = isinstance(cell_state, tuple) and not isinstance(cell_state, AttentionWrapperState)
    layers = [s for s in (cell_state if is_stack else [cell_state]) if isinstance(s, AttentionWrapperState)]
    if not layers:
        raise ValueError("coverage_penalty_weight must be 0 unless the cell is or has an AttentionWrapper.")
    return tf.reduce_mean([tf.reduce_mean(tf.nest.flatten(layer.alignments), 0) for layer in layers], 0)


class BeamSearchDecoder(Decoder):
    """Keeps the `beam_width` best hypotheses of each entry, with the penalties of Wu et al. (2016).

    `initial_state`, and the memory of any attention, must have been through `tile_batch`.
    """

    def __init__(
        self,
        cell: Any,
        embedding: Any,
        start_tokens: Any,
        end_token: Any,
        initial_state: Any,
        beam_width: int,
        output_layer: Any = None,
        length_penalty_weight: Any = 0.0,
        coverage_penalty_weight: Any = 0.0,
        reorder_tensor_arrays: bool = True,
    ) -> None:
        check_cell_and_layer(cell, output_layer)
        self._cell, self._output_layer, self._beam_width = cell, output_layer, beam_width
        self._length_penalty_weight = length_penalty_weight
        self._coverage_penalty_weight = coverage_penalty_weight
        self._has_coverage = tf.is_tensor(coverage_penalty_weight) or coverage_penalty_weight != 0
        self._reorder_tensor_arrays = reorder_tensor_arrays
        self._embedding_fn = embedding_function(embedding)
        self._end_token = require_rank(end_token, "end_token", 0, dtype=tf.int32)
        start_tokens = require_rank(start_tokens, "start_tokens", 1, dtype=tf.int32)
        self._batch_size = tf.size(start_tokens)
        self._start_tokens = tf.tile(start_tokens[:, None], [1, beam_width])
        self._start_inputs = self._embedding_fn(self._start_tokens)
        self._initial_cell_state = _map(self._maybe_split_batch_beams, initial_state, cell.state_size)
        # All beams start alike, so only the first is live.
        self._finished = tf.one_hot(tf.zeros([self._batch_size], tf.int32), beam_width, False, True)

    @property
    def batch_size(self) -> tf.Tensor:
        return self._batch_size

    @property
    def tracks_own_finished(self) -> bool:
        return True

    @property
    def output_size(self) -> BeamSearchDecoderOutput:
        return BeamSearchDecoderOutput(*[tf.TensorShape([self._beam_width])] * 3)

    @property
    def output_dtype(self) -> BeamSearchDecoderOutput:
        return BeamSearchDecoderOutput(tf.nest.flatten(self._initial_cell_state)[0].dtype, tf.int32, tf.int32)

    def _rnn_output_size(self) -> Any:
        return projected_size(self._cell, self._output_layer)

    def initialize(self, name: str | None = None) -> tuple[tf.Tensor, Any, BeamSearchDecoderState]:
        zeros = tf.zeros_like(self._finished, self.output_dtype.scores)
        state = BeamSearchDecoderState(
            cell_state=self._initial_cell_state,
            log_probs=tf.where(self._finished, zeros - math.inf, zeros),
            finished=self._finished,
            lengths=tf.zeros_like(self._finished, tf.int64),
            accumulated_attention_probs=_mean_alignments(self._initial_cell_state)
            if self._has_coverage
            else (),
        )
        return self._finished, self._start_inputs, state

    def step(self, time: Any, inputs: Any, state: Any, name: str | None = None) -> tuple[Any, Any, Any, Any]:
        sizes = self._cell.state_size
        with tf.name_scope(name, "BeamSearchDecoderStep"):
            outputs, cell_state = self._cell(
                _map(lambda part: self._merge_batch_beams(part, part.shape[2:]), inputs),
                _map(self._maybe_merge_batch_beams, state.cell_state, sizes),
            )
            logits = _map(lambda part: self._split_batch_beams(part, part.shape[1:]), outputs)
            if self._output_layer is not None:
                logits = self._output_layer(logits)
            cell_state = _map(self._maybe_split_batch_beams, cell_state, sizes)
            output, state = self._extend(logits, state._replace(cell_state=cell_state))
            inputs = tf.cond(
                tf.reduce_all(state.finished),
                lambda: self._start_inputs,
                lambda: self._embedding_fn(output.predicted_ids),
            )
        return output, state, inputs, state.finished

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: tf.Tensor) -> tuple[Any, Any]:
        lengths, parents = final_state.lengths, outputs.parent_ids
        ids = gather_tree(outputs.predicted_ids, parents, tf.reduce_max(lengths, 1), self._end_token)

        def reordered(part: Any) -> Any:
            return gather_tree_from_array(part.stack(), parents, lengths) if self._can_reorder(part) else part

        if self._reorder_tensor_arrays:
            final_state = final_state._replace(cell_state=_map(reordered, final_state.cell_state))
        return FinalBeamSearchDecoderOutput(ids, outputs), final_state

    def _extend(
        self, logits: tf.Tensor, state: Any
    ) -> tuple[BeamSearchDecoderOutput, BeamSearchDecoderState]:
        """Adds every word to every beam, and keeps the best."""
        vocabulary_size, is_live = size_of(logits, -1), ~state.finished
        is_end = tf.equal(tf.range(vocabulary_size), self._end_token)
        only_end = (
            tf.cast(~is_end, logits.dtype) * logits.dtype.min
        )  # A finished beam repeats it, at no cost.
        log_probs = state.log_probs[..., None] + tf.where_v2(
            is_live[..., None], tf.nn.log_softmax(logits), only_end
        )
        scores = self._per_length(
            log_probs, state.lengths[..., None] + tf.cast(is_live[..., None] & ~is_end, tf.int64)
        )
        coverage = state.accumulated_attention_probs
        if self._has_coverage:
            coverage += _mean_alignments(state.cell_state) * tf.cast(is_live, coverage.dtype)[..., None]
            # Padding has no attention at all, and is left out.
            covered = tf.where_v2(tf.equal(coverage, 0), tf.ones_like(coverage), tf.minimum(coverage, 1))
            penalty = tf.reduce_sum(tf.log(covered), 2) * tf.cast(state.finished, coverage.dtype)
            scores += (penalty * self._coverage_penalty_weight)[..., None]

        best_scores, best = tf.nn.top_k(tf.reshape(scores, [self._batch_size, -1]), self._beam_width)
        for chosen in (best_scores, best):
            chosen.set_shape(state.finished.shape)
        parents, ids = best // vocabulary_size, best % vocabulary_size

        def of_parents(part: Any) -> Any:
            if isinstance(part, tf.TensorArray) or part.shape.rank < 2:
                return part
            return tf.ensure_shape(tf.gather(part, parents, batch_dims=1), part.shape)

        state = _map(of_parents, state._replace(accumulated_attention_probs=coverage))
        log_probs = tf.gather(tf.reshape(log_probs, [self._batch_size, -1]), best, batch_dims=1)
        log_probs.set_shape(best.shape)
        return BeamSearchDecoderOutput(best_scores, ids, parents), state._replace(
            log_probs=log_probs,
            finished=state.finished | tf.equal(ids, self._end_token),
            lengths=state.lengths + tf.cast(~state.finished, tf.int64),
        )

    def _per_length(self, log_probs: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        weight = self._length_penalty_weight
        if not tf.is_tensor(weight) and weight == 0:
            return log_probs
        weight = tf.cast(weight, tf.float32)
        penalty = (5.0 + tf.cast(lengths, tf.float32)) ** weight / 6.0**weight
        return log_probs / tf.cast(penalty, log_probs.dtype)

    def _can_reorder(self, part: Any) -> bool:
        if not isinstance(part, tf.TensorArray):
            return False
        shape, batch = part.element_shape, tf.get_static_value(self._batch_size)
        if shape.rank:
            sizes = [*shape.as_list(), None]
            rows, columns = sizes[:2]
            # TensorFlow 1.15's rule. It also skips a fully known [batch * beam, time], and the
            # programs that meet that case go on to call `stack()`.
            if batch is None or rows is None:
                return True
            if rows == batch * self._beam_width and (
                columns is None or (rows, columns) == (batch, self._beam_width)
            ):
                return True
        tf.logging.warning(
            "A TensorArray in the cell's state, with elements of shape %s, is not reordered by beam. "
            "Pass reorder_tensor_arrays=False to turn this warning off.",
            shape,
        )
        return False

    def _merge_batch_beams(self, t: tf.Tensor, s: Any = None) -> tf.Tensor:
        return self._reshaped(t, 2, [self._batch_size * self._beam_width], s)

    def _split_batch_beams(self, t: tf.Tensor, s: Any = None) -> tf.Tensor:
        return self._reshaped(t, 1, [self._batch_size, self._beam_width], s)

    def _maybe_merge_batch_beams(self, t: Any, s: Any) -> Any:
        return t if isinstance(t, tf.TensorArray) or _rank(t) < 2 else self._merge_batch_beams(t, s)

    def _maybe_split_batch_beams(self, t: Any, s: Any) -> Any:
        return t if isinstance(t, tf.TensorArray) or _rank(t) < 1 else self._split_batch_beams(t, s)

    def _reshaped(self, tensor: tf.Tensor, axes: int, sizes: list[Any], inner_size: Any) -> tf.Tensor:
        """Replaces the first `axes` axes by `sizes`, and keeps what is known of the shape."""
        known = [tf.get_static_value(size) for size in sizes]
        outer = tensor.shape[:axes]
        if None not in known and outer.is_fully_defined() and outer.num_elements() != math.prod(known):
            raise ValueError(
                f"A tensor of the cell has the shape {tensor.shape}, which does not fit "
                f"batch_size * beam_width = {math.prod(known)}. Repeat the initial state with tile_batch."
            )
        result = tf.reshape(tensor, tf.concat([sizes, tf.shape(tensor)[axes:]], 0))
        declared = tf.get_static_value(inner_size) if tf.is_tensor(inner_size) else inner_size
        for inner in (tensor.shape[axes:], declared):
            result.set_shape(tf.TensorShape(known).concatenate(inner))
        return result


def _rank(state: tf.Tensor) -> int:
    if state.shape.rank is None:
        raise ValueError(
            f"Beam search needs to know the rank of every tensor in the cell's state, as of {state}."
        )
    return state.shape.rank
