"""Deciding which box, if any, each anchor has to predict."""

import dataclasses

import tensorflow.compat.v1 as tf

from model_fns.object_detection import boxes
from model_fns.object_detection.groundtruth import GroundtruthBatch
from model_fns.object_detection.shapes import shape_of
from params.detection.model import ArgmaxMatcher


@dataclasses.dataclass(frozen=True)
class Match:
    """Each tensor is [batch, anchors]. An anchor that is neither positive nor negative is ignored."""

    box_index: tf.Tensor  # Means nothing unless the anchor is positive.
    is_positive: tf.Tensor
    is_negative: tf.Tensor

    def pick(self, values: tf.Tensor) -> tf.Tensor:
        """From [batch, count, ...] to [batch, anchors, ...]: the value of each anchor's box."""
        return tf.gather(values, self.box_index, batch_dims=1)


def match(
    groundtruth: GroundtruthBatch,
    anchors: tf.Tensor,
    config: ArgmaxMatcher,
    is_valid: tf.Tensor | None = None,
) -> Match:
    """Gives each anchor the box that it overlaps most. Ties go to the lower index.

    `anchors` is [anchors, 4], or [batch, anchors, 4] if each image has its own, as with proposals.
    Where `is_valid`, [batch or 1, anchors], is false, an anchor is ignored.
    """
    iou = boxes.pairwise_iou(groundtruth.boxes, anchors)
    if is_valid is not None:
        iou = tf.where_v2(is_valid[:, None], iou, -1.0)
    box_index, best = tf.argmax(iou, axis=1, output_type=tf.int32), tf.reduce_max(iou, axis=1)
    high, low = (
        (0.0, 0.0) if config.ignore_thresholds else (config.matched_threshold, config.unmatched_threshold)
    )
    is_positive = best >= high
    is_negative = best < low if config.negatives_lower_than_unmatched else (best >= low) & ~is_positive
    if config.force_match_for_each_row:
        claimant, is_claimed = _claims(iou, groundtruth.weights > 0)
        box_index = tf.where_v2(is_claimed, claimant, box_index)
        is_positive, is_negative = is_positive | is_claimed, is_negative & ~is_claimed
    if is_valid is not None:
        is_positive, is_negative = is_positive & is_valid, is_negative & is_valid
    return Match(box_index, is_positive, is_negative)


def _claims(iou: tf.Tensor, may_claim: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each box claims its best anchor. Returns each anchor's first claimant, and whether it has one."""
    batch, count, anchors = shape_of(iou)
    claimed = tf.argmax(iou, axis=2, output_type=tf.int32) + anchors * tf.range(batch)[:, None]
    claimants = tf.where_v2(may_claim, tf.range(count), count)
    first = tf.reshape(tf.unsorted_segment_min(claimants, claimed, batch * anchors), [batch, anchors])
    return first, first < count
