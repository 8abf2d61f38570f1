"""The Open Images metrics and Pascal's mask metrics, against the original's evaluators."""

import json

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from model_fns.object_detection import metrics, pascal_metrics
from model_fns.object_detection.scored_images import ScoredImage
from tests.detection_data.test_metrics import evaluate, tensors
from tests.support import processes

GOLDEN = json.loads((processes.ROOT / "tests/golden/average_precision.json").read_text())["metrics"]
CATEGORIES = {1: "cat", 2: "dog", 3: "emu"}


def crowded_images(seed):
    """Yields the fields of a `ScoredImage`. Detections are near true boxes, or small and inside them."""
    random = np.random.RandomState(seed)

    def masks(boxes, chance_of_none=0.0):
        result = np.zeros((len(boxes), 64, 64), np.uint8)
        for mask, (top, left, bottom, right) in zip(result, boxes.astype(int), strict=True):
            mask[top:bottom, left:right] = random.rand(bottom - top, right - left) < 0.85
        return result * np.uint8(random.rand(len(boxes), 1, 1) >= chance_of_none)

    for count in [0, *random.randint(1, 7, 14)]:
        starts = random.randint(3, 30, (count, 2))
        boxes = np.float32(np.hstack([starts, starts + random.randint(16, 30, (count, 2))]))
        classes, sources = random.randint(1, 4, count), random.randint(0, count or 1, 3 * count)
        found = boxes[sources] + random.randint(-2, 3, (3 * count, 4))
        found[::3] += [4, 4, -4, -4]
        is_mistaken = random.rand(3 * count) < 0.3
        yield {
            "detection_boxes": np.float32(found),
            "detection_classes": np.where(is_mistaken, random.randint(1, 4, 3 * count), classes[sources]),
            "detection_scores": np.float32(random.rand(3 * count)),
            "truth_boxes": boxes,
            "truth_classes": classes,
            "is_difficult": random.rand(count) < 0.15,
            "is_group_of": random.rand(count) < 0.3,
            "verified_classes": random.randint(1, 4, 1),
            "detection_masks": masks(found),
            "truth_masks": masks(boxes, chance_of_none=0.15),
        }


def scored(fields):
    runs = {
        name: [coco_mask.encode(np.asfortranarray(mask)) for mask in fields[name]]
        for name in ("detection_masks", "truth_masks")
    }
    return ScoredImage(is_crowd=None, **fields | runs)


@pytest.mark.parametrize("seed", GOLDEN)
def test_the_scores_and_their_names_are_the_originals(seed):
    images, got = list(map(scored, crowded_images(int(seed)))), {}
    for rules in pascal_metrics.RULES.values():
        got |= pascal_metrics.compute(images, CATEGORIES, rules)
    assert {name: got[name] for name in GOLDEN[seed]} == pytest.approx(GOLDEN[seed], abs=1e-6)


@pytest.mark.parametrize(("looked_for", "expected"), [([0, 1], 1), ([1, 0], 0.5), ([0, 0], 0.5)])
def test_the_challenge_counts_a_wrong_detection_only_if_its_class_was_looked_for(looked_for, expected):
    cat = {"bbox": [10, 10, 90, 90], "category_id": 1, "iscrowd": 0, "difficult": 0, "score": 0.5}
    images, found, truth = tensors(
        [([cat], [{**cat, "bbox": [20, 20, 9, 9]}]), ([], [{**cat, "score": 0.9}])]
    )
    truth = truth._replace(is_group_of=truth.classes * 0 + 1, image_classes=np.array([[0, 0], looked_for]))
    got = evaluate((images, found, truth), metrics.Options(["oid_challenge_detection_metrics"]))
    assert got["OpenImagesDetectionChallenge_Precision/mAP@0.5IOU"] == expected
