"""The trunks of MobileNet v3 (arXiv 1905.02244), as narrowed for detection, and of MobileNet EdgeTPU.

Scope names are checkpoint keys, and op names are those of quantization ranges, so none of them may change.
The caller opens the outer variable scope.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import tensorflow.compat.v1 as tf
import tf_slim as slim

from model_fns.nets.layers import EndPoints, conv
from model_fns.nets.mobilenet import rounded_depth

Activation = Callable[[tf.Tensor], tf.Tensor]

_SQUEEZE_RATIO = 4
_GATE_SLOPE = 0.16667  # Not quite a sixth, and checkpoints were trained with it.


def hard_swish(net: tf.Tensor, name: str = "hard_swish") -> tf.Tensor:
    with tf.name_scope(name):
        return net * tf.nn.relu6(net + 3.0) * (1 / 6)


class _Block(NamedTuple):
    depth: int
    expansion: float
    kernel: int = 3
    stride: int = 1
    # In a fused block, the expansion has the whole kernel, and there is no depthwise layer.
    kind: Literal["plain", "squeeze_excite", "fused"] = "plain"
    may_have_residual: bool = True


class Architecture(NamedTuple):
    stem_depth: int
    blocks: Sequence[_Block]
    last_depth: int | None  # Of a final 1x1 layer.
    first_hard_swish_layer: int | None  # If there is one, the stem has hard swish too.


_SE: Literal["squeeze_excite"] = "squeeze_excite"

LARGE = Architecture(
    stem_depth=16,
    blocks=(
        _Block(16, 1),
        _Block(24, 4, stride=2),
        _Block(24, 3),
        _Block(40, 3, 5, 2, _SE),
        *[_Block(40, 3, 5, 1, _SE)] * 2,
        _Block(80, 6, stride=2),
        _Block(80, 2.5),
        *[_Block(80, 184 / 80)] * 2,
        *[_Block(112, 6, 3, 1, _SE)] * 2,
        _Block(80, 6, 5, 2, _SE),
        *[_Block(80, 6, 5, 1, _SE)] * 2,
    ),
    last_depth=480,
    first_hard_swish_layer=8,
)
SMALL = Architecture(
    stem_depth=16,
    blocks=(
        _Block(16, 1, 3, 2, _SE),
        _Block(24, 72 / 16, stride=2),
        _Block(24, 88 / 24),
        _Block(40, 4, 5, 2, _SE),
        *[_Block(40, 6, 5, 1, _SE)] * 2,
        *[_Block(48, 3, 5, 1, _SE)] * 2,
        _Block(48, 6, 5, 2, _SE),
        *[_Block(48, 6, 5, 1, _SE)] * 2,
    ),
    last_depth=288,
    first_hard_swish_layer=5,
)
EDGE_TPU = Architecture(
    stem_depth=32,
    blocks=(
        _Block(16, 1, kind="fused"),
        _Block(32, 8, stride=2, kind="fused"),
        *[_Block(32, 4, kind="fused")] * 3,
        _Block(48, 8, stride=2, kind="fused"),
        *[_Block(48, 4, kind="fused")] * 3,
        _Block(96, 8, stride=2),
        *[_Block(96, 4)] * 3,
        _Block(96, 8, may_have_residual=False),
        *[_Block(96, 4)] * 3,
        _Block(160, 8, 5, stride=2),
        *[_Block(160, 4, 5)] * 3,
        _Block(192, 8),
    ),
    last_depth=None,
    first_hard_swish_layer=None,
)


def mobilenet_v3(
    images: tf.Tensor, architecture: Architecture, *, depth_multiplier: float = 1.0, min_depth: int = 8
) -> EndPoints:
    """Returns the outputs from `layer_2` on, and `layer_<n>/expansion_output` inside the blocks."""
    end_points: EndPoints = {}
    first_swish = architecture.first_hard_swish_layer
    at_the_ends = hard_swish if first_swish else tf.nn.relu

    def scaled(depth: int) -> int:
        return rounded_depth(depth * depth_multiplier, min_depth)

    # These are part of the architecture: no outer scope may change them.
    with (
        slim.arg_scope([slim.batch_norm], center=True, scale=True),
        slim.arg_scope([slim.conv2d, slim.separable_conv2d], normalizer_fn=slim.batch_norm),
    ):
        stem_depth = scaled(architecture.stem_depth)
        net = conv(images, stem_depth, 3, stride=2, activation_fn=at_the_ends, scope="Conv")
        for number, block in enumerate(architecture.blocks, 2):
            activation = hard_swish if first_swish and number >= first_swish else tf.nn.relu
            with tf.variable_scope(None, default_name="expanded_conv"):
                expanded, net = _block(net, block._replace(depth=scaled(block.depth)), activation)
            end_points |= {f"layer_{number}/expansion_output": expanded, f"layer_{number}": net}
        if architecture.last_depth:
            last = conv(net, scaled(architecture.last_depth), 1, activation_fn=at_the_ends, scope="Conv_1")
            end_points[f"layer_{len(architecture.blocks) + 2}"] = last
    return end_points


def _block(given: tf.Tensor, block: _Block, activation: Activation) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the expansion's output, and the block's."""
    net, input_depth = given, given.shape.as_list()[-1]
    if (inner_depth := rounded_depth(input_depth * block.expansion)) > input_depth:
        kernel, stride = (block.kernel, block.stride) if block.kind == "fused" else (1, 1)
        net = conv(net, inner_depth, kernel, stride=stride, activation_fn=activation, scope="expand")
    expanded = net
    if block.kind != "fused":
        net = conv(net, None, block.kernel, stride=block.stride, activation_fn=activation, scope="depthwise")
    if block.kind == "squeeze_excite":
        net = _squeeze_excite(net)
    # The quantization rewrite takes an Identity for an activation, and needs one before the residual sum.
    net = conv(net, block.depth, 1, activation_fn=tf.identity, scope="project")
    has_residual = block.may_have_residual and block.stride == 1 and block.depth == input_depth
    return expanded, net + given if has_residual else net


def _squeeze_excite(net: tf.Tensor) -> tf.Tensor:
    depth = net.shape.as_list()[-1]
    with tf.variable_scope("squeeze_excite"), slim.arg_scope([slim.conv2d], normalizer_fn=None):
        pooled = tf.reduce_mean(net, [1, 2], keepdims=True)
        narrow = rounded_depth(depth / _SQUEEZE_RATIO)
        squeezed = conv(pooled, narrow, 1, activation_fn=tf.nn.relu, scope="Conv")
        return net * conv(squeezed, depth, 1, activation_fn=_hard_sigmoid, scope="Conv_1")


def _hard_sigmoid(net: tf.Tensor) -> tf.Tensor:
    return tf.nn.relu6(net + 3.0) * _GATE_SLOPE
