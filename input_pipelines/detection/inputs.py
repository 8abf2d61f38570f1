"""A reader's records as batches of the Object Detection API's `features` and `labels`."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import tensorflow.compat.v1 as tf

from estimators.errors import UsageError
from input_pipelines.detection import augmentation, checking, examples, mask_tensors, record_keys
from input_pipelines.images import decoding
from input_pipelines.tfrecord import records, shards
from input_pipelines.tfrecord.records import Dataset
from params import label_map
from params.common import ReaderParams
from params.detection import pipeline
from params.detection.augmentations import Augmentation
from params.detection.data import InputReader

Tensors = dict[str, tf.Tensor]
# A model's own resizing and normalizing: images -> (images, their shapes before padding).
Preprocess = Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]

_HASH_BUCKETS = 1 << 31
_MERGING_GRID = 9999
_LABEL_TYPES = {"is_crowd": tf.bool, "difficult": tf.int32}


@dataclasses.dataclass(frozen=True)
class InputPipeline:
    """Reads, augments, resizes and batches. Evaluation reads in order, and keeps a short last batch."""

    reader: InputReader
    preprocess: Preprocess
    num_classes: int
    is_training: bool
    augmentations: Sequence[Augmentation] = ()
    retain_original_images: bool = False
    skip_bad_records: bool = False
    on_tpu: bool = False
    merge_equal_boxes: bool = False

    def dataset(self, batch_size: int) -> Dataset:
        reader = self.reader
        settings = ReaderParams(
            skip_bad_records=self.skip_bad_records,
            prefetch_enabled=reader.shuffle,
            num_files_infeed=reader.num_readers,
            num_parallel_calls=batch_size * reader.num_parallel_batches,
            initial_shuffle_buffer_size=reader.filenames_shuffle_buffer_size * reader.shuffle,
            followup_shuffle_buffer_size=reader.shuffle_buffer_size * reader.shuffle,
        )
        parsed = records.examples(
            self._shards(),
            self._parser(),
            settings,
            is_training=self.is_training,
            on_tpu=self.on_tpu,
            epochs=reader.num_epochs,
            every_nth=reader.sample_1_of_n_examples,
        )
        prepared = Dataset.zip((parsed, Dataset.random())).map(
            self._prepared, num_parallel_calls=records.parallelism(settings, self.on_tpu)
        )
        is_static = all(spec.shape.is_fully_defined() for spec in tf.nest.flatten(prepared.element_spec))
        batch = prepared.batch if is_static else prepared.padded_batch
        batches = batch(batch_size, drop_remainder=self.is_training or batch_size == 1)
        return batches.map(_boxes_in_padded_frame).prefetch(
            max(reader.num_prefetch_batches, tf.data.AUTOTUNE)
        )

    def _shards(self) -> list[shards.Shard]:
        pipeline.check_paths(self.reader)
        patterns = self.reader.tf_record_input_reader.input_path
        found = shards.describe_all(checking.find_records(patterns))
        if not any(shard.size for shard in found):
            raise UsageError(f"{self.reader.where} has no records: {', '.join(patterns)} is empty.")
        return found

    def _parser(self) -> records.Parser:
        path = self.reader.label_map_path
        ids_by_text = label_map.load(path).ids_by_text if path else {}
        return functools.partial(
            examples.parse, ids_by_text=ids_by_text, mask_type=self.reader.loaded_mask_type
        )

    @tf.autograph.experimental.do_not_convert  # There is nothing to convert, and looking takes seconds.
    def _prepared(self, example: examples.Example, seed: tf.Tensor) -> tuple[Tensors, Tensors]:
        image, objects = augmentation.augment(example.image, example.objects, self.augmentations, seed)
        (image,), (true_shape,) = map(tf.unstack, self.preprocess(image[None]))
        source_id = tf.where_v2(
            tf.equal(example.source_id, ""), tf.strings.as_string(seed), example.source_id
        )
        features = {
            "image": image,
            "true_image_shape": true_shape,
            "original_image_spatial_shape": tf.shape(example.image)[:2],
            "hash": tf.cast(tf.strings.to_hash_bucket_fast(source_id, _HASH_BUCKETS), tf.int32),
        }
        if self.retain_original_images:
            resized = tf.cast(tf.image.resize_images(example.image, true_shape[:2]), tf.uint8)
            padded = tf.pad(resized, [[0, margin] for margin in tf.unstack(tf.shape(image) - true_shape)])
            features["original_image"] = tf.ensure_shape(padded, image.shape)
        # As in the original, an id outside the classes gets a row of zeros.
        objects = {**objects, "classes": tf.one_hot(objects["classes"] - 1, self.num_classes)}
        if self.merge_equal_boxes:
            objects = _with_equal_boxes_merged(objects)
        labels = self._labels(objects, example.image_classes)
        if examples.MASKS in objects:
            labels["groundtruth_instance_masks"] = self._masks(objects[examples.MASKS], image, true_shape)
        return features, labels

    def _masks(self, masks: tf.Tensor, image: tf.Tensor, true_shape: tf.Tensor) -> tf.Tensor:
        """Resizes and pads masks as their image was. Only a TPU gets a row for every possible box."""
        limit = self.reader.max_number_of_boxes
        resized = mask_tensors.resized(masks[:limit], true_shape[:2])
        rows = limit if self.on_tpu else tf.maximum(tf.shape(resized)[0], 1)
        margins = tf.stack([rows, *tf.unstack(tf.shape(image)[:2])]) - tf.shape(resized)
        padded = tf.pad(resized, [[0, margin] for margin in tf.unstack(margins)])
        return tf.ensure_shape(padded, [limit if self.on_tpu else None, *image.shape[:2]])

    def _labels(self, objects: examples.Objects, image_classes: Tensors) -> Tensors:
        """Pads the objects' lists."""
        limit = self.reader.max_number_of_boxes
        labels = {
            name: tf.cast(examples.pad_or_cut(values, limit), _LABEL_TYPES.get(name, values.dtype))
            for name, values in objects.items()
            if name != examples.MASKS
        }
        labels["confidences"] = labels["classes"]
        for name, ids in image_classes.items():
            labels[name] = tf.minimum(tf.reduce_sum(tf.one_hot(ids - 1, self.num_classes), axis=0), 1)
        count = tf.minimum(tf.shape(objects["classes"])[0], limit)
        return {"num_groundtruth_boxes": count, **{f"groundtruth_{k}": value for k, value in labels.items()}}


