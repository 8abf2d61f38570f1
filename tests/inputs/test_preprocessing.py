"""Training augmentation, by its invariants. The evaluation forms are checked against the golden values."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from input_pipelines.inception import preprocessing, vgg_preprocessing
from params.inception import InceptionParams

NO_BOXES = np.zeros([0, 4], np.float32)


def draws(module, image, boxes=NO_BOXES, count=300, **settings):
    tf.random.set_seed(0)
    augment = tf.function(
        lambda: module.for_training(image, boxes, InceptionParams(width=75, height=75, **settings))
    )
    return np.stack([augment() for _ in range(count)])


def test_the_fast_shift_moves_brightness_and_chroma_within_their_ranges():
    grey = np.full([8, 8, 3], 128, np.uint8)
    images = draws(preprocessing, grey, cb_distortion_range=0.05, cr_distortion_range=0.2)
    shifts = (images[:, 0, 0] + 1) / 2 - 128 / 255
    # JPEG's forward transform, which the code does not use.
    to_ycbcr = [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]]
    drawn = shifts @ np.transpose(to_ycbcr)
    np.testing.assert_allclose(drawn.max(0), [32 / 255, 0.05, 0.2], rtol=0.05)
    np.testing.assert_allclose(drawn.min(0), [-32 / 255, -0.05, -0.2], rtol=0.05)


def test_the_slow_shift_scales_saturation_and_keeps_the_hue():
    image = np.broadcast_to(np.uint8([150, 130, 110]), [8, 8, 3])
    red, green, blue = draws(preprocessing, image, use_fast_color_distort=False)[:, 0, 0].T
    np.testing.assert_allclose(green, (red + blue) / 2, atol=1e-5)
    factors = (red - blue) / (2 * 40 / 255)
    assert (factors.min(), factors.max()) == pytest.approx((0.5, 1.5), abs=0.02)


def test_crops_keep_to_their_area_aspect_and_box_and_half_are_flipped():
    rows, columns = np.mgrid[:120, :120]
    # Red and green hold the coordinates. Blue is constant, so subtracting it removes the brightness shift.
    image = np.stack([rows + 60, columns + 60, rows * 0 + 60], -1).astype(np.uint8)
    corner = np.float32([[0, 0, 0.2, 0.2]])
    images = draws(preprocessing, image, corner, cb_distortion_range=0, cr_distortion_range=0) * 127.5
    y, x = images[..., 0] - images[..., 2], images[..., 1] - images[..., 2]
    height, width = np.ptp(y, axis=(1, 2)) + 1, np.ptp(x, axis=(1, 2)) + 1
    assert 0.045 < (height * width).min() / 120**2 < 0.2
    assert 0.7 < (width / height).min() < (width / height).max() < 1.4
    assert ((24 - y.min((1, 2))) * (24 - x.min((1, 2))) >= 0.099 * 24**2).all()
    assert 0.4 < np.mean(x[:, 0, 0] > x[:, 0, -1]) < 0.6


def test_vgg_draws_its_shorter_side_from_300_to_600():
    ramp = np.broadcast_to(np.arange(250, dtype=np.uint8)[:, None, None], [250, 260, 3])
    images = draws(vgg_preprocessing, ramp, count=150)
    sides = 250 / (128 * (images[:, 50, 0, 0] - images[:, 0, 0, 0]) / 50)
    assert (sides.min(), sides.max()) == pytest.approx((300, 600), abs=12)


@given(st.integers(1, 90), st.integers(1, 90), st.sampled_from([75, 299, 300]))
def test_any_image_size_gives_the_input_size_and_range(height, width, side):
    settings = InceptionParams(width=side, height=side - 1)
    image = np.random.RandomState(height).randint(0, 256, [height, width, 3], np.uint8)
    for module, limit in ((preprocessing, 1), (vgg_preprocessing, (255 - 103.94) / 128)):
        for output in (
            module.for_training(image, NO_BOXES, settings),
            module.for_evaluation(image, settings),
        ):
            assert output.shape == [side - 1, side, 3]
            assert np.abs(output).max() <= limit + 1e-5
