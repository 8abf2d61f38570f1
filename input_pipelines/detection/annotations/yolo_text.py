"""Boxes from YOLO's text files: one for each image, with a line for each object, from 0 to 1."""

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from estimators.console import log, printable
from estimators.errors import UsageError
from input_pipelines.detection.annotations import boxes
from input_pipelines.detection.annotations.boxes import AnnotatedImage, Box, Polygons
from input_pipelines.images import folders, splits
from params import config_files, text_proto

_OBJECT_LINE = re.compile(r"\s*\d+(\.0*)?([ \t]+-?\d*[.,]?\d+([eE][-+]?\d+)?){4,}[ \t]*(\n|\Z)")
_NAMES_FILE = re.compile(r"(classes|class_names|labels)\.txt|.*\.(names|labels)", re.IGNORECASE)
_LABELS_FOLDER = re.compile(r"(^|[/\\])labels[/\\]", re.IGNORECASE)
_MAX_BYTES = 16 << 20
_MAX_FRACTION = 1.5  # Tools overshoot the border a little. Far more is a value in pixels.
_MAX_CLASSES = 100_000


class Classes(NamedTuple):
    """What a data set says about its classes."""

    names: dict[int, str]  # By YOLO's index, from 0. If it is empty, the indices serve as names.
    path: str = ""
    has_keypoints: bool = False


def has_boxes(start: str) -> bool:
    """Whether a file that starts with this text lists objects."""
    return bool(_OBJECT_LINE.match(start))


def label_files(found: Sequence[str], image_paths: Sequence[str]) -> list[str]:
    """Returns those text files that are named after an image, or are among the labels."""
    stems = set(map(_stem, image_paths))
    return [
        path
        for path in found
        if _stem(path) in stems
        or (
            _LABELS_FOLDER.search(path)
            and not _NAMES_FILE.fullmatch(os.path.basename(path))
            and not _listed_split(path)
        )
    ]


def by_image_lists(found: Sequence[str], paths: Sequence[str]) -> dict[str, list[str]]:
    """Returns split -> label files, by Darknet's lists of images such as `valid.txt`. It may be empty."""
    by_stem = {_stem(path): path for path in found}
    if len(by_stem) < len(found):  # Then their folders tell them apart.
        return {}
    sources: dict[str, list[str]] = {}
    for path in paths:
        if (split := _listed_split(path)) and path not in by_stem.values():
            names = filter(folders.is_image_name, map(str.strip, boxes.read_text(path).split("\n")))
            if listed := [by_stem[stem] for stem in dict.fromkeys(map(_stem, names)) if stem in by_stem]:
                sources.setdefault(split, []).extend(listed)
    return sources if len(sources) > 1 else {}


def find_classes(paths: Sequence[str]) -> Classes:
    """Reads the names from a `data.yaml`, or else from a list such as `classes.txt` or `obj.names`."""
    found = [
        classes for path in paths if path.lower().endswith((".yaml", ".yml")) and (classes := _in_yaml(path))
    ]
    found = found or [_in_list(path) for path in paths if _NAMES_FILE.fullmatch(os.path.basename(path))]
    if not found:
        log.warning("There is no data.yaml, classes.txt or .names file, so the classes are named by number.")
        return Classes({})
    longest = max(found, key=lambda classes: len(classes.names))
    for other in found:
        if not other.names.items() <= longest.names.items():
            raise UsageError(
                printable(
                    f"{longest.path} and {other.path} number the classes differently. Keep the right one."
                )
            )
    return longest


def read(path: str, classes: Classes, with_masks: bool) -> AnnotatedImage:
    """Returns the image that a label file annotates. An empty file marks a background image."""
    image = AnnotatedImage(path, is_normalized=True)
    for number, line in enumerate(boxes.read_text(path, _MAX_BYTES).split("\n"), 1):
        try:
            if fields := line.split():
                box = _box(fields, classes)
                image.boxes.append(box if with_masks else box._replace(mask=None))
        except ValueError as error:
            image.where, image.problem = f"{path}, line {number},", str(error)
            break
    return image


def _box(fields: list[str], classes: Classes) -> Box:
    if classes.has_keypoints:
        fields = fields[:5]
    if len(fields) < 5 or len(fields) % 2 == 0:
        raise ValueError(
            f"has {len(fields)} value(s), but must have a class and then either the box's center x, "
            "center y, width and height, or a polygon's points, with spaces between them"
        )
    # Tools on Windows write decimal commas in some countries. No value reaches the thousands.
    index, *values = (boxes.number(field.replace(",", "."), "a class or a coordinate") for field in fields)
    if not (
        index.is_integer() and (int(index) in classes.names if classes.names else 0 <= index < _MAX_CLASSES)
    ):
        known = f"{classes.path} lacks" if classes.names else "is not a class index"
        raise ValueError(f"has the class {fields[0]}, which {known} (YOLO counts from 0)")
    if max(map(abs, values)) > _MAX_FRACTION:
        raise ValueError(
            f"has the value {max(values, key=abs):g}, but YOLO's are fractions of the image's size"
        )
    name = classes.names.get(int(index), str(int(index)))
    if len(values) == 4:
        x, y, width, height = values
        return boxes.checked(Box(name, (y - height / 2, x - width / 2, y + height / 2, x + width / 2)))
    xs, ys = values[::2], values[1::2]
    return Box(name, (min(ys), min(xs), max(ys), max(xs)), mask=Polygons([np.reshape(values, (-1, 2))]))


def _in_yaml(path: str) -> Classes | None:
    text = text_proto.read_text(path)
    if not re.search(r"(?m)^names\s*:", text):
        return None
    content = config_files.parse_yaml(text, path)
    names = content.get("names")
    if isinstance(names, list):
        names = dict(enumerate(names))
    if not isinstance(names, dict) or not all(str(key).isdecimal() for key in names):
        raise UsageError(f"{path}: names must list the classes, as in names: [cat, dog].")
    return Classes(
        _checked_names({int(key): name for key, name in names.items()}, path), path, "kpt_shape" in content
    )


def _in_list(path: str) -> Classes:
    return Classes(
        _checked_names(dict(enumerate(text_proto.read_text(path).rstrip().split("\n"))), path), path
    )


def _checked_names(names: dict[int, Any], path: str) -> dict[int, str]:
    checked = {}
    for index, name in sorted(names.items()):
        try:
            checked[index] = boxes.class_name(name)
        except ValueError as error:
            raise UsageError(f"{path}: the class {index} {error}. Give one name for each class.") from None
    return checked


def _listed_split(path: str) -> str | None:
    """Returns the split of a file such as `valid.txt`."""
    is_list = path.lower().endswith(".txt")
    return next(
        (split for split, names in splits.SPELLINGS.items() if is_list and _stem(path) in names), None
    )


def _stem(path: str) -> str:
    return os.path.splitext(re.split(r"[/\\]", path)[-1])[0].lower()
