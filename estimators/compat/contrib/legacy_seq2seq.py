"""`tf.contrib.legacy_seq2seq`: unrolled encoders and decoders. A sequence is a list with a tensor per step.

Each model returns the list of outputs and the last state. The scopes' names are checkpoint keys.
"""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat.contrib.rnn.wrappers import EmbeddingWrapper, OutputProjectionWrapper
from estimators.compat.contrib.sequence_math import additive_scores, depth_of, linear, weighted_sum

_Steps = Sequence[tf.Tensor]
_Decoded = tuple[list[tf.Tensor], Any]
_LoopFunction = Callable[[tf.Tensor, int], tf.Tensor]  # The last output and this step's number -> its input.


def greedy_feedback(
    embedding: Any, output_projection: Any = None, update_embedding: bool = True
) -> _LoopFunction:
    """Returns the loop function that embeds the likeliest symbol of the last output."""

    def next_input(output: tf.Tensor, step: int) -> tf.Tensor:
        logits = output if output_projection is None else tf.nn.xw_plus_b(output, *output_projection)
        embedded = tf.nn.embedding_lookup(embedding, tf.argmax(logits, 1))
        return embedded if update_embedding else tf.stop_gradient(embedded)

    return next_input


def _unroll(cell: Any, inputs: Iterable[Any], state: Any, loop_function: _LoopFunction | None) -> _Decoded:
    outputs: list[tf.Tensor] = []
    for step, step_input in enumerate(inputs):
        if step:
            tf.get_variable_scope().reuse_variables()
            if loop_function is not None:
                with tf.variable_scope("loop_function"):
                    step_input = loop_function(outputs[-1], step)
        output, state = cell(step_input, state)
        outputs.append(output)
    return outputs, state


def _embed(
    inputs: _Steps, num_symbols: int, embedding_size: int, output_projection: Any
) -> tuple[tf.Variable, list[tf.Tensor]]:
    """Returns the current scope's embedding, and the inputs' vectors."""
    if output_projection is not None:
        tf.convert_to_tensor(output_projection[1]).shape.assert_is_compatible_with([num_symbols])
    embedding = tf.get_variable("embedding", [num_symbols, embedding_size])
    return embedding, [tf.nn.embedding_lookup(embedding, ids) for ids in inputs]


def _encode(cell: Any, inputs: _Steps, num_symbols: int, embedding_size: int) -> _Decoded:
    embedded_cell = EmbeddingWrapper(cell, num_symbols, embedding_size)
    return tf.nn.static_rnn(embedded_cell, inputs, dtype=tf.get_variable_scope().dtype)


def _decode_either_way(feed_previous: Any, decode: Callable[[bool, bool], _Decoded]) -> _Decoded:
    """Calls `decode(feed_previous, update_embedding)`. For a tensor, both ways, on shared variables."""
    if isinstance(feed_previous, bool):
        return decode(feed_previous, True)

    def branch(feeds: bool) -> _Decoded:
        with tf.variable_scope(tf.get_variable_scope(), reuse=None if feeds else True):
            return decode(feeds, False)

    return tf.cond(feed_previous, lambda: branch(True), lambda: branch(False), strict=True)


def rnn_decoder(
    decoder_inputs: Iterable[Any],
    initial_state: Any,
    cell: Any,
    loop_function: _LoopFunction | None = None,
    scope: Any = None,
) -> _Decoded:
    """Runs a cell over the inputs. With `loop_function`, only the first input is used."""
    with tf.variable_scope(scope or "rnn_decoder"):
        return _unroll(cell, decoder_inputs, initial_state, loop_function)


def basic_rnn_seq2seq(
    encoder_inputs: _Steps, decoder_inputs: _Steps, cell: Any, dtype: Any = tf.float32, scope: Any = None
) -> _Decoded:
    """Encodes with a copy of the cell, and decodes from its last state."""
    with tf.variable_scope(scope or "basic_rnn_seq2seq"):
        _, state = tf.nn.static_rnn(copy.deepcopy(cell), encoder_inputs, dtype=dtype)
        return rnn_decoder(decoder_inputs, state, cell)


