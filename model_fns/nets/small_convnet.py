"""The LeNet-like network of L2TL's MNIST-to-SVHN experiment, without its head."""

import math

import tensorflow.compat.v1 as tf

from model_fns.nets.layers import dense, variable

_FILTERS = 32


def small_convnet(images: tf.Tensor, dropout_rate: float = 0.0) -> tf.Tensor:
    """Turns images [batch, height, width, 1] into features [batch, 128]. Calls share their variables."""

    def dropped(net: tf.Tensor) -> tf.Tensor:
        return tf.nn.dropout(net, rate=dropout_rate) if dropout_rate else net

    net = images
    for name in ("conv1", "conv2"):
        shape = [5, 5, net.shape.as_list()[3], _FILTERS]
        kernel = tf.cast(variable(f"{name}/kernel", shape, tf.glorot_uniform_initializer()), net.dtype)
        bias = tf.cast(variable(f"{name}/bias", [_FILTERS]), net.dtype)
        net = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(net, kernel, 1, "SAME"), bias))
        net = dropped(tf.nn.max_pool2d(net, 2, 2, "VALID"))
    net = tf.reshape(net, [-1, math.prod(net.shape.as_list()[1:])])
    for name, units in (("dense1", 512), ("dense2", 128)):
        net = dropped(tf.nn.relu(dense(net, name, units, tf.glorot_uniform_initializer())))
    return net
