"""Writing a data set as shuffled shards, whole or not at all."""

import concurrent.futures
import contextlib
import math
import os
import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

import tensorflow as tf

from estimators import bad_records, files
from estimators.console import log
from estimators.errors import UsageError, first_few
from estimators.progress import Progress
from input_pipelines import class_folders, idx_files, imagenet_records, labelled_images
from input_pipelines.image_files import BadImageError
from input_pipelines.labelled_images import TRAIN, VALIDATION, Item, LabelledImages
from params import dataset_info
from params.dataset_info import DatasetInfo
from params.make_records import MakeRecordsParams

T = TypeVar("T")

_SHARD_NAME = re.compile(r".+-\d+-of-\d+")
_DRAFT_DIR = ".unfinished"
_MAX_THREADS = 8
_ITEMS_AHEAD = 32  # Bounds the encoded images that wait in memory.


def make_records(settings: MakeRecordsParams) -> DatasetInfo:
    """Turns class folders or IDX files into ImageNet-format shards and a `dataset.json`."""
    _refuse_existing(settings.output_dir)
    source = _read_source(settings.input_dir)
    rng = random.Random(settings.random_seed)
    splits = {split: list(items) for split, items in source.splits.items() if items}
    if VALIDATION not in splits and settings.validation_fraction:
        log.info(
            "The input has no validation split; holding out %g%% of each class.",
            100 * settings.validation_fraction,
        )
        splits[TRAIN], splits[VALIDATION] = labelled_images.hold_out(
            splits[TRAIN], settings.validation_fraction, rng
        )
    for items in splits.values():
        rng.shuffle(items)

    def serialize(item: Item) -> bytes:
        jpeg = source.load(item.key)
        label, name = settings.first_label + item.class_index, source.class_names[item.class_index]
        return imagenet_records.serialize(jpeg.data, jpeg.size, label, name, str(item.key))

    with _published_together(settings.output_dir) as draft_dir:
        counts = _write_splits(draft_dir, splits, serialize, settings)
        info = DatasetInfo(tuple(source.class_names), settings.first_label, counts)
        files.write_json(os.path.join(draft_dir, dataset_info.FILE_NAME), info.to_json())
    sizes = " and ".join(f"{count} {split}" for split, count in counts.items())
    log.info("Wrote %s images of %d classes to %s", sizes, len(info.class_names), settings.output_dir)
    return info


def _read_source(input_dir: str) -> LabelledImages:
    if not files.gfile.isdir(input_dir):
        raise UsageError(
            f"input_dir is {input_dir}, which is not a directory. Give the folder of the images."
        )
    return idx_files.read(input_dir) if idx_files.find(input_dir) else class_folders.read(input_dir)


def _refuse_existing(output_dir: str) -> None:
    names = files.names_in(output_dir)
    if existing := [name for name in names if name == dataset_info.FILE_NAME or _SHARD_NAME.fullmatch(name)]:
        raise UsageError(
            f"{output_dir} holds a data set already ({first_few(existing, 3)}). "
            "Delete it, or use another output_dir."
        )


@contextlib.contextmanager
def _published_together(output_dir: str) -> Iterator[str]:
    """Yields a folder whose files move to `output_dir` only if all goes well."""
    draft_dir = os.path.join(output_dir, _DRAFT_DIR)
    with files.output_directory(output_dir, "output_dir"), files.writing(output_dir):
        files.remove(draft_dir)  # From a run that was killed.
        files.gfile.makedirs(draft_dir)
        try:
            yield draft_dir
            for name in files.names_in(draft_dir):
                files.gfile.rename(os.path.join(draft_dir, name), os.path.join(output_dir, name))
        finally:
            files.remove(draft_dir)


def _write_splits(
    directory: str,
    splits: Mapping[str, Sequence[T]],
    serialize: Callable[[T], bytes],
    settings: MakeRecordsParams,
) -> dict[str, int]:
    """Returns the number of records in each split."""
    skipped: list[str] = []

    def attempt(item: T) -> bytes | None:
        try:
            return serialize(item)
        except BadImageError as error:
            if not settings.skip_bad_records:
                raise bad_records.bad_record_error(str(error)) from None
            skipped.append(str(error))
            return None

    counts = {split: 0 for split, items in splits.items() if items}
    with (
        contextlib.closing(Progress("image", sum(map(len, splits.values())))) as progress,
        concurrent.futures.ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool,
    ):
        for split in counts:
            num_shards = math.ceil(len(splits[split]) / settings.images_per_shard)
            for number in range(num_shards):
                items = splits[split][number::num_shards]
                with tf.io.TFRecordWriter(
                    os.path.join(directory, f"{split}-{number:05}-of-{num_shards:05}")
                ) as writer:
                    for start in range(0, len(items), _ITEMS_AHEAD):
                        for record in filter(None, pool.map(attempt, items[start : start + _ITEMS_AHEAD])):
                            writer.write(record)
                            counts[split] += 1
                        progress.show(sum(counts.values()) + len(skipped))
            if not counts[split]:
                raise bad_records.bad_record_error(skipped[-1], can_skip=False)
    bad_records.report_skipped(skipped)
    return counts
