"""Hard example mining: choosing the anchors whose losses count."""

import dataclasses

import tensorflow.compat.v1 as tf

from estimators.distributed.replicas import is_in_shard
from model_fns.object_detection import boxes
from model_fns.object_detection.matching import Match
from model_fns.object_detection.shapes import shape_of
from params.detection.model import HardExampleMiner

_RARE_IOU = 0.9  # Few pairs of boxes overlap more.
_IOU_SLACK = 1e-3  # Far more than two ways of computing an IoU can differ by.


def hard_examples(
    hardness: tf.Tensor, decoded: tf.Tensor, match: Match, config: HardExampleMiner
) -> tf.Tensor:
    """Returns [batch, anchors]: 1 for the anchors whose losses count, else 0.

    In each image, NMS ranks the predicted boxes by `hardness`. Its positives stay, and its worst negatives.
    """
    anchors = shape_of(hardness)[1]
    limit = config.num_hard_examples or anchors
    limit = min(limit, anchors) if isinstance(anchors, int) else limit
    has_shortcut = (
        isinstance(anchors, int)
        and limit == anchors
        and config.max_negatives_per_positive
        and config.iou_threshold >= _RARE_IOU
        and not is_in_shard()  # A TPU needs static shapes.
    )

    def mine(tensors: tuple[tf.Tensor, ...]) -> tf.Tensor:
        image = _Image(config, *tensors)
        return image.mine_without_ranking_all() if has_shortcut else image.mine(limit)

    images = (tf.stop_gradient(hardness), tf.stop_gradient(decoded), match.is_positive, match.is_negative)
    return tf.stop_gradient(tf.map_fn(mine, images, fn_output_signature=tf.float32))


@dataclasses.dataclass(frozen=True)
class _Image:
    config: HardExampleMiner
    scores: tf.Tensor
    boxes: tf.Tensor
    is_positive: tf.Tensor
    is_negative: tf.Tensor

    def mine(self, limit: tf.Tensor | int) -> tf.Tensor:
        ranked, keep = self._ranked(self.scores, limit)
        if self.config.max_negatives_per_positive:
            positives = keep & tf.gather(self.is_positive, ranked)
            keep &= positives | self._is_early(ranked, self._negatives_allowed(positives))
        return self._by_anchor(ranked, keep)

    def mine_without_ranking_all(self) -> tf.Tensor:
        """The same as `mine` with no limit, which compares every box with every other."""
        rivals = self._rivals_of_positives()
        ranked, keep = self._ranked(tf.where_v2(rivals, self.scores, float("-inf")), _count(rivals))
        positives = keep & tf.gather(self.is_positive, ranked)
        allowed = self._negatives_allowed(positives)
        enough = tf.minimum(allowed + _count(~self.is_negative), tf.size(self.scores))
        first, keep = self._ranked(self.scores, enough)
        early = self._by_anchor(first, keep & self._is_early(first, allowed))
        return tf.maximum(self._by_anchor(ranked, positives), early)

    def _rivals_of_positives(self) -> tf.Tensor:
        """The positives, the boxes that might suppress one, those that might suppress these, and so on."""

        def spread(found: tf.Tensor, newest: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            iou = boxes.pairwise_iou(tf.boolean_mask(self.boxes, newest), self.boxes)
            near = tf.reduce_any(iou > self.config.iou_threshold - _IOU_SLACK, axis=0)
            return found | near, near & ~found

        start = (self.is_positive, self.is_positive)
        return tf.while_loop(lambda found, newest: tf.reduce_any(newest), spread, start)[0]

    def _ranked(self, scores: tf.Tensor, limit: tf.Tensor | int) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns `limit` anchors, hardest first, and which of them are not padding."""
        ranked, count = tf.raw_ops.NonMaxSuppressionV4(
            boxes=self.boxes,
            scores=scores,
            max_output_size=limit,
            iou_threshold=self.config.iou_threshold,
            score_threshold=float("-inf"),
            pad_to_max_output_size=True,
        )
        return ranked, tf.range(limit) < count

    def _negatives_allowed(self, positives: tf.Tensor) -> tf.Tensor:
        allowed = self.config.max_negatives_per_positive * _count(positives)
        return tf.maximum(allowed, self.config.min_negatives_per_image)

    def _is_early(self, ranked: tf.Tensor, allowed: tf.Tensor) -> tf.Tensor:
        return tf.cumsum(tf.cast(tf.gather(self.is_negative, ranked), tf.int32)) <= allowed

    def _by_anchor(self, ranked: tf.Tensor, keep: tf.Tensor) -> tf.Tensor:
        return tf.unsorted_segment_sum(tf.cast(keep, tf.float32), ranked, shape_of(self.scores)[0])


def _count(flags: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(flags, tf.int32))
