"""Writing a data set's shards, whole or not at all."""

import concurrent.futures
import contextlib
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

import tensorflow as tf

from estimators import bad_records, files
from estimators.errors import UsageError, first_few
from estimators.progress import Progress
from input_pipelines.image_files import BadImageError
from params import dataset_info
from params.make_records import MakeRecordsParams

T = TypeVar("T")

_SHARD_NAME = re.compile(r".+-\d+-of-\d+")
_DRAFT_DIR = ".unfinished"
_MAX_THREADS = 8
_ITEMS_AHEAD = 32  # Bounds the encoded images that wait in memory.


def refuse_existing(output_dir: str) -> None:
    names = files.names_in(output_dir)
    if existing := [name for name in names if name == dataset_info.FILE_NAME or _SHARD_NAME.fullmatch(name)]:
        raise UsageError(
            f"{output_dir} holds a data set already ({first_few(existing, 3)}). "
            "Delete it, or use another output_dir."
        )


@contextlib.contextmanager
def published_together(output_dir: str) -> Iterator[str]:
    """Yields a folder whose files move to `output_dir` only if all goes well."""
    draft_dir = os.path.join(output_dir, _DRAFT_DIR)
    with files.output_directory(output_dir, "output_dir"), files.writing(output_dir):
        files.remove(draft_dir)  # From a run that was killed.
        files.gfile.makedirs(draft_dir)
        try:
            yield draft_dir
            _move_content(draft_dir, output_dir)
        finally:
            files.remove(draft_dir)


def _move_content(source_dir: str, target_dir: str) -> None:
    for name in files.names_in(source_dir):
        source, target = os.path.join(source_dir, name), os.path.join(target_dir, name)
        if not files.is_local(source) and files.gfile.isdir(source):  # Not every bucket renames folders.
            files.gfile.makedirs(target)
            _move_content(source, target)
        else:
            files.gfile.rename(source, target, overwrite=True)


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
                    os.path.join(directory, f"{split}-{number:05}-of-{num_shards:05}")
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
