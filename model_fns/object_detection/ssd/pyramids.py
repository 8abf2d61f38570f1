"""The ways from a backbone's outputs to SSD's feature maps: extra layers, PPN, FPN and MnasFPN.

Scope names are checkpoint keys, and op names are those of quantization ranges, so none of them may change.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import tensorflow.compat.v1 as tf
import tf_slim as slim

from model_fns.nets.layers import conv, explicitly_padded
from model_fns.nets.mobilenet import rounded_depth
from model_fns.object_detection.shapes import shape_of
from params.detection.ssd import PPN_LAYERS, FeatureExtractor

Maps = list[tf.Tensor]  # Finest first.


class _MnasBlock(NamedTuple):
    inputs: tuple[int, int]  # 0 to 3 are the cell's inputs, and later numbers its blocks.
    level: int  # 0 is the finest.
    kernel: int
    inner_depth: int


_MNAS_CELLS = 4
# The last four blocks are the cell's outputs.
_MNAS_BLOCKS = (
    _MnasBlock((1, 2), 1, 3, 256),
    _MnasBlock((0, 4), 0, 3, 128),
    _MnasBlock((5, 4), 1, 3, 128),
    _MnasBlock((4, 3), 2, 5, 128),
    _MnasBlock((4, 3), 3, 3, 96),
)


def with_extra_layers(
    maps: Maps, base: str, layers: Sequence[tuple[int, int]], config: FeatureExtractor
) -> Maps:
    """Adds a layer of stride 2 for each (depth, kernel). Their names start with `base`."""
    maps = maps[: config.num_layers]
    halve = functools.partial(conv, stride=2, explicit_padding=config.use_explicit_padding)
    for index, (full_depth, kernel) in zip(range(len(maps), config.num_layers), layers, strict=False):
        narrow, depth = config.scaled(full_depth // 2), config.scaled(full_depth)
        net = conv(maps[-1], narrow, 1, scope=f"{base}_1_Conv2d_{index}_1x1_{narrow}")
        name = f"{base}_2_Conv2d_{index}_{kernel}x{kernel}_s2_{depth}"
        if config.use_depthwise:
            maps.append(conv(halve(net, None, kernel, scope=f"{name}_depthwise"), depth, 1, scope=name))
        else:
            maps.append(halve(net, depth, kernel, scope=name))
    return maps


def pooling_pyramid(base: tf.Tensor) -> Maps:
    maps = [base]
    while len(maps) < PPN_LAYERS:
        maps.append(slim.max_pool2d(maps[-1], 2, stride=2, padding="SAME"))
    return maps


def feature_pyramid(
    levels: Maps, extra_names: Iterator[str], config: FeatureExtractor, is_training: bool
) -> Maps:
    """Mixes the backbone's levels from the top down, then adds coarser ones, named by `extra_names`."""
    depth = config.scaled(config.fpn.additional_layer_depth)
    project = functools.partial(conv, depth=depth, kernel=1, activation_fn=None, normalizer_fn=None)
    mix = functools.partial(
        conv,
        depth=depth,
        kernel=3,
        separable=config.use_depthwise,
        explicit_padding=config.use_explicit_padding,
    )
    with tf.variable_scope("fpn"):
        with tf.name_scope("top_down"):
            total = project(levels[-1], scope=f"projection_{len(levels)}")
            maps = [total]
            for number in range(len(levels) - 1, 0, -1):
                lateral = project(levels[number - 1], scope=f"projection_{number}")
                total = _doubled_to_fit(total, lateral, is_training) + lateral
                maps.insert(0, mix(total, scope=f"smoothing_{number}"))
        while len(maps) < config.num_feature_maps:
            maps.append(mix(maps[-1], stride=2, scope=next(extra_names)))
    return maps


def mnas_pyramid(levels: Maps, config: FeatureExtractor, is_training: bool) -> Maps:
    """MnasFPN (arXiv 1912.01106), from the backbone's outputs at strides 8, 16 and 32."""

    def scaled(depth: int) -> int:
        return rounded_depth(depth * config.depth_multiplier, config.min_depth)

    def pooled(net: tf.Tensor, stride: int) -> tf.Tensor:
        if config.use_explicit_padding:
            return slim.max_pool2d(explicitly_padded(net, 3), 3, stride, padding="VALID")
        return slim.max_pool2d(net, 3, stride, padding="SAME")

    def brought_to(block: _MnasBlock, net: tf.Tensor, level: int, like: tf.Tensor) -> tf.Tensor:
        """The 1x1 layer runs on whichever side of the resampling has fewer pixels."""
        net = pooled(net, 2 ** (block.level - level)) if level < block.level else net
        net = conv(net, scaled(block.inner_depth), 1, activation_fn=None, scope="Conv1x1")
        return _doubled_to_fit(net, like, is_training) if level > block.level else net

    def cell(maps: Maps) -> Maps:
        made = [(net, level) for level, net in enumerate(maps)]
        for number, block in enumerate(_MNAS_BLOCKS):
            with tf.variable_scope(f"block_{number}"):
                terms = []
                for position, source in enumerate(block.inputs):
                    with tf.variable_scope(f"input_{position}"):
                        terms.append(brought_to(block, *made[source], like=maps[block.level]))
                net = separable(tf.nn.relu6(terms[0] + terms[1]), depth, block.kernel, scope="SepConv")
            made.append((net, block.level))
        pairs = zip(made[-len(maps) :], maps, strict=True)
        return [net + given if shape_of(given)[-1] == depth else net for (net, _), given in pairs]

    depth = scaled(config.fpn.additional_layer_depth)
    separable = functools.partial(
        conv, separable=True, explicit_padding=config.use_explicit_padding, activation_fn=None
    )
    coarsest = conv(
        pooled(levels[-1], 2),
        depth,
        1,
        activation_fn=tf.identity,
        weights_regularizer=None,
        scope="C6_Conv1x1",
    )
    maps = [*levels, coarsest]
    for number in range(_MNAS_CELLS):
        with tf.variable_scope(f"cell_{number}"):
            maps = cell(maps)
    return maps


def _doubled_to_fit(coarse: tf.Tensor, fine: tf.Tensor, is_training: bool) -> tf.Tensor:
    """Repeats each pixel. An odd side of `fine` takes one row or column less.

    A TPU trains fast on stacks. TFLite's delegates and OpenCV need the resizing op, which gives the same.
    """
    with tf.name_scope("nearest_neighbor_upsampling"):
        _, fine_height, fine_width, _ = shape_of(fine)
        if not is_training:
            return tf.image.resize_nearest_neighbor(coarse, [fine_height, fine_width])
        batch, height, width, depth = shape_of(coarse)
        doubled = tf.stack([tf.stack([coarse] * 2, axis=3)] * 2, axis=2)
        return tf.reshape(doubled, [batch, 2 * height, 2 * width, depth])[:, :fine_height, :fine_width]
