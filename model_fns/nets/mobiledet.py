"""The MobileDet backbones (arXiv 2004.14525), each found by a search for one kind of processor.

Scopes are numbered in the order of creation and are checkpoint keys, so that order may not change. The
caller opens the outer variable scope.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow.compat.v1 as tf
import tf_slim as slim

from model_fns.nets.layers import EndPoints, conv
from model_fns.nets.mobilenet_v3 import Activation, hard_swish

_DEPTH_UNIT = 8
_SQUEEZE_RATIO = 0.25
_TRUNCATED_NORMAL_STDDEV = 0.87962566103423978  # Of a unit normal that is cut at two deviations.


class _Block(NamedTuple):
    kind: str  # Its scope's name.
    ratio: float = 1  # Of the first layer's depth to the input's.
    kernel: int = 3
    output_ratio: float = 1  # In a Tucker block: of the second layer's depth to the output's.


class _Stage(NamedTuple):
    """Its first block has the stride. The others have a residual connection."""

    depth: int
    stride: int
    blocks: Sequence[_Block]


class Architecture(NamedTuple):
    stem_depth: int
    up_to_c4: Sequence[_Stage]
    up_to_c5: Sequence[_Stage]
    has_squeeze_excite: bool = False  # With it comes hard swish, in place of ReLU6.


_NO_EXPANSION = _Block("IBNNoExpansion")
_IBN4, _IBN8 = _Block("IBN", 4), _Block("IBN", 8)
_IBN4_5X5, _IBN8_5X5 = _Block("IBN", 4, kernel=5), _Block("IBN", 8, kernel=5)
_FUSED4, _FUSED8 = _Block("FusedConv", 4), _Block("FusedConv", 8)


def _tucker(input_ratio: float, output_ratio: float) -> _Block:
    return _Block("TuckerConv", input_ratio, output_ratio=output_ratio)


ARCHITECTURES = {
    "CPU": Architecture(
        16,
        (
            _Stage(8, 1, [_NO_EXPANSION]),
            _Stage(16, 2, [_IBN4]),
            _Stage(32, 2, [_IBN8, _IBN4, _IBN4, _IBN4]),
            _Stage(72, 2, [_IBN8_5X5, _IBN8, _IBN4_5X5, _IBN4]),
            _Stage(72, 1, [_IBN8] * 4),
        ),
        (_Stage(104, 2, [_IBN8_5X5, _IBN4_5X5, _IBN4_5X5, _IBN4]), _Stage(144, 1, [_IBN8])),
        has_squeeze_excite=True,
    ),
    "DSP": Architecture(
        32,
        (
            _Stage(24, 1, [_NO_EXPANSION]),
            _Stage(32, 2, [_FUSED4, _FUSED4, _IBN4, _tucker(0.25, 0.75)]),
            _Stage(64, 2, [_FUSED8, _IBN4, _FUSED4, _FUSED4]),
            _Stage(120, 2, [_FUSED8, _IBN4, _IBN8, _IBN8]),
            _Stage(144, 1, [_FUSED8, _IBN8, _IBN8, _IBN8]),
        ),
        (_Stage(160, 2, [_IBN4, _IBN4, _FUSED4, _tucker(0.75, 0.75)]), _Stage(240, 1, [_IBN8])),
    ),
    "EdgeTPU": Architecture(
        32,
        (
            _Stage(16, 1, [_tucker(0.25, 0.75)]),
            _Stage(16, 2, [_FUSED8, _FUSED4, _FUSED8, _FUSED4]),
            _Stage(40, 2, [_FUSED8._replace(kernel=5), _FUSED4, _FUSED4, _FUSED4]),
            _Stage(72, 2, [_IBN8, _IBN8, _FUSED4, _FUSED4]),
            _Stage(96, 1, [_IBN8_5X5, _IBN8_5X5, _IBN8, _IBN8]),
        ),
        (_Stage(120, 2, [_IBN8_5X5, _IBN8, _IBN4_5X5, _IBN8]), _Stage(384, 1, [_IBN8_5X5])),
    ),
    "GPU": Architecture(
        32,
        (
            _Stage(16, 1, [_tucker(0.25, 0.25)]),
            _Stage(32, 2, [_FUSED8, *[_tucker(0.25, 0.25)] * 3]),
            _Stage(64, 2, [_FUSED8, _FUSED8, _FUSED8, _FUSED4]),
            _Stage(128, 2, [_FUSED8, _FUSED4, _FUSED4, _FUSED4]),
            _Stage(128, 1, [_FUSED8] * 4),
        ),
        (_Stage(128, 2, [_FUSED4] * 4), _Stage(384, 1, [_IBN8])),
    ),
}


def he_arg_scope(weight_decay: float) -> dict[str, Any]:
    """The settings that MobileDet and MnasFPN were trained with, whatever a config says."""
    regularizer = slim.l2_regularizer(weight_decay)
    with (
        slim.arg_scope([slim.batch_norm], center=True, scale=True, decay=0.99, epsilon=0.01),
        slim.arg_scope([slim.conv2d], weights_initializer=tf.initializers.he_normal()),
        slim.arg_scope([slim.separable_conv2d], weights_initializer=_depthwise_he_normal(3)),
        slim.arg_scope(
            [slim.conv2d, slim.separable_conv2d],
            weights_regularizer=regularizer,
            normalizer_fn=slim.batch_norm,
        ) as scope,
    ):
        return scope


def _depthwise_he_normal(kernel: int) -> Any:
    """TensorFlow's own would count every channel as an input of each depthwise filter."""
    return tf.truncated_normal_initializer(stddev=math.sqrt(2) / kernel / _TRUNCATED_NORMAL_STDDEV)


