import tensorflow as tf
from common import case, contrib, gradients_and_starts, normal


@case
def compatible_cells():
    cells = [contrib.cudnn_rnn.CudnnCompatibleGRUCell(2), contrib.cudnn_rnn.CudnnCompatibleLSTMCell(2)]
    inputs = tf.unstack(normal("inputs", 2, 2, 3))
    return gradients_and_starts(tf.nn.static_rnn(contrib.rnn.MultiRNNCell(cells), inputs, dtype=tf.float32))
