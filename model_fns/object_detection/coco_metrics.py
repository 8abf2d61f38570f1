"""COCO's box and mask metrics, computed by pycocotools."""

import contextlib
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from model_fns.object_detection.scored_images import ScoredImage, to_xywh

_SIZES = (" (small)", " (medium)", " (large)")
# In the order of `COCOeval.stats`.
_STATS = (
    *(f"Precision/mAP{which}" for which in ("", "@.50IOU", "@.75IOU", *_SIZES)),
    *(f"Recall/AR@{most}" for most in (1, 10, 100)),
    *(f"Recall/AR@100{size}" for size in _SIZES),
)


def compute(
    images: Sequence[ScoredImage],
    categories: Mapping[int, str],
    per_category: bool,
    all_per_category: bool,
    of_masks: bool = False,
) -> dict[str, float]:
    """Returns the metrics by name. One that has no ground truth to go by is -1."""
    with contextlib.redirect_stdout(io.StringIO()):  # The library narrates each step.
        truth, found = (_as_coco(images, categories, is_truth, of_masks) for is_truth in (True, False))
        evaluator = COCOeval(truth, found, "segm" if of_masks else "bbox")
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()
        metrics = dict(zip(_STATS, evaluator.stats, strict=True))
        for category, stats in _stats_by_category(evaluator) if per_category else ():
            name = categories[category]
            metrics[f"PerformanceByCategory/mAP/{name}"] = stats[0]
            if all_per_category:
                metrics |= {f"{key} ByCategory/{name}": stats[index] for index, key in enumerate(_STATS)}
    return {
        f"Detection{'Masks' if of_masks else 'Boxes'}_{key}": float(value) for key, value in metrics.items()
    }


def _stats_by_category(evaluator: COCOeval) -> Iterator[tuple[int, np.ndarray]]:
    """Has the library summarise its tables one category at a time."""
    precision, recall = evaluator.eval["precision"], evaluator.eval["recall"]
    for index, category in enumerate(evaluator.params.catIds):
        evaluator.eval.update(precision=precision[:, :, [index]], recall=recall[:, [index]])
        evaluator.summarize()
        yield int(category), evaluator.stats


def _as_coco(
    images: Sequence[ScoredImage], categories: Mapping[int, str], is_truth: bool, of_masks: bool
) -> COCO:
    """Returns the ground truth or the detections. `COCO.loadRes` would fail if there were none."""
    annotations: list[dict[str, Any]] = []
    for image_id, image in enumerate(images):
        boxes, classes, key, values = (
            (image.truth_boxes, image.truth_classes, "iscrowd", image.is_crowd)
            if is_truth
            else (image.detection_boxes, image.detection_classes, "score", image.detection_scores)
        )
        rows = zip(to_xywh(boxes).tolist(), classes.tolist(), values.tolist(), strict=True)
        for row, (box, category, value) in enumerate(rows):
            annotations.append(
                {
                    "id": len(annotations) + 1,  # The library takes 0 to mean unmatched.
                    "image_id": image_id,
                    "category_id": category,
                    "bbox": box,
                    "area": box[2] * box[3],  # As in the original, which ignores a record's own areas.
                    key: value,
                }
            )
            if of_masks and is_truth:
                annotations[-1]["segmentation"] = image.truth_masks[row]
            elif of_masks:
                runs = image.detection_masks[row]
                annotations[-1] |= {"segmentation": runs, "area": mask.area(runs)}
    coco = COCO()
    coco.dataset = {
        # The library looks up an image's size, but needs it only for polygons.
        "images": [{"id": image_id, "height": 0, "width": 0} for image_id in range(len(images))],
        "categories": [{"id": category} for category in categories],
        "annotations": annotations,
    }
    coco.createIndex()
    return coco
