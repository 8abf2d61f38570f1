"""Parsing the Object Detection API's tf.Examples in the graph."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow.compat.v1 as tf

from input_pipelines.detection import mask_tensors
from input_pipelines.detection import record_keys as keys
from input_pipelines.images import decoding

# Each has a row for each object. Boxes are normalized [ymin, xmin, ymax, xmax].
Objects = dict[str, tf.Tensor]
MASKS = "instance_masks"  # Among the objects' tensors only if masks are loaded.

_IMAGE_TEXT, _IMAGE_LABEL = "image/class/text", "image/class/label"
# Our key -> the record's key, its type, and its value when the record has none.
_ATTRIBUTES = {
    "weights": (keys.WEIGHT, tf.float32, 1),
    "area": (keys.AREA, tf.float32, 0),
    "is_crowd": (keys.IS_CROWD, tf.int64, 0),
    "difficult": (keys.DIFFICULT, tf.int64, 0),
    "group_of": (keys.GROUP_OF, tf.int64, 0),
}
_IMAGE_CLASS_LISTS = {
    "verified_neg_classes": "image/neg_category_ids",
    "not_exhaustive_classes": "image/not_exhaustive_category_ids",
}
_UNKNOWN_CLASS = -1
_OVERHANG = 0.1  # Annotation tools round a little past the edge. Much more than that is a box in pixels.


class Example(NamedTuple):
    image: tf.Tensor  # uint8 [height, width, 3]
    source_id: tf.Tensor
    objects: Objects
    image_classes: dict[str, tf.Tensor]  # Lists of ids that describe the whole image.


@tf.autograph.experimental.do_not_convert
def parse(
    serialized: tf.Tensor, ids_by_text: Mapping[str, int], mask_type: str | None = None
) -> tuple[tf.Tensor, Example]:
    """Parses a record, as a `records.Parser`. With a label map, class text wins over the integer label.

    As in the original, a box is dropped if it has a NaN, or text that the map lacks. Masks are read if
    there is a `mask_type`.
    """
    kinds = {
        **dict.fromkeys(keys.EDGES, tf.float32),
        **dict.fromkeys([keys.CLASS_TEXT, _IMAGE_TEXT], tf.string),
        **dict.fromkeys([keys.CLASS_LABEL, _IMAGE_LABEL, *_IMAGE_CLASS_LISTS.values()], tf.int64),
        **{key: dtype for key, dtype, _ in _ATTRIBUTES.values()},
    }
    spec = {key: tf.io.FixedLenSequenceFeature([], dtype, allow_missing=True) for key, dtype in kinds.items()}
    spec |= dict.fromkeys([keys.IMAGE, keys.SOURCE_ID], tf.io.FixedLenFeature([], tf.string, ""))
    spec |= mask_tensors.features(mask_type) if mask_type else {}
    record = tf.io.parse_single_example(serialized, spec)

    image_problem, image = decoding.decode_rgb(record[keys.IMAGE])
    object_problem, objects = _objects(record, ids_by_text)
    image_classes = {name: record[key] for name, key in _IMAGE_CLASS_LISTS.items()}
    image_classes["image_classes"] = _class_ids(record[_IMAGE_TEXT], record[_IMAGE_LABEL], ids_by_text)
    problem = tf.where_v2(tf.equal(image_problem, ""), object_problem, image_problem)
    return problem, Example(image, record[keys.SOURCE_ID], objects, image_classes)


def _objects(record: Mapping[str, Any], ids_by_text: Mapping[str, int]) -> tuple[tf.Tensor, Objects]:
    classes = _class_ids(record[keys.CLASS_TEXT], record[keys.CLASS_LABEL], ids_by_text)
    count = tf.size(record[keys.EDGES[0]])
    required = tf.stack([tf.size(values) for values in (classes, *(record[key] for key in keys.EDGES))])
    optional = tf.stack([tf.size(record[key]) for key, _, _ in _ATTRIBUTES.values()])
    is_ragged = tf.reduce_any(tf.not_equal(required, count)) | tf.reduce_any(
        tf.not_equal(optional, count) & (optional > 0)
    )

    boxes = tf.stack([pad_or_cut(record[key], count) for key in keys.EDGES], axis=1)
    objects = {"boxes": boxes, "classes": pad_or_cut(classes, count)}
    objects |= {name: pad_or_cut(record[key], count, fill) for name, (key, _, fill) in _ATTRIBUTES.items()}
    lacks_masks = tf.constant(False)
    if keys.MASK in record:
        masks = mask_tensors.decode(record)
        objects[MASKS], lacks_masks = pad_or_cut(masks, count), tf.not_equal(tf.shape(masks)[0], count)
    problem = decoding.first_problem(
        (
            (count > 0) & tf.equal(tf.size(classes), 0),
            f"has boxes, but no {keys.CLASS_LABEL}, nor class text and a label_map_path",
        ),
        (is_ragged, "has image/object lists of different lengths"),
        (lacks_masks, f"does not have one {keys.MASK} for each box, which load_instance_masks needs"),
        (
            tf.reduce_any((boxes < -_OVERHANG) | (boxes > 1 + _OVERHANG)),
            "has a box outside 0 to 1 (boxes are fractions of the image's sides, not pixels)",
        ),
        (tf.reduce_any(boxes[:, 2:] < boxes[:, :2]), "has a box whose minimum is above its maximum"),
    )
    is_usable = tf.not_equal(objects["classes"], _UNKNOWN_CLASS) & ~tf.reduce_any(tf.is_nan(boxes), axis=1)
    return problem, keep(objects, is_usable)


def _class_ids(texts: tf.Tensor, labels: tf.Tensor, ids_by_text: Mapping[str, int]) -> tf.Tensor:
    """Returns the classes' ids. It compares with constants, as a lookup table would need an initializer."""
    if not ids_by_text:
        return labels
    is_named = tf.equal(texts[:, None], list(ids_by_text))
    ids = tf.where_v2(is_named, tf.constant(list(ids_by_text.values()), tf.int64), _UNKNOWN_CLASS)
    return tf.cond(tf.size(texts) > 0, lambda: tf.reduce_max(ids, axis=1), lambda: labels)


def keep(objects: Objects, is_kept: tf.Tensor) -> Objects:
    rows = tf.where(is_kept)[:, 0]
    return {name: tf.gather(values, rows) for name, values in objects.items()}


def pad_or_cut(values: tf.Tensor, rows: tf.Tensor | int, fill: float = 0) -> tf.Tensor:
    kept = values[:rows]
    margins = [[0, rows - tf.shape(kept)[0]], *[[0, 0]] * (values.shape.rank - 1)]
    padded = tf.pad(kept, margins, constant_values=fill)
    padded.set_shape([rows if isinstance(rows, int) else None, *values.shape.as_list()[1:]])
    return padded
