"""Training records from a few long files, where a resumed run must not start from the top again."""

import itertools
from collections.abc import Sequence

from input_pipelines.tfrecord import records
from input_pipelines.tfrecord.records import Dataset
from input_pipelines.tfrecord.shards import Shard
from params.common import ReaderParams

_ENOUGH_TO_SHUFFLE = 8  # Files.
_MEASURED_RECORDS = 256
_FRAME_BYTES = 16  # A record's length and two checksums.


def examples(shards: Sequence[Shard], parse: records.Parser, reader: ReaderParams, seen: int) -> Dataset:
    """Returns endless training examples, from about where `seen` examples have led."""
    if len(shards) >= _ENOUGH_TO_SHUFFLE:
        return records.examples(shards, parse, reader, is_training=True)
    return records.examples_after(shards, parse, reader, seen % _rough_count(shards) if seen else 0)


def _rough_count(shards: Sequence[Shard]) -> int:
    count = 0.0
    for shard in shards:
        if shard.compression:  # Its size does not tell.
            count += sum(1 for _ in shard.records())
        elif sizes := [
            len(data) + _FRAME_BYTES for data in itertools.islice(shard.records(), _MEASURED_RECORDS)
        ]:
            count += shard.size * len(sizes) / sum(sizes)
    return max(round(count), 1)
