"""`autoaugment_image`: one sub-policy, drawn at random, of a learnt policy.

Here `layers` is uint8 [height, width, 3 + masks]: the image, and behind it the masks, which move with it.
"""

import functools
import math
from typing import Any

import tensorflow.compat.v1 as tf

from input_pipelines.detection.augmentation import autoaugment_colors, autoaugment_policies, windows
from input_pipelines.detection.augmentation.autoaugment_policies import Operation
from input_pipelines.detection.augmentation.draws import Draws
from input_pipelines.detection.examples import MASKS, Objects

_GREY = 128
_MAX_LEVEL = 10
# What a strength of 1 means: pixels for a whole image and for an object, a slope, radians, half a box.
_SHIFT, _OBJECT_SHIFT, _CUTOUT, _OBJECT_CUTOUT = 250, 120, 100, 50
_SHEAR, _ROTATION, _CUTOUT_FRACTION = 0.3, math.radians(30), 0.75
_SLIVER = 0.05
_FOR_EACH_OBJECT = "objects_"
_NOTHING = Operation("", 0.0, 0)


def apply(image: tf.Tensor, objects: Objects, policy_name: str, draws: Draws) -> windows.Scene:
    sub_policies = autoaugment_policies.sub_policies(policy_name)
    layers, boxes = tf.saturate_cast(image, tf.uint8), objects["boxes"]
    if MASKS in objects:
        layers = tf.concat([layers, tf.transpose(objects[MASKS], [1, 2, 0])], axis=2)
    chosen = draws.integer(0, len(sub_policies))
    for turn in range(max(map(len, sub_policies))):
        # The graph has each kind of operation once for a turn, not once for each sub-policy.
        column = [row[turn] if turn < len(row) else _NOTHING for row in sub_policies]
        names = sorted({operation.name for operation in column})
        kind = tf.gather([names.index(operation.name) for operation in column], chosen)
        probability = tf.gather([operation.probability for operation in column], chosen)
        strength = tf.gather(tf.constant([op.level / _MAX_LEVEL for op in column], tf.float64), chosen)
        branches = [
            functools.partial(operate, name, layers, boxes, probability, strength, draws) for name in names
        ]
        layers, boxes = tf.switch_case(kind, branches)
    objects = windows.with_masks(objects, lambda _: tf.transpose(layers[..., 3:], [2, 0, 1]))
    return layers[..., :3], {**objects, "boxes": boxes}


def operate(
    name: str, layers: tf.Tensor, boxes: tf.Tensor, probability: tf.Tensor, strength: tf.Tensor, draws: Draws
) -> tuple[tf.Tensor, tf.Tensor]:
    """Applies one operation with some probability, and returns the layers and the boxes."""
    if not name:
        return layers, boxes
    sign = tf.where_v2(draws.uniform() < 0.5, 1.0, -1.0)
    if name.startswith(_FOR_EACH_OBJECT):
        name = name.removeprefix(_FOR_EACH_OBJECT)
        return _on_each_object(name, layers, boxes, probability / 3, strength, sign, draws), boxes

    def changed() -> tuple[tf.Tensor, tf.Tensor]:
        if name == "cutout_in_a_box":
            return tf.cond(
                tf.size(boxes) > 0, lambda: _cut_from_a_box(layers, boxes, strength, draws), lambda: layers
            ), boxes
        return _changed(name, layers, boxes, strength, sign, draws, _SHIFT, _CUTOUT)

    return tf.cond(draws.uniform() < probability, changed, lambda: (layers, boxes))


def _changed(
    name: str,
    layers: tf.Tensor,
    boxes: tf.Tensor,
    strength: tf.Tensor,
    sign: tf.Tensor,
    draws: Draws,
    max_shift: int,
    max_cutout: int,
) -> tuple[tf.Tensor, tf.Tensor]:
    if name in autoaugment_colors.OPERATIONS:
        return _with_image(layers, autoaugment_colors.OPERATIONS[name](layers[..., :3], strength)), boxes
    if name == "cutout":
        return _cut(
            layers, draws.point(0, tf.shape(layers)[:2]), tf.cast(strength * max_cutout, tf.int32)
        ), boxes

    # A pixel (y, x) comes from `matrix @ ((y, x) - pivot) + pivot + shift`.
    size = tf.cast(tf.shape(layers)[:2], tf.float32)
    kind, _, axis = name.partition("_")
    amount = sign * tf.cast(
        strength * {"translate": max_shift, "shear": _SHEAR, "rotate": _ROTATION}[kind], tf.float32
    )
    matrix, shift, is_centered = tf.eye(2), tf.zeros([2]), float(kind == "rotate")
    if kind == "translate":
        shift = amount * tf.one_hot("yx".index(axis), 2)
    elif kind == "shear":
        matrix += amount * tf.constant([[0.0, axis == "y"], [axis == "x", 0.0]])
    else:
        matrix = tf.stack([[tf.cos(amount), tf.sin(amount)], [-tf.sin(amount), tf.cos(amount)]])
    pivot = is_centered * (size - 1) / 2
    moved = _warped(layers, matrix, pivot - tf.linalg.matvec(matrix, pivot) + shift)
    return moved, _warped_boxes(boxes, size, matrix, shift, is_centered / 2)


