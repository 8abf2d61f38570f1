"""What `bin.draw_detections` writes: a picture and a line of JSON for each image."""

import collections
import contextlib
import io
import json
import os
from collections.abc import Mapping
from typing import Any

from PIL import Image

from bin.programs.detection import tflite_detector
from bin.programs.detection.exported_detector import ExportedDetector, Found, find_saved_model
from estimators import files
from estimators.console import log
from estimators.errors import UsageError, first_few
from estimators.hooks.progress import Progress
from input_pipelines.images import image_files
from model_fns.object_detection import drawing
from params import label_map
from params.detection_tools import DrawDetectionsParams

_SUFFIX = "_detections.png"
_RESULTS_FILE = "detections.jsonl"
_MAX_SIDE = 2048


def draw_all(settings: DrawDetectionsParams, labels: label_map.LabelMap | None) -> None:
    model_path = _find_model(settings.export_dir)
    is_tflite = model_path.lower().endswith(tflite_detector.SUFFIX)
    files.check_can_create(settings.output_dir, "output_dir")
    # A second run must not draw on the pictures of the first.
    paths = [
        path for path in dict.fromkeys(image_files.expand(settings.images)) if not path.endswith(_SUFFIX)
    ]
    if not paths:
        raise UsageError(
            f"All the images are called *{_SUFFIX}, as this command's own are. Give the originals."
        )
    paths = image_files.readable(paths, settings.skip_bad_records)
    style = drawing.Style(
        labels.categories if labels else _exported_names(model_path),
        settings.min_score_threshold,
        settings.max_num_boxes_to_visualize,
    )
    lines, drawn, best_score = [], 0, 0.0
    with (
        contextlib.closing(
            (tflite_detector.TfliteDetector if is_tflite else ExportedDetector)(model_path)
        ) as detector,
        files.output_directory(settings.output_dir, "output_dir"),
        contextlib.closing(Progress("image", len(paths))) as progress,
    ):
        for path, name in zip(paths, _picture_names(paths), strict=True):
            jpeg = image_files.read_jpeg(path)
            found = detector.detect(jpeg)
            _write_picture(os.path.join(settings.output_dir, name), jpeg, found, style)
            described = _described(found, style)
            lines.append(json.dumps({"image": path, "picture": name, "detections": described}) + "\n")
            drawn, best_score = drawn + len(described), found.scores.max(initial=best_score)
            progress.show(len(lines))
        files.write_atomically(os.path.join(settings.output_dir, _RESULTS_FILE), "".join(lines).encode())
    log.info("Drew %d box(es) on %d image(s), in %s", drawn, len(paths), settings.output_dir)
    if best_score and not drawn:
        log.info("The best score was %.3f. To see such boxes, lower --min_score_threshold.", best_score)


def _find_model(location: str) -> str:
    """Returns a SavedModel's folder, or a .tflite file."""
    if location.lower().endswith(tflite_detector.SUFFIX) and files.gfile.exists(location):
        return location
    if saved_model_dir := find_saved_model(location):
        return saved_model_dir
    match [name for name in files.names_in(location) if name.lower().endswith(tflite_detector.SUFFIX)]:
        case [name]:
            return os.path.join(location, name)
        case []:
            raise UsageError(
                f"export_dir is {location}, which holds no saved_model.pb and is no .tflite file. Give the "
                "output_directory of export_inference_graph or of export_tflite_ssd_graph."
            )
        case names:
            raise UsageError(f"export_dir is {location}, which holds {first_few(names)}. Give one of them.")


def _exported_names(model_path: str) -> Mapping[int, str]:
    beside = os.path.dirname(model_path.rstrip("/"))
    for folder in (os.path.join(model_path, "assets.extra"), model_path, beside):
        if files.gfile.exists(path := os.path.join(folder, label_map.FILE_NAME)):
            return label_map.load(path).categories
    log.warning(
        "The export has no label map, so classes are shown by number. Name them with --label_map_path."
    )
    return {}


def _picture_names(paths: list[str]) -> list[str]:
    """Keeps the folders in which the paths differ, and the extension where only that does."""
    absolute = [os.path.abspath(path) for path in paths]
    common = os.path.commonpath([os.path.dirname(path) for path in absolute])
    names = [os.path.relpath(path, common) for path in absolute]
    stems = [os.path.splitext(name)[0] for name in names]
    uses = collections.Counter(stems)
    return [(stem if uses[stem] == 1 else name) + _SUFFIX for name, stem in zip(names, stems, strict=True)]


def _write_picture(path: str, jpeg: image_files.Jpeg, found: Found, style: drawing.Style) -> None:
    image = Image.open(io.BytesIO(jpeg.data))
    image.thumbnail((_MAX_SIDE, _MAX_SIDE))
    picture = drawing.draw(image, found.boxes, found.classes, found.scores, style, found.masks)
    with files.writing(path):
        files.gfile.makedirs(os.path.dirname(path))
    files.write_atomically(path, drawing.to_png(picture))


def _described(found: Found, style: drawing.Style) -> list[dict[str, Any]]:
    return [
        {
            "class": int(found.classes[index]),
            "name": style.name(int(found.classes[index])),
            "score": round(float(found.scores[index]), 4),
            "box": [round(edge, 4) for edge in found.boxes[index].tolist()],
        }
        for index in style.chosen(found.scores)
    ]
