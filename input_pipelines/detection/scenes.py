"""Synthetic scenes to detect things in: small grey pictures of items, tinted and placed on a background."""

import contextlib
import importlib.resources
import io
import json
from collections.abc import Iterator
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from estimators import files
from estimators.console import log
from estimators.errors import UsageError
from estimators.hooks.progress import Progress
from input_pipelines.detection.annotations import Box
from input_pipelines.images import idx_files, labelled_images
from input_pipelines.images.labelled_images import LabelledImages
from input_pipelines.images.splits import TRAIN, VALIDATION
from params.make_scenes import MakeScenesParams

_ITEM_SIDES = (0.28, 0.5)  # As shares of the scene's side.
_MAX_OVERLAP = 0.1  # The share of the smaller of two boxes that may be inside the other.
_TRIES = 20  # To find room for an item.
_INK = 24  # Darker pixels are an item's background.


def make_scenes(settings: MakeScenesParams) -> None:
    input_dir = settings.input_dir or str(
        importlib.resources.files("input_pipelines") / "fashion_mnist_sample"
    )
    if not idx_files.find(input_dir):
        raise UsageError(
            f"input_dir is {input_dir}, which holds no IDX files. Leave it out to use the sample."
        )
    counts = {TRAIN: settings.train_scenes, VALIDATION: settings.validation_scenes}
    if existing := counts.keys() & files.names_in(settings.output_dir):
        raise UsageError(
            f"{settings.output_dir} has a {min(existing)} folder already. Use another output_dir."
        )
    source = labelled_images.only_classes(idx_files.read(input_dir), settings.classes)
    with files.published_together(settings.output_dir) as draft_dir:
        for split, count in counts.items():
            if not source.splits.get(split):
                raise UsageError(f"{input_dir} has no {split} images. Add the train- and t10k- files.")
            _write_split(files.gfile.join(draft_dir, split), split, count, source, settings)
    log.info("Wrote %d train and %d validation scenes to %s", *counts.values(), settings.output_dir)


def _write_split(
    folder: str, split: str, count: int, source: LabelledImages, settings: MakeScenesParams
) -> None:
    files.gfile.makedirs(folder)
    boxes_by_file = {}
    with contextlib.closing(Progress(f"{split} scene", count)) as progress:
        for number in range(count):
            # A generator for each scene, so that asking for more scenes leaves the first ones as they were.
            rng = np.random.default_rng([settings.random_seed, split == TRAIN, number])
            scene, boxes = _scene(_items(source, split, rng), settings, rng)
            stem, jpeg = f"{split}_{number:05}", io.BytesIO()
            scene.save(jpeg, "JPEG", quality=95)
            _write(folder, f"{stem}.jpg", jpeg.getvalue())
            if settings.annotation_format == "voc":
                _write(folder, f"{stem}.xml", _voc(f"{stem}.jpg", boxes, settings.image_size))
            else:
                boxes_by_file[f"{stem}.jpg"] = boxes
            progress.show(number + 1)
    if boxes_by_file:
        _write(folder, "annotations.json", _coco(boxes_by_file, source.class_names, settings.image_size))


def _write(folder: str, name: str, content: bytes) -> None:
    with files.gfile.GFile(files.gfile.join(folder, name), "wb") as file:
        file.write(content)


def _items(source: LabelledImages, split: str, rng: np.random.Generator) -> Iterator[tuple[str, Image.Image]]:
    while True:
        item = source.splits[split][rng.integers(len(source.splits[split]))]
        yield source.class_names[item.class_index], Image.open(io.BytesIO(source.load(item.key).data))


def _scene(
    items: Iterator[tuple[str, Image.Image]], settings: MakeScenesParams, rng: np.random.Generator
) -> tuple[Image.Image, list[Box]]:
    side = settings.image_size
    corners = Image.fromarray(rng.integers(0, 70, (3, 3, 3), np.uint8))
    scene = corners.resize((side, side), Image.Resampling.BILINEAR)
    boxes: list[Box] = []
    for _ in range(rng.integers(1, settings.max_items + 1)):
        name, item = next(items)
        item_side = round(side * rng.uniform(*_ITEM_SIDES))
        ink = item.convert("L").resize((item_side, item_side), Image.Resampling.BILINEAR)
        ink = ink.point(lambda value: value if value > _INK else 0)
        ink = ink.crop(ink.getbbox())
        for top, left in rng.integers(0, [side - ink.height + 1, side - ink.width + 1], (_TRIES, 2)).tolist():
            box = Box(name, (top, left, top + ink.height, left + ink.width))
            if all(_overlap(box, other) <= _MAX_OVERLAP for other in boxes):
                scene.paste(tuple(rng.integers(180, 256, 3).tolist()), (left, top), ink)
                boxes.append(box)
                break
    return scene, boxes


def _overlap(first: Box, second: Box) -> float:
    starts, ends = np.split(np.array([first.edges, second.edges]), 2, axis=1)
    return (ends.min(axis=0) - starts.max(axis=0)).clip(0).prod() / (ends - starts).prod(axis=1).min()


def _coco(boxes_by_file: dict[str, list[Box]], class_names: list[str], side: int) -> bytes:
    images = []
    annotations: list[dict[str, object]] = []
    for image_id, (file_name, boxes) in enumerate(boxes_by_file.items(), 1):
        images.append({"id": image_id, "file_name": file_name, "width": side, "height": side})
        for name, (top, left, bottom, right), *_ in boxes:
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": class_names.index(name) + 1,
                    "bbox": [left, top, right - left, bottom - top],
                    "area": (right - left) * (bottom - top),
                    "iscrowd": 0,
                }
            )
    categories = [{"id": id_, "name": name} for id_, name in enumerate(class_names, 1)]
    return json.dumps({"categories": categories, "images": images, "annotations": annotations}).encode()


def _voc(file_name: str, boxes: list[Box], side: int) -> bytes:
    def add(parent: ElementTree.Element, tag: str, **texts: object) -> ElementTree.Element:
        element = ElementTree.SubElement(parent, tag)
        for key, text in texts.items():
            ElementTree.SubElement(element, key).text = str(text)
        return element

    root = ElementTree.Element("annotation")
    add(root, "filename").text = file_name
    add(root, "size", width=side, height=side, depth=3)
    for name, (top, left, bottom, right), *_ in boxes:
        add(
            add(root, "object", name=name, difficult=0),
            "bndbox",
            xmin=left,
            ymin=top,
            xmax=right,
            ymax=bottom,
        )
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8") + b"\n"
