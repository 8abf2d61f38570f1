import tensorflow as tf
from common import case, contrib, normal, run, with_gradients


@case
def fused_lstm():
    inputs, lengths = tf.constant(normal("inputs", 4, 3, 2)), tf.constant([4, 2, 0])
    state = (tf.constant(normal("c", 3, 2)), tf.constant(normal("h", 3, 2)))
    forward = contrib.rnn.LSTMBlockFusedCell(2)
    backward = contrib.rnn.TimeReversedFusedRNN(contrib.rnn.LSTMBlockFusedCell(2))
    with tf.variable_scope("options"):
        options = contrib.rnn.LSTMBlockFusedCell(2, forget_bias=0.3, cell_clip=0.4, use_peephole=True)
        with_options = options(inputs, initial_state=state, sequence_length=lengths)
    outputs = [
        with_options,
        forward(inputs, dtype=tf.float32, sequence_length=lengths),
        forward(inputs, initial_state=state),
        backward(inputs, dtype=tf.float32, sequence_length=lengths),
        backward(inputs, dtype=tf.float32),
    ]
    return run(with_gradients(outputs, inputs))


@case
def stepwise_cells():
    inputs, lengths = tf.constant(normal("inputs", 4, 3, 2)), tf.constant([4, 2, 1])
    cells = [
        contrib.rnn.LSTMBlockCell(2, use_peephole=True),
        contrib.rnn.BasicLSTMCell(2),
        contrib.rnn.GRUCell(2),
    ]
    stack = contrib.rnn.MultiRNNCell([contrib.rnn.DropoutWrapper(cell) for cell in cells])
    dynamic = contrib.rnn.FusedRNNCellAdaptor(stack, use_dynamic_rnn=True)
    static = contrib.rnn.TimeReversedFusedRNN(contrib.rnn.FusedRNNCellAdaptor(contrib.rnn.LSTMBlockCell(2)))
    outputs = [
        dynamic(inputs, dtype=tf.float32, sequence_length=lengths),
        static(tf.unstack(inputs), dtype=tf.float32, scope="static"),
    ]
    return run(with_gradients(outputs, inputs))
