"""A config's `data_augmentation_options`. Every random choice follows from one seed for each example."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from input_pipelines.detection.examples import Objects, keep
from params.detection import augmentations as options
from params.detection.augmentations import SsdCropChoice

_Result = tuple[tf.Tensor, Objects]

_CROP_ATTEMPTS = 100
_SSD_CROPS = tuple(
    SsdCropChoice(
        min_object_covered=share,
        overlap_thresh=share,
        min_aspect_ratio=0.5,
        max_aspect_ratio=2.0,
        min_area=0.1,
        max_area=1.0,
        clip_boxes=True,
        random_coef=0.15,
    )
    for share in (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
)
_BRIGHTNESS, _HUE = options.Brightness(32 / 255), options.Hue(0.2)
_SATURATION, _CONTRAST = options.Saturation(0.5, 1.5), options.Contrast(0.5, 1.5)
_COLOR_ORDERINGS = ((_BRIGHTNESS, _SATURATION, _HUE, _CONTRAST), (_BRIGHTNESS, _CONTRAST, _SATURATION, _HUE))


class _Dice:
    """Independent draws from one seed, so that parallel calls cannot change a seeded run."""

    def __init__(self, seed: tf.Tensor) -> None:
        self._seed, self._draws = tf.cast(seed, tf.int64), 0

    def seed(self) -> tf.Tensor:
        self._draws += 1
        return tf.stack([self._seed, self._draws])

    def uniform(self, low: float = 0, high: float = 1, shape: Any = ()) -> tf.Tensor:
        return tf.random.stateless_uniform(shape, self.seed(), low, high)

    def below(self, limit: Any) -> tf.Tensor:
        return tf.random.stateless_uniform((), self.seed(), 0, limit, tf.int32)


def augment(
    image: tf.Tensor, objects: Objects, steps: Sequence[options.Augmentation], seed: tf.Tensor
) -> _Result:
    """Applies the steps in order. Pixels go from 0 to 255, and stay uint8 until their colors change."""
    dice = _Dice(seed)
    for step in steps:
        if isinstance(step, options.ColorChange):
            image = _recolored(tf.cast(image, tf.float32), step, dice)
        else:
            image, objects = _moved(image, objects, step, dice)
    return image, objects


def _recolored(image: tf.Tensor, step: options.ColorChange, dice: _Dice) -> tf.Tensor:
    match step:
        case options.Brightness():
            image += 255 * dice.uniform(-step.max_delta, step.max_delta)
        case options.Contrast():
            image = tf.image.adjust_contrast(image, dice.uniform(step.min_delta, step.max_delta))
        case options.Hue():
            image = tf.image.adjust_hue(image, dice.uniform(-step.max_delta, step.max_delta))
        case options.Saturation():
            image = tf.image.adjust_saturation(image, dice.uniform(step.min_delta, step.max_delta))
        case options.PixelValueScale():
            image *= dice.uniform(step.minval, step.maxval, tf.shape(image))
        case options.RandomGray():
            image = tf.where_v2(dice.uniform() < step.probability, tf.image.rgb_to_grayscale(image), image)
        case options.DistortColor():
            for part in _COLOR_ORDERINGS[step.color_ordering]:
                image = _recolored(image, part, dice)
    return tf.clip_by_value(image, 0, 255)


def _moved(image: tf.Tensor, objects: Objects, step: options.GeometryChange, dice: _Dice) -> _Result:
    match step:
        case options.RandomCrop():
            return _random_crop(image, objects, [step], dice)
        case options.SsdCrop():
            return _random_crop(image, objects, step.operations or _SSD_CROPS, dice)
        case options.SsdFixedAspectCrop():
            ratio: Any = {"min_aspect_ratio": step.aspect_ratio, "max_aspect_ratio": step.aspect_ratio}
            choices = [SsdCropChoice(**dataclasses.asdict(c) | ratio) for c in step.operations or _SSD_CROPS]
            # The first crop may leave the image alone, so a second one makes sure of the ratio.
            second = options.CropToAspectRatio(step.aspect_ratio, overlap_thresh=0.3, clip_boxes=True)
            return _moved(*_random_crop(image, objects, choices, dice), second, dice)
        case options.CropToAspectRatio():
            size = tf.shape(image)[:2]
            height, width = tf.unstack(tf.cast(size, tf.float32))
            widest = tf.cast(tf.round([width / step.aspect_ratio, height * step.aspect_ratio]), tf.int32)
            crop_size = tf.clip_by_value(widest, 1, size)
            start = tf.stack([dice.below(spare + 1) for spare in tf.unstack(size - crop_size)])
            return _cropped(image, objects, start, crop_size, step.overlap_thresh, step.clip_boxes)
    return tf.cond(
        dice.uniform() < step.probability, lambda: _turned(image, objects, step), lambda: (image, objects)
    )


def _turned(image: tf.Tensor, objects: Objects, step: options.GeometryChange) -> _Result:
    ymin, xmin, ymax, xmax = tf.unstack(objects["boxes"], axis=1)
    if isinstance(step, options.Rotation90):  # Counter-clockwise.
        image, corners = tf.transpose(tf.reverse(image, [1]), [1, 0, 2]), (1 - xmax, ymin, 1 - xmin, ymax)
    elif isinstance(step, options.VerticalFlip):
        image, corners = tf.reverse(image, [0]), (1 - ymax, xmin, 1 - ymin, xmax)
    else:
        image, corners = tf.reverse(image, [1]), (ymin, 1 - xmax, ymax, 1 - xmin)
    return image, {**objects, "boxes": tf.stack(corners, axis=1)}


def _random_crop(
    image: tf.Tensor, objects: Objects, choices: Sequence[SsdCropChoice], dice: _Dice
) -> _Result:
    seed, chosen = dice.seed(), dice.below(len(choices))

    def window(choice: SsdCropChoice) -> tuple[tf.Tensor, tf.Tensor]:
        start, size, _ = tf.compat.v2.image.stateless_sample_distorted_bounding_box(
            tf.shape(image),
            tf.clip_by_value(objects["boxes"], 0, 1)[None],
            seed,
            min_object_covered=choice.min_object_covered,
            aspect_ratio_range=(choice.min_aspect_ratio, choice.max_aspect_ratio),
            area_range=(choice.min_area, choice.max_area),
            max_attempts=_CROP_ATTEMPTS,
            use_image_if_no_bounding_boxes=True,
        )
        return start[:2], size[:2]

    def setting(name: str) -> tf.Tensor:
        return tf.gather([getattr(choice, name) for choice in choices], chosen)

    def crop() -> _Result:
        start, size = tf.switch_case(chosen, [functools.partial(window, choice) for choice in choices])
        return _cropped(image, objects, start, size, setting("overlap_thresh"), setting("clip_boxes"))

    return tf.cond(dice.uniform() >= setting("random_coef"), crop, lambda: (image, objects))


def _cropped(
    image: tf.Tensor, objects: Objects, start: tf.Tensor, size: tf.Tensor, min_overlap: Any, clip: Any
) -> _Result:
    """Keeps the objects that have at least `min_overlap` of their area inside the crop."""
    low, high = (tf.cast(corner / tf.shape(image)[:2], tf.float32) for corner in (start, start + size))
    starts, ends = objects["boxes"][:, :2], objects["boxes"][:, 2:]
    inside = tf.nn.relu(tf.minimum(ends, high) - tf.maximum(starts, low))
    overlap = tf.math.divide_no_nan(tf.reduce_prod(inside, axis=1), tf.reduce_prod(ends - starts, axis=1))
    boxes = (objects["boxes"] - tf.tile(low, [2])) / tf.tile(high - low, [2])
    boxes = tf.where_v2(clip, tf.clip_by_value(boxes, 0, 1), boxes)
    image = image[start[0] : start[0] + size[0], start[1] : start[1] + size[1]]
    return image, keep({**objects, "boxes": boxes}, (overlap > 0) & (overlap >= min_overlap))
