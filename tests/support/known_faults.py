"""Graphs that tiled convolutions or oneDNN get wrong. As a command, it prints their tuned results as JSON."""

import json

import numpy as np

import estimators

estimators.install()

import tensorflow.compat.v1 as tf  # noqa: E402

# What TensorFlow 1.15.5 gives.
EXPECTED = {
    "length_of_padded_text": 13,
    "hole_in_a_mask": 156,
    "steep_maximum": [-0.5, 3.5],
    "padding_before_a_same_conv3d": [1, 6, 4, 4, 4],
    "padded_channels": [2, 4, 4, 8],
    "empty_batch": [[0, 16, 16, 64], [3, 3, 64, 64]],
    "empty_pooling_gradient": [0, 6, 6, 8],
    "import_at_another_size": [2, 16, 12, 64],
    "transposed_to_a_wrong_size": "InvalidArgumentError",
    "strided_pointwise_gradient": [0.0, 2048.0, 4096.0],
    "windows_in_3d_that_skip_inputs": [[0.0, 3.0]] * 4,
}


def normal(*shape):
    return np.float32(np.random.RandomState(0).randn(*shape))


def run(build, value, shape=None):
    fed = tf.placeholder(tf.float32, shape or value.shape)
    with tf.Session() as session:
        return session.run(build(fed), {fed: value})


def conv(images, kernel, stride=1, padding="SAME"):
    return tf.nn.conv2d(images, kernel, [1, stride, stride, 1], padding)


def length_of_padded_text():
    text = normal(128, 40, 128)
    text[:, 10:] = 0
    return np.count_nonzero(run(lambda x: tf.nn.conv1d(x, normal(7, 128, 128), 1, "SAME"), text)[0].any(1))


def hole_in_a_mask():
    mask = np.ones((4, 32, 32, 128), np.float32)
    mask[:, 6:21, 9:23] = 0
    return (run(lambda x: conv(x, tf.ones([3, 3, 128, 128])), mask)[0, :, :, 0] == 0).sum()


def steep_maximum():
    return run(lambda x: tf.maximum(x, 3.0 * x) + 0.5, np.float32([-1, 1]))


def padding_before_a_same_conv3d():
    def build(x):
        padded = tf.pad(x, [[0, 0], [2, 0], [0, 0], [0, 0], [0, 0]])
        return tf.nn.conv3d(padded, normal(3, 3, 3, 3, 4), [1] * 5, "SAME")

    return run(build, normal(1, 4, 4, 4, 3)).shape


def padded_channels():
    margins = [[0, 0], [0, 0], [0, 0], [0, 1]]
    return run(lambda x: conv(tf.pad(x, margins), normal(3, 3, 4, 8), 1, "VALID"), normal(2, 6, 6, 3)).shape


def empty_batch():
    def build(x):
        kernel = tf.constant(normal(3, 3, 64, 64))
        output = conv(x, kernel, 2)
        return output, *tf.gradients(output, kernel)

    return [each.shape for each in run(build, normal(0, 32, 32, 64), [None, 32, 32, 64])]


def empty_pooling_gradient():
    def build(x):
        return tf.gradients(tf.nn.max_pool(x, [1, 2, 2, 1], [1, 2, 2, 1], "SAME"), x)[0]

    return run(build, normal(0, 6, 6, 8), [None, 6, 6, 8]).shape


def import_at_another_size():
    with tf.Graph().as_default() as graph:
        tf.identity(conv(tf.placeholder(tf.float32, [2, 32, 32, 64], "x") + 1, normal(1, 1, 64, 64)), "y")
    saved = graph.as_graph_def(add_shapes=True)

    def build(x):
        return tf.import_graph_def(saved, {"x": tf.identity(x)}, ["y:0"])[0]

    return run(build, normal(2, 16, 12, 64), [None, None, None, 64]).shape


def transposed_to_a_wrong_size():
    kernel = normal(3, 3, 128, 128)
    return run(lambda x: tf.nn.conv2d_transpose(x, kernel, [4, 24, 24, 128], [1] * 4), normal(4, 20, 20, 128))


def strided_pointwise_gradient():
    def build(x):
        kernel = tf.ones([1, 1, 3, 16])
        return tf.gradients(conv(x, kernel, 2), kernel)[0]

    return run(build, np.tile(np.float32([0, 1, 2]), [8, 32, 32, 1]))[0, 0, :, 0]


def windows_in_3d_that_skip_inputs():
    """This fault is in TensorFlow's own kernels."""

    def build(x):
        kernel, window = tf.ones([1] * 5), ([1, 3, 1, 1, 1], "SAME")
        small = tf.nn.conv3d(x, kernel, *window)
        (gradient,) = tf.gradients(tf.nn.conv3d_transpose(small, kernel, tf.shape(x), *window), small, x)
        return small, gradient, tf.nn.max_pool3d(x, [1] * 5, *window), tf.nn.avg_pool3d(x, [1] * 5, *window)

    return [each.ravel() for each in run(build, np.float32(range(6)).reshape(1, 6, 1, 1, 1))]


def result_of(name):
    with tf.Graph().as_default():
        try:
            return np.asarray(globals()[name]()).tolist()
        except tf.errors.OpError as error:
            return type(error).__name__


if __name__ == "__main__":
    estimators.tune()
    print(json.dumps({name: result_of(name) for name in EXPECTED}))
