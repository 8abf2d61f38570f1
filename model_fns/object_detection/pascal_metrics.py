"""Average precision at an IoU of 0.5 over all recall levels: Pascal VOC's from 2010 on, and Open Images'."""

import math
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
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
    counts_groups: bool = False  # Each group must be found, as one object.
    is_challenge: bool = False  # A class counts only in the images where annotators looked for it.
    of_masks: bool = False  # An object whose mask is empty need not be found, and is matched by its box.


_OPEN_IMAGES = Rules("OpenImagesV2", has_groups=True)
RULES = {  # By their names in `metrics_set`.
    "pascal_voc_detection_metrics": Rules("PascalBoxes"),
    "pascal_voc_instance_segmentation_metrics": Rules("PascalMasks", of_masks=True),
    "weighted_pascal_voc_detection_metrics": Rules("WeightedPascalBoxes", is_weighted=True),
    "weighted_pascal_voc_instance_segmentation_metrics": Rules(
        "WeightedPascalMasks", is_weighted=True, of_masks=True
    ),
    "oid_V2_detection_metrics": _OPEN_IMAGES,
    "open_images_metrics": _OPEN_IMAGES,
    "oid_challenge_detection_metrics": Rules(
        "OpenImagesDetectionChallenge", has_groups=True, counts_groups=True, is_challenge=True
    ),
    "oid_challenge_segmentation_metrics": Rules(
        "OpenImagesInstanceSegmentationChallenge", has_groups=True, is_challenge=True, of_masks=True
    ),
}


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
    """Returns which objects lower the recall if they are missed."""
    is_required = ~image.is_group_of | rules.counts_groups if rules.has_groups else ~image.is_difficult
    return is_required & _has_mask(image) if rules.of_masks else is_required


def _has_mask(image: ScoredImage) -> np.ndarray:
    return np.array([mask.area(runs) > 0 for runs in image.truth_masks], bool)


def _judge(image: ScoredImage, rules: Rules) -> np.ndarray:
    """Returns the rows class, score and is right, for the detections that count."""
    order = np.argsort(-image.detection_scores, kind="stable")
    order = order[(to_xywh(image.detection_boxes)[order, 2:] > 0).all(axis=1)]
    if rules.is_challenge and image.verified_classes is not None:
        order = order[
            np.isin(image.detection_classes[order], [*image.verified_classes, *image.truth_classes])
        ]
    classes, scores = image.detection_classes[order], image.detection_scores[order]
    is_group, is_required = image.is_group_of & rules.has_groups, _is_required(image, rules)
    is_difficult = image.is_difficult & (not rules.has_groups)
    is_right, counts, is_open = np.zeros(len(order), bool), *np.ones((2, len(order)), bool)
    for overlaps in _overlaps(image, is_group, rules.of_masks):
        ious = overlaps[order] * (classes[:, None] == image.truth_classes)

        matched, chosen, is_first = _matches(ious * ~is_group * is_open[:, None])
        is_settled = is_first | is_difficult[chosen]  # A second detection of an object is wrong.
        settled = matched[is_settled]
        is_right[settled] = counts[settled] = is_required[chosen[is_settled]]
        is_open[settled] = False

        matched, chosen, is_first = _matches(ious * is_group * is_open[:, None])
        is_right[matched] = counts[matched] = is_first & is_required[chosen] & (scores[matched] > 0)
        is_open[matched] = False
    return np.stack([classes, scores, is_right])[:, counts]


def _overlaps(image: ScoredImage, is_group: np.ndarray, of_masks: bool) -> Iterator[np.ndarray]:
    """Yields the IoUs [detections, objects] to match by, in turn."""
    if not (len(image.detection_boxes) and len(image.truth_boxes)):
        return
    # With a group, the library divides the intersection by the detection's area alone.
    as_crowd = is_group.astype(np.uint8)
    of_boxes = mask.iou(to_xywh(image.detection_boxes), to_xywh(image.truth_boxes), as_crowd)
    if of_masks:
        yield mask.iou(image.detection_masks, image.truth_masks, as_crowd)
    yield of_boxes * ~_has_mask(image) if of_masks else of_boxes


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
