"""The layers and the branching block that Inception networks are tables of."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf
import tf_slim as slim

Layer = Callable[[tf.Tensor], tf.Tensor]


@dataclasses.dataclass(frozen=True)
class Conv:
    """A convolution whose name ends in the kernel's size, as in `Conv2d_0b_1x7`."""

    name: str
    depth: int
    stride: int = 1
    padding: str = "SAME"
    initial_stddev: float | None = None  # By default, the arg_scope has the initializer.

    def __call__(self, net: tf.Tensor, **options: Any) -> tf.Tensor:
        kernel = [int(side) for side in self.name.split("_")[-1].split("x")]
        if self.initial_stddev:
            options["weights_initializer"] = tf.truncated_normal_initializer(stddev=self.initial_stddev)
        scope = f"Conv2d_{self.name}"
        return slim.conv2d(net, self.depth, kernel, self.stride, self.padding, scope=scope, **options)


def halving_conv(depth: int) -> Layer:
    return Conv("1a_3x3", depth, stride=2, padding="VALID")


def halving_pool(net: tf.Tensor) -> tf.Tensor:
    return slim.max_pool2d(net, 3, stride=2, padding="VALID", scope="MaxPool_1a_3x3")


def pooled_conv(depth: int) -> Layer:
    """A 3 x 3 average, then a 1 x 1 convolution. They commute, and the other order pools fewer channels."""
    pool = functools.partial(slim.avg_pool2d, kernel_size=3, stride=1, padding="SAME", scope="AvgPool_0a_3x3")
    conv = Conv("0b_1x1", depth)

    def layer(net: tf.Tensor) -> tf.Tensor:
        in_scope = slim.current_arg_scope().get(slim.arg_scope_func_key(slim.conv2d), {})
        if normalize := in_scope.get("normalizer_fn"):
            return conv(net, normalizer_fn=lambda mixed, **options: normalize(pool(mixed), **options))
        return conv(pool(net))

    return layer


def mixed(*branches: Sequence[Layer]) -> Callable[[tf.Tensor, str], tf.Tensor]:
    """Returns a block that runs each branch on its input, and concatenates their outputs."""

    def block(net: tf.Tensor, name: str) -> tf.Tensor:
        outputs = []
        with tf.variable_scope(name):
            for number, branch in enumerate(branches):
                with tf.variable_scope(f"Branch_{number}"):
                    output = net
                    for layer in branch:
                        output = layer(output)
                outputs.append(output)
            return tf.concat(outputs, axis=3)

    return block