def mobiledet(images: tf.Tensor, architecture: Architecture, *, depth_multiplier: float = 1.0) -> EndPoints:
    """Returns `C4` and `C5`, at strides 16 and 32. Call it in `he_arg_scope`."""
    is_gated, end_points = architecture.has_squeeze_excite, {}
    activation: Activation = functools.partial(hard_swish, name="swish6") if is_gated else tf.nn.relu6
    with slim.arg_scope([slim.conv2d, slim.separable_conv2d], activation_fn=activation):
        net = conv(images, _rounded(architecture.stem_depth * depth_multiplier), 3, stride=2)
        for name, stages in (("C4", architecture.up_to_c4), ("C5", architecture.up_to_c5)):
            for stage in stages:
                depth = _rounded(stage.depth * depth_multiplier)
                for index, block in enumerate(stage.blocks):
                    with tf.variable_scope(None, default_name=block.kind):
                        branch = _branch(net, block, depth, 1 if index else stage.stride, is_gated)
                        net = branch + net if index else branch
            end_points[name] = net
    return end_points


def _branch(net: tf.Tensor, block: _Block, depth: int, stride: int, is_gated: bool) -> tf.Tensor:
    inner_depth = _rounded(net.shape.as_list()[-1] * block.ratio)
    if block.kind in ("IBN", "TuckerConv"):
        net = conv(net, inner_depth, 1)
    if block.kind == "FusedConv":
        net = conv(net, inner_depth, block.kernel, stride=stride)
    elif block.kind == "TuckerConv":
        net = conv(net, _rounded(depth * block.output_ratio), block.kernel, stride=stride)
    else:
        initializer = _depthwise_he_normal(block.kernel)
        net = conv(net, None, block.kernel, stride=stride, weights_initializer=initializer)
    if is_gated:
        net = _squeeze_excite(net)
    # The quantization rewrite takes an Identity for an activation, and needs one before the residual sum.
    return conv(net, depth, 1, activation_fn=tf.identity)


def _squeeze_excite(net: tf.Tensor) -> tf.Tensor:
    depth = net.shape.as_list()[-1]
    with tf.variable_scope("SqueezeExcite"), slim.arg_scope([slim.conv2d], normalizer_fn=None):
        squeezed = conv(tf.reduce_mean(net, [1, 2], keepdims=True), _rounded(depth * _SQUEEZE_RATIO), 1)
        return conv(squeezed, depth, 1, activation_fn=tf.sigmoid) * net


def _rounded(depth: float) -> int:
    return max(int(depth / _DEPTH_UNIT + 0.5), 1) * _DEPTH_UNIT
