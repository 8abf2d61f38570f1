"""Scores exported detectors on the validation photos of the walk-through in docs/detection-deploy.md.

Usage, where the walk-through ran: python -m benchmarks.tflite_accuracy lite lite_8bit
"""

import argparse
import collections
import csv
import json
import pathlib
import tempfile

import numpy as np

import estimators
from bin import draw_detections

_PHOTOS, _BOXES = "photos/validation", "photos/validation_labels.csv"


def scores_of(export_dir: str) -> dict[str, float]:
    """Returns COCO's metrics of everything that `draw_detections` finds, against the CSV's boxes."""
    from model_fns.object_detection import coco_metrics
    from model_fns.object_detection.scored_images import ScoredImage

    rows, ids = collections.defaultdict(list), dict[str, int]()
    for row in csv.DictReader(pathlib.Path(_BOXES).read_text().splitlines()):
        rows[row["filename"]].append(row)
        ids.setdefault(row["class"], len(ids) + 1)
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"--export_dir={export_dir}", f"--images={_PHOTOS}", f"--output_dir={folder}"]
        draw_detections.main([*paths, "--min_score_threshold=0"])
        lines = pathlib.Path(folder, "detections.jsonl").read_text().splitlines()
    images = []
    for line in map(json.loads, lines):
        found, truth = line["detections"], rows[pathlib.Path(line["image"]).name]
        size, no = [float(truth[0][side]) for side in ("height", "width")] * 2, np.zeros(len(truth), bool)
        images.append(
            ScoredImage(
                np.reshape([box["box"] for box in found], (-1, 4)) * size,
                np.array([ids[box["name"]] for box in found]),
                np.array([box["score"] for box in found]),
                np.array([[row[key] for key in ("ymin", "xmin", "ymax", "xmax")] for row in truth], float),
                np.array([ids[row["class"]] for row in truth]),
                no,
                no,
                no,
            )
        )
    return coco_metrics.compute(images, {id_: name for name, id_ in ids.items()}, False, False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exports", nargs="+", help="folders that an export wrote")
    exports = parser.parse_args().exports
    estimators.install()
    for export_dir in exports:
        scores = scores_of(export_dir)
        at_half, overall = (scores[f"DetectionBoxes_Precision/mAP{suffix}"] for suffix in ("@.50IOU", ""))
        print(f"{export_dir}: mAP@0.5 {at_half:.3f}, mAP@0.5:0.95 {overall:.3f}")


if __name__ == "__main__":
    main()
