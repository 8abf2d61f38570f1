"""From a split of a data set to batches, and from a request to the model's input."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from estimators.distributed import cluster
from estimators.hooks import bad_records
from input_pipelines.images import decoding
from input_pipelines.images.labelled_images import Item
from input_pipelines.keras_finetune import examples
from input_pipelines.keras_finetune.examples import Records
from input_pipelines.keras_finetune.sources import Split
from input_pipelines.tfrecord import records
from input_pipelines.tfrecord.records import Dataset
from params.common import ReaderParams

_CHECKED_FILES = 64


@dataclasses.dataclass(frozen=True)
class Reader:
    image_size: Sequence[int]  # Height, width, channels.
    num_classes: int
    batch_size: int
    shuffle_buffer_size: int
    skip_bad_records: bool = False

    def batches(self, split: Split, is_training: bool, num_epochs: int | None = None) -> Dataset:
        """Returns (images in [0, 1], one-hot labels): shuffled and repeated, or each example once."""
        if isinstance(split, Records):
            decoded = records.examples(
                split.shards, self._parser(split), self._params, is_training=is_training
            )
        else:
            workers, worker = cluster.share_of_data() if is_training else (1, 0)
            decoded = self._from_files(split[worker::workers], is_training, num_epochs)

        def prepare(image: tf.Tensor, label: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return examples.fitted(image, self.image_size), tf.one_hot(label, self.num_classes)

        is_endless = is_training and not num_epochs  # Then the batch's size is known before the first step.
        return decoded.map(prepare, self._parallelism).batch(self.batch_size, is_endless).prefetch(2)

    def images(self, paths: Sequence[str]) -> Dataset:
        """Returns batches of images alone, for prediction."""
        return self.batches([Item(path, 0) for path in paths], False).map(lambda images, labels: images)

    def check(self, split: Split) -> None:
        """Decodes a sample, so that most mistakes show before training."""
        if isinstance(split, Records):
            records.check_start(split.shards, self._parser(split), self.skip_bad_records)
            return
        sample = split[:: max(len(split) // _CHECKED_FILES, 1)]
        problems = [examples.read_file(item.key, self.image_size[2])[0] for item in sample]
        if all(problems) or (any(problems) and not self.skip_bad_records):
            raise bad_records.bad_record_error(next(filter(None, problems)), can_skip=not all(problems))

    @property
    def _params(self) -> ReaderParams:
        return ReaderParams(
            skip_bad_records=self.skip_bad_records, followup_shuffle_buffer_size=self.shuffle_buffer_size
        )

    @property
    def _parallelism(self) -> int:
        return records.parallelism(self._params, on_tpu=False)

    def _parser(self, split: Records) -> records.Parser:
        return functools.partial(split.parse, num_classes=self.num_classes, channels=self.image_size[2])

    def _from_files(self, items: Sequence[Item], is_training: bool, num_epochs: int | None) -> Dataset:
        """Reads image files. Only positions enter the graph, so no checkpoint holds the list of files."""
        positions = Dataset.range(len(items))
        if is_training:
            positions = positions.shuffle(len(items)).repeat(num_epochs)

        def read(position: int) -> tuple[bytes, np.ndarray, np.int64]:
            path, label = items[position]
            problem, image = examples.read_file(path, self.image_size[2])
            return problem.encode(errors="replace"), image, np.int64(label)

        def load(position: tf.Tensor) -> tuple[tf.Tensor, Any]:
            problem, image, label = tf.numpy_function(read, [position], [tf.string, tf.uint8, tf.int64])
            example = tf.ensure_shape(image, [None, None, None]), tf.ensure_shape(label, [])
            return tf.ensure_shape(problem, []), example

        return bad_records.without_bad_records(positions.map(load, self._parallelism), self.skip_bad_records)


def serving_input_fn(image_size: Sequence[int]) -> Any:
    """Receives `image_bytes`, a batch of encoded images. Bind `image_size` with `functools.partial`."""

    def prepare(encoded: tf.Tensor) -> tf.Tensor:
        return examples.fitted(decoding.or_fail(*examples.decode(encoded, image_size[2])), image_size)

    image_bytes = tf.placeholder(tf.string, [None], name="image_bytes")
    images = tf.map_fn(prepare, image_bytes, fn_output_signature=tf.TensorSpec(image_size))
    return tf.estimator.export.TensorServingInputReceiver(images, {"image_bytes": image_bytes})
