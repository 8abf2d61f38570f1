"""Not contrib: TensorFlow's core, where the runner restores TF1's behaviour."""

import os
import tempfile
from importlib import import_module

import numpy as np
import tensorflow as tf
from common import case, contrib, outcome, run, start_session
from tensorflow.python import pywrap_tensorflow
from tensorflow.python.framework import graph_util, ops
from tensorflow.python.layers import core
from tensorflow.python.ops import rnn_cell_impl, variable_scope, variables
from tensorflow.python.util import nest
from tensorflow.tools.graph_transforms import TransformGraph


@case
def types():
    tensors = [tf.placeholder(tf.float32), tf.constant(1), tf.ones([2]) + 1]
    reference, resource = tf.Variable(1.0), tf.Variable(2.0, use_resource=True)
    return [
        [type(tensor) is tf.Tensor and isinstance(tensor, ops.Tensor) for tensor in tensors],
        [isinstance(value, tf.Tensor) for value in (reference, np.ones(1))],
        [
            [isinstance(v, kind) for kind in (tf.Variable, variables.RefVariable)]
            for v in (reference, resource)
        ],
        variables.VariableV1 is tf.Variable,
        rnn_cell_impl.LSTMStateTuple is tf.nn.rnn_cell.LSTMStateTuple,
        isinstance(tf.nn.rnn_cell.GRUCell(2), rnn_cell_impl.RNNCell),
        core.Dense is tf.layers.Dense,
        variable_scope.resource_variables_enabled(),
        [nest.is_sequence(value) and contrib.framework.nest.is_sequence(value) for value in ([], {}, "a")],
    ]


@case
def dimensions():
    shapes = [tf.get_variable("v", [1, True, 4]).shape, tf.TensorShape([6 / 2, np.float32(2)])]
    return [shape.as_list() for shape in shapes] + [outcome(lambda: tf.TensorShape([-2]))]


@case
def initialized_value():
    first = tf.Variable(2.0, use_resource=True, trainable=False)
    return run(tf.Variable(first.initialized_value() * 3, trainable=False))


@case
def freezing_and_reading():
    tf.multiply(tf.get_variable("weight", [2]), 2, "output")
    session = start_session()
    frozen = graph_util.convert_variables_to_constants(session, session.graph_def, ["output"])
    with tempfile.TemporaryDirectory() as directory:
        path = tf.train.Saver().save(session, os.path.join(directory, "model"))
        stored = tf.pywrap_tensorflow.NewCheckpointReader(path).get_tensor("weight")
        writer = pywrap_tensorflow.EventsWriter(os.path.join(directory, "events").encode())
        writer.WriteEvent(tf.Event(step=7))
        writer.Close()
        steps = [event.step for event in tf.train.summary_iterator(writer.FileName())]
    return [run(tf.import_graph_def(frozen, return_elements=["output:0"])), stored, steps]


@case
def moved_modules():
    area = contrib.staging.StagingArea([tf.float32])
    with tf.control_dependencies([area.put([contrib.signal.hann_window(4)])]):
        staged = tf.identity(area.get())
    chance = contrib.distributions.Normal(1.0, 2.0).prob(0.5)
    return [run([staged, chance]), contrib.util.make_ndarray(contrib.util.make_tensor_proto([1, 2]))]


@case
def draws_from_a_graph_seed():
    tf.set_random_seed(1)
    first = tf.random_uniform([1, 2])
    hidden = tf.layers.dense(first, 2, tf.nn.relu) + tf.Variable(tf.truncated_normal([2]))
    outputs = [
        first,
        contrib.layers.fully_connected(hidden, 2, None),
        tf.random_normal([]),
        tf.random_normal([], seed=3),
    ]
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return session.run(outputs)


@case
def graph_transforms():
    scale = tf.add(tf.constant(2.0, name="a"), tf.constant(1.0, name="b"), "scale")
    tf.multiply(tf.identity(tf.placeholder(tf.float32, name="x")), scale, "y")
    tf.constant(0, name="unused")
    steps = ["strip_unused_nodes", "remove_nodes(op=Identity)", "fold_constants", "sort_by_execution_order"]
    graph = TransformGraph(tf.get_default_graph().as_graph_def(), ["x"], ["y"], steps)
    (result,) = tf.import_graph_def(graph, {"x": tf.constant(5.0)}, ["y:0"])
    return [sorted(node.op for node in graph.node), run(result)]


@case
def map_with_a_tensor_of_threads():
    numbers, threads = tf.data.Dataset.range(3), tf.constant(2, tf.int32)
    datasets = [
        numbers.map(tf.square, threads),
        numbers.map(tf.negative, num_parallel_calls=threads),
        numbers.map_with_legacy_function(tf.square, threads),
    ]
    return run([dataset.batch(9).make_one_shot_iterator().get_next() for dataset in datasets])


@case
def files_behind_public_names():
    paths = """
        data.python.ops.sliding.sliding_window_batch data.python.ops.unique.unique
        data.python.ops.counter.Counter distribute.python.mirrored_strategy.MirroredStrategy
        distributions.python.ops.mvn_diag.MultivariateNormalDiag
        memory_stats.python.ops.memory_stats_ops.BytesInUse metrics.python.metrics.classification.f1_score
        seq2seq.ops.gen_beam_search_ops.gather_tree training.python.training.device_setter.byte_size_load_fn
    """
    results = []
    for path in paths.split():
        file, _, name = path.rpartition(".")
        public = getattr(contrib, path.partition(".")[0])
        results.append(getattr(import_module("tensorflow.contrib." + file), name) is getattr(public, name))
    return results
