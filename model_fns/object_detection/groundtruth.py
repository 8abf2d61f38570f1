"""The objects that a detector has to find in a batch of images."""

import dataclasses
from collections.abc import Sequence
from typing import TypeAlias

import tensorflow.compat.v1 as tf

PerImage: TypeAlias = tf.Tensor | Sequence[tf.Tensor]  # A padded batch, or a list with each image's own.


@dataclasses.dataclass(frozen=True)
class GroundtruthBatch:
    """A batch's objects, padded to one count with weight 0."""

    boxes: tf.Tensor  # [batch, count, 4], normalized to the padded image.
    classes: tf.Tensor  # [batch, count, classes], one-hot, without a column for the background.
    weights: tf.Tensor  # [batch, count]
    masks: tf.Tensor | None = None  # [batch, count, height, width], 0 or 1, covering the padded image.

    @classmethod
    def of(
        cls, boxes: PerImage, classes: PerImage, weights: PerImage | None, masks: PerImage | None
    ) -> "GroundtruthBatch":
        if weights is None:
            weights = tf.nest.map_structure(lambda rows: tf.ones_like(rows[..., 0]), boxes)
        return cls(
            _batched(boxes), _batched(classes), _batched(weights), None if masks is None else _batched(masks)
        )


def _batched(values: PerImage) -> tf.Tensor:
    if not isinstance(values, Sequence):
        return values
    tensors = [tf.cast(value, tf.float32) for value in values]
    counts = {tensor.shape.as_list()[0] for tensor in tensors}
    if len(counts) == 1 and all(counts):
        return tf.stack(tensors)
    longest = tf.reduce_max([1, *(tf.shape(tensor)[0] for tensor in tensors)])
    return tf.stack(
        [tf.pad(t, [[0, longest - tf.shape(t)[0]], *[[0, 0]] * (t.shape.rank - 1)]) for t in tensors]
    )
