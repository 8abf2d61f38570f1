"""The trunks of MobileNet v1 (arXiv 1704.04861) and v2 (arXiv 1801.04381), with slim's variable names.

Scope names are checkpoint keys, so none of them may change. The caller opens the outer variable scope.
"""

import functools
from typing import Any

import tensorflow.compat.v1 as tf
import tf_slim as slim

from model_fns.nets.layers import EndPoints, conv

_STEM_DEPTH = 32
# The (depth, stride) of each block after the stem.
_V1_BLOCKS = ((64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5)
_V1_LAST_STRIDES = (2, 1)
# The (depth, blocks, stride of the first block) of each stage after the stem.
_V2_STAGES = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))
_V2_EXPANSION = 6
_V2_DEPTH_UNIT = 8


def mobilenet_arg_scope(regularize_depthwise: bool) -> dict[str, Any]:
    """The settings that both versions were trained with on ImageNet."""
    regularizer = slim.l2_regularizer(4e-5)
    with (
        slim.arg_scope([slim.batch_norm], center=True, scale=True, decay=0.9997, epsilon=1e-3),
        slim.arg_scope(
            [slim.conv2d, slim.separable_conv2d],
            weights_initializer=tf.truncated_normal_initializer(stddev=0.09),
            weights_regularizer=regularizer,
            activation_fn=tf.nn.relu6,
            normalizer_fn=slim.batch_norm,
        ),
        slim.arg_scope(
            [slim.separable_conv2d], weights_regularizer=regularizer if regularize_depthwise else None
        ) as scope,
    ):
        return scope


def mobilenet_v1(
    images: tf.Tensor,
    *,
    depth_multiplier: float = 1.0,
    min_depth: int = 8,
    explicit_padding: bool = False,
    last_depths: tuple[int, int] = (1024, 1024),
) -> EndPoints:
    """Returns the outputs `Conv2d_1_pointwise` to `Conv2d_13_pointwise`."""
    layer = functools.partial(conv, explicit_padding=explicit_padding)

    def scaled(depth: int) -> int:
        return max(int(depth * depth_multiplier), min_depth)

    net = layer(images, scaled(_STEM_DEPTH), 3, stride=2, scope="Conv2d_0")
    end_points = {}
    blocks = (*_V1_BLOCKS, *zip(last_depths, _V1_LAST_STRIDES, strict=True))
    for number, (depth, stride) in enumerate(blocks, 1):
        net = layer(net, None, 3, stride=stride, scope=f"Conv2d_{number}_depthwise")
        name = f"Conv2d_{number}_pointwise"
        net = end_points[name] = layer(net, scaled(depth), 1, scope=name)
    return end_points


def mobilenet_v2(
    images: tf.Tensor,
    *,
    depth_multiplier: float = 1.0,
    min_depth: int = 8,
    explicit_padding: bool = False,
    last_depth: int | None = 1280,
) -> EndPoints:
    """Returns the outputs `layer_2` to `layer_19`, and `layer_<n>/expansion_output` inside the blocks.

    Without a `last_depth`, it ends at `layer_18`.
    """
    layer = functools.partial(conv, explicit_padding=explicit_padding)

    def scaled(depth: int) -> int:
        return rounded_depth(depth * depth_multiplier, min_depth)

    blocks = [(depth, 1 if i else stride) for depth, count, stride in _V2_STAGES for i in range(count)]
    end_points = {}
    # These are part of the architecture: no outer scope may change them.
    with (
        slim.arg_scope([slim.batch_norm], center=True, scale=True),
        slim.arg_scope(
            [slim.conv2d, slim.separable_conv2d], normalizer_fn=slim.batch_norm, activation_fn=tf.nn.relu6
        ),
    ):
        net = layer(images, scaled(_STEM_DEPTH), 3, stride=2, scope="Conv")
        for index, (depth, stride) in enumerate(blocks):
            name, block_input, input_depth = f"layer_{index + 2}", net, net.shape.as_list()[-1]
            with tf.variable_scope(f"expanded_conv_{index}" if index else "expanded_conv"):
                if index:
                    net = layer(net, rounded_depth(input_depth * _V2_EXPANSION), 1, scope="expand")
                    end_points[f"{name}/expansion_output"] = net
                net = layer(net, None, 3, stride=stride, scope="depthwise")
                # The quantization rewrite takes an Identity for an activation, and needs one before the sum.
                net = layer(net, scaled(depth), 1, activation_fn=tf.identity, scope="project")
                if stride == 1 and input_depth == scaled(depth):
                    net += block_input
            end_points[name] = net
        if last_depth:
            end_points["layer_19"] = layer(net, scaled(last_depth), 1, scope="Conv_1")
    return end_points


def rounded_depth(depth: float, minimum: int = _V2_DEPTH_UNIT) -> int:
    """Returns the nearest multiple of 8, or the next one up if that would lose over a tenth."""
    nearest = max(minimum, int(depth / _V2_DEPTH_UNIT + 0.5) * _V2_DEPTH_UNIT)
    return nearest + _V2_DEPTH_UNIT if nearest < 0.9 * depth else nearest
