"""Pascal VOC's average precision at an IoU of 0.5, over all recall levels, as defined from 2010 on."""

import math
import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np
from pycocotools import mask

from model_fns.object_detection.scored_images import ScoredImage, to_xywh

_MIN_IOU = 0.5


def compute(images: Sequence[ScoredImage], categories: Mapping[int, str], weighted: bool) -> dict[str, float]:
    """Returns the metrics by name. A class without ground truth gets NaN, and stays out of the mean.

    `weighted` ranks the detections of all classes together, so each box counts alike and not each class.
    """
    classes, scores, is_right = np.concatenate([np.zeros((3, 0)), *map(_judge, images)], axis=1)
    truth = np.concatenate([[], *(image.truth_classes[~image.is_difficult] for image in images)])
    by_class = {
        id_: _average_precision(scores[classes == id_], is_right[classes == id_], np.sum(truth == id_))
        for id_ in categories
    }
    present = [id_ for id_, precision in by_class.items() if not math.isnan(precision)]
    if weighted:
        counted = np.isin(classes, present)
        mean = _average_precision(scores[counted], is_right[counted], np.isin(truth, present).sum())
    else:
        mean = float(np.mean([by_class[id_] for id_ in present])) if present else math.nan
    prefix = "WeightedPascalBoxes" if weighted else "PascalBoxes"
    metrics = {f"{prefix}_Precision/mAP@{_MIN_IOU}IOU": mean}
    for id_, name in categories.items():
        # The original's keys spell accents in this form.
        key = f"{prefix}_PerformanceByCategory/AP@{_MIN_IOU}IOU/{unicodedata.normalize('NFKD', name)}"
        metrics[key] = by_class[id_]
    return metrics


def _judge(image: ScoredImage) -> np.ndarray:
    """Returns the rows class, score and is right, for the detections that count."""
    boxes = to_xywh(image.detection_boxes)
    order = np.argsort(-image.detection_scores, kind="stable")
    order = order[(boxes[order, 2:] > 0).all(axis=1)]
    boxes, classes, scores = boxes[order], image.detection_classes[order], image.detection_scores[order]
    is_right, counts = np.zeros(len(boxes), bool), np.ones(len(boxes), bool)
    if len(boxes) and len(image.truth_boxes):
        ious = mask.iou(boxes, to_xywh(image.truth_boxes), [0] * len(image.truth_boxes))
        ious = np.where(classes[:, None] == image.truth_classes, ious, 0)
        # A detection has one chance, its best box. Only the first to choose a box is right.
        matched = np.flatnonzero(ious.max(axis=1) >= _MIN_IOU)
        chosen = ious.argmax(axis=1)[matched]
        is_right[matched[np.unique(chosen, return_index=True)[1]]] = True
        counts[matched[image.is_difficult[chosen]]] = False
    return np.stack([classes, scores, is_right])[:, counts]


def _average_precision(scores: np.ndarray, is_right: np.ndarray, num_boxes: int) -> float:
    if not num_boxes:
        return math.nan
    is_right = is_right[np.argsort(-scores, kind="stable")]
    precision = np.cumsum(is_right) / np.arange(1, len(is_right) + 1)
    best_from_here = np.maximum.accumulate(precision[::-1])[::-1]
    return float(best_from_here @ is_right / num_boxes)
