"""Inception-ResNet v2 (Szegedy et al., arXiv 1602.07261) in the two parts that Faster R-CNN uses.

Scope names are checkpoint keys, so none of them may change.
"""

import functools
from collections.abc import Sequence

import tensorflow.compat.v1 as tf
import tf_slim as slim

from model_fns.nets.inception_blocks import Conv, Layer, halving_conv, halving_pool, mixed, pooled_conv

_Branches = Sequence[Sequence[Layer]]

_pool = functools.partial(slim.max_pool2d, kernel_size=3, stride=2, padding="SAME")

_STEM: Sequence[Layer] = (
    Conv("1a_3x3", 32, stride=2),
    Conv("2a_3x3", 32),
    Conv("2b_3x3", 64),
    _pool,
    Conv("3b_1x1", 80),
    Conv("4a_3x3", 192),
    _pool,
)
_MIXED_5B = mixed(
    [Conv("1x1", 96)],
    [Conv("0a_1x1", 48), Conv("0b_5x5", 64)],
    [Conv("0a_1x1", 64), Conv("0b_3x3", 96), Conv("0c_3x3", 96)],
    [pooled_conv(64)],
)
_BLOCK_35 = (
    [Conv("1x1", 32)],
    [Conv("0a_1x1", 32), Conv("0b_3x3", 32)],
    [Conv("0a_1x1", 32), Conv("0b_3x3", 48), Conv("0c_3x3", 64)],
)
_MIXED_7A = mixed(
    [Conv("0a_1x1", 256), halving_conv(384)],
    [Conv("0a_1x1", 256), halving_conv(288)],
    [Conv("0a_1x1", 256), Conv("0b_3x3", 288), halving_conv(320)],
    [halving_pool],
)
_BLOCK_8 = ([Conv("1x1", 192)], [Conv("0a_1x1", 192), Conv("0b_1x3", 224), Conv("0c_3x1", 256)])


def to_pre_aux_logits(images: tf.Tensor, output_stride: int) -> tf.Tensor:
    """Returns the features at stride 16, or with dilation at stride 8. All padding is SAME."""
    net = images
    for layer in _STEM:
        net = layer(net)
    net = _MIXED_5B(net, "Mixed_5b")
    net = _repeated(net, _BLOCK_35, "Repeat/block35", count=10, scale=0.17)
    stride, rate = (2, 1) if output_stride == 16 else (1, 2)
    net = mixed(
        [Conv("1a_3x3", 384, stride)],
        [Conv("0a_1x1", 256), Conv("0b_3x3", 256), Conv("1a_3x3", 384, stride)],
        [functools.partial(_pool, stride=stride)],
    )(net, "Mixed_6a")
    dilated = [functools.partial(conv, rate=rate) for conv in (Conv("0b_1x7", 160), Conv("0c_7x1", 192))]
    block_17: _Branches = ([Conv("1x1", 192)], [Conv("0a_1x1", 128), *dilated])
    return _repeated(net, block_17, "Repeat_1/block17", count=20, scale=0.1)


def from_mixed_7a(net: tf.Tensor) -> tf.Tensor:
    """Builds the rest of the trunk. What the whole network calls `Repeat_2` is `Repeat` here."""
    net = _repeated(_MIXED_7A(net, "Mixed_7a"), _BLOCK_8, "Repeat/block8", count=9, scale=0.2)
    return Conv("7b_1x1", 1536)(net + _residual(net, _BLOCK_8, "Block8"))


def _repeated(net: tf.Tensor, branches: _Branches, name: str, count: int, scale: float) -> tf.Tensor:
    for number in range(1, count + 1):
        net = tf.nn.relu(net + scale * _residual(net, branches, f"{name}_{number}"))
    return net


def _residual(net: tf.Tensor, branches: _Branches, name: str) -> tf.Tensor:
    joined = mixed(*branches)(net, name)
    depth = net.shape.as_list()[3]
    return slim.conv2d(joined, depth, 1, normalizer_fn=None, activation_fn=None, scope=f"{name}/Conv2d_1x1")
