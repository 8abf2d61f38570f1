"""Decoding one example, from a record or an image file, and sizing it for the model."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from input_pipelines.images import decoding, image_files
from input_pipelines.tfrecord.shards import Shard, count_labels
from params.keras_config import MAX_CLASSES
from params.keras_finetune import CHANNELS

_IMAGE = "image/encoded"
_CLASS_ID = "image/class/id"
_IMAGENET_LABEL = "image/class/label"  # What bin.make_records writes.
_MISSING = -(1 << 62)
_RGBA = CHANNELS["rgba"]


@dataclasses.dataclass(frozen=True)
class Records:
    shards: Sequence[Shard]
    first_label: int  # The `image/class/label` of class 0.

    def parse(
        self, serialized: tf.Tensor, num_classes: int, channels: int
    ) -> tuple[tf.Tensor, tuple[tf.Tensor, tf.Tensor]]:
        """A `records.Parser` for (uint8 image, class index), once the last two are bound."""
        number = tf.io.FixedLenFeature([], tf.int64, _MISSING)
        features = tf.io.parse_single_example(
            serialized,
            {_IMAGE: tf.io.FixedLenFeature([], tf.string, ""), _CLASS_ID: number, _IMAGENET_LABEL: number},
        )
        class_id, label = features[_CLASS_ID], features[_IMAGENET_LABEL]
        has_id = tf.not_equal(class_id, _MISSING)
        index = tf.where_v2(has_id, class_id, label - self.first_label)
        image_problem, image = decode(features[_IMAGE], channels)
        out_of_range = f", but num_classes allows only 0 to {num_classes - 1}"
        problem = decoding.first_problem(
            (tf.not_equal(image_problem, ""), image_problem),
            (~has_id & tf.equal(label, _MISSING), f"has no {_CLASS_ID}"),
            (
                (index < 0) | (index >= num_classes),
                tf.strings.join(["has the class index ", tf.strings.as_string(index), out_of_range]),
            ),
        )
        return problem, (image, index)

    def survey(self) -> tuple[int, int]:
        """Returns the number of records and their highest class index. It reads them all."""

        def class_index(record: bytes) -> int:
            feature = tf.train.Example.FromString(record).features.feature
            ids = feature[_CLASS_ID].int64_list.value
            return ids[0] if ids else feature[_IMAGENET_LABEL].int64_list.value[0] - self.first_label

        count, indices = count_labels(self.shards, class_index)
        return count, max([0, *(index for index in indices if index < MAX_CLASSES)])


def decode(encoded: tf.Tensor, channels: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns (problem, uint8 image): RGBA for a model with 4 channels, and otherwise RGB."""
    problem, rgb = decoding.decode_rgb(encoded)
    if channels != _RGBA:
        return problem, rgb
    rgba = tf.cond(
        tf.equal(problem, "") & tf.equal(tf.strings.substr(encoded, 1, 3), "PNG"),
        lambda: tf.io.decode_png(encoded, _RGBA),
        lambda: tf.pad(rgb, [[0, 0], [0, 0], [0, 1]], constant_values=255),
    )
    return problem, tf.ensure_shape(rgba, [None, None, _RGBA])


def read_file(path: str, channels: int) -> tuple[str, np.ndarray]:
    """Returns what `decode` does, for any image file that people save. The problem names the file."""
    mode = "RGBA" if channels == _RGBA else "RGB"
    try:
        return "", np.asarray(image_files.read_image(path, mode))
    except image_files.BadImageError as error:
        return str(error), np.zeros([0, 0, len(mode)], np.uint8)


def fitted(image: tf.Tensor, image_size: Sequence[int]) -> tf.Tensor:
    """Stretches a decoded image to (height, width, channels) as TF1 did, with values in [0, 1]."""
    height, width, channels = image_size
    # Resizing first avoids a float32 copy of a large photo.
    resized = tf.image.resize_bilinear(image[None], [height, width])[0] / 255
    if channels == CHANNELS["gray"]:
        resized = tf.image.rgb_to_grayscale(resized)
    return tf.ensure_shape(resized, [height, width, channels])
