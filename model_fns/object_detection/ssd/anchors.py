"""Anchors, normalized to the image and not clipped. Their order is layer, row, column, shape."""

import math
from collections.abc import Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from model_fns.object_detection import boxes
from params.detection.ssd import MultiscaleAnchors, SsdAnchors

Size = Sequence[Any]  # (height, width): ints, or scalar tensors if they vary.


def generate(config: SsdAnchors | MultiscaleAnchors, grids: Sequence[Size], image_size: Size) -> tf.Tensor:
    """Returns [anchors, 4] for feature maps of the sizes `grids`."""
    pixels = tf.cast(image_size, tf.float32)
    layers = []
    for index, (grid, shapes) in enumerate(zip(grids, config.shapes, strict=True)):
        sizes = tf.constant([(scale / math.sqrt(ratio), scale * math.sqrt(ratio)) for scale, ratio in shapes])
        if isinstance(config, SsdAnchors):
            stride, offset = _ssd_spacing(config, index, grid, pixels)
            sizes *= tf.reduce_min(pixels) / pixels * [config.base_anchor_height, config.base_anchor_width]
        else:
            stride, offset = _multiscale_spacing(config.min_level + index, image_size, pixels)
            sizes /= pixels
        layers.append(boxes.tiled(grid, stride, offset, sizes))
    return tf.concat(layers, axis=0)


def _ssd_spacing(config: SsdAnchors, layer: int, grid: Size, pixels: tf.Tensor) -> tuple[Any, Any]:
    stride = 1 / tf.cast(grid, tf.float32)
    if config.height_stride:
        stride = [config.height_stride[layer], config.width_stride[layer]] / pixels
    if config.height_offset:
        return stride, [config.height_offset[layer], config.width_offset[layer]] / pixels
    return stride, stride / 2


def _multiscale_spacing(level: int, image_size: Size, pixels: tf.Tensor) -> tuple[Any, Any]:
    stride = 2**level
    # The original's oddity, which its checkpoints have learnt: no offset if a static side does not divide.
    offsets = [0 if isinstance(side, int) and side % stride else stride / 2 for side in image_size]
    return stride / pixels, offsets / pixels
