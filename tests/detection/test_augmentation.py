"""The steps of `data_augmentation_options`."""

import functools
import json
import zlib

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from estimators import UsageError
from input_pipelines.detection import augmentation
from input_pipelines.detection.augmentation import autoaugment
from input_pipelines.detection.examples import MASKS
from params import text_proto
from params.detection import augmentations, typed
from params.detection.schema import MESSAGES
from tests.support import processes

GOLDEN = json.loads((processes.ROOT / "tests/golden/augmentation.json").read_text())


def step_of(text):
    message = text_proto.merge(text, MESSAGES["Augmentation"](), "test")
    return typed.convert(augmentations.Augmentation, message, "test")


@functools.cache
def augmenter(text):
    step = step_of(text)
    return tf.function(
        lambda image, objects, seed: augmentation.augment(image, objects, [step], seed), autograph=False
    )


def scene(seed):
    """Two rectangles, each alone in the color channel that its class names."""
    random, image, boxes = np.random.RandomState(seed), np.zeros((30, 50, 3), np.uint8), []
    for channel in range(2):
        top, left = random.randint(20), random.randint(30)
        bottom, right = top + random.randint(2, 11), left + random.randint(2, 21)
        image[top:bottom, left:right, channel] = 200
        boxes.append([top / 30, left / 50, bottom / 30, right / 50])
    masks = image.transpose(2, 0, 1)[:2] // 200
    return image, {"boxes": np.float32(boxes), "classes": np.arange(2), MASKS: masks}


@pytest.mark.parametrize(
    "text",
    [
        "random_horizontal_flip {}",
        "random_vertical_flip {}",
        "random_rotation90 {}",
        "ssd_random_crop {}",
        "ssd_random_crop_fixed_aspect_ratio { aspect_ratio: 2 }",
        "random_crop_to_aspect_ratio { aspect_ratio: 0.5 }",
        "random_crop_image { min_object_covered: 0 overlap_thresh: 0.6 }",
    ],
)
@settings(max_examples=30)
@given(seed=st.integers(0, 2**31))
def test_boxes_and_masks_follow_their_pixels(text, seed):
    before, objects = scene(seed)
    image, after = tf.nest.map_structure(np.asarray, augmenter(text)(before, objects, np.int64(seed)))
    for box, channel, mask in zip(after["boxes"], after["classes"], after[MASKS], strict=True):
        np.testing.assert_array_equal(mask, image[:, :, channel] > 0)
        rows, columns = np.nonzero(image[:, :, channel])
        painted = [rows.min(), columns.min(), rows.max() + 1, columns.max() + 1]
        np.testing.assert_allclose(box * np.tile(image.shape[:2], 2), painted, atol=1e-3)
    for channel in range(2) if "overlap_thresh" in text else ():
        share = np.count_nonzero(image[:, :, channel]) / np.count_nonzero(before[:, :, channel])
        assert share == pytest.approx(0.6) or (channel in after["classes"]) == (share > 0.6)
    if "aspect_ratio" in text:
        assert image.shape[1] == pytest.approx(image.shape[0] * (2 if "ssd" in text else 0.5), abs=1)


@pytest.mark.parametrize(
    ("text", "chance"),
    [
        ("random_horizontal_flip {}", 0.5),
        ("random_vertical_flip { probability: 0.2 }", 0.2),
        ("random_rotation90 {}", 0.5),
        ("random_crop_image { min_object_covered: 0 max_area: 0.5 random_coef: 0.3 }", 0.7),
        ("random_rgb_to_gray {}", 0.1),
        ("random_adjust_brightness {}", 1),
        ("random_adjust_contrast {}", 1),
        ("random_adjust_hue {}", 1),
        ("random_adjust_saturation { max_delta: 0.9 }", 1),
        ("random_pixel_value_scale {}", 1),
        ("random_distort_color { color_ordering: 1 }", 1),
    ],
)
def test_how_often_an_image_changes(text, chance):
    before, objects = scene(0)
    images = [augmenter(text)(before, objects, np.int64(seed))[0].numpy() for seed in range(150)]
    assert np.mean([not np.array_equal(image, before) for image in images]) == pytest.approx(chance, abs=0.1)
    assert all(image.min() >= 0 and image.max() <= 255 for image in images)


@pytest.mark.parametrize(
    "text",
    [
        "random_pad_image { pad_color: [0, 0, 9] }",
        "random_absolute_pad_image { max_height_padding: 9 max_width_padding: 30 pad_color: [0, 0, 9] }",
        "random_crop_pad_image { min_object_covered: 0 pad_color: [0, 0, 9] }",
        "ssd_random_crop_pad_fixed_aspect_ratio {}",
        "random_square_crop_by_scale {}",
        "random_scale_crop_and_pad_to_square { output_size: 60 scale_min: 1 }",
        "random_image_scale { min_scale_ratio: 1 }",
        "resize_image { new_height: 70 new_width: 55 }",
        "random_self_concat_image { concat_vertical_probability: 0.5 concat_horizontal_probability: 0.5 }",
        "drop_label_probabilistically { label: 1 drop_probability: 0.5 }",
    ],
)
@settings(max_examples=8)
@given(seed=st.integers(0, 2**31))
def test_masks_stay_in_their_boxes_and_on_their_objects(text, seed):
    result = augmentation.augment(*tf.nest.map_structure(tf.constant, scene(seed)), [step_of(text)], seed)
    image, after = tf.nest.map_structure(np.asarray, result)
    assert after[MASKS].shape == (len(after["boxes"]), *image.shape[:2])
    for box, channel, mask in zip(after["boxes"], after["classes"], after[MASKS], strict=True):
        rows, columns = np.nonzero(mask)
        if len(rows):  # A crop may leave less than a pixel of an object.
            extent = [rows.min(), columns.min(), rows.max() + 1, columns.max() + 1]
            np.testing.assert_allclose(box * np.tile(image.shape[:2], 2), extent, atol=2)
            assert image[rows, columns, channel].min() > 0


