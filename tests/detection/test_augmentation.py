"""The steps of `data_augmentation_options`."""

import functools

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from input_pipelines.detection import augmentation
from input_pipelines.detection.examples import MASKS
from params import text_proto
from params.detection import augmentations, typed
from params.detection.schema import MESSAGES


@functools.cache
def augmenter(text):
    step = typed.convert(
        augmentations.Augmentation, text_proto.merge(text, MESSAGES["Augmentation"](), "test"), "test"
    )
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
