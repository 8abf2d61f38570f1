"""The augmentations that flip, crop, pad or resize an image. Boxes and masks follow their pixels."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, get_args

import tensorflow.compat.v1 as tf

from input_pipelines.detection.augmentation import windows
from input_pipelines.detection.augmentation.draws import Draws
from input_pipelines.detection.augmentation.windows import Scene
from input_pipelines.detection.examples import Objects
from params.detection import augmentations as options
from params.detection.augmentations import SsdCropChoice

_CROP_ATTEMPTS = 100
_SSD_CROPS = tuple(
    SsdCropChoice(
        min_object_covered=fraction,
        overlap_thresh=fraction,
        min_aspect_ratio=0.5,
        max_aspect_ratio=2.0,
        min_area=0.1,
        max_area=1.0,
        clip_boxes=True,
        random_coef=0.15,
    )
    for fraction in (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
)
_MIN_PADDING, _MAX_PADDING = (1.0, 1.0), (2.0, 2.0)  # The padded size over the image's, by default.
# The original passes on only the fields that a config sets, and its function has another default.
_MAX_TARGET_PIXELS = 800_000


def apply(image: tf.Tensor, objects: Objects, step: options.GeometryChange, draws: Draws) -> Scene:
    if isinstance(step, options.Crop):
        return _crop(image, objects, step, draws)
    if isinstance(step, options.Padding):
        return _pad(image, objects, step, draws)
    if isinstance(step, options.Resizing):
        return _resize(image, objects, step, draws)
    if isinstance(step, options.SelfConcat):
        for axis, probability in enumerate(
            [step.concat_vertical_probability, step.concat_horizontal_probability]
        ):
            image, objects = _sometimes(probability, _doubled, image, objects, axis, draws)
        return image, objects
    return _sometimes(step.probability, _flipped, image, objects, step, draws)


def _sometimes(
    probability: float, change: Any, image: tf.Tensor, objects: Objects, how: Any, draws: Draws
) -> Scene:
    return tf.cond(
        draws.uniform() < probability, lambda: change(image, objects, how), lambda: (image, objects)
    )


def _flipped(image: tf.Tensor, objects: Objects, step: options.GeometryChange) -> Scene:
    ymin, xmin, ymax, xmax = tf.unstack(objects["boxes"], axis=1)
    axis = 0 if isinstance(step, options.VerticalFlip) else 1
    image = tf.reverse(image, [axis])
    objects = windows.with_masks(objects, lambda masks: tf.reverse(masks, [axis + 1]))
    corners = (ymin, 1 - xmax, ymax, 1 - xmin) if axis else (1 - ymax, xmin, 1 - ymin, xmax)
    if isinstance(step, options.Rotation90):  # Counter-clockwise: a flip, then a transpose.
        image, corners = tf.transpose(image, [1, 0, 2]), (1 - xmax, ymin, 1 - xmin, ymax)
        objects = windows.with_masks(objects, tf.linalg.matrix_transpose)
    return image, {**objects, "boxes": tf.stack(corners, axis=1)}


def _doubled(image: tf.Tensor, objects: Objects, axis: int) -> Scene:
    """Puts a copy of the image below it, or to its right."""
    shift = tf.shape(image)[:2] * tf.one_hot(axis, 2, dtype=tf.int32)
    first, second = (
        windows.framed(image, objects, start, tf.shape(image)[:2] + shift)[1] for start in (0 * shift, -shift)
    )
    return tf.concat([image, image], axis), {
        name: tf.concat([first[name], second[name]], 0) for name in objects
    }


def _crop(image: tf.Tensor, objects: Objects, step: options.Crop, draws: Draws) -> Scene:
    size = tf.shape(image)[:2]
    match step:
        case options.RandomCrop():
            return _random_crop(image, objects, [step], draws)[0]
        case options.SsdCrop():
            return _random_crop(image, objects, step.operations or _SSD_CROPS, draws)[0]
        case options.SsdFixedAspectCrop():
            ratio: Any = {"min_aspect_ratio": step.aspect_ratio, "max_aspect_ratio": step.aspect_ratio}
            choices = [SsdCropChoice(**dataclasses.asdict(c) | ratio) for c in step.operations or _SSD_CROPS]
            # The first crop may leave the image alone, so a second one makes sure of the ratio.
            second = options.CropToAspectRatio(step.aspect_ratio, overlap_thresh=0.3, clip_boxes=True)
            return _crop(*_random_crop(image, objects, choices, draws)[0], second, draws)
        case options.CropToAspectRatio():
            height, width = tf.unstack(tf.cast(size, tf.float32))
            widest = tf.cast(tf.round([width / step.aspect_ratio, height * step.aspect_ratio]), tf.int32)
            crop_size = tf.clip_by_value(widest, 1, size)
            start = draws.point(0, size - crop_size + 1)
            return windows.cropped(image, objects, start, crop_size, step.overlap_thresh, step.clip_boxes)
    scale = tf.linspace(step.scale_min, step.scale_max, step.num_scales)[draws.integer(0, step.num_scales)]
    side = tf.maximum(tf.cast(scale * tf.cast(tf.reduce_max(size), tf.float32), tf.int32), 1)
    # The border that the center avoids is halved until it leaves some room.
    halvings = tf.math.ceil(tf.log(2.0 * step.max_border / tf.cast(size, tf.float32)) / tf.log(2.0))
    border = step.max_border // tf.cast(tf.clip_by_value(2.0**halvings, 1, step.max_border), tf.int32)
    center = draws.point(border, size - border + 1)
    end = tf.minimum(center + side // 2, size - 1)  # As in the original, the last row and column are lost.
    return windows.clipped(*windows.framed(image, objects, center - side // 2, [side, side], end))


def _random_crop(
    image: tf.Tensor, objects: Objects, choices: Sequence[SsdCropChoice], draws: Draws
) -> tuple[Scene, tf.Tensor]:
    """Crops by one of the choices, and also returns its index."""
    seed, chosen = draws.seed(), draws.integer(0, len(choices))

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

    def crop() -> Scene:
        start, size = tf.switch_case(chosen, [functools.partial(window, choice) for choice in choices])
        return windows.cropped(image, objects, start, size, setting("overlap_thresh"), setting("clip_boxes"))

    return tf.cond(draws.uniform() >= setting("random_coef"), crop, lambda: (image, objects)), chosen


def _pad(image: tf.Tensor, objects: Objects, step: options.Padding, draws: Draws) -> Scene:
    size = tf.shape(image)[:2]

    def times(ratios: Any) -> tf.Tensor:
        return tf.cast(tf.cast(size, tf.float32) * ratios, tf.int32)

    match step:
        case options.Pad():
            least = size if step.min_image_height is None else [step.min_image_height, step.min_image_width]
            most = (
                2 * size if step.max_image_height is None else [step.max_image_height, step.max_image_width]
            )
            return _random_pad(image, objects, least, most, step.pad_color or None, draws)
        case options.AbsolutePad():
            most = size + tf.constant([step.max_height_padding, step.max_width_padding])
            return _random_pad(image, objects, size, most, step.pad_color or None, draws)
        case options.CropPad():
            crop, _ = _random_crop(image, objects, [step], draws)
            least, most = map(times, _padding_ratios(step))
            return _random_pad(*crop, least, most, step.pad_color or None, draws)
        case options.SsdCropPad() if not step.operations:
            crop, _ = _random_crop(image, objects, _SSD_CROPS[1:], draws)
            return _random_pad(*crop, times(_MIN_PADDING), times(_MAX_PADDING), None, draws)
        case options.SsdCropPad():
            crop, chosen = _random_crop(image, objects, step.operations, draws)
            least, most = tf.unstack(times(tf.gather(list(map(_padding_ratios, step.operations)), chosen)))
            colors = [
                (choice.pad_color_r, choice.pad_color_g, choice.pad_color_b) for choice in step.operations
            ]
            return _random_pad(*crop, least, most, tf.gather(colors, chosen), draws)
    image, objects = _random_crop(image, objects, step.operations or _SSD_CROPS, draws)[0]
    sides = tf.cast(tf.shape(image)[:2], tf.float32)
    fitting = tf.maximum(sides, sides[::-1] * [1 / step.aspect_ratio, step.aspect_ratio])
    least, most = (tf.maximum(sides * ratios / fitting, 1) for ratios in _padding_ratios(step))
    scale = draws.uniform(tf.minimum(tf.reduce_max(least), tf.reduce_min(most)), tf.reduce_min(most))
    return windows.framed(image, objects, [0, 0], tf.cast(tf.round(scale * fitting), tf.int32))


def _padding_ratios(step: Any) -> tuple[Sequence[float], Sequence[float]]:
    return step.min_padded_size_ratio or _MIN_PADDING, step.max_padded_size_ratio or _MAX_PADDING


def _random_pad(image: tf.Tensor, objects: Objects, least: Any, most: Any, color: Any, draws: Draws) -> Scene:
    """Pads to a size between two, on random sides. With no color, it takes the image's mean."""
    image, size = tf.cast(image, tf.float32), tf.shape(image)[:2]
    most = tf.maximum(most, size)
    padded_size = draws.point(tf.clip_by_value(least, size, most), most)
    offset = draws.point(0, padded_size - size)
    padded, objects = windows.framed(image, objects, -offset, padded_size)
    fill = tf.reduce_mean(image, axis=[0, 1]) if color is None else color
    return tf.where_v2(windows.covered(padded, offset[None], (offset + size)[None]), padded, fill), objects


