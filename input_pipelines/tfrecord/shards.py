"""Finding and counting the TFRecord shards of a data set."""

import concurrent.futures
import dataclasses
import os
import re
from collections.abc import Iterator

import tensorflow.compat.v1 as tf

from estimators import files
from estimators.console import log
from estimators.errors import UsageError, first_few
from params import dataset_info
from params.dataset_info import DatasetInfo

_NOT_A_SHARD = re.compile(r"\.(json|txt|csv|md5|sha256|idx|index|tmp[0-9a-f]*)$|-idx\d-ubyte")
_NUMBERED = re.compile(r"(.*)-\d+-of-(\d+)(.*)")
_GZIP_MAGIC = b"\x1f\x8b\x08"
_MAX_BYTES_TO_COUNT = 1 << 30
_LOOK_UPS_AT_ONCE = 16  # In a bucket, each is a round trip.


@dataclasses.dataclass(frozen=True)
class Shard:
    path: str
    size: int  # In bytes.
    compression: str  # As TFRecordDataset takes it.

    def records(self) -> Iterator[bytes]:
        """Yields the records up to the end, or up to any damage; the input pipeline reports that."""
        try:
            yield from tf.io.tf_record_iterator(self.path, tf.io.TFRecordOptions(self.compression))
        except tf.errors.DataLossError:
            return


def find(data_dir: str, split: str) -> list[Shard]:
    """Returns the files `<split>-*`, in order."""
    if not files.gfile.isdir(data_dir):
        raise UsageError(f"data_dir is {data_dir}, which is not a directory. Give the folder of the shards.")
    everything = files.names_in(data_dir)
    names = [name for name in everything if name.startswith(f"{split}-") and not _NOT_A_SHARD.search(name)]
    if not names:
        raise UsageError(
            f"{data_dir} has no {split}-* shards (it holds {first_few(everything) or 'nothing'}). "
            "Make them from images with python -m bin.make_records."
        )
    if (numbered := _NUMBERED.fullmatch(names[0])) and len(names) != int(numbered[2]):
        log.warning(
            "%s has %d %s shards, but their names count %d.", data_dir, len(names), split, int(numbered[2])
        )
    with concurrent.futures.ThreadPoolExecutor(_LOOK_UPS_AT_ONCE) as pool:
        return list(pool.map(describe, (os.path.join(data_dir, name) for name in names)))


def describe(path: str) -> Shard:
    """Tells gzip by the content, since such files are named in every way."""
    try:
        with files.gfile.GFile(path, "rb") as file:
            start = file.read(8)
    except tf.errors.OpError as error:
        raise UsageError(f"Cannot read the shard {path}: {files.reason(error)}.") from None
    size = files.gfile.stat(path).length
    # A plain file starts with its first record's length, which may happen to spell gzip's mark.
    is_gzip = start.startswith(_GZIP_MAGIC) and not (start[3:] == bytes(5) and _reads_plain(path))
    return Shard(path, size, "GZIP" if is_gzip else "")


def _reads_plain(path: str) -> bool:
    return next(Shard(path, 0, "").records(), None) is not None


def read_info(data_dir: str) -> DatasetInfo | None:
    """Returns None for shards that were made elsewhere."""
    path = os.path.join(data_dir, dataset_info.FILE_NAME)
    content = files.read_versioned_json(path, dataset_info.FORMAT)
    return None if content is None else DatasetInfo.from_json(content, path)


def count(shards: list[Shard]) -> int:
    return sum(1 for shard in shards for _ in shard.records())


def quick_sample(shards: list[Shard]) -> tuple[list[Shard], float]:
    """Returns as many shards as can be read in moments, and their share of all the bytes."""
    sizes = [shard.size for shard in shards]
    taken = 1
    while taken < len(shards) and sum(sizes[: taken + 1]) <= _MAX_BYTES_TO_COUNT:
        taken += 1
    return shards[:taken], sum(sizes[:taken]) / sum(sizes) if any(sizes[:taken]) else 1.0
