"""The augmentations that change the objects and leave the pixels as they are."""

import tensorflow.compat.v1 as tf

from input_pipelines.detection.augmentation.draws import Draws
from input_pipelines.detection.examples import Objects, keep
from params.detection import augmentations as options

_LEAST_SIDE = 1e-6


def apply(objects: Objects, step: options.LabelChange, draws: Draws) -> Objects:
    classes = objects["classes"]
    match step:
        case options.DropLabel():
            is_spared = draws.uniform(shape=tf.shape(classes)) >= step.drop_probability
            return keep(objects, tf.not_equal(classes, step.label) | is_spared)
        case options.RemapLabels():
            is_listed = tf.equal(classes[:, None], tf.constant(step.original_labels, classes.dtype))
            new_label = tf.constant(step.new_label, classes.dtype)
            return {**objects, "classes": tf.where_v2(tf.reduce_any(is_listed, axis=1), new_label, classes)}
    return {**objects, "boxes": _jittered(objects["boxes"], step, draws)}


def _jittered(boxes: tf.Tensor, step: options.JitterBoxes, draws: Draws) -> tf.Tensor:
    """Scales each edge's distance from its box's center: all four apart, in pairs, or all alike."""
    mode = step.jitter_mode
    low, high = -step.ratio * ("EXPAND" not in mode), step.ratio * ("SHRINK" not in mode)
    centers = (boxes[:, :2] + boxes[:, 2:]) / 2
    halves = tf.maximum(boxes[:, 2:] - boxes[:, :2], _LEAST_SIDE) / 2
    factors = 1 + draws.uniform(low, high, tf.shape(boxes))
    before, after = factors[:, :2], factors[:, 2:]
    if "SYMMETRIC" in mode:
        # Clipping one edge would move the center, so both stop when the first reaches the border.
        room = tf.abs(tf.minimum(centers, 1 - centers) / halves)
        if mode.endswith("XY"):
            before, room = before[:, :1], tf.reduce_min(room, axis=1, keepdims=True)
        before = after = tf.minimum(before, room)
    return tf.clip_by_value(tf.concat([centers - halves * before, centers + halves * after], axis=1), 0, 1)
