"""ImageNet's record format: a tf.Example with an encoded image, a label and perhaps boxes."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow.compat.v1 as tf

from estimators.console import log
from estimators.errors import UsageError
from input_pipelines.images import decoding
from input_pipelines.tfrecord import shards

_IMAGE = "image/encoded"
_LABEL = "image/class/label"
_BOX_EDGES = [f"image/object/bbox/{edge}" for edge in ("ymin", "xmin", "ymax", "xmax")]
_MOST_LABELS_PER_CLASS = 1000  # Room for a few classes that were cut from a large data set.
_MISSING_LABEL = -(1 << 62)


class Example(NamedTuple):
    image: tf.Tensor  # uint8 [height, width, 3]
    label: tf.Tensor  # int32, as stored
    boxes: tf.Tensor  # [n, 4]: ymin, xmin, ymax, xmax, normalised


def serialize(jpeg: bytes, size: tuple[int, int], label: int, class_name: str, source: str) -> bytes:
    """Returns an image's record. `size` is (width, height), and `source` names the image's file."""
    example = tf.train.Example()
    feature = example.features.feature
    texts = {
        "image/format": "JPEG",
        "image/colorspace": "RGB",
        "image/class/text": class_name,
        "image/filename": source,
    }
    for key, text in texts.items():
        feature[key].bytes_list.value.append(text.encode(errors="replace"))
    for key, number in {
        _LABEL: label,
        "image/width": size[0],
        "image/height": size[1],
        "image/channels": 3,
    }.items():
        feature[key].int64_list.value.append(number)
    feature[_IMAGE].bytes_list.value.append(jpeg)
    return example.SerializeToString(deterministic=True)


def image_and_label(record: bytes) -> tuple[bytes, int]:
    """Reads a record outside any graph."""
    feature = tf.train.Example.FromString(record).features.feature
    return feature[_IMAGE].bytes_list.value[0], feature[_LABEL].int64_list.value[0]


def parse(
    serialized: tf.Tensor, labels: range, use_boxes: bool, window: Callable[..., Any] | None = None
) -> tuple[tf.Tensor, Example]:
    """A `records.Parser`, once `labels` (those that the model can take) and `use_boxes` are bound.

    With `window`, the image is only the part that `window(shape, boxes)` chooses. The boxes stay as stored.
    """
    features = tf.io.parse_single_example(
        serialized,
        {
            _IMAGE: tf.io.FixedLenFeature([], tf.string, ""),
            _LABEL: tf.io.FixedLenFeature([], tf.int64, _MISSING_LABEL),
            **{key: tf.io.VarLenFeature(tf.float32) for key in (_BOX_EDGES if use_boxes else ())},
        },
    )
    label = features[_LABEL]
    boxes = tf.stack([features[key].values for key in _BOX_EDGES], axis=1) if use_boxes else tf.zeros([0, 4])
    are_boxes_inside = tf.reduce_all((boxes >= 0) & (boxes <= 1))
    if window:
        usable = boxes[: tf.where_v2(are_boxes_inside, tf.shape(boxes)[0], 0)]
        image_problem, image = decoding.decode_rgb_window(
            features[_IMAGE], lambda shape: window(shape, usable)
        )
    else:
        image_problem, image = decoding.decode_rgb(features[_IMAGE])
    out_of_range = f", but num_classes allows only {labels.start} to {labels.stop - 1}"
    problem = decoding.first_problem(
        (tf.not_equal(image_problem, ""), image_problem),
        (tf.equal(label, _MISSING_LABEL), f"has no {_LABEL}"),
        (
            (label < labels.start) | (label >= labels.stop),
            tf.strings.join(["has the label ", tf.strings.as_string(label), out_of_range]),
        ),
        (~are_boxes_inside, "has a box edge outside 0 to 1"),
    )
    return problem, Example(image, tf.cast(label, tf.int32), boxes)


@dataclasses.dataclass(frozen=True)
class Survey:
    count: int
    highest_label: int
    is_exact: bool  # False if only some shards were read: `count` is an estimate, the label a lower bound.


def survey(all_shards: list[shards.Shard]) -> Survey:
    """Works out what `dataset.json` would have said."""
    sample, fraction = shards.quick_sample(all_shards)
    log.info("Counting the records in %d of %d shards.", len(sample), len(all_shards))
    count, first_places = shards.count_labels(sample, lambda record: image_and_label(record)[1])
    first_seen = {0: "", **first_places}
    highest = max(first_seen)
    if highest > _MOST_LABELS_PER_CLASS * len(first_seen):
        raise UsageError(
            f"{first_seen[highest]}, has the label {highest}, though the shards have at most "
            f"{len(first_seen)} classes. Fix it, or give the number of classes with its flag."
        )
    return Survey(round(count / fraction), highest, is_exact=len(sample) == len(all_shards))
