"""From annotated images to detection records and a label map."""

import collections
import hashlib
import os
import random
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from estimators import files
from estimators.console import log, printable
from estimators.errors import UsageError, did_you_mean, first_few
from estimators.hooks import bad_records
from input_pipelines.detection import annotation_folder, annotations
from input_pipelines.detection import record_keys as keys
from input_pipelines.detection.annotation_folder import AnnotatedImages
from input_pipelines.detection.annotations import AnnotatedImage
from input_pipelines.images import image_files
from input_pipelines.images.labelled_images import Item
from input_pipelines.images.splits import TRAIN, VALIDATION, hold_out
from input_pipelines.tfrecord import shard_writer
from params import label_map, text_proto
from params.label_map import LabelMap
from params.make_records import MakeRecordsParams

_MAX_UNUSED_IDS = 100  # Each costs the model an output for every anchor. COCO has 10.


def write(input_format: str, settings: MakeRecordsParams) -> None:
    map_path = files.gfile.join(settings.output_dir, label_map.FILE_NAME)
    given_map = label_map.load(settings.label_map_path) if settings.label_map_path else None
    source = annotation_folder.read(input_format, settings)
    images = [image for split in source.splits.values() for image in split]
    if given_map:
        _mark_unknown_classes(images, given_map)
    _refuse_problems(images, settings)
    labels = given_map or label_map.from_names(_numbered_classes(source))
    map_text = text_proto.read_text(labels.path) if given_map else label_map.to_text(labels.categories)
    if files.gfile.exists(map_path) and text_proto.read_text(map_path) != map_text:
        raise UsageError(
            f"{map_path} exists, and would change. Pass it as --label_map_path, or move it away."
        )
    if len({image.source_id for image in images} - {""}) < len(images):
        for image in images:
            image.source_id = ""

    splits = _splits(source.splits, settings)
    serializer = _Serializer(labels, settings)
    with files.published_together(settings.output_dir) as draft_dir:
        counts = shard_writer.write_splits(draft_dir, splits, serializer, settings)
        files.write_atomically(files.gfile.join(draft_dir, label_map.FILE_NAME), map_text.encode())
    serializer.report()
    sizes = " and ".join(f"{count} {split}" for split, count in counts.items())
    log.info("Wrote %s images to %s. For the pipeline config:", sizes, settings.output_dir)
    log.info('  num_classes: %d\n  label_map_path: "%s"', labels.max_id, map_path)
    for split in counts:
        log.info('  input_path: "%s"', files.gfile.join(settings.output_dir, f"{split}-*"))


def _mark_unknown_classes(images: list[AnnotatedImage], labels: LabelMap) -> None:
    names = {box.class_name for image in images for box in image.boxes}
    problems = {
        name: f"has the class {name!r}, which {labels.path} lacks.{did_you_mean(name, labels.ids_by_text)}"
        for name in names
        if not labels.ids_by_text.get(name)
    }
    for image in images:
        unknown = (problems[box.class_name].rstrip(".") for box in image.boxes if box.class_name in problems)
        image.problem = image.problem or next(unknown, "")


def _refuse_problems(images: list[AnnotatedImage], settings: MakeRecordsParams) -> None:
    """What the annotations alone show is reported before any image is read."""
    bad = [image for image in images if image.problem]
    has_boxes = any(image.boxes for image in images if not image.problem)
    if bad and not (settings.skip_bad_records and has_boxes):
        others = f" ({len(bad) - 1} more images have problems)" if len(bad) > 1 else ""
        raise bad_records.bad_record_error(f"{bad[0].where} {bad[0].problem}{others}", can_skip=has_boxes)
    if not has_boxes:
        raise UsageError(f"The annotations for {settings.input_dir} hold no boxes. Are they the right files?")


def _numbered_classes(source: AnnotatedImages) -> dict[int, str]:
    """Keeps COCO's ids where it can, since checkpoints and other label maps go by them."""
    if not source.category_ids:
        usable = (image for images in source.splits.values() for image in images if not image.problem)
        return dict(enumerate(sorted({box.class_name for image in usable for box in image.boxes}), 1))
    names = {int(id_): name for name, id_ in source.category_ids.items() if id_.isdecimal() and len(id_) < 10}
    if len(names) < len(source.category_ids) or max(names) > len(names) + _MAX_UNUSED_IDS:
        log.info("The category ids clash, are far apart or are not numbers; numbering the classes from 1.")
        return dict(enumerate(source.category_ids, 1))
    if 0 in names:
        log.info("The category ids start at 0, which a label map keeps for the background; adding 1 to each.")
    return {id_ + (0 in names): name for id_, name in names.items()}