def gradients(height, width, red_step, green_step):
    y, x = np.mgrid[:height, :width]
    return np.stack(
        [30 + red_step * y + x * y % 23, 20 + green_step * x, 60 + (7 * x + 11 * y) % 130], -1
    ).astype(np.uint8)


BOXES = np.float32([[0.1, 0.05, 0.6, 0.4], [0.4, 0.5, 0.95, 0.9], [0.3, 0.3, 0.5, 0.6]])


def figures(image, objects):
    image, boxes = np.float64(image), objects["boxes"] if len(objects["boxes"]) else np.zeros((1, 4))
    of_pixels = [*image.shape[:2], *image.mean((0, 1)), image.std(), np.abs(np.diff(image, axis=1)).mean()]
    area = (boxes[:, 2:] - boxes[:, :2]).prod(1).mean()
    return [*of_pixels, len(objects["boxes"]), objects["classes"].sum(), *boxes.mean(0), area]


@pytest.mark.slow
@pytest.mark.parametrize("text", GOLDEN["steps"])
def test_a_step_draws_as_the_original_does(text):
    """Each figure's mean is within four standard errors of the original's, whose draws were others."""
    objects, count = {"boxes": BOXES, "classes": np.int64([1, 2, 3])}, 300
    step, image = step_of(text), gradients(40, 64, 3, 3)
    results = tf.data.Dataset.range(count).map(
        tf.autograph.experimental.do_not_convert(
            lambda seed: augmentation.augment(
                *tf.nest.map_structure(tf.constant, (image, objects)), [step], seed
            )
        )
    )
    got = np.array([figures(*result) for result in results.as_numpy_iterator()])
    mean, std = (np.array(GOLDEN["steps"][text][key]) for key in ("mean", "std"))
    np.testing.assert_array_less(abs(got.mean(0) - mean), 4 * std * np.sqrt(1 / count + 1 / 1000) + 1e-3)
    varies = std > 0.15 * abs(mean)
    np.testing.assert_allclose(got.std(0)[varies], std[varies], rtol=0.4, atol=1e-3)


class FixedDraws(augmentation.Draws):
    """Makes every operation happen, with the sign that is given."""

    def __init__(self, sign):
        super().__init__(0)
        self._draw = 0.0 if sign > 0 else 0.75

    def uniform(self, shape=()):
        return tf.fill(shape, self._draw)


@pytest.mark.parametrize("case", GOLDEN["autoaugment"])
def test_an_operation_of_autoaugment_gives_the_originals_pixels_and_boxes(case):
    name, level, sign = case.split()
    strength = tf.constant(int(level) / 10, tf.float64)
    image, boxes = autoaugment.operate(
        name,
        tf.constant(gradients(190, 230, 1, 0.5)),
        tf.constant(BOXES[:2]),
        3.0,
        strength,
        FixedDraws(int(sign)),
    )
    np.testing.assert_allclose(boxes, GOLDEN["autoaugment"][case]["boxes"], atol=1e-5)
    assert zlib.crc32(image.numpy().tobytes()) == GOLDEN["autoaugment"][case]["crc32"]


@pytest.mark.slow
@pytest.mark.parametrize("count", [0, 2])
def test_autoaugment_moves_masks_with_their_pixels_and_takes_an_image_without_objects(count):
    for seed in range(30):
        image, objects = scene(seed)
        objects = {name: values[:count] for name, values in objects.items()}
        image, after = augmenter("autoaugment_image {}")(image, objects, np.int64(seed))
        assert after[MASKS].shape == (count, 30, 50)
        for channel, mask in enumerate(after[MASKS].numpy()):
            pixels = image.numpy()[mask > 0]
            assert (pixels[:, channel] >= pixels[:, 2]).all()
            assert (pixels[:, channel] > 0).all()


def test_subtract_channel_mean():
    image, objects = scene(0)
    result, _ = augmentation.augment(
        image, objects, [step_of("subtract_channel_mean { means: [1, 2, 4] }")], 0
    )
    np.testing.assert_array_equal(result, image - np.float32([1, 2, 4]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rgb_to_gray {}", "use random_rgb_to_gray"),
        ("scale_boxes_to_pixel_coordinates {}", "the models take boxes from 0 to 1"),
        ("convert_class_logits_to_softmax {}", "multiclass scores"),
        ("random_pad_image { min_image_height: 5 }", "Set both, or neither"),
        ("random_pad_image { pad_color: 5 }", "red, green, blue"),
        ("random_image_scale { min_scale_ratio: 3 }", "min_scale_ratio is above max_scale_ratio"),
        ("normalize_image {}", "set them to 0 and 255"),
        ("resize_image {}", "new_height"),
        ('autoaugment_image { policy_name: "v9" }', "v0, v1"),
    ],
)
def test_a_step_that_cannot_work_is_explained(text, message):
    with pytest.raises(UsageError, match=message):
        step_of(text)
