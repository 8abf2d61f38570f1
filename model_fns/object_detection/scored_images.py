"""One image's detections and ground truth as NumPy arrays: what the metrics and the pictures work on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class ScoredImage(NamedTuple):
    """Boxes are float32 [n, 4]: ymin, xmin, ymax, xmax, in the original image's pixels. Classes are ids."""

    detection_boxes: np.ndarray
    detection_classes: np.ndarray
    detection_scores: np.ndarray
    truth_boxes: np.ndarray
    truth_classes: np.ndarray
    is_crowd: np.ndarray
    is_difficult: np.ndarray
    is_group_of: np.ndarray
    verified_classes: np.ndarray | None = None  # The ids that annotators looked for. None means all.
    # In COCO's run-length encoding, if a metric needs them.
    detection_masks: Sequence[dict[str, Any]] = ()
    truth_masks: Sequence[dict[str, Any]] = ()


def to_xywh(boxes: np.ndarray) -> np.ndarray:
    """Returns boxes as COCO has them: left, top, width, height."""
    ymin, xmin, ymax, xmax = boxes.T
    return np.stack([xmin, ymin, xmax - xmin, ymax - ymin], axis=1).astype(np.float64)
