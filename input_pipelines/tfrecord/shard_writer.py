"""Writing a data set's shards, whole or not at all."""

import concurrent.futures
import contextlib
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import tensorflow as tf

from estimators import files
from estimators.errors import UsageError, first_few
from estimators.hooks import bad_records
from estimators.hooks.progress import Progress
from input_pipelines.images.image_files import BadImageError
from params import dataset_info
from params.make_records import MakeRecordsParams

T = TypeVar("T")

_SHARD_NAME = re.compile(r".+-\d+-of-\d+")
_MAX_THREADS = 8
_ITEMS_AHEAD = 32  # Bounds the encoded images that wait in memory.


def refuse_existing(output_dir: str) -> None:
    names = files.names_in(output_dir)
    if existing := [name for name in names if name == dataset_info.FILE_NAME or _SHARD_NAME.fullmatch(name)]:
        raise UsageError(
            f"{output_dir} holds a data set already ({first_few(existing, 3)}). "
            "Delete it, or use another output_dir."
        )


def write_splits(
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
                    files.gfile.join(directory, f"{split}-{number:05}-of-{num_shards:05}")
                ) as writer:
                    for start in range(0, len(items), _ITEMS_AHEAD):
                        for record in filter(None, pool.map(attempt, items[start : start + _ITEMS_AHEAD])):
                            writer.write(record)
                            counts[split] += 1
                        progress.show(sum(counts.values()) + len(skipped))
            if not counts[split]:
                raise bad_records.bad_record_error(skipped[-1], can_skip=False)
    bad_records.report_skipped(list(set(skipped)))  # An image may be in two splits.
    return counts