def _splits(
    given: Mapping[str, list[AnnotatedImage]], settings: MakeRecordsParams
) -> dict[str, list[AnnotatedImage]]:
    rng = random.Random(settings.random_seed)
    splits = {TRAIN: list(given.get(TRAIN, ())), VALIDATION: list(given.get(VALIDATION, ()))}
    uses = collections.Counter(box.class_name for image in splits[TRAIN] for box in image.boxes)
    if unseen := sorted({box.class_name for image in splits[VALIDATION] for box in image.boxes} - set(uses)):
        log.warning("These classes have validation boxes but none for training: %s.", first_few(unseen))
    if not splits[VALIDATION] and settings.validation_fraction:
        log.info("The input has no validation split; holding out %g%%.", 100 * settings.validation_fraction)
        # Each image counts for its rarest class, so that rare classes get to both sides.
        ranks = {name: rank for rank, (name, _) in enumerate(uses.most_common())}
        items = [
            Item(image, max((ranks[box.class_name] for box in image.boxes), default=-1))
            for image in splits[TRAIN]
        ]
        parts = hold_out(items, settings.validation_fraction, rng)
        splits[TRAIN], splits[VALIDATION] = ([item.key for item in part] for part in parts)
    for images in splits.values():
        rng.shuffle(images)
    return splits


class _Serializer:
    """Makes an image's record, and notes the boxes that it had to fix. Several threads call it."""

    def __init__(self, labels: LabelMap, settings: MakeRecordsParams) -> None:
        self._labels, self._settings = labels, settings
        self._clipped: list[str] = []
        self._empty: list[str] = []

    def __call__(self, image: AnnotatedImage) -> bytes:
        if image.problem:
            raise image_files.BadImageError(f"{image.where} {image.problem}")
        jpeg = image_files.read_jpeg(image.path)
        given = np.reshape(annotations.normalised_edges(image, jpeg, self._settings.exif_boxes), (-1, 4))
        edges = given.clip(0, 1).astype(np.float32)
        has_area = (edges[:, 2] > edges[:, 0]) & (edges[:, 3] > edges[:, 1])
        width, height = jpeg.size
        # Up to a pixel is only rounding, or counting from 1.
        overshoot = np.abs(given - edges) * [height, width, height, width]
        self._clipped += [image.path] * int((overshoot > 1.01).any(axis=1).sum())
        self._empty += [image.path] * int((~has_area).sum())
        boxes, edges = [box for box, keep in zip(image.boxes, has_area, strict=True) if keep], edges[has_area]
        box_areas = (edges[:, 2:] - edges[:, :2]).prod(axis=1) * width * height
        name = os.path.relpath(image.path, self._settings.input_dir).replace(os.sep, "/")
        return _example(
            texts={
                keys.IMAGE: [jpeg.data],
                keys.FORMAT: ["jpeg"],
                keys.SOURCE_ID: [image.source_id or name],
                keys.FILENAME: [name],
                keys.SHA256: [hashlib.sha256(jpeg.data).hexdigest()],
                keys.CLASS_TEXT: [box.class_name for box in boxes],
            },
            integers={
                keys.HEIGHT: [height],
                keys.WIDTH: [width],
                keys.CLASS_LABEL: [self._labels.ids_by_text[box.class_name] for box in boxes],
                keys.IS_CROWD: [int(box.is_crowd) for box in boxes],
                keys.DIFFICULT: [int(box.is_difficult) for box in boxes],
            },
            floats={
                **dict(zip(keys.EDGES, edges.T.tolist(), strict=True)),
                keys.AREA: [box.area or area for box, area in zip(boxes, box_areas.tolist(), strict=True)],
            },
        )

    def report(self) -> None:
        for paths, message in (
            (self._clipped, "Clipped %d box(es) that reach over the border, in %s."),
            (self._empty, "Left out %d box(es) without width or height, in %s."),
        ):
            if paths:
                log.warning(message, len(paths), printable(first_few(sorted(set(paths)), 3)))


def _example(
    texts: dict[str, list[Any]], integers: dict[str, list[int]], floats: dict[str, list[float]]
) -> bytes:
    example = tf.train.Example()
    feature = example.features.feature
    for key, values in texts.items():
        feature[key].bytes_list.value.extend(
            value if isinstance(value, bytes) else value.encode(errors="replace") for value in values
        )
    for key, values in integers.items():
        feature[key].int64_list.value.extend(values)
    for key, values in floats.items():
        feature[key].float_list.value.extend(values)
    return example.SerializeToString(deterministic=True)
