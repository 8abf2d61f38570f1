import tensorflow as tf
from common import case, contrib, gradients_and_starts, normal, run


@case
def layers_and_metrics():
    images = tf.constant(normal("images", 2, 4, 4, 3))
    layers = contrib.layers
    with contrib.framework.arg_scope([contrib.slim.conv2d], weights_regularizer=layers.l2_regularizer(0.1)):
        net = contrib.slim.conv2d(images, 2, 3, normalizer_fn=layers.batch_norm)
    net = layers.fully_connected(layers.layer_norm(layers.flatten(net)), 3, activation_fn=None)
    net = tf.layers.dense(tf.layers.dropout(tf.layers.batch_normalization(net, training=True)), 2)
    fetches = [
        net,
        tf.losses.get_regularization_loss(),
        contrib.losses.mean_squared_error(net, tf.ones_like(net)),
        contrib.metrics.streaming_pearson_correlation(images[0], images[1])[1],
        contrib.stateless.stateless_random_normal([3], [1, 2]),
        contrib.stateless.stateless_random_uniform([3], [1, 2]),
    ]
    return run(fetches)


@case
def embed_sequence():
    ids = tf.constant([[0, 3], [3, 3]])
    outputs = [
        contrib.layers.embed_sequence(ids, 4, 2),
        contrib.layers.embed_sequence(ids, unique=True, scope="EmbedSequence", reuse=True),
    ]
    return [gradients_and_starts(outputs), outputs[1].shape.as_list(), len(tf.model_variables())]
