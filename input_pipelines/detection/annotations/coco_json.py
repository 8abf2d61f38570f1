"""Boxes and masks from COCO's JSON format. The file is streamed, because its polygons can fill gigabytes."""

import collections
import contextlib
import reprlib
from typing import Any

import numpy as np

from estimators.errors import UsageError
from input_pipelines.detection.annotations import json_stream
from input_pipelines.detection.annotations.boxes import (
    AnnotatedImage,
    Box,
    Polygons,
    RunLengths,
    checked,
    class_name,
    declared_size,
    is_set,
    number,
)

_SECTIONS = ("images", "annotations", "categories")


def read(path: str, with_masks: bool = False) -> tuple[list[AnnotatedImage], dict[str, Any]]:
    """Returns the images, and each category's name with its id."""
    images: dict[str, AnnotatedImage] = {}
    categories: dict[str, str] = {}
    # The sections come in any order, so a box has its category's id for a name until all are read.
    boxes: dict[str, list[Box]] = collections.defaultdict(list)
    problems: dict[str, str] = {}
    positions: collections.Counter[str] = collections.Counter()
    for section, entry in json_stream.items(path):
        if section not in _SECTIONS:
            continue
        positions[section] += 1
        try:
            if not isinstance(entry, dict):
                raise ValueError("is not a JSON object")
            if section == "annotations":
                image_id = _id(entry, "image_id")
                image_boxes = boxes[image_id]
                try:
                    image_boxes.append(_box(entry, with_masks))
                except ValueError as error:
                    problems.setdefault(
                        image_id, f"{error} (annotation {reprlib.repr(entry.get('id', positions[section]))})"
                    )
            elif (id_ := _id(entry, "id")) in (images if section == "images" else categories):
                raise ValueError(f"has the id {reprlib.repr(id_)}, like an earlier one")
            elif section == "images":
                images[id_] = _image(entry, path, id_)
            else:
                categories[id_] = class_name(_plain(entry, "name"))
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


def _plain(entry: dict[str, Any], key: str) -> float | str | None:
    value = entry.get(key)
    return value if isinstance(value, int | float | str) else None


def _id(entry: dict[str, Any], key: str) -> str:
    """Returns an id as text, so that 7, 7.0 and "7" are the same."""
    if (value := _plain(entry, key)) is None:
        raise ValueError(f'has no "{key}"')
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _image(entry: dict[str, Any], path: str, image_id: str) -> AnnotatedImage:
    name = str(_plain(entry, "file_name") or _plain(entry, "coco_url") or "")  # LVIS has only the second.
    image = AnnotatedImage(f"{path}, image {image_id},", name, source_id=image_id)
    try:
        image.size = declared_size(entry.get("width"), entry.get("height"))
    except ValueError as error:
        image.problem = str(error)
    if not name:
        image.problem = 'has no "file_name"'
    return image


def _box(entry: dict[str, Any], with_mask: bool) -> Box:
    values = entry.get("bbox")
    if not isinstance(values, list) or len(values) != 4:
        raise ValueError('has no "bbox" of the form [left, top, width, height]')
    left, top, width, height = (number(value, "part of a box") for value in values)
    return checked(
        Box(
            _id(entry, "category_id"),
            (top, left, top + height, left + width),
            is_crowd=is_set(_plain(entry, "iscrowd")),
            area=number(entry.get("area") or 0, "an area"),
            mask=_mask(entry.get("segmentation")) if with_mask else None,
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


def _mask(segmentation: Any) -> Polygons | RunLengths | None:
    if isinstance(segmentation, dict):
        match segmentation:
            case {"size": [int(height), int(width)], "counts": str(counts)}:
                return RunLengths((height, width), counts)
            case {"size": [int(height), int(width)], "counts": list(counts)} if all(
                type(n) is int for n in counts
            ):
                return RunLengths((height, width), counts)
        raise ValueError('has a "segmentation" without a "size" of [height, width] and whole "counts"')
    if not segmentation:
        return None
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        # Some tools leave out the outer list.
        parts = segmentation if isinstance(segmentation[0], list) else [segmentation]
        outlines = [np.array(part, float).reshape(-1, 2) for part in parts]
        if all(np.isfinite(points).all() for points in outlines):
            outlines = [points for points in outlines if len(points) >= 3]
            return Polygons(outlines) if outlines else None
    raise ValueError('has a "segmentation" that is neither polygons of x and y pairs nor run lengths')
