"""Boxes, matching, mining and NMS, against plain loops."""

import dataclasses

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from model_fns.object_detection import boxes, losses, matching, mining, postprocessing
from model_fns.object_detection.groundtruth import GroundtruthBatch
from model_fns.object_detection.ssd import anchors
from params.detection import model, ssd

CODER = model.FasterRcnnBoxCoder(10, 10, 5, 5)
seeds = st.integers(0, 2**32 - 1).map(np.random.RandomState)


def random_boxes(random, *shape, low=0.0):
    """On a coarse grid, so that ties and exact thresholds do occur."""
    starts, sizes = random.randint(low * 8, 8, (*shape, 2)) / 8, random.randint(1, 5, (*shape, 2)) / 8
    return np.float32(np.concatenate([starts, starts + sizes], axis=-1))


def iou(a, b):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def nms(candidates, scores, threshold, limit):
    kept = []
    for index in np.argsort(-scores):
        if all(iou(candidates[index], candidates[other]) <= threshold for other in kept):
            kept.append(index)
    return kept[:limit]


@given(seeds)
def test_decoding_undoes_encoding(random):
    truth, priors = random_boxes(random, 2, 5), random_boxes(random, 5)
    np.testing.assert_allclose(
        boxes.decode(boxes.encode(truth, priors, CODER), priors, CODER), truth, atol=1e-5
    )


@given(seeds, st.booleans(), st.booleans())
def test_matching(random, force, low_is_negative):
    truth, priors, weights = (
        random_boxes(random, 2, 4),
        random_boxes(random, 12),
        random.randint(0, 2, (2, 4)),
    )
    config = model.ArgmaxMatcher(0.5, 0.25, False, low_is_negative, force)
    found = matching.match(GroundtruthBatch(truth, None, tf.constant(weights)), priors, config)
    found = matching.Match(*(tensor.numpy() for tensor in vars(found).values()))
    for image in range(2):
        overlaps = np.array([[iou(box, prior) for prior in priors] for box in truth[image]])
        for anchor, column in enumerate(overlaps.T):
            claims = [b for b in range(4) if force and weights[image, b] and overlaps[b].argmax() == anchor]
            is_positive = bool(claims) or column.max() >= 0.5
            assert found.is_positive[image, anchor] == is_positive
            assert found.is_negative[image, anchor] == (
                not is_positive and (column.max() < 0.25) == low_is_negative
            )
            if is_positive:
                assert found.box_index[image, anchor] == [*claims, column.argmax()][0]


@settings(max_examples=50)
@given(
    seeds,
    st.sampled_from([0, 0, 3, 7, 12]),
    st.integers(0, 2),
    st.integers(0, 3),
    st.sampled_from([0.3, 0.9]),
)
def test_hard_mining(random, limit, ratio, least, threshold):
    hardness, decoded, kinds = (
        np.float32(random.rand(2, 10)),
        random_boxes(random, 2, 10),
        random.randint(0, 3, (2, 10)),
    )
    if threshold > 0.5:  # A chain, in which a box overlaps only its neighbours that much.
        decoded = np.float32([0, 0, 1, 1] + 0.04 * random.randint(0, 8, (2, 10, 1)) * [0, 1, 0, 1])
    match = matching.Match(None, tf.constant(kinds == 0), tf.constant(kinds == 1))
    chosen = mining.hard_examples(
        tf.constant(hardness), decoded, match, model.HardExampleMiner(limit, threshold, "BOTH", ratio, least)
    )
    for image, kind in enumerate(kinds):
        kept = nms(decoded[image], hardness[image], threshold, limit or None)
        if ratio:
            allowed = max(least, ratio * sum(kind[kept] == 0))
            kept = [
                a for rank, a in enumerate(kept, 1) if kind[a] == 0 or sum(kind[kept[:rank]] == 1) <= allowed
            ]
        assert chosen[image].numpy().tolist() == [anchor in kept for anchor in range(10)]