def _with_equal_boxes_merged(objects: examples.Objects) -> examples.Objects:
    """Keeps the first of the boxes that are equal on a fine grid, and gives it the classes of them all."""
    cells = tf.cast(objects["boxes"] * _MERGING_GRID, tf.int32)
    is_equal = tf.cast(tf.reduce_all(tf.equal(cells[:, None], cells), axis=2), tf.float32)
    is_first = tf.equal(tf.reduce_sum(tf.linalg.band_part(is_equal, -1, 0), axis=1), 1)
    return examples.keep({**objects, "classes": tf.minimum(is_equal @ objects["classes"], 1)}, is_first)


def _boxes_in_padded_frame(features: Tensors, labels: Tensors) -> tuple[Tensors, Tensors]:
    fraction = tf.cast(features["true_image_shape"][:, :2] / tf.shape(features["image"])[1:3], tf.float32)
    return features, {
        **labels,
        "groundtruth_boxes": labels["groundtruth_boxes"] * tf.tile(fraction, [1, 2])[:, None],
    }


def decode_image(encoded: tf.Tensor) -> tf.Tensor:
    """For serving: returns uint8 [height, width, 3], or fails the request."""
    return decoding.decode_request(encoded)


def decode_example(serialized: tf.Tensor) -> tf.Tensor:
    """As `decode_image`, for the image in a tf.Example."""
    # Today's `parse_single_example` makes an op that TensorFlow 1.15 lacks.
    parsed = tf.raw_ops.ParseSingleExample(
        serialized=serialized,
        dense_keys=[record_keys.IMAGE],
        dense_defaults=[tf.constant("")],
        dense_shapes=[[]],
        num_sparse=0,
        sparse_keys=[],
        sparse_types=[],
    )
    return decode_image(parsed.dense_values[0])