def tied_rnn_seq2seq(
    encoder_inputs: _Steps,
    decoder_inputs: _Steps,
    cell: Any,
    loop_function: _LoopFunction | None = None,
    dtype: Any = tf.float32,
    scope: Any = None,
) -> _Decoded:
    """Encodes and decodes with the same variables."""
    shared = scope or "tied_rnn_seq2seq"
    with tf.variable_scope("combined_tied_rnn_seq2seq") as outer:
        _, state = tf.nn.static_rnn(cell, encoder_inputs, dtype=dtype, scope=shared)
        outer.reuse_variables()
        return rnn_decoder(decoder_inputs, state, cell, loop_function, shared)


def embedding_rnn_decoder(
    decoder_inputs: _Steps,
    initial_state: Any,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    scope: Any = None,
) -> _Decoded:
    """Decodes symbols. With `feed_previous`, each step after the first takes the likeliest last output."""
    with tf.variable_scope(scope or "embedding_rnn_decoder"):
        embedding, inputs = _embed(decoder_inputs, num_symbols, embedding_size, output_projection)
        feedback = greedy_feedback(embedding, output_projection, update_embedding_for_previous)
        return rnn_decoder(inputs, initial_state, cell, feedback if feed_previous else None)


def embedding_rnn_seq2seq(
    encoder_inputs: _Steps,
    decoder_inputs: _Steps,
    cell: Any,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
) -> _Decoded:
    """Encodes and decodes symbols. Without `output_projection`, the outputs are logits."""
    with tf.variable_scope(scope or "embedding_rnn_seq2seq", dtype=dtype):
        _, state = _encode(copy.deepcopy(cell), encoder_inputs, num_encoder_symbols, embedding_size)
        if output_projection is None:
            cell = OutputProjectionWrapper(cell, num_decoder_symbols)
        return _decode_either_way(
            feed_previous,
            lambda feeds, updates: embedding_rnn_decoder(
                decoder_inputs,
                state,
                cell,
                num_decoder_symbols,
                embedding_size,
                output_projection,
                feeds,
                updates,
            ),
        )


def embedding_tied_rnn_seq2seq(
    encoder_inputs: _Steps,
    decoder_inputs: _Steps,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    num_decoder_symbols: int | None = None,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
) -> _Decoded:
    """Encodes and decodes symbols with one embedding and one cell."""
    with tf.variable_scope(scope or "embedding_tied_rnn_seq2seq", dtype=dtype) as variables:
        embedding, sources = _embed(encoder_inputs, num_symbols, embedding_size, output_projection)
        targets = [tf.nn.embedding_lookup(embedding, ids) for ids in decoder_inputs]
        if output_projection is None:
            cell = OutputProjectionWrapper(cell, num_decoder_symbols or num_symbols)

        def decode(feeds: bool, updates: bool) -> _Decoded:
            feedback = greedy_feedback(embedding, output_projection, updates) if feeds else None
            return tied_rnn_seq2seq(sources, targets, cell, feedback, variables.dtype)

        return _decode_either_way(feed_previous, decode)


