"""From annotated images to detection records and a label map."""

import collections
import dataclasses
import hashlib
import itertools
import random
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from estimators import files
from estimators.console import log, printable
from estimators.errors import UsageError, first_few
from estimators.hooks import bad_records
from input_pipelines.detection import record_keys as keys
from input_pipelines.detection.annotations import boxes, classes, folder, masks
from input_pipelines.detection.annotations.boxes import AnnotatedImage
from input_pipelines.images import folders, image_files
from input_pipelines.images.labelled_images import Item
from input_pipelines.images.splits import TRAIN, VALIDATION, hold_out
from input_pipelines.tfrecord import shard_writer
from params import label_map, text_proto
from params.label_map import LabelMap
from params.make_records import MakeRecordsParams


def write(input_format: str, settings: MakeRecordsParams) -> None:
    """Writes the shards and the label map, all or none, and reports on the classes."""
    map_path = files.gfile.join(settings.output_dir, label_map.FILE_NAME)
    given_map = label_map.load(settings.label_map_path) if settings.label_map_path else None
    source = folder.read(input_format, settings)
    images = [image for split in source.splits.values() for image in split]
    if given_map:
        classes.match_label_map(images, given_map)
    _refuse_problems(images, settings)
    labels = given_map or label_map.from_names(classes.numbered(images, source.category_ids))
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
    box_counts = {split: serializer.class_counts(splits[split]) for split in counts}
    classes.report(labels, box_counts)
    if not given_map:
        classes.warn_of_near_twins(sum(box_counts.values(), collections.Counter()))
    sizes = " and ".join(f"{count} {split}" for split, count in counts.items())
    log.info("Wrote %s images to %s. For the pipeline config:", sizes, settings.output_dir)
    log.info('  num_classes: %d\n  label_map_path: "%s"', labels.max_id, map_path)
    for split in counts:
        log.info('  input_path: "%s"', files.gfile.join(settings.output_dir, f"{split}-*"))
    if settings.include_masks:
        log.info("  load_instance_masks: true\n  mask_type: PNG_MASKS")


def _refuse_problems(images: list[AnnotatedImage], settings: MakeRecordsParams) -> None:
    """Reports what the annotations alone show, before any image is read."""
    bad = [image for image in images if image.problem]
    has_boxes = any(image.boxes for image in images if not image.problem)
    if bad and not (settings.skip_bad_records and has_boxes):
        others = f" ({len(bad) - 1} more images have problems)" if len(bad) > 1 else ""
        raise bad_records.bad_record_error(f"{bad[0].where} {bad[0].problem}{others}", can_skip=has_boxes)
    if not has_boxes:
        raise UsageError(f"The annotations for {settings.input_dir} hold no boxes. Are they the right files?")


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
        self._class_names: dict[int, list[str]] = {}  # Of the stored boxes, by the image's id().

    def __call__(self, image: AnnotatedImage) -> bytes:
        if image.problem:
            raise image_files.BadImageError(f"{image.where} {image.problem}")
        jpeg = image_files.read_jpeg(image.path)
        frame = boxes.frame_of(image, jpeg, self._settings.exif_boxes)
        given = np.reshape(list(map(frame.upright_edges, boxes.pixel_edges(image, frame))), (-1, 4))
        edges = given.clip(0, 1).astype(np.float32)
        has_area = (edges[:, 2] > edges[:, 0]) & (edges[:, 3] > edges[:, 1])
        width, height = jpeg.size
        # Up to a pixel is only rounding, or counting from 1.
        overshoot = np.abs(given - edges) * [height, width, height, width]
        self._clipped += [image.path] * int((overshoot > 1.01).any(axis=1).sum())
        self._empty += [image.path] * int((~has_area).sum())
        kept, edges = list(itertools.compress(image.boxes, has_area)), edges[has_area]
        pngs = {}
        if self._settings.include_masks:
            pngs[keys.MASK] = masks.as_pngs(dataclasses.replace(image, boxes=kept), frame) if kept else []
        self._class_names[id(image)] = [box.class_name for box in kept]
        box_areas = (edges[:, 2:] - edges[:, :2]).prod(axis=1) * width * height
        name = folders.relative(image.path, self._settings.input_dir)
        return _example(
            texts={
                **pngs,
                keys.IMAGE: [jpeg.data],
                keys.FORMAT: ["jpeg"],
                keys.SOURCE_ID: [image.source_id or name],
                keys.FILENAME: [name],
                keys.SHA256: [hashlib.sha256(jpeg.data).hexdigest()],
                keys.CLASS_TEXT: [box.class_name for box in kept],
            },
            integers={
                keys.HEIGHT: [height],
                keys.WIDTH: [width],
                keys.CLASS_LABEL: [self._labels.ids_by_text[box.class_name] for box in kept],
                keys.IS_CROWD: [int(box.is_crowd) for box in kept],
                keys.DIFFICULT: [int(box.is_difficult) for box in kept],
            },
            floats={
                **dict(zip(keys.EDGES, edges.T.tolist(), strict=True)),
                keys.AREA: [box.area or area for box, area in zip(kept, box_areas.tolist(), strict=True)],
            },
        )

    def class_counts(self, images: list[AnnotatedImage]) -> classes.Counts:
        return collections.Counter(name for image in images for name in self._class_names.get(id(image), ()))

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
