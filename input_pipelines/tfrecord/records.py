"""Reading TFRecords so that a bad one can be named or skipped.

A TensorFlow op that fails does not know which record it was given. So each record travels with its
place, and a failure becomes a value: a sentence that `estimators.hooks.bad_records` raises or counts.
"""

import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import tensorflow.compat.v1 as tf

from estimators.distributed import cluster
from estimators.hooks import bad_records
from input_pipelines.tfrecord.shards import Shard, checked_before_training
from params.common import ReaderParams

Dataset: TypeAlias = tf.compat.v2.data.Dataset

# Serialized record -> (problem, example). The problem is '', or what is wrong, as in "has no label".
# It may also fail outright.
Parser = Callable[[tf.Tensor], tuple[tf.Tensor, Any]]

_DAMAGED = "is damaged or cut short, and so is unreadable, like the rest of the file"
_UNPARSABLE = "is not a tf.Example with the expected features and an image that decodes"
_CHECKED_RECORDS = 256
_FILES_FOR_EVEN_PARTS = 16


def parallelism(reader: ReaderParams, on_tpu: bool) -> int:
    """Returns how many images to decode at once, on this machine or on a TPU's host.

    More calls than cores would only hold more decoded images in memory.
    """
    return reader.num_parallel_calls if on_tpu else min(reader.num_parallel_calls, 2 * (os.cpu_count() or 1))


@tf.autograph.experimental.do_not_convert  # There is nothing to convert, and looking takes seconds.
def examples(
    shards: Sequence[Shard],
    parse: Parser,
    reader: ReaderParams,
    *,
    is_training: bool,
    on_tpu: bool = False,
    epochs: int | None = None,
    every_nth: int = 1,
) -> Dataset:
    """Returns parsed examples: shuffled and endless for training, else each one once and in order.

    In a cluster, each worker trains on its own part. `parse` is traced without AutoGraph, as in TF1.
    `epochs` sets another number of passes, where 0 is endless. `every_nth` thins the records before parsing.
    """
    workers, worker = cluster.share_of_data() if is_training else (1, 0)
    if len(shards) % workers == 0 or len(shards) >= _FILES_FOR_EVEN_PARTS * workers:
        shards, workers, worker = shards[worker::workers], 1, 0  # Otherwise all read all, and keep a part.
    paths = Dataset.from_tensor_slices([(shard.path, shard.compression) for shard in shards])
    if is_training and reader.initial_shuffle_buffer_size:
        paths = paths.shuffle(reader.initial_shuffle_buffer_size)
    if is_training or epochs is not None:
        paths = paths.repeat(epochs or None)

    def read(file: tf.Tensor) -> Dataset:
        placed = _placed_records(file[0], file[1], reader.prefetch_dataset_buffer_size)
        return placed if workers == 1 else placed.shard(workers, worker)

    if is_training and reader.prefetch_enabled:
        # More at once than there are files would put copies of a record side by side.
        at_once = min(reader.num_files_infeed, len(shards))
        records = paths.interleave(read, cycle_length=at_once, num_parallel_calls=at_once)
    else:
        records = paths.flat_map(read)
    if is_training and reader.followup_shuffle_buffer_size:
        records = records.shuffle(reader.followup_shuffle_buffer_size)
    if every_nth > 1:
        records = records.shard(every_nth, 0)
    parsed = _parsed(records, parse, parallelism(reader, on_tpu))
    return bad_records.without_bad_records(parsed, reader.skip_bad_records)


@tf.autograph.experimental.do_not_convert
def examples_after(shards: Sequence[Shard], parse: Parser, reader: ReaderParams, skipped: int) -> Dataset:
    """Returns endless training examples from the files in turn, starting after so many records."""
    paths = Dataset.from_tensor_slices([(shard.path, shard.compression) for shard in shards]).repeat()
    placed = paths.flat_map(
        lambda file: _placed_records(file[0], file[1], reader.prefetch_dataset_buffer_size)
    )
    # Before they are decoded, records are quick to skip.
    shuffled = placed.skip(skipped).shuffle(reader.followup_shuffle_buffer_size or 1)
    parsed = _parsed(shuffled, parse, parallelism(reader, on_tpu=False))
    return bad_records.without_bad_records(parsed, reader.skip_bad_records)


