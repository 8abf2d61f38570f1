import numpy as np
import tensorflow as tf
from common import case, contrib, gradients_and_starts, normal, outcome

rnn = contrib.rnn


def two_steps(cells, *shape, make_inputs=None):
    """Steps each cell twice from a random state."""
    outputs = {}
    for name, cell in cells.items():
        steps = make_inputs() if make_inputs else tf.unstack(normal("inputs", 2, 2, *shape))
        state = contrib.framework.nest.map_structure(
            lambda zeros: zeros + normal("state", *zeros.shape.as_list()), cell.zero_state(2, tf.float32)
        )
        outputs[name] = tf.nn.static_rnn(cell, steps, state, scope=name)
    return dict(gradients_and_starts(outputs), sizes={name: repr_sizes(cell) for name, cell in cells.items()})


def repr_sizes(cell):
    sizes = contrib.framework.nest.flatten([cell.state_size, cell.output_size])
    return [tf.TensorShape(size).as_list() for size in sizes]


@case
def lstm_variants():
    coupled = {
        "num_proj": 2,
        "proj_clip": 0.2,
        "num_unit_shards": 2,
        "num_proj_shards": 2,
        "forget_bias": 0.3,
    }
    cells = {
        "norm": rnn.LayerNormBasicLSTMCell(3, 0.5, norm_gain=0.8, norm_shift=0.1),
        "no_norm": rnn.LayerNormBasicLSTMCell(
            2, layer_norm=False, dropout_keep_prob=0.6, dropout_prob_seed=1
        ),
        "coupled": rnn.CoupledInputForgetGateLSTMCell(3, True, state_is_tuple=False, **coupled),
        "coupled_norm": rnn.CoupledInputForgetGateLSTMCell(3, layer_norm=True, activation=tf.nn.softsign),
        "nas": rnn.NASCell(2),
        "nas_projected": rnn.NASCell(3, 2, use_bias=True),
        "groups": rnn.GLSTMCell(4, tf.constant_initializer(2), 2, number_of_groups=2, activation=tf.sin),
    }
    return two_steps(cells, 4)


@case
def gated_and_independent_cells():
    two = tf.constant_initializer(2)
    cells = {
        "block": rnn.GRUBlockCell(2),
        "block_v2": rnn.GRUBlockCellV2(cell_size=2),
        "update_gate": rnn.UGRNNCell(2, two, 0.4),
        "intersection": rnn.IntersectionRNNCell(2, 2, two, 0.4),
        "sru": rnn.SRUCell(2),
        "independent": rnn.IndRNNCell(2),
        "independent_gru": rnn.IndyGRUCell(2),
        "independent_lstm": rnn.IndyLSTMCell(2, 0.4, tf.sin, kernel_initializer=two, bias_initializer=two),
    }
    return two_steps(cells, 3)


@case
def wrappers():
    cells = {
        "input": rnn.InputProjectionWrapper(rnn.BasicRNNCell(2), 4, tf.sin),
        "output": rnn.OutputProjectionWrapper(rnn.BasicRNNCell(2), 4, tf.sin),
        "highway": rnn.HighwayWrapper(rnn.BasicRNNCell(3)),
        "two_gates": rnn.HighwayWrapper(rnn.BasicRNNCell(3), False, 0.3),
        "compiled": rnn.CompiledWrapper(rnn.BasicRNNCell(2)),
        "attention": rnn.AttentionCellWrapper(rnn.BasicLSTMCell(2), 3),
        "flat": rnn.AttentionCellWrapper(rnn.BasicRNNCell(2), 2, 3, 4, 2, state_is_tuple=False),
    }
    return two_steps(cells, 3)


@case
def embedding_wrapper():
    cell = rnn.EmbeddingWrapper(rnn.MultiRNNCell([rnn.BasicLSTMCell(2)]), 4, 3)
    return two_steps({"ids": cell}, make_inputs=lambda: tf.unstack([[[0], [3]], [[2], [2]]]))


@case
def phased_lstm():
    def timed_inputs():
        times = tf.unstack(np.abs(normal("times", 2, 2, 1)).astype(np.float64))
        return list(zip(times, tf.unstack(normal("inputs", 2, 2, 3))))

    cells = {
        "plain": rnn.PhasedLSTMCell(6, leak=0.1),
        "peeping": rnn.PhasedLSTMCell(3, True, 0.1, 0.7, False),
    }
    return two_steps(cells, make_inputs=timed_inputs)


@case
def convolutional_lstms():
    results = []
    for rank, kind in enumerate((rnn.Conv1DLSTMCell, rnn.Conv2DLSTMCell, rnn.Conv3DLSTMCell), 1):
        with tf.Graph().as_default():
            shape, kernel = [*[2] * rank, 1], [2, 1, 1][:rank]
            cell = kind(input_shape=shape, output_channels=1, kernel_shape=kernel, use_bias=rank != 2)
            results.append(two_steps({"maps": cell}, *shape))
    skipping = rnn.ConvLSTMCell(1, [3, 2], 1, [3], skip_connection=True, forget_bias=0.2)
    step = skipping(tf.constant(normal("inputs", 2, 3, 2)), skipping.zero_state(2, tf.float32))
    return [results, gradients_and_starts(step), repr_sizes(skipping)]


@case
def frequency_cells():
    windows = {"feature_size": 2, "frequency_skip": 2}
    blocks = {"num_frequency_blocks": [1, 2], "start_freqindex_list": [0, 1], "end_freqindex_list": [2, 5]}
    inputs = tf.constant(normal("inputs", 2, 5))
    cells = {
        "grid": rnn.GridLSTMCell(2, True, cell_clip=0.6, num_frequency_blocks=[2], **windows),
        "flat": rnn.GridLSTMCell(2, True, True, state_is_tuple=False, **windows, **blocks),
        "up": rnn.BidirectionalGridLSTMCell(
            2, couple_input_forget_gates=True, backward_slice_offset=1, **windows, **blocks
        ),
        "down": rnn.BidirectionalGridLSTMCell(
            2, num_frequency_blocks=[2], backward_slice_offset=-1, **windows
        ),
    }
    outputs = {}
    for name, cell in cells.items():
        zeros = cell.zero_state(2, tf.float32)
        parts = contrib.framework.nest.flatten(zeros)
        state = [tf.constant(normal(str(i), *part.shape.as_list())) for i, part in enumerate(parts)]
        outputs[name] = cell(inputs, contrib.framework.nest.pack_sequence_as(zeros, state), scope=name)
    time_freq = rnn.TimeFreqLSTMCell(2, True, 0.6, num_unit_shards=2, **windows)
    outputs["time_freq"] = time_freq(inputs, tf.constant(normal("state", 2, 8)))
    return [gradients_and_starts(outputs), cells["up"].state_tuple_type._fields]


@case
def bidirectional_stacks():
    def cells(count):
        return [rnn.BasicRNNCell(2) for _ in range(count)]

    inputs, lengths = tf.constant(normal("inputs", 2, 3, 2)), tf.constant([3, 2])
    first = [tf.constant(normal("state", 2, 2))]
    outputs = [
        rnn.stack_bidirectional_rnn(cells(2), cells(2), tf.unstack(inputs), dtype=tf.float32, scope="static"),
        rnn.stack_bidirectional_dynamic_rnn(cells(1), cells(1), inputs, first, None, tf.float32, lengths),
    ]
    refused = outcome(lambda: rnn.stack_bidirectional_rnn(cells(1), cells(2), tf.unstack(inputs)))
    return [gradients_and_starts(outputs), refused]
