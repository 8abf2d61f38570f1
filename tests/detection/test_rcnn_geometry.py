"""Crops, sampling, and the matching and NMS of a second stage, against plain loops."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from model_fns.object_detection import matching, postprocessing
from model_fns.object_detection.groundtruth import GroundtruthBatch
from model_fns.object_detection.rcnn import crops, sampling
from model_fns.object_detection.rcnn.targets import ANCHOR_MATCHER
from params.detection import model
from tests.detection.test_geometry import nms, random_boxes, seeds


def bilinear(image, box, size):
    def along(values, start, end, samples):
        places = np.linspace(start, end, samples) if samples > 1 else np.array([(start + end) / 2])
        pixels = np.arange(len(values))
        return np.apply_along_axis(lambda line: np.interp(places * pixels[-1], pixels, line), 0, values)

    rows = along(image, box[0], box[2], size[0])
    return along(rows.swapaxes(0, 1), box[1], box[3], size[1]).swapaxes(0, 1)


@pytest.mark.parametrize("kind", ["native", "smooth", "smooth on a TPU"])
@settings(max_examples=15)
@given(seeds, st.tuples(st.integers(1, 4), st.integers(1, 4)), st.booleans())
def test_crops(kind, random, size, are_masks):
    images = random.randint(0, 2, (3, 5, 7, 2)).astype(np.uint8 if are_masks else np.float32)
    # Only the smooth kind can read the last row and column.
    boxes = np.minimum(random_boxes(random, 3, 4), np.float32(0.99 if kind == "native" else 1))
    index = random.randint(0, 3, (3, 4), np.int32) if are_masks else None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(crops, "is_in_shard", lambda: "TPU" in kind)
        found = crops.crop(
            tf.constant(images), tf.constant(boxes), size, smooth_edge=kind != "native", image_index=index
        )
    sources = images[index.ravel()] if are_masks else images.repeat(4, axis=0)
    expected = [
        bilinear(np.float64(i), box, size) for i, box in zip(sources, boxes.reshape(-1, 4), strict=True)
    ]
    np.testing.assert_allclose(found, expected, atol=1e-5)


@settings(max_examples=10)
@given(seeds)
def test_each_bin_of_a_position_sensitive_crop_reads_its_own_channels(random):
    maps, (box,) = np.float32(random.rand(1, 5, 7, 2, 3, 4)), np.minimum(random_boxes(random, 1), 1)
    ys, xs = np.linspace(box[0], box[2], 3), np.linspace(box[1], box[3], 4)
    bins = [
        bilinear(maps[0, :, :, row, column], [ys[row], xs[column], ys[row + 1], xs[column + 1]], (2, 3))
        for row, column in np.ndindex(2, 3)
    ]
    found = crops.position_sensitive_means(
        tf.reshape(maps, [1, 5, 7, 24]), tf.constant(box[None, None]), (2, 3), (4, 9)
    )
    np.testing.assert_allclose(found[0], np.mean(bins, axis=(0, 1, 2)), atol=1e-5)


@given(seeds, st.integers(1, 14), st.sampled_from([0, 0.25, 0.5, 1]), st.booleans())
def test_a_sample_is_balanced_and_in_order(random, size, fraction, always_full):
    kinds = random.choice(3, (3, 10), p=random.dirichlet([1, 1, 1]))
    rows, is_real = sampling.balanced(
        tf.constant(kinds == 0), tf.constant(kinds == 1), size, fraction, always_full=always_full
    )
    for kind, image_rows, flags in zip(kinds, rows.numpy(), is_real.numpy(), strict=True):
        chosen, available = image_rows[flags], np.bincount(kind, minlength=3)
        assert flags.tolist() == sorted(flags, reverse=True)
        assert np.all(np.diff(chosen) > 0)
        positives = min(int(fraction * size), available[0])
        negatives = min(size - positives, available[1])
        missing = min(size, 10) - positives - negatives if always_full else 0
        ignored = min(missing, available[2])
        assert np.bincount(kind[chosen], minlength=3).tolist() == [
            positives + missing - ignored,
            negatives,
            ignored,
        ]


def test_every_candidate_is_sampled_equally_often():
    tf.set_random_seed(0)
    is_positive = tf.tile([[True] * 4 + [False] * 6], [3000, 1])
    rows, _ = sampling.balanced(is_positive, ~is_positive, 4, 0.25, always_full=False)
    np.testing.assert_allclose(np.bincount(rows.numpy().ravel()) / 3000, [0.25] * 4 + [0.5] * 6, atol=0.04)


@settings(max_examples=30)
@given(seeds)
def test_matching_with_invalid_anchors_is_matching_without_them(random):
    truth, anchors, is_valid = random_boxes(random, 2, 3), random_boxes(random, 2, 9), random.rand(2, 9) < 0.6
    is_valid[:, -1] = True
    found = matching.match(GroundtruthBatch(truth, None, tf.ones([2, 3])), anchors, ANCHOR_MATCHER, is_valid)
    for image, kept in enumerate(is_valid):
        alone = GroundtruthBatch(truth[image, None], None, tf.ones([1, 3]))
        expected = matching.match(alone, anchors[image, kept], ANCHOR_MATCHER)
        assert not np.any((found.is_positive | found.is_negative)[image][~kept])
        for name, values in vars(expected).items():
            np.testing.assert_array_equal(getattr(found, name)[image][kept], values[0])


@settings(max_examples=15)
@given(seeds)
def test_nms_with_a_box_for_each_class_and_padding(random):
    raw, scores, counts = random_boxes(random, 2, 7, 3) / 2, np.float32(random.rand(2, 7, 4)), [7, 3]
    config = model.PostProcessing(model.Nms(0.0, 0.2, 0.0, 2, 6, True), "IDENTITY", 1.0)
    found = postprocessing.detections(
        tf.constant(raw), tf.constant(scores), tf.ones([2, 1, 4]), config, tf.sequence_mask(counts)
    )
    for image, count in enumerate(counts):
        rows = [
            [scores[image, row, label + 1], label, *raw[image, row, label]]
            for label in range(3)
            for row in nms(raw[image, :, label], scores[image, :count, label + 1], 0.2, 2)
        ]
        actual = np.column_stack([found[f"detection_{key}"][image] for key in ("scores", "classes", "boxes")])
        np.testing.assert_allclose(
            actual, sorted(rows, reverse=True) + [[0] * 6] * (6 - len(rows)), atol=1e-6
        )
