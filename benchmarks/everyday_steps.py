"""Times one training step of everyday TF1 models, and prints the seconds as JSON.

It is a TF1 program, and runs on TensorFlow 1.15 with Python 3.7 as well as under `tf1-run`.
`benchmarks.against_tf1` runs both sides.

Usage: everyday_steps.py SECONDS_PER_MODEL [MODEL ...]
"""

from __future__ import annotations

import json
import statistics
import sys
import time
from typing import Any

import numpy as np
import tensorflow as tf

_random = np.random.RandomState(0)
_feeds: dict[Any, np.ndarray] = {}


def _fed(value: np.ndarray) -> tf.Tensor:
    """Returns a placeholder for any batch size, which each step feeds with `value`."""
    placeholder = tf.placeholder(value.dtype, [None, *value.shape[1:]])
    _feeds[placeholder] = value
    return placeholder


def _floats(*shape: int) -> tf.Tensor:
    return _fed(_random.randn(*shape).astype(np.float32))


def _ids(count: int, *shape: int) -> tf.Tensor:
    return _fed(_random.randint(count, size=shape).astype(np.int32))


def _embedded(name: str, words: int, depth: int, *shape: int) -> tf.Tensor:
    return tf.nn.embedding_lookup(tf.get_variable(name, [words, depth]), _ids(words, *shape))


def _classify(features: tf.Tensor, classes: int, optimizer: Any, *batch: int) -> Any:
    loss = tf.losses.sparse_softmax_cross_entropy(_ids(classes, *batch), tf.layers.dense(features, classes))
    return loss, optimizer.minimize(loss), tf.get_collection(tf.GraphKeys.UPDATE_OPS)


def _normalized(net: tf.Tensor) -> tf.Tensor:
    return tf.layers.batch_normalization(net, training=True)


def small_mlp() -> Any:
    net = _floats(32, 20)
    for _ in range(2):
        net = tf.layers.dense(net, 64, tf.nn.relu)
    return _classify(net, 3, tf.train.AdamOptimizer(), 32)


def click_model() -> Any:
    fields = [_embedded(f"field_{index}", 20_000, 16, 256) for index in range(12)]
    net = tf.concat([*fields, _floats(256, 13)], 1)
    for width in (256, 128, 64):
        net = tf.layers.dense(net, width, tf.nn.relu)
    return _classify(net, 2, tf.train.AdagradOptimizer(0.01), 256)


def batch_of_one() -> Any:
    """The network of deep Q-learning, trained online."""
    net = _floats(1, 84, 84, 4)
    for depth, side, stride in ((32, 8, 4), (64, 4, 2), (64, 3, 1)):
        net = tf.layers.conv2d(net, depth, side, stride, activation=tf.nn.relu)
    net = tf.layers.dense(tf.layers.flatten(net), 256, tf.nn.relu)
    return _classify(net, 6, tf.train.RMSPropOptimizer(1e-4), 1)


def transformer() -> Any:
    batch, length, depth, heads = 16, 64, 128, 4

    def by_head(net: tf.Tensor) -> tf.Tensor:
        parts = tf.reshape(tf.layers.dense(net, depth), [-1, length, heads, depth // heads])
        return tf.transpose(parts, [0, 2, 1, 3])

    def add_and_normalize(net: tf.Tensor, branch: tf.Tensor) -> tf.Tensor:
        total = net + tf.nn.dropout(tf.layers.dense(branch, depth), rate=0.1)
        return tf.contrib.layers.layer_norm(total, begin_norm_axis=-1)

    net = _embedded("words", 2000, depth, batch, length)
    for _ in range(2):
        weights = tf.nn.softmax(tf.matmul(by_head(net), by_head(net), transpose_b=True) / 32**0.5)
        attended = tf.transpose(tf.matmul(weights, by_head(net)), [0, 2, 1, 3])
        net = add_and_normalize(net, tf.reshape(attended, [-1, length, depth]))
        net = add_and_normalize(net, tf.layers.dense(net, 4 * depth, tf.nn.relu))
    return _classify(net, 2000, tf.train.AdamOptimizer(), batch, length)


def lstm() -> Any:
    cell = tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.LSTMCell(200) for _ in range(2)])
    outputs, _ = tf.nn.dynamic_rnn(cell, _embedded("words", 2000, 200, 20, 35), dtype=tf.float32)
    return _classify(outputs, 2000, tf.train.GradientDescentOptimizer(0.1), 20, 35)


