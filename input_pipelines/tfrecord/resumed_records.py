"""Training records from a few long files, where a resumed run must not start from the top again."""

import bisect
import itertools
from collections.abc import Sequence

from input_pipelines.tfrecord import records
from input_pipelines.tfrecord.records import Dataset
from input_pipelines.tfrecord.shards import Shard, checked_before_training
from params.common import ReaderParams

_ENOUGH_TO_SHUFFLE = 8  # Files.
_MEASURED_RECORDS = 256
_FRAME_BYTES = 16  # A record's length and two checksums.


def examples(shards: Sequence[Shard], parse: records.Parser, reader: ReaderParams, seen: int) -> Dataset:
    """Returns endless training examples, from about where `seen` examples have led."""
    if len(shards) >= _ENOUGH_TO_SHUFFLE:
        return records.examples(shards, parse, reader, is_training=True)
    first, skipped = _position(shards, seen) if seen else (0, 0)
    return records.examples_after([*shards[first:], *shards[:first]], parse, reader, skipped)


def _position(shards: Sequence[Shard], seen: int) -> tuple[int, int]:
    """Returns the index of the file that holds the next record, and about how many come before it there."""
    measured = {shard: _rough_count(shard) for shard in checked_before_training(shards)}
    per_byte = sum(measured.values()) / max(sum(shard.size for shard in measured), 1)
    counts = (round(measured.get(shard, shard.size * per_byte)) for shard in shards)
    starts = [0, *itertools.accumulate(counts)]
    place = seen % max(starts.pop(), 1)
    index = bisect.bisect_right(starts, place) - 1
    return index, place - starts[index]


def _rough_count(shard: Shard) -> float:
    if shard.compression:  # Its size does not tell.
        return sum(1 for _ in shard.records())
    sizes = [len(data) + _FRAME_BYTES for data in itertools.islice(shard.records(), _MEASURED_RECORDS)]
    return shard.size * len(sizes) / max(sum(sizes), 1)
