"""Boxes from COCO's JSON format. The file is streamed, because its polygons can fill gigabytes."""

import codecs
import collections
import reprlib
from collections.abc import Iterator
from typing import Any

import ijson

from estimators import files
from estimators.console import printable
from estimators.errors import UsageError
from input_pipelines.detection import annotations
from input_pipelines.detection.annotations import AnnotatedImage, Box
from params.config_files import MAX_DEPTH

_SECTIONS = ("images", "annotations", "categories")
_SECTION_DEPTH, _ENTRY_DEPTH, _FIELD_DEPTH = 1, 3, 4  # {"images": [{"bbox": [...


def read(path: str) -> tuple[list[AnnotatedImage], dict[str, Any]]:
    """Returns the images, and each category's name with its id."""
    images: dict[str, AnnotatedImage] = {}
    categories: dict[str, str] = {}
    # The sections come in any order, so a box has its category's id for a name until all are read.
    boxes: dict[str, list[Box]] = collections.defaultdict(list)
    problems: dict[str, str] = {}
    positions: collections.Counter[str] = collections.Counter()
    for section, entry in _entries(path):
        positions[section] += 1
        try:
            if section == "annotations":
                image_id = _id(entry, "image_id")
                image_boxes = boxes[image_id]
                try:
                    image_boxes.append(_box(entry))
                except ValueError as error:
                    problems.setdefault(
                        image_id, f"{error} (annotation {entry.get('id', positions[section])})"
                    )
            elif (id_ := _id(entry, "id")) in (images if section == "images" else categories):
                raise ValueError(f"has the id {reprlib.repr(id_)}, like an earlier one")
            elif section == "images":
                images[id_] = _image(entry, path, id_)
            else:
                categories[id_] = annotations.class_name(entry.get("name"))
        except ValueError as error:
            raise UsageError(f'{path}: entry {positions[section]} of "{section}" {error}. Fix it.') from None
    for section in ("images", "categories"):
        if not positions[section]:
            raise UsageError(
                f'{path} has no "{section}" list, so it is not a COCO file of boxes. '
                "Move it away, or give --annotations or another --input_format."
            )
    for image_id, image_boxes in boxes.items():
        if image_id not in images:
            images[image_id] = AnnotatedImage(
                f"{path}, image {image_id},", problem='has annotations, but is not among the "images"'
            )
        _add_boxes(images[image_id], image_boxes, categories, problems.get(image_id, ""))
    return list(images.values()), {name: id_ for id_, name in categories.items()}


def _id(entry: dict[str, Any], key: str) -> str:
    """Makes 7, 7.0 and "7" the same."""
    value = entry.get(key)
    if not isinstance(value, int | float | str):
        raise ValueError(f'has no "{key}"')
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _image(entry: dict[str, Any], path: str, image_id: str) -> AnnotatedImage:
    name = str(entry.get("file_name") or entry.get("coco_url") or "")  # LVIS has only the second.
    image = AnnotatedImage(f"{path}, image {image_id},", name, source_id=image_id)
    try:
        image.size = annotations.declared_size(entry.get("width"), entry.get("height"))
    except ValueError as error:
        image.problem = str(error)
    if not name:
        image.problem = 'has no "file_name"'
    return image


def _box(entry: dict[str, Any]) -> Box:
    values = entry.get("bbox")
    if not isinstance(values, list) or len(values) != 4:
        raise ValueError('has no "bbox" of the form [left, top, width, height]')
    left, top, width, height = (annotations.number(value, "part of a box") for value in values)
    return annotations.checked(
        Box(
            _id(entry, "category_id"),
            (top, left, top + height, left + width),
            is_crowd=annotations.is_set(entry.get("iscrowd")),
            area=annotations.number(entry.get("area") or 0, "an area"),
        )
    )


def _add_boxes(image: AnnotatedImage, boxes: list[Box], categories: dict[str, str], problem: str) -> None:
    image.problem = image.problem or problem
    while boxes:  # Emptied as it goes, so that the boxes are not in memory twice.
        box = boxes.pop()
        if box.class_name in categories:
            image.boxes.append(box._replace(class_name=categories[box.class_name]))
        elif not image.problem:
            image.problem = (
                f'has a box of the category_id {box.class_name}, which is not among the "categories"'
            )
    image.boxes.reverse()


def _entries(path: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields (section, entry). An entry has its plain values and its "bbox", and nothing deeper."""
    depth, section, key = 0, "", ""
    entry: dict[str, Any] = {}
    for event, value in _events(path):
        if depth > _FIELD_DEPTH and event == "number":  # A polygon's: most of a file.
            continue
        if event in ("start_map", "start_array"):
            depth += 1
            if depth == _ENTRY_DEPTH:
                entry, key = {}, ""
            elif depth == _FIELD_DEPTH and key == "bbox" and event == "start_array":
                entry[key] = []
            elif depth > MAX_DEPTH:
                raise UsageError(f"{path} is nested beyond the limit of {MAX_DEPTH} levels.")
        elif event in ("end_map", "end_array"):
            if depth == _ENTRY_DEPTH and section in _SECTIONS:
                yield section, entry
            depth -= 1
        elif depth == _ENTRY_DEPTH:
            if event == "map_key":
                key = value
            else:
                entry[key] = value
        elif depth == _FIELD_DEPTH and key == "bbox" and isinstance(entry.get(key), list):
            entry[key].append(value)
        elif depth == _SECTION_DEPTH and event == "map_key":
            section = value


def _events(path: str) -> Iterator[tuple[str, Any]]:
    with files.gfile.GFile(path, "rb") as file:
        start = file.read(len(codecs.BOM_UTF8))
        file.seek(len(start) if start == codecs.BOM_UTF8 else 0)
        is_utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        try:
            yield from ijson.basic_parse(
                codecs.EncodedFile(file, "utf-8", "utf-16") if is_utf16 else file, use_float=True
            )
        except (ijson.JSONError, UnicodeError) as error:
            said = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
            problem, *near = filter(None, (" ".join(line.split()) for line in said.splitlines()[:2]))
            raise UsageError(
                printable(
                    f"{path} is not valid JSON in UTF-8: {', near: '.join([problem.rstrip('.'), *near])}"
                )
            ) from None
