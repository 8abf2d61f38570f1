"""The last three blocks of Inception v2, which tf-slim builds only as a part of the whole network.

Scope names are checkpoint keys, so none of them may change.
"""

import functools

import tensorflow.compat.v1 as tf
import tf_slim as slim

from model_fns.nets.inception_blocks import Conv, mixed

MIN_DEPTH = 16


def mixed_5(net: tf.Tensor, depth_multiplier: float = 1.0) -> tf.Tensor:
    """Builds `Mixed_5a` to `Mixed_5c` on the output of `Mixed_4e`, or on crops of it."""

    def conv(name: str, depth: int, stride: int = 1, stddev: float | None = None) -> Conv:
        return Conv(name, max(int(depth * depth_multiplier), MIN_DEPTH), stride, initial_stddev=stddev)

    def narrowing(depth: int) -> Conv:
        return conv("0a_1x1", depth, stddev=0.09)

    net = mixed(
        [narrowing(128), conv("1a_3x3", 192, stride=2)],
        [narrowing(192), conv("0b_3x3", 256), conv("1a_3x3", 256, stride=2)],
        [lambda x: slim.max_pool2d(x, 3, stride=2, padding="SAME")],
    )(net, "Mixed_5a")
    for name, depth, pool in (("Mixed_5b", 160, slim.avg_pool2d), ("Mixed_5c", 192, slim.max_pool2d)):
        net = mixed(
            [conv("0a_1x1", 352)],
            [narrowing(192), conv("0b_3x3", 320)],
            [narrowing(depth), conv("0b_3x3", 224), conv("0c_3x3", 224)],
            [
                functools.partial(pool, kernel_size=3, stride=1, padding="SAME"),
                conv("0b_1x1", 128, stddev=0.1),
            ],
        )(net, name)
    return net
