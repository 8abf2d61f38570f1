"""One split of a data set as a stream of (image, class number from 0), and its batches."""

import dataclasses
from collections.abc import Callable, Sequence

import tensorflow.compat.v1 as tf

from estimators import files
from estimators.distributed import cluster
from input_pipelines.tfrecord import imagenet_records, records, shards
from input_pipelines.tfrecord.records import Dataset
from params.common import ReaderParams

Preprocessing = Callable[[tf.Tensor], tf.Tensor]

_FILES_AT_ONCE = 64
_SHUFFLED_RECORDS = 1024


def reader_params(num_parallel_calls: int, skip_bad_records: bool = False) -> ReaderParams:
    return ReaderParams(
        skip_bad_records=skip_bad_records,
        num_files_infeed=_FILES_AT_ONCE,
        num_parallel_calls=num_parallel_calls,
        followup_shuffle_buffer_size=_SHUFFLED_RECORDS,
    )


def folder_of(data_dir: str, dataset_name: str) -> str:
    """Returns the folder of a data set's shards: the one of its name, or else `data_dir` itself."""
    own = files.gfile.join(data_dir, dataset_name)
    return own if dataset_name and files.is_directory(own) else data_dir


def first_label_in(folder: str, is_source: bool) -> int:
    """Returns the first class's label. Without a `dataset.json` it is 1 for a source and 0 for a target."""
    info = shards.read_info(folder)
    return info.first_label if info else int(is_source)


@dataclasses.dataclass(frozen=True)
class Split:
    shards: Sequence[shards.Shard]  # None at all stands for blank images.
    labels: range  # As they are stored.
    reader: ReaderParams
    per_class: int = 0  # Only the first so many examples of each class count; 0 for all.
    on_tpu: bool = False

    def check(self) -> None:
        """Raises a UsageError if the first records cannot be used."""
        if self.shards:
            records.check_start(self.shards, self._parse, self.reader.skip_bad_records)

    def once(self, preprocess: Preprocessing) -> Dataset:
        return self._prepared(self._read(self._parse, is_training=False), preprocess)

    def endless(self, preprocess: Preprocessing, cache: bool = False) -> Dataset:
        """Returns shuffled examples without end. `cache` keeps the records in memory, still encoded."""
        if not (cache or self.per_class):
            return self._prepared(self._read(self._parse, is_training=True), preprocess)

        def keep_encoded(record: tf.Tensor) -> tuple[tf.Tensor, tuple[tf.Tensor, tf.Tensor]]:
            problem, (_, label) = self._parse(record)
            return problem, (record, label)

        kept = _shuffled_from_memory(self._read(keep_encoded, is_training=False))
        return self._prepared(kept, lambda record: preprocess(self._parse(record)[1][0]))

    def endless_from_memory(self, preprocess: Preprocessing) -> Dataset:
        """Prepares each image only once, so `preprocess` must not be random."""
        return _shuffled_from_memory(self.once(preprocess))

    def _parse(self, record: tf.Tensor) -> tuple[tf.Tensor, tuple[tf.Tensor, tf.Tensor]]:
        problem, example = imagenet_records.parse(record, self.labels, use_boxes=False)
        return problem, (example.image, example.label - self.labels.start)

    def _read(self, parse: records.Parser, is_training: bool) -> Dataset:
        examples = records.examples(
            self.shards, parse, self.reader, is_training=is_training, on_tpu=self.on_tpu
        )
        if not self.per_class:
            return examples

        def count(seen: tf.Tensor, example: tuple[tf.Tensor, tf.Tensor]) -> tuple[tf.Tensor, tuple]:
            label = example[1]
            return seen + tf.one_hot(label, len(self.labels), dtype=tf.int64), (seen[label], example)

        numbered = examples.scan(tf.zeros([len(self.labels)], tf.int64), count)
        return numbered.filter(lambda earlier, _: earlier < self.per_class).map(lambda _, example: example)

    def _prepared(self, examples: Dataset, preprocess: Preprocessing) -> Dataset:
        at_once = records.parallelism(self.reader, self.on_tpu)
        return examples.map(lambda image, label: (preprocess(image), label), at_once)


def blank(image_shape: Sequence[int], label: int = 0) -> Dataset:
    return Dataset.from_tensors((tf.zeros(image_shape), label)).repeat()


def batches(
    examples: Dataset, size: int, bfloat16: bool, transpose: bool, drop_remainder: bool = True
) -> Dataset:
    """Batches the examples. With `transpose`, images are [height, width, channels, batch], flattened."""

    def for_device(images: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        images = tf.cast(images, tf.bfloat16) if bfloat16 else images
        return tf.reshape(tf.transpose(images, [1, 2, 3, 0]), [-1]) if transpose else images, labels

    return examples.batch(size, drop_remainder=drop_remainder).map(for_device).prefetch(2)


def _shuffled_from_memory(examples: Dataset) -> Dataset:
    return examples.shard(*cluster.share_of_data()).cache().shuffle(_SHUFFLED_RECORDS).repeat()
