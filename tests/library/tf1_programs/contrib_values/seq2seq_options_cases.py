import numpy as np
import tensorflow as tf
from common import case, contrib, gradients_and_starts, normal, run
from seq2seq_cases import END, LENGTHS, WORDS, fed, memory
from tensorflow.contrib.seq2seq.python.ops import attention_wrapper
from tensorflow.python.layers.core import Dense

seq2seq = contrib.seq2seq


@case
def mechanisms():
    values, lengths = memory(), fed(LENGTHS)
    noisy = {"sigmoid_noise": 0.5, "sigmoid_noise_seed": 3, "score_bias_init": -0.5}
    makers = {
        "luong": lambda: seq2seq.LuongAttention(2, values, lengths, scale=True),
        "hard": lambda: seq2seq.LuongAttention(2, values, probability_fn=seq2seq.hardmax),
        "bahdanau": lambda: seq2seq.BahdanauAttention(3, values, lengths, score_mask_value=-1.0),
        "normalized": lambda: seq2seq.BahdanauAttention(
            3, values, normalize=True, custom_key_value_fn=lambda keys, values: (keys * 2, keys)
        ),
        "parallel": lambda: seq2seq.BahdanauMonotonicAttention(3, values, lengths, True, **noisy),
        "recursive": lambda: seq2seq.LuongMonotonicAttention(2, values, lengths, True, mode="recursive"),
        "stepping": lambda: seq2seq.LuongMonotonicAttention(2, values, mode="hard"),
    }
    outputs = {}
    for name, make in makers.items():
        with tf.variable_scope(name):
            mechanism = make()
            state = mechanism.initial_state(2, tf.float32)
            outputs[name] = [state, mechanism(tf.constant(normal("query", 2, 2)), state), mechanism.values]
    chances, previous = np.abs(np.sin(normal("chances", 2, 4))), tf.nn.softmax(normal("previous", 2, 4))
    outputs["modes"] = [seq2seq.monotonic_attention(chances, previous, m) for m in ("recursive", "parallel")]
    outputs["product"] = seq2seq.safe_cumprod([0.5, 0.25, 0.0, 1.0], exclusive=True)
    return gradients_and_starts(outputs)


class OwnAttention(seq2seq.BahdanauAttention):
    """Written as speech synthesis programs write theirs, on the class's internals."""

    def __call__(self, query, state):
        with tf.variable_scope(None, "own_attention", [query]):
            vector = tf.get_variable("v", [self._num_units])
            scores = attention_wrapper._bahdanau_score(self.query_layer(query), self.keys, vector)
        alignments = self._probability_fn(scores, state)
        return alignments, alignments + state


@case
def wrapper_options():
    values = memory()
    cells = {
        "several": lambda: seq2seq.AttentionWrapper(
            tf.nn.rnn_cell.BasicRNNCell(2),
            [seq2seq.LuongAttention(2, values), OwnAttention(3, values, LENGTHS)],
            [2, 3],
            cell_input_fn=lambda inputs, attention: tf.concat([attention, inputs], 1),
            initial_cell_state=tf.constant(normal("state", 2, 2)),
        ),
        "own_layer": lambda: seq2seq.AttentionWrapper(
            tf.nn.rnn_cell.BasicRNNCell(2),
            seq2seq.LuongAttention(2, values),
            attention_layer=Dense(4, tf.tanh),
            output_attention=False,
            name="named",
        ),
    }
    outputs = {}
    for name, make in cells.items():
        with tf.variable_scope(name):
            outputs[name] = tf.nn.static_rnn(make(), tf.unstack(normal("inputs", 2, 2, 3)), dtype=tf.float32)
    return gradients_and_starts(outputs)


@case
def helpers():
    table, inputs, lengths = tf.constant(normal("table", WORDS, WORDS)), normal("inputs", 2, 4, WORDS), [4, 3]
    by_time = inputs.transpose(1, 0, 2)

    def own_next_inputs(time, outputs, state, sample_ids):
        return tf.equal([time, time], [1, 2]), -outputs, state

    made = {
        "greedy": seq2seq.GreedyEmbeddingHelper(table, [0, 2], END),
        "sample": seq2seq.SampleEmbeddingHelper(lambda ids: tf.gather(table, ids), [0, 2], END, 0.5, seed=4),
        "scheduled_ids": seq2seq.ScheduledEmbeddingTrainingHelper(by_time, lengths, table, 0.5, True, 1, 2),
        "scheduled_outputs": seq2seq.ScheduledOutputTrainingHelper(inputs, lengths, 0.5, seed=5),
        "auxiliary": seq2seq.ScheduledOutputTrainingHelper(
            inputs, lengths, 0.5, False, 6, tf.sin, normal("extra", 2, 4, 1)
        ),
        "inference": seq2seq.InferenceHelper(
            tf.sin, [WORDS], tf.float32, inputs[:, 0], lambda sample: sample[:, 0] > 0.5, tf.square
        ),
        "custom": seq2seq.CustomHelper(
            lambda: (tf.constant([False, False]), tf.constant(inputs[:, 0])),
            lambda time, outputs, state: tf.fill([2], time),
            own_next_inputs,
        ),
    }
    outputs = {}
    for name, helper in made.items():
        cell = tf.nn.rnn_cell.BasicRNNCell(WORDS)
        decoder = seq2seq.BasicDecoder(cell, helper, cell.zero_state(2, tf.float32))
        outputs[name] = seq2seq.dynamic_decode(decoder, True, False, 4, parallel_iterations=1, scope=name)
    sampled = [outputs.pop(name) for name in ("scheduled_ids", "auxiliary")]
    return [run(outputs), gradients_and_starts(sampled)]
