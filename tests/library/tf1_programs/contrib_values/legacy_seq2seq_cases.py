import numpy as np
import tensorflow as tf
from common import case, contrib, gradients_and_starts, normal

legacy = contrib.legacy_seq2seq
WORDS = 5


def ids(name, steps):
    return tf.unstack(np.abs(normal(name, steps, 2) * 10).astype(np.int32) % WORDS)


def vectors(name):
    return tf.unstack(normal(name, 2, 2, 2))


def cell():
    return tf.nn.rnn_cell.BasicRNNCell(2)


def in_scopes(**models):
    outputs = {}
    for name, build in models.items():
        with tf.variable_scope(name):
            outputs[name] = build()
    return gradients_and_starts(outputs)


def projection():
    return tf.get_variable("w", [2, WORDS]), tf.get_variable("b", [WORDS])


@case
def vector_models():
    state, memory = tf.constant(normal("state", 2, 2)), tf.constant(normal("memory", 2, 3, 2))

    def feedback(previous, step):
        return previous[:, :2] * step

    return in_scopes(
        decoder=lambda: legacy.rnn_decoder(vectors("targets"), state, cell(), feedback),
        basic=lambda: legacy.basic_rnn_seq2seq(vectors("sources"), vectors("targets"), cell()),
        tied=lambda: legacy.tied_rnn_seq2seq(vectors("sources"), vectors("targets"), cell()),
        attention=lambda: legacy.attention_decoder(
            vectors("targets"), state, memory, cell(), 3, 2, feedback, initial_state_attention=True
        ),
    )


@case
def symbol_models():
    sources, targets, always = ids("sources", 2), ids("targets", 2), tf.placeholder_with_default(True, [])
    lstm = tf.nn.rnn_cell.BasicLSTMCell(2)
    return in_scopes(
        plain=lambda: legacy.embedding_rnn_seq2seq(
            sources, targets, cell(), WORDS, WORDS, 3, projection(), True
        ),
        tied=lambda: legacy.embedding_tied_rnn_seq2seq(sources, targets, cell(), WORDS, 3, 4, None, always),
        attention=lambda: legacy.embedding_attention_seq2seq(
            sources, targets, lstm, WORDS, WORDS, 3, feed_previous=always
        ),
        tasks=lambda: legacy.one2many_rnn_seq2seq(
            sources, {"a": targets}, cell(), {"a": cell()}, WORDS, {"a": WORDS}, 3, always
        ),
    )


@case
def buckets():
    sources, targets, weights = ids("sources", 3), ids("targets", 3), tf.unstack([[1, 0.5], [1, 0], [2, 0.0]])

    def model(sources, targets):
        return legacy.embedding_attention_seq2seq(sources, targets, cell(), WORDS, WORDS, 3)

    outputs, losses = legacy.model_with_buckets(sources, targets, targets, weights, [(1, 2), (2, 3)], model)
    other_losses = [
        legacy.sequence_loss(outputs[1], targets, weights, False, False),
        legacy.sequence_loss_by_example(
            outputs[1], targets, weights, True, lambda labels, logits: logits[:, 0]
        ),
    ]
    return gradients_and_starts([outputs, losses, other_losses])