def gan() -> Any:
    """A DCGAN on 28 x 28 pixels. A step updates both networks."""
    with tf.variable_scope("generator"):
        net = tf.reshape(tf.layers.dense(_floats(32, 100), 7 * 7 * 128), [-1, 7, 7, 128])
        for depth in (64, 1):
            net = tf.layers.conv2d_transpose(tf.nn.relu(_normalized(net)), depth, 5, 2, "same")

    def judged(net: tf.Tensor) -> tf.Tensor:
        with tf.variable_scope("discriminator", reuse=tf.AUTO_REUSE):
            for depth in (64, 128):
                net = tf.layers.conv2d(net, depth, 5, 2, "same", activation=tf.nn.leaky_relu)
            return tf.layers.dense(tf.layers.flatten(net), 1)

    fake, real = judged(tf.tanh(net)), judged(_floats(32, 28, 28, 1))
    losses = {
        "generator": tf.nn.softplus(-fake),
        "discriminator": tf.nn.softplus(fake) + tf.nn.softplus(-real),
    }
    return [
        tf.train.AdamOptimizer(2e-4).minimize(tf.reduce_mean(loss), var_list=tf.trainable_variables(scope))
        for scope, loss in losses.items()
    ]


def cifar_resnet() -> Any:
    def convolved(net: tf.Tensor, depth: int, side: int, stride: int) -> tf.Tensor:
        return _normalized(tf.layers.conv2d(net, depth, side, stride, "same", use_bias=False))

    net = tf.nn.relu(convolved(_floats(32, 32, 32, 3), 16, 3, 1))
    for depth, stride in ((16, 1), (16, 1), (32, 2), (32, 1), (64, 2), (64, 1)):
        branch = convolved(tf.nn.relu(convolved(net, depth, 3, stride)), depth, 3, 1)
        net = tf.nn.relu(branch + (net if stride == 1 else convolved(net, depth, 1, stride)))
    return _classify(tf.reduce_mean(net, [1, 2]), 10, tf.train.MomentumOptimizer(0.01, 0.9), 32)


def mobilenet() -> Any:
    net = tf.nn.relu6(_normalized(tf.layers.conv2d(_floats(8, 128, 128, 3), 32, 3, 2, "same")))
    for index, (depth, stride) in enumerate([(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2)]):
        kernel = tf.get_variable(f"depthwise_{index}", [3, 3, net.shape[3], 1])
        net = tf.nn.relu6(_normalized(tf.nn.depthwise_conv2d(net, kernel, [1, stride, stride, 1], "SAME")))
        net = tf.nn.relu6(_normalized(tf.layers.conv2d(net, depth, 1, use_bias=False)))
    return _classify(tf.reduce_mean(net, [1, 2]), 100, tf.train.RMSPropOptimizer(0.001), 8)


def text_cnn() -> Any:
    text = _embedded("words", 5000, 128, 64, 56)[..., None]
    pooled = []
    for words in (3, 4, 5):
        net = tf.layers.conv2d(text, 128, [words, 128], activation=tf.nn.relu)
        pooled.append(tf.layers.flatten(tf.layers.max_pooling2d(net, [57 - words, 1], 1)))
    return _classify(tf.concat(pooled, 1), 2, tf.train.AdamOptimizer(), 64)


MODELS = (small_mlp, click_model, batch_of_one, transformer, lstm, gan, cifar_resnet, mobilenet, text_cnn)


def _step_seconds(build: Any, at_least_secs: float) -> float:
    _feeds.clear()
    with tf.Graph().as_default(), tf.Session() as session:
        fetches = build()
        session.run(tf.global_variables_initializer())
        for _ in range(3):
            session.run(fetches, _feeds)
        ends = [time.perf_counter()]
        while len(ends) < 4 or ends[-1] - ends[0] < at_least_secs:
            session.run(fetches, _feeds)
            ends.append(time.perf_counter())
    return statistics.median(np.diff(ends))


def main() -> None:
    seconds, *names = sys.argv[1:]
    chosen = [model for model in MODELS if model.__name__ in names or not names]
    print(json.dumps({model.__name__: _step_seconds(model, float(seconds)) for model in chosen}))


if __name__ == "__main__":
    main()
