"""From a folder of labelled or annotated images to a data set of shuffled shards."""

import random

from estimators import files
from estimators.console import log
from estimators.errors import UsageError
from input_pipelines.detection.annotations import conversion, folder
from input_pipelines.images import class_folders, idx_files, labelled_images, svhn_files
from input_pipelines.images.labelled_images import Item, LabelledImages
from input_pipelines.images.splits import (
    L2L_TRAIN,
    L2L_VALID,
    TRAIN,
    VALIDATION,
    draw_from_each_class,
    hold_out,
)
from input_pipelines.tfrecord import imagenet_records, shard_writer
from params import dataset_info
from params.dataset_info import DatasetInfo
from params.make_records import MakeRecordsParams

_READERS = {"class_folders": class_folders.read, "idx": idx_files.read, "svhn": svhn_files.read}


def make_records(settings: MakeRecordsParams) -> None:
    """Writes ImageNet-format shards and a `dataset.json`, or detection shards and a label map."""
    shard_writer.refuse_existing(settings.output_dir)
    if not files.is_directory(settings.input_dir):
        raise UsageError(
            f"input_dir is {settings.input_dir}, which is not a directory. Give the folder of the images."
        )
    input_format = _input_format(settings)
    settings.check_applies_to(input_format)
    if input_format in _READERS:
        source = _READERS[input_format](settings.input_dir)
        _write_labelled(labelled_images.only_classes(source, settings.classes), settings)
    else:
        conversion.write(input_format, settings)


def _input_format(settings: MakeRecordsParams) -> str:
    if settings.input_format != "auto":
        return settings.input_format
    if idx_files.find(settings.input_dir):
        return "idx"
    if svhn_files.find(settings.input_dir):
        return "svhn"
    guess = folder.guess_format(settings.annotations or settings.input_dir)
    if settings.annotations and not guess:
        raise UsageError(
            f"annotations is {settings.annotations}, which has no COCO, VOC, CSV or YOLO annotations. "
            "Check the path, or name the format with --input_format."
        )
    return guess or "class_folders"


def _write_labelled(source: LabelledImages, settings: MakeRecordsParams) -> None:
    def serialize(item: Item) -> bytes:
        jpeg = source.load(item.key)
        label, name = settings.first_label + item.class_index, source.class_names[item.class_index]
        return imagenet_records.serialize(jpeg.data, jpeg.size, label, name, str(item.key))

    splits = _splits(source, settings)
    with files.published_together(settings.output_dir) as draft_dir:
        counts = shard_writer.write_splits(draft_dir, splits, serialize, settings)
        info = DatasetInfo(tuple(source.class_names), settings.first_label, counts)
        files.write_json(files.gfile.join(draft_dir, dataset_info.FILE_NAME), info.to_json())
    sizes = " and ".join(f"{count} {split}" for split, count in counts.items())
    log.info("Wrote %s images of %d classes to %s", sizes, len(info.class_names), settings.output_dir)


def _splits(source: LabelledImages, settings: MakeRecordsParams) -> dict[str, list[Item]]:
    rng = random.Random(settings.random_seed)
    splits = {split: list(items) for split, items in source.splits.items() if items}
    if TRAIN not in splits:
        raise UsageError(f"{settings.input_dir} has no training images of these classes. Choose others.")
    if VALIDATION not in splits and settings.validation_fraction:
        log.info(
            "The input has no validation split; holding out %g%% of each class.",
            100 * settings.validation_fraction,
        )
        splits[TRAIN], splits[VALIDATION] = hold_out(splits[TRAIN], settings.validation_fraction, rng)
    for split, most in ((TRAIN, settings.train_per_class), (VALIDATION, settings.validation_per_class)):
        if most and split in splits:
            spare, splits[split] = _draw(splits[split], most, rng)
            if split == VALIDATION and settings.l2l_valid_per_class:
                splits[L2L_VALID] = _draw(spare, settings.l2l_valid_per_class, rng)[1]
    for items in splits.values():
        rng.shuffle(items)
    # Last, so that asking for these splits leaves the others as they would have been.
    if settings.l2l_valid_fraction or settings.l2l_valid_per_class:
        splits[L2L_TRAIN], held_out = hold_out(splits[TRAIN], settings.l2l_valid_fraction, rng)
        if not splits.setdefault(L2L_VALID, held_out):
            raise UsageError(
                f"{settings.input_dir} has too few images in each class to leave any for {L2L_VALID}."
            )
        rng.shuffle(splits[L2L_TRAIN])
        rng.shuffle(splits[L2L_VALID])
    return splits


def _draw(items: list[Item], most: int, rng: random.Random) -> tuple[list[Item], list[Item]]:
    return draw_from_each_class(items, lambda size: most, rng)
