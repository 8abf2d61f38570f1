import os

import numpy as np
import tensorflow as tf
from common import (
    case,
    contrib,
    gradients_and_starts,
    normal,
    outcome,
    run,
)

seq2seq = contrib.seq2seq
WORDS, END, LENGTHS = 5, 1, [4, 2]
CHECKPOINT = os.path.join(os.path.dirname(__file__), "../../../golden/contrib/translator/model")


def fed(value):
    """Hides the batch size and the length, as a real program's placeholders do."""
    value = np.asarray(value)
    value = value.astype(np.int32) if value.dtype.kind == "i" else value
    return tf.placeholder_with_default(value, [None, None, *value.shape[2:]][: value.ndim])


def memory():
    return fed(normal("memory", 2, 4, 3))


def translator(beams=1, history=False, values=None):
    """Returns a decoder's cell, first state, embedding and output layer."""
    parts = [memory() if values is None else values, fed(LENGTHS), fed(normal("state", 2, 3))]
    values, lengths, state = seq2seq.tile_batch(parts, beams)
    state.set_shape([None, 3])
    mechanism = seq2seq.BahdanauAttention(3, values, lengths)
    cell = seq2seq.AttentionWrapper(tf.nn.rnn_cell.GRUCell(3), mechanism, 3, history)
    first = cell.zero_state(tf.shape(values)[0], tf.float32).clone(cell_state=state)
    return cell, first, tf.get_variable("embedding", [WORDS, 2]), tf.layers.Dense(WORDS)


def training_loss(history=False):
    cell, state, embedding, layer = translator(history=history)
    targets, lengths = fed([[2, 3, 4, END], [4, END, END, END]]), fed([4, 2])
    helper = seq2seq.TrainingHelper(tf.gather(embedding, tf.pad(targets, [[0, 0], [1, 0]])), lengths)
    decoded = seq2seq.dynamic_decode(seq2seq.BasicDecoder(cell, helper, state, layer), impute_finished=True)
    weights = tf.sequence_mask(lengths, dtype=tf.float32)
    return seq2seq.sequence_loss(decoded[0].rnn_output, targets, weights), decoded


@case
def training():
    loss, (outputs, state, lengths) = training_loss(history=True)
    state = state._replace(alignment_history=state.alignment_history.stack())
    return [gradients_and_starts([loss, outputs, state, lengths]), outputs.rnn_output.shape.as_list()]


def beam_search(history=False, start_tokens=None, values=None, **options):
    cell, state, embedding, layer = translator(3, history, values)
    start_tokens = fed([0, 0]) if start_tokens is None else start_tokens
    decoder = seq2seq.BeamSearchDecoder(cell, embedding, start_tokens, END, state, 3, layer, **options)
    return seq2seq.dynamic_decode(decoder, maximum_iterations=6)


@case
def beam_search_with_penalties():
    decoded = beam_search(True, length_penalty_weight=0.7, coverage_penalty_weight=0.2)
    return [run(decoded), decoded[0].predicted_ids.shape.as_list()]


@case
def beam_search_of_a_fixed_batch():
    outputs, state, _ = beam_search(True, [0, 2], tf.constant(normal("memory", 2, 4, 3)))
    return [run([outputs, state.cell_state.alignment_history.stack()]), outputs.predicted_ids.shape.as_list()]


@case
def stored_checkpoint():
    """The checkpoint is `training_loss` after 30 steps of Adam at 0.05, on TensorFlow 1.15.5."""
    outputs, state, _ = beam_search()
    with tf.Session() as session:
        tf.train.Saver().restore(session, CHECKPOINT)
        return session.run([outputs.predicted_ids, state.log_probs, state.lengths])


@case
def losses():
    logits, targets = tf.constant(normal("logits", 3, 2, 4)), tf.constant([[0, 3], [1, 1], [2, 0]])
    weights = tf.constant([[1, 0.5], [2, 0], [0, 0]])
    options = [[bool(number & bit) for bit in (1, 2, 4, 8)] for number in range(16)]
    built = [
        outcome(lambda flags=flags: seq2seq.sequence_loss(logits, targets, weights, *flags))
        for flags in options
    ]
    own = seq2seq.sequence_loss(
        logits, targets, weights, softmax_loss_function=lambda labels, logits: logits[:, 0]
    )
    return run([tf.convert_to_tensor(each) for each in [*built, own]])


@case
def gather_tree():
    random = np.random.RandomState(0)
    ids, parents = (random.randint(0, limit, (5, 4, 3)).astype(np.int32) for limit in (6, 3))
    return run(seq2seq.gather_tree(ids, parents, max_sequence_lengths=[9, 5, 2, 0], end_token=END))