def cpu_session() -> tf.Session:
    """Returns a session for checking records. A default one would reserve the memory of every GPU."""
    return tf.Session(config=tf.ConfigProto(device_count={"GPU": 0}))


@tf.autograph.experimental.do_not_convert
def check_start(shards: Sequence[Shard], parse: Parser, skip_bad_records: bool) -> None:
    """Reads the first records of the first shards, so that most mistakes show before training."""
    sample = checked_before_training(shards)
    with tf.Graph().as_default(), tf.device("/cpu:0"):
        records = Dataset.from_tensor_slices(
            [(shard.path, shard.compression) for shard in sample]
        ).interleave(lambda file: _placed_records(file[0], file[1], buffer_bytes=0), cycle_length=len(sample))
        problems = _parsed(records.take(_CHECKED_RECORDS), parse, 2).map(lambda problem, example: problem)
        # The first, empty, problem keeps the batch from being absent when there are no records.
        batch = (
            Dataset.from_tensors("").concatenate(problems).batch(_CHECKED_RECORDS + 1).get_single_element()
        )
        with cpu_session() as session:
            found = [problem.decode(errors="replace") for problem in session.run(batch)[1:]]
    if not found:
        raise bad_records.bad_record_error(f"{sample[0].path} holds no records", can_skip=False)
    if all(found) or (any(found) and not skip_bad_records):
        raise bad_records.bad_record_error(next(filter(None, found)), can_skip=not all(found))


def _placed_records(path: tf.Tensor, compression: tf.Tensor, buffer_bytes: int) -> Dataset:
    """Yields (place, problem, serialized record) for one file."""
    records = tf.compat.v2.data.TFRecordDataset(path, compression, buffer_size=buffer_bytes)
    marked = records.map(lambda data: (False, data)).concatenate(Dataset.from_tensors((True, "")))
    # A failed read ends the file but uses up a number, so the end marker then arrives with the wrong one.
    numbered = marked.enumerate().ignore_errors()

    def place(expected: tf.Tensor, item: Any) -> Any:
        number, (is_end, data) = item
        where = tf.strings.join([path, ", record ", tf.strings.as_string(expected + 1)])
        is_damaged = tf.not_equal(number, expected)
        return expected + 1, (is_damaged | ~is_end, (where, tf.where_v2(is_damaged, _DAMAGED, ""), data))

    return _kept(numbered.scan(tf.constant(0, tf.int64), place))


def _parsed(records: Dataset, parse: Parser, at_once: int) -> Dataset:
    """Yields (problem, example) for each record, where a problem is '' or a whole sentence.

    A stand-in follows each record. It cannot fail, and is kept only if its record has.
    """

    def with_stand_in(where: tf.Tensor, damage: tf.Tensor, data: tf.Tensor) -> tuple[tf.Tensor, ...]:
        return tf.constant([False, True]), tf.stack([where] * 2), tf.stack([damage] * 2), tf.stack([data, ""])

    def attempt(is_stand_in: tf.Tensor, where: tf.Tensor, damage: tf.Tensor, data: tf.Tensor) -> Any:
        results = []

        def real() -> Any:
            results.append(parse(data))
            return results[0]

        problem, example = tf.cond(
            ~is_stand_in,
            real,
            lambda: (tf.constant(_UNPARSABLE), tf.nest.map_structure(_blank, results[0][1])),
        )
        problem = tf.where_v2(tf.equal(damage, ""), problem, damage)
        sentence = tf.where_v2(tf.equal(problem, ""), "", tf.strings.join([where, ", ", problem]))
        return is_stand_in, (sentence, example)

    def choose(follows_record: tf.Tensor, item: Any) -> Any:
        is_stand_in, result = item
        return ~is_stand_in, (~follows_record, result)

    survivors = (
        records.map(with_stand_in).unbatch().map(attempt, 2 * at_once, deterministic=True).ignore_errors()
    )
    return _kept(survivors.scan(False, choose))


def _kept(pairs: Dataset) -> Dataset:
    """Turns (keep, value) pairs into the values to keep. AutoGraph warns of two such lambdas on one line."""
    kept = pairs.filter(lambda keep, value: keep)
    return kept.map(lambda keep, value: value)


def _blank(tensor: tf.Tensor) -> tf.Tensor:
    return tf.zeros([size or 0 for size in tensor.shape.as_list()], tensor.dtype)