@settings(max_examples=25)
@given(seeds, st.integers(1, 12), st.sampled_from([0.5, 1.0]))
def test_detections(random, total, share):
    raw, scores = random_boxes(random, 2, 9, low=-0.5), np.float32(random.rand(2, 9, 4))
    config = model.PostProcessing(model.Nms(0.3, 0.4, 0.0, 3, total, True), "IDENTITY", 1.0)
    found = postprocessing.detections(
        tf.constant(raw), tf.constant(scores), tf.fill([2, 1, 4], share), config
    )
    for image in range(2):
        clipped = np.clip(raw[image], 0, share) / share
        rows = [
            [scores[image, anchor, column], column - 1, *clipped[anchor], *scores[image, anchor]]
            for column in (1, 2, 3)
            for anchor in nms(raw[image], scores[image, :, column], 0.4, 3)
            if scores[image, anchor, column] > 0.3 and np.all(clipped[anchor, 2:] > clipped[anchor, :2])
        ]
        rows = sorted(rows, reverse=True)[:total]
        keys = ("detection_scores", "detection_classes", "detection_boxes", "detection_multiclass_scores")
        actual = np.column_stack([found[key][image] for key in keys])
        np.testing.assert_allclose(actual, rows + [[0] * 10] * (total - len(rows)), atol=1e-6)
        assert found["num_detections"][image] == len(rows)


def test_soft_nms_lowers_the_score_of_an_overlapping_box():
    raw, scores = tf.constant([[[0, 0, 1, 0.5], [0, 0, 0.5, 0.5]]]), tf.constant([[[0, 0.9], [0, 0.8]]])
    config = model.PostProcessing(model.Nms(0.0, 1.0, 0.25, 2, 2, True), "IDENTITY", 1.0)
    found = postprocessing.detections(raw, scores, tf.ones([1, 1, 4]), config)
    np.testing.assert_allclose(
        found["detection_scores"], [[0.9, 0.8 * np.exp(-(0.5**2) / (2 * 0.25))]], rtol=1e-5
    )


def test_losses_without_a_golden_file():
    logits, targets, weights = np.float32([[[2, -1]]]), np.float32([[[0, 1]]]), np.float32([[0.5]])
    right = np.array([1 - 1 / (1 + np.exp(-2)), 1 / (1 + np.exp(1))])
    for config, expected in [
        (model.FocalLoss(0.5, None), np.sum(-np.log(right) * (1 - right) ** 0.5)),
        (model.FocalLoss(0.0, 0.25), np.sum(-np.log(right) * [0.75, 0.25])),
        (model.SoftmaxLoss(2.0), np.log(np.exp(1) + np.exp(-0.5)) + 0.5),
    ]:
        assert losses.classification(logits, targets, weights, config)[0, 0].numpy() == pytest.approx(
            0.5 * expected
        )
    assert losses.localization(logits, targets, weights, model.L2Loss())[0, 0] == (1 + 1) / 2
    assert (
        losses.localization(logits, targets, weights, model.SmoothL1Loss(0.5))[0, 0] == 0.5 * 2 * 0.5 * 1.75
    )


def test_multiscale_anchors_are_offset_only_where_the_stride_divides_a_static_side():
    config = ssd.MultiscaleAnchors(3, 3, 1.0, (1.0,), 1)
    assert (anchors.generate(config, [(2, 3)], (16, 20))[0] * [16, 20, 16, 20]).numpy().tolist() == [
        0,
        -4,
        8,
        4,
    ]
    dynamic = anchors.generate(config, [(2, 3)], (tf.constant(16), tf.constant(20)))
    assert (dynamic[0] * [16, 20, 16, 20]).numpy().tolist() == [0, 0, 8, 8]


def test_ssd_anchors_take_their_strides_and_offsets_in_pixels():
    config = ssd.SsdAnchors(1, 0.5, 0.9, (), (1.0,), 0.0, False, 1.0, 1.0, (8,), (16,), (), ())
    for offsets, first in [({}, (4, 8)), ({"height_offset": (1,), "width_offset": (2,)}, (1, 2))]:
        found = anchors.generate(dataclasses.replace(config, **offsets), [(2, 2)], (32, 64)) * [
            32,
            64,
            32,
            64,
        ]
        centers, sizes = boxes.centers_and_sizes(found)
        np.testing.assert_allclose(centers - first, [[0, 0], [0, 16], [8, 0], [8, 16]])
        np.testing.assert_allclose(sizes, np.full((4, 2), 16))
