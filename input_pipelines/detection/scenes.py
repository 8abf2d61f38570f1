"""Synthetic scenes to detect things in: small grey pictures of items, tinted and placed on a background."""

import contextlib
import io
from collections.abc import Iterator

import numpy as np
from PIL import Image

from estimators import files
from estimators.console import log
from estimators.errors import UsageError
from estimators.hooks.progress import Progress
from input_pipelines.detection import scene_annotations
from input_pipelines.detection.annotations.boxes import Box
from input_pipelines.images import idx_files, labelled_images
from input_pipelines.images.labelled_images import LabelledImages
from input_pipelines.images.splits import TRAIN, VALIDATION
from params.make_scenes import MakeScenesParams

_ITEM_SIDES = (0.28, 0.5)  # As fractions of the scene's side.
_MAX_OVERLAP = 0.1  # The fraction of the smaller of two boxes that may be inside the other.
_TRIES = 20  # To find room for an item.
_INK = 24  # Darker pixels are an item's background.


def make_scenes(settings: MakeScenesParams) -> None:
    input_dir = settings.input_dir or str(idx_files.FASHION_MNIST_SAMPLE)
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
            _write_split(draft_dir, split, count, source, settings)
    log.info("Wrote %d train and %d validation scenes to %s", *counts.values(), settings.output_dir)


def _write_split(
    directory: str, split: str, count: int, source: LabelledImages, settings: MakeScenesParams
) -> None:
    writer = scene_annotations.Writer(directory, split, source.class_names, settings)
    with contextlib.closing(Progress(f"{split} scene", count)) as progress:
        for number in range(count):
            # A generator for each scene, so that asking for more scenes leaves the first ones as they were.
            rng = np.random.default_rng([settings.random_seed, split == TRAIN, number])
            writer.add(f"{split}_{number:05}", *_scene(_items(source, split, rng), settings, rng))
            progress.show(number + 1)
    writer.finish()


def _items(source: LabelledImages, split: str, rng: np.random.Generator) -> Iterator[tuple[str, Image.Image]]:
    while True:
        item = source.splits[split][rng.integers(len(source.splits[split]))]
        yield source.class_names[item.class_index], Image.open(io.BytesIO(source.load(item.key).data))


def _scene(
    items: Iterator[tuple[str, Image.Image]], settings: MakeScenesParams, rng: np.random.Generator
) -> tuple[Image.Image, list[Box], Image.Image]:
    """Returns a picture, its boxes, and an image in which the pixels of the nth box's item are n."""
    side = settings.image_size
    corners = Image.fromarray(rng.integers(0, 70, (3, 3, 3), np.uint8))
    scene = corners.resize((side, side), Image.Resampling.BILINEAR)
    boxes: list[Box] = []
    instances = Image.new("L", scene.size)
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
                instances.paste(len(boxes), (left, top), ink.point(lambda value: 255 * bool(value)))
                break
    return scene, boxes, instances


def _overlap(first: Box, second: Box) -> float:
    starts, ends = np.split(np.array([first.edges, second.edges]), 2, axis=1)
    return (ends.min(axis=0) - starts.max(axis=0)).clip(0).prod() / (ends - starts).prod(axis=1).min()