def _warped(layers: tf.Tensor, matrix: tf.Tensor, offset: tf.Tensor) -> tf.Tensor:
    transform = tf.stack([matrix[1, 1], matrix[1, 0], offset[1], matrix[0, 1], matrix[0, 0], offset[0], 0, 0])

    def warp(part: tf.Tensor, fill: float) -> tf.Tensor:
        return tf.raw_ops.ImageProjectiveTransformV3(
            images=part[None],
            transforms=transform[None],
            output_shape=tf.shape(part)[:2],
            fill_value=fill,
            interpolation="NEAREST",
        )[0]

    return _with_image(
        layers if layers.shape[2] == 3 else warp(layers, 0.0), warp(layers[..., :3], float(_GREY))
    )


def _warped_boxes(
    boxes: tf.Tensor, size: tf.Tensor, matrix: tf.Tensor, shift: tf.Tensor, pivot: float
) -> tf.Tensor:
    """Returns the boxes around the moved corners, which are rounded towards the pivot as in the original."""
    corners = _truncated((tf.gather(boxes, [[0, 1], [0, 3], [2, 1], [2, 3]], axis=1) - pivot) * size)
    inverse = tf.stack(
        [[matrix[1, 1], -matrix[0, 1]], [-matrix[1, 0], matrix[0, 0]]]
    )  # The determinant is 1.
    moved = (
        _truncated(tf.reduce_sum((corners - _truncated(shift))[:, :, None] * inverse, axis=-1)) / size + pivot
    )
    starts, ends = (
        tf.clip_by_value(extreme(moved, axis=1), 0, 1) for extreme in (tf.reduce_min, tf.reduce_max)
    )
    # The original keeps an object that has left the image as a sliver at the border, and so do we.
    is_flat = tf.equal(starts, ends)
    starts = tf.where_v2(is_flat, tf.minimum(starts, 1 - _SLIVER), starts)
    return tf.concat([starts, tf.where_v2(is_flat, tf.maximum(ends, _SLIVER), ends)], axis=1)


def _on_each_object(
    name: str,
    layers: tf.Tensor,
    boxes: tf.Tensor,
    probability: tf.Tensor,
    strength: tf.Tensor,
    sign: tf.Tensor,
    draws: Draws,
) -> tf.Tensor:
    """Changes the content of some boxes, in a random order, and leaves the boxes where they are."""
    chances = draws.uniform(shape=tf.shape(boxes)[:1])
    order = tf.argsort(chances)[: tf.count_nonzero(chances < probability, dtype=tf.int32)]
    seed = draws.seed()

    @tf.autograph.experimental.do_not_convert
    def change(turn: tf.Tensor, layers: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        start, end = _pixels_of(boxes[order[turn]], layers)
        own = Draws(
            tf.random.stateless_uniform(
                (), seed + tf.cast(turn, tf.int64) * [0, 1 << 32], None, None, tf.int64
            )
        )
        content = layers[start[0] : end[0], start[1] : end[1]]
        content, _ = _changed(name, content, boxes[:0], strength, sign, own, _OBJECT_SHIFT, _OBJECT_CUTOUT)
        placed = tf.pad(content, [*tf.unstack(tf.stack([start, tf.shape(layers)[:2] - end], axis=1)), [0, 0]])
        is_inside = windows.covered(layers, start[None], end[None])
        return turn + 1, tf.ensure_shape(tf.where_v2(is_inside, placed, layers), layers.shape)

    return tf.while_loop(lambda turn, _: turn < tf.size(order), change, (0, layers))[1]


def _cut_from_a_box(layers: tf.Tensor, boxes: tf.Tensor, strength: tf.Tensor, draws: Draws) -> tf.Tensor:
    start, end = _pixels_of(boxes[draws.integer(0, tf.shape(boxes)[0])], layers)
    reach = tf.cast(strength * _CUTOUT_FRACTION * ((end - start) / 2), tf.int32)
    return _cut(layers, draws.point(start, end), reach)


def _cut(layers: tf.Tensor, center: tf.Tensor, reach: tf.Tensor) -> tf.Tensor:
    is_cut = windows.covered(layers, (center - reach)[None], (center + reach)[None])
    return _with_image(layers, tf.where_v2(is_cut, tf.constant(_GREY, tf.uint8), layers[..., :3]))


def _pixels_of(box: tf.Tensor, layers: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns a box's first pixel, and the one past its last. At least one lies between them."""
    size = tf.shape(layers)[:2]
    corners = tf.cast(tf.reshape(box, [2, 2]) * tf.cast(size, tf.float32), tf.int32)
    first, last = tf.unstack(tf.clip_by_value(corners, 0, size - 1))
    return first, last + 1


def _with_image(layers: tf.Tensor, image: tf.Tensor) -> tf.Tensor:
    return tf.concat([image, layers[..., 3:]], axis=2)


def _truncated(values: Any) -> tf.Tensor:
    return tf.cast(tf.cast(values, tf.int32), tf.float32)
