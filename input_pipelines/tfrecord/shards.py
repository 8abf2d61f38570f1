"""Finding and counting the TFRecord shards of a data set."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Callable, Iterator, Sequence

import tensorflow.compat.v1 as tf
from google.protobuf.message import DecodeError

from estimators import files
from estimators.console import log
from estimators.errors import UsageError, first_few
from input_pipelines.images import file_patterns
from params import dataset_info, text_files
from params.dataset_info import DatasetInfo

RECORD_SUFFIX = re.compile(r"\.(tf)?rec(ord)?s?(?![a-z])[^/\\]*$", re.IGNORECASE)

_CHECKED_SHARDS = 16
_NOT_A_SHARD = re.compile(r"\.(json|txt|csv|md5|sha256|idx|index|tmp[0-9a-f]*)$|-idx\d-ubyte")
_NUMBERED = re.compile(r"(.*)-\d+-of-(\d+)(.*)")
_GZIP_MAGIC = b"\x1f\x8b\x08"
_PLAIN_HEADER_LIKE_GZIP = bytes.fromhex("1f8b080000000000d09184ea")  # The length 559,903 and its checksum.
_MAX_BYTES_TO_COUNT = 1 << 30
_EVEN_SIZES = 0.25  # Shards within this fraction of the mean size are taken to hold equally many records.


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
    if not files.is_directory(data_dir):
        raise UsageError(f"data_dir is {data_dir}, which is not a directory. Give the folder of the shards.")
    everything = files.names_in(data_dir)
    names = [name for name in everything if name.startswith(f"{split}-") and not _NOT_A_SHARD.search(name)]
    if not names:
        raise UsageError(
            f"{data_dir} has no {split}-* shards (it holds {first_few(everything) or 'nothing'}). "
            "Make them from images with tf1-estimators make_records."
        )
    if (numbered := _NUMBERED.fullmatch(names[0])) and len(names) != int(numbered[2]):
        log.warning(
            "%s has %d %s shards, but their names count %d.", data_dir, len(names), split, int(numbered[2])
        )
    return describe_all([files.gfile.join(data_dir, name) for name in names])


def is_record_name(name: str) -> bool:
    """Whether a file is named as TFRecords usually are: `train-00000-of-00004`, or `train.record`."""
    return bool(_NUMBERED.fullmatch(name) or RECORD_SUFFIX.search(name))


def describe_all(paths: Sequence[str]) -> list[Shard]:
    """Finds the size and the compression of a split's files.

    Reading even one byte from a bucket downloads 64 MiB or more. There, only the first file of each folder
    and extension is opened, and the others are taken to be compressed as it is.
    """
    compressions: dict[str | tuple[str, str], str] = {}
    found = []
    for path, size in zip(paths, file_patterns.look_up(_size, paths), strict=True):
        extension = re.sub(r"\d", "", os.path.splitext(path)[1])
        kind = path if files.is_local(path) else (os.path.dirname(path), extension)
        if size and kind not in compressions:
            compressions[kind] = _compression(path)
        found.append(Shard(path, size, compressions[kind] if size else ""))
    return found


def checked_before_training(shards: Sequence[Shard]) -> Sequence[Shard]:
    """Returns the shards whose first records are worth a look: 16, or in a bucket the first with any."""
    if all(files.is_local(shard.path) for shard in shards):
        return shards[:_CHECKED_SHARDS]
    return [next((shard for shard in shards if shard.size), shards[0])]


def _size(path: str) -> int:
    with _reading(path):
        return files.gfile.stat(path).length


def _compression(path: str) -> str:
    """Tells the compression by the content, since such files are named in every way."""
    with _reading(path), files.gfile.GFile(path, "rb") as file:
        start = file.read(32)
    text_files.refuse_lfs_pointer(start, path)
    if start.startswith(_GZIP_MAGIC) and not start.startswith(_PLAIN_HEADER_LIKE_GZIP):
        return "GZIP"
    # A plain file starts with its first record's length in 8 bytes, which may spell RFC 1950's header too.
    is_zlib = start[0] & 0x8F == 8 and int.from_bytes(start[:2], "big") % 31 == 0
    return "ZLIB" if is_zlib and any(start[4:8]) else ""


@contextlib.contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        raise UsageError(f"Cannot read the shard {path}: {files.reason(error)}.") from None


def read_info(data_dir: str) -> DatasetInfo | None:
    """Returns a folder's `dataset.json`, or None for shards that were made elsewhere."""
    path = files.gfile.join(data_dir, dataset_info.FILE_NAME)
    content = files.read_versioned_json(path, dataset_info.FORMAT)
    return None if content is None else DatasetInfo.from_json(content, path)


def count(shards: list[Shard]) -> int:
    return sum(1 for shard in shards for _ in shard.records())


def count_labels(shards: Sequence[Shard], label_of: Callable[[bytes], int]) -> tuple[int, dict[int, str]]:
    """Returns the number of records, and for each label the place of its first record."""
    total = 0
    first_places: dict[int, str] = {}
    for shard in shards:
        for number, record in enumerate(shard.records(), 1):
            total += 1
            # The input pipeline reports a bad record, with its place.
            with contextlib.suppress(DecodeError, IndexError):
                first_places.setdefault(label_of(record), f"{shard.path}, record {number}")
    return total, first_places


def quick_sample(shards: list[Shard]) -> tuple[list[Shard], float]:
    """Returns as many shards as can be read in moments, and about what fraction of the records they hold."""
    sizes = [shard.size for shard in shards]
    total = sum(sizes)
    if total > _MAX_BYTES_TO_COUNT and not files.is_local(shards[0].path):
        (first,) = checked_before_training(shards)
        is_even = all(abs(size * len(sizes) / total - 1) <= _EVEN_SIZES for size in sizes)
        return [first], 1 / len(sizes) if is_even else first.size / total
    taken = 1
    while taken < len(shards) and sum(sizes[: taken + 1]) <= _MAX_BYTES_TO_COUNT:
        taken += 1
    return shards[:taken], sum(sizes[:taken]) / total if any(sizes[:taken]) else 1.0
