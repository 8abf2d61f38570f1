import functools

import numpy as np
import tensorflow as tf
from common import case, contrib, normal, start_session
from tensorflow.contrib.quantize.python import graph_matcher

slim, quantize = contrib.slim, contrib.quantize
STEPS = 3


def mobile(images, is_training, fused=True):
    norm = {"is_training": is_training, "scale": True, "decay": 0.5, "fused": fused}
    with slim.arg_scope(
        [slim.conv2d, slim.separable_conv2d],
        normalizer_fn=slim.batch_norm,
        normalizer_params=norm,
        activation_fn=tf.nn.relu6,
    ):
        stem = slim.conv2d(images, 3, 3, scope="stem")
        with tf.variable_scope("block"):
            net = slim.separable_conv2d(stem, None, 3, depth_multiplier=2, scope="depthwise")
            net = slim.conv2d(net, 3, 1, activation_fn=tf.identity, scope="project") + stem
    return slim.conv2d(net, 2, 4, padding="VALID", activation_fn=None, scope="logits")


def residual(images, is_training):
    with tf.variable_scope("unit"):
        net = tf.layers.conv2d(images, 2, 3, padding="same", use_bias=False, name="conv")
        net = tf.layers.batch_normalization(net, training=is_training, momentum=0.5, name="conv/norm")
        net = tf.nn.relu(net + images)
    net = slim.separable_conv2d(net, 2, 3, scope="separable")
    return tf.layers.dense(tf.layers.flatten(net), 2, name="logits")


def plain_ops(images, is_training):
    kernel, bias = tf.get_variable("kernel", [3, 3, 2, 2]), tf.get_variable("bias", [2])
    net = tf.nn.relu(tf.nn.conv2d(images, kernel, [1, 1, 1, 1], "SAME") + bias)
    net = tf.reshape(tf.nn.max_pool(net, [1, 2, 2, 1], [1, 2, 2, 1], "SAME"), [4, 8])
    return tf.matmul(net, tf.get_variable("weights", [8, 2])) + tf.get_variable("offset", [2])


def loss_of(network, is_training):
    images = tf.placeholder_with_default(normal("images", 4, 4, 4, 2), [4, 4, 4, 2])
    return tf.reduce_mean(tf.square(tf.reshape(network(images, is_training), [4, 2]) - normal("y", 4, 2)))


def train_and_evaluate(network, for_training, for_evaluation, update_statistics=False):
    """Returns each step's loss, then the evaluation's, and a sum for each variable.

    In 1.15 the statistics' update races with the folding, so no step may both update them and round.
    """
    loss = loss_of(network, True)
    for_training()
    optimizer = tf.train.GradientDescentOptimizer(0.005)
    updates = tf.get_collection(tf.GraphKeys.UPDATE_OPS) if update_statistics else []
    with tf.control_dependencies([loss, *updates]):
        step = optimizer.minimize(loss, gate_gradients=optimizer.GATE_GRAPH)
    session = start_session()
    losses = [session.run([loss, step])[0] for _ in range(STEPS)]
    stored = session.run({variable.op.name: variable for variable in tf.global_variables()})
    with tf.Graph().as_default():
        loss = loss_of(network, False)
        for_evaluation()
        session = start_session()
        for variable in tf.global_variables():
            variable.load(stored[variable.op.name], session)
        losses.append(session.run(loss))
    return {"losses": losses, "sums": {name: np.abs(value).sum() for name, value in stored.items()}}


def with_options(network, **options):
    return train_and_evaluate(
        network,
        lambda: quantize.experimental_create_training_graph(**options),
        lambda: quantize.experimental_create_eval_graph(**options),
    )


@case
def folded_batch_norm():
    return train_and_evaluate(mobile, quantize.create_training_graph, quantize.create_eval_graph)


@case
def delays():
    def for_training():
        quantize.experimental_create_training_graph(quant_delay=STEPS, freeze_bn_delay=STEPS)

    return train_and_evaluate(mobile, for_training, quantize.create_eval_graph, update_statistics=True)


@case
def unfused_batch_norm_in_a_scope():
    return with_options(functools.partial(mobile, fused=False), scope="block")


@case
def core_layers():
    return with_options(residual)


@case
def few_symmetric_bits():
    return with_options(plain_ops, weight_bits=4, activation_bits=6, symmetric=True)


@case
def matches():
    plain_ops(tf.zeros([4, 4, 4, 2]), False)
    layer = graph_matcher.OneofPattern(
        [graph_matcher.OpTypePattern(kind, name="layer") for kind in ("Conv2D", "MatMul")]
    )
    biased = graph_matcher.OpTypePattern("Add|AddV2", inputs=["*", layer], ordered_inputs=False)
    found = graph_matcher.GraphMatcher(biased).match_graph(tf.get_default_graph())
    return [[match.get_op(biased).name, match.get_tensor("layer").name] for match in found]