def _resize(image: tf.Tensor, objects: Objects, step: options.Resizing, draws: Draws) -> Scene:
    sides = tf.cast(tf.shape(image)[:2], tf.float32)
    match step:
        case options.ResizeImage():
            return windows.resized(image, objects, [step.new_height, step.new_width], step.method)
        case options.RandomResizeMethod():
            size = [step.target_height, step.target_width]
            ways = [
                functools.partial(windows.resized, image, objects, size, method)
                for method in get_args(options.ResizeMethod)
            ]
            return tf.switch_case(draws.integer(0, len(ways)), ways)
        case options.ImageScale():
            scale = draws.uniform(step.min_scale_ratio, step.max_scale_ratio)
            return windows.resized(image, objects, sides * scale, align_corners=True)
        case options.Downscale():
            target = draws.integer(step.min_target_pixels, step.max_target_pixels or _MAX_TARGET_PIXELS)
            scale = tf.sqrt(tf.cast(target, tf.float32) / tf.reduce_prod(sides))
            is_changed = (draws.uniform() >= step.random_coef) & (scale < 1)
            return windows.resized(image, objects, sides * tf.where_v2(is_changed, scale, 1.0))
    side = step.output_size
    scale = draws.uniform(step.scale_min, step.scale_max)
    image, objects = windows.resized(image, objects, scale * side * (sides / tf.reduce_max(sides)))
    start = draws.point(0, tf.shape(image)[:2] - side)
    return windows.clipped(*windows.framed(image, objects, start, [side, side]))