def attention_decoder(
    decoder_inputs: _Steps,
    initial_state: Any,
    attention_states: tf.Tensor,
    cell: Any,
    output_size: int | None = None,
    num_heads: int = 1,
    loop_function: _LoopFunction | None = None,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> _Decoded:
    """Decodes while attending to `attention_states` [batch, time, depth], with the cell's state as the query.

    The first step's attention is zero, unless `initial_state_attention` asks to compute it.
    """
    if not decoder_inputs or num_heads < 1:
        raise ValueError(
            f"attention_decoder needs an input and a head, but has {len(decoder_inputs)} and {num_heads}."
        )
    depth = depth_of(attention_states.shape)
    with tf.variable_scope(scope or "attention_decoder", dtype=dtype) as variables:
        dtype = variables.dtype
        heads = []
        for number in range(num_heads):
            keys = tf.matmul(attention_states, tf.get_variable(f"AttnW_{number}", [1, 1, depth, depth])[0])
            heads.append((keys, tf.get_variable(f"AttnV_{number}", [depth])))

        def attend(query: Any, reuse: bool) -> list[tf.Tensor]:
            contexts = []
            for number, (keys, vector) in enumerate(heads):
                with tf.variable_scope(f"Attention_{number}", reuse=reuse):
                    scores = additive_scores(tf.cast(linear(query, depth, bias=True), dtype), keys, vector)
                    weights = tf.cast(tf.nn.softmax(tf.cast(scores, tf.float32)), dtype)
                    contexts.append(weighted_sum(weights, attention_states))
            return contexts

        def step(inputs: tf.Tensor, carried: Any) -> tuple[tf.Tensor, Any]:
            state, contexts = carried
            mixed = linear([tf.cast(inputs, dtype), *contexts], depth_of(inputs.shape), bias=True)
            output, state = cell(mixed, state)
            contexts = attend(state, reuse=initial_state_attention)
            with tf.variable_scope("AttnOutputProjection"):
                output = linear(
                    [tf.cast(output, dtype), *contexts], output_size or cell.output_size, bias=True
                )
            return output, (state, contexts)

        if initial_state_attention:
            first = attend(initial_state, reuse=False)
        else:
            first = [tf.zeros([tf.shape(decoder_inputs[0])[0], depth], dtype)] * num_heads
        outputs, (state, _) = _unroll(step, decoder_inputs, (initial_state, first), loop_function)
        return outputs, state


def embedding_attention_decoder(
    decoder_inputs: _Steps,
    initial_state: Any,
    attention_states: tf.Tensor,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_size: int | None = None,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> _Decoded:
    """Decodes symbols, with attention."""
    with tf.variable_scope(scope or "embedding_attention_decoder", dtype=dtype):
        embedding, inputs = _embed(decoder_inputs, num_symbols, embedding_size, output_projection)
        feedback = greedy_feedback(embedding, output_projection, update_embedding_for_previous)
        return attention_decoder(
            inputs,
            initial_state,
            attention_states,
            cell,
            output_size,
            num_heads,
            feedback if feed_previous else None,
            initial_state_attention=initial_state_attention,
        )


def embedding_attention_seq2seq(
    encoder_inputs: _Steps,
    decoder_inputs: _Steps,
    cell: Any,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> _Decoded:
    """Encodes symbols, and decodes symbols while attending to the encoder's outputs."""
    with tf.variable_scope(scope or "embedding_attention_seq2seq", dtype=dtype):
        encoded, state = _encode(copy.deepcopy(cell), encoder_inputs, num_encoder_symbols, embedding_size)
        memory = tf.stack(encoded, 1)
        if output_projection is None:
            cell = OutputProjectionWrapper(cell, num_decoder_symbols)
        return _decode_either_way(
            feed_previous,
            lambda feeds, updates: embedding_attention_decoder(
                decoder_inputs,
                state,
                memory,
                cell,
                num_decoder_symbols,
                embedding_size,
                num_heads,
                output_projection=output_projection,
                feed_previous=feeds,
                update_embedding_for_previous=updates,
                initial_state_attention=initial_state_attention,
            ),
        )


def one2many_rnn_seq2seq(
    encoder_inputs: _Steps,
    decoder_inputs_dict: Mapping[Any, _Steps],
    enc_cell: Any,
    dec_cells_dict: Mapping[Any, Any],
    num_encoder_symbols: int,
    num_decoder_symbols_dict: Mapping[Any, int],
    embedding_size: int,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
) -> tuple[dict[Any, list[tf.Tensor]], dict[Any, Any]]:
    """Encodes once, and runs a decoder for each task. Returns the outputs and the states by task."""
    if set(dec_cells_dict) != set(decoder_inputs_dict):
        raise ValueError(
            f"The tasks of dec_cells_dict, {list(dec_cells_dict)}, differ from those of decoder_inputs_dict, "
            f"{list(decoder_inputs_dict)}."
        )

    def decode(task: Any) -> _Decoded:
        count, inputs = num_decoder_symbols_dict[task], decoder_inputs_dict[task]
        cell = OutputProjectionWrapper(dec_cells_dict[task], count)
        with tf.variable_scope(f"one2many_decoder_{task}"):
            return _decode_either_way(
                feed_previous,
                lambda feeds, _: embedding_rnn_decoder(
                    inputs, state, cell, count, embedding_size, None, feeds
                ),
            )

    outputs, states = {}, {}
    with tf.variable_scope(scope or "one2many_rnn_seq2seq", dtype=dtype):
        _, state = _encode(enc_cell, encoder_inputs, num_encoder_symbols, embedding_size)
        for task in decoder_inputs_dict:
            outputs[task], states[task] = decode(task)
    return outputs, states


def sequence_loss_by_example(
    logits: _Steps,
    targets: _Steps,
    weights: _Steps,
    average_across_timesteps: bool = True,
    softmax_loss_function: Callable[..., tf.Tensor] | None = None,
    name: str | None = None,
) -> tf.Tensor:
    """Returns each sequence's weighted cross-entropy, as [batch]."""
    if not len(logits) == len(targets) == len(weights):
        raise ValueError(
            "logits, targets and weights need one entry for each step, but their lengths are "
            f"{len(logits)}, {len(targets)} and {len(weights)}."
        )

    def cross_entropy(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        return tf.nn.sparse_softmax_cross_entropy_with_logits(labels=tf.reshape(labels, [-1]), logits=logits)

    loss_function = softmax_loss_function or cross_entropy
    with tf.name_scope(name, "sequence_loss_by_example"):
        steps = zip(logits, targets, weights, strict=True)
        total = tf.add_n([loss_function(labels=ids, logits=scores) * weight for scores, ids, weight in steps])
        return total / (tf.add_n(weights) + 1e-12) if average_across_timesteps else total


def sequence_loss(
    logits: _Steps,
    targets: _Steps,
    weights: _Steps,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    softmax_loss_function: Callable[..., tf.Tensor] | None = None,
    name: str | None = None,
) -> tf.Tensor:
    """Returns the mean or the sum of `sequence_loss_by_example` over the batch."""
    with tf.name_scope(name, "sequence_loss"):
        total = tf.reduce_sum(
            sequence_loss_by_example(
                logits, targets, weights, average_across_timesteps, softmax_loss_function
            )
        )
        return total / tf.cast(tf.shape(targets[0])[0], total.dtype) if average_across_batch else total


def model_with_buckets(
    encoder_inputs: _Steps,
    decoder_inputs: _Steps,
    targets: _Steps,
    weights: _Steps,
    buckets: Sequence[tuple[int, int]],
    seq2seq: Callable[[_Steps, _Steps], _Decoded],
    softmax_loss_function: Callable[..., tf.Tensor] | None = None,
    per_example_loss: bool = False,
    name: str | None = None,
) -> tuple[list[list[tf.Tensor]], list[tf.Tensor]]:
    """Builds `seq2seq` for each (input length, output length), on one set of variables.

    Returns the outputs and the loss of each bucket.
    """
    available = (len(encoder_inputs), min(len(targets), len(weights)))
    if available[0] < buckets[-1][0] or available[1] < buckets[-1][1]:
        raise ValueError(
            f"The last bucket is {buckets[-1]}, but the inputs and targets have {available} steps."
        )
    loss: Any = sequence_loss_by_example if per_example_loss else sequence_loss
    outputs, losses = [], []
    with tf.name_scope(name, "model_with_buckets"):
        for number, (inputs, steps) in enumerate(buckets):
            with tf.variable_scope(tf.get_variable_scope(), reuse=True if number else None):
                logits, _ = seq2seq(encoder_inputs[:inputs], decoder_inputs[:steps])
                outputs.append(logits)
                losses.append(
                    loss(
                        logits, targets[:steps], weights[:steps], softmax_loss_function=softmax_loss_function
                    )
                )
    return outputs, losses
