"""Average precision at an IoU of 0.5 over all recall levels: Pascal VOC's from 2010 on, and Open Images'."""

import math
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from pycocotools import mask

from model_fns.object_detection.scored_images import ScoredImage, to_xywh

_MIN_IOU = 0.5


class Rules(NamedTuple):
    prefix: str  # Of the metrics' names.
    is_weighted: bool = False  # Ranks all classes' detections together, so each box counts alike.
    # Open Images has no difficult boxes, but boxes around groups. A detection inside one is not wrong.
    has_groups: bool = False
    # In its challenge a group counts as one object, and a class only where annotators looked for it.
    is_challenge: bool = False


PASCAL = Rules("PascalBoxes")
WEIGHTED_PASCAL = Rules("WeightedPascalBoxes", is_weighted=True)
OPEN_IMAGES = Rules("OpenImagesV2", has_groups=True)
OPEN_IMAGES_CHALLENGE = Rules("OpenImagesDetectionChallenge", has_groups=True, is_challenge=True)


def compute(images: Sequence[ScoredImage], categories: Mapping[int, str], rules: Rules) -> dict[str, float]:
    """Returns the metrics by name. A class without ground truth gets NaN, and stays out of the mean."""
    judged = (_judge(image, rules) for image in images)
    classes, scores, is_right = np.concatenate([np.zeros((3, 0)), *judged], axis=1)
    truth = np.concatenate([[], *(image.truth_classes[_is_required(image, rules)] for image in images)])
    by_class = {
        id_: _average_precision(scores[classes == id_], is_right[classes == id_], np.sum(truth == id_))
        for id_ in categories
    }
    present = [id_ for id_, precision in by_class.items() if not math.isnan(precision)]
    if rules.is_weighted:
        counted = np.isin(classes, present)
        mean = _average_precision(scores[counted], is_right[counted], np.isin(truth, present).sum())
    else:
        mean = float(np.mean([by_class[id_] for id_ in present])) if present else math.nan
    prefix = rules.prefix
    metrics = {f"{prefix}_Precision/mAP@{_MIN_IOU}IOU": mean}
    for id_, name in categories.items():
        # The original's keys spell accents in this form.
        key = f"{prefix}_PerformanceByCategory/AP@{_MIN_IOU}IOU/{unicodedata.normalize('NFKD', name)}"
        metrics[key] = by_class[id_]
    return metrics


def _is_required(image: ScoredImage, rules: Rules) -> np.ndarray:
    """Returns which boxes lower the recall if they are missed."""
    return ~image.is_group_of | rules.is_challenge if rules.has_groups else ~image.is_difficult


def _judge(image: ScoredImage, rules: Rules) -> np.ndarray:
    """Returns the rows class, score and is right, for the detections that count."""
    boxes = to_xywh(image.detection_boxes)
    order = np.argsort(-image.detection_scores, kind="stable")
    order = order[(boxes[order, 2:] > 0).all(axis=1)]
    if rules.is_challenge and image.verified_classes is not None:
        order = order[
            np.isin(image.detection_classes[order], [*image.verified_classes, *image.truth_classes])
        ]
    boxes, classes, scores = boxes[order], image.detection_classes[order], image.detection_scores[order]
    is_right, counts = np.zeros(len(boxes), bool), np.ones(len(boxes), bool)
    if len(boxes) and len(image.truth_boxes):
        is_group, is_required = image.is_group_of & rules.has_groups, _is_required(image, rules)
        # With a group, the library divides the intersection by the detection's area alone.
        ious = mask.iou(boxes, to_xywh(image.truth_boxes), is_group.astype(np.uint8))
        ious = np.where(classes[:, None] == image.truth_classes, ious, 0)

        matched, chosen, is_first = _matches(ious * ~is_group)
        is_right[matched[is_first]] = True
        counts[matched[~is_required[chosen]]] = False

        matched, chosen, is_first = _matches(ious * is_group * ~is_right[:, None])
        is_right[matched] = counts[matched] = is_first & is_required[chosen] & (scores[matched] > 0)
    return np.stack([classes, scores, is_right])[:, counts]


def _matches(ious: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the detections that match their best box, those boxes, and whether each is its box's first."""
    matched = np.flatnonzero(ious.max(axis=1) >= _MIN_IOU)
    chosen = ious.argmax(axis=1)[matched]
    return matched, chosen, np.isin(np.arange(len(matched)), np.unique(chosen, return_index=True)[1])


def _average_precision(scores: np.ndarray, is_right: np.ndarray, num_boxes: int) -> float:
    if not num_boxes:
        return math.nan
    is_right = is_right[np.argsort(-scores, kind="stable")]
    precision = np.cumsum(is_right) / np.arange(1, len(is_right) + 1)
    best_from_here = np.maximum.accumulate(precision[::-1])[::-1]
    return float(best_from_here @ is_right / num_boxes)
