"""A config's `data_augmentation_options`. Every random choice follows from one seed for each example."""

from collections.abc import Sequence

import tensorflow.compat.v1 as tf

from input_pipelines.detection import mask_tensors
from input_pipelines.detection.augmentation import autoaugment, colors, geometry, labels
from input_pipelines.detection.augmentation.draws import Draws
from input_pipelines.detection.examples import MASKS, Objects
from params.detection import augmentations as options


def augment(
    image: tf.Tensor, objects: Objects, steps: Sequence[options.Augmentation], seed: tf.Tensor
) -> tuple[tf.Tensor, Objects]:
    """Applies the steps in order. Pixels go from 0 to 255, and stay uint8 until a step computes new ones."""
    draws = Draws(seed)
    if steps and MASKS in objects:
        objects = {**objects, MASKS: mask_tensors.resized(objects[MASKS], tf.shape(image)[:2])}
    for step in steps:
        if isinstance(step, options.ColorChange):
            image = colors.apply(tf.cast(image, tf.float32), step, draws)
        elif isinstance(step, options.LabelChange):
            objects = labels.apply(objects, step, draws)
        elif isinstance(step, options.AutoAugment):
            image, objects = autoaugment.apply(image, objects, step.policy_name, draws)
        elif isinstance(step, options.GeometryChange):
            image, objects = geometry.apply(image, objects, step, draws)
        image = tf.ensure_shape(image, [None, None, 3])
    return image, objects
