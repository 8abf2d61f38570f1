"""SSD's losses for each anchor, and the hard mining that chooses among the anchors."""

import tensorflow.compat.v1 as tf

from model_fns.object_detection.matching import Match
from model_fns.object_detection.shapes import shape_of
from params.detection.model import (
    FocalLoss,
    HardExampleMiner,
    L2Loss,
    SigmoidLoss,
    SmoothL1Loss,
    SoftmaxLoss,
)


def localization(
    codes: tf.Tensor, targets: tf.Tensor, weights: tf.Tensor, config: SmoothL1Loss | L2Loss
) -> tf.Tensor:
    """Returns [batch, anchors], weighted."""
    errors = tf.abs(codes - targets)
    if isinstance(config, L2Loss):  # The weight is squared too, as in the original.
        return tf.reduce_sum(tf.square(errors * weights[..., None]), axis=-1) / 2
    near = tf.minimum(errors, config.delta)
    return weights * tf.reduce_sum(tf.square(near) / 2 + config.delta * (errors - near), axis=-1)


def classification(
    logits: tf.Tensor, targets: tf.Tensor, weights: tf.Tensor, config: SigmoidLoss | FocalLoss | SoftmaxLoss
) -> tf.Tensor:
    """Returns [batch, anchors], weighted. The background's column counts like any other."""
    if isinstance(config, SoftmaxLoss):
        return -weights * tf.reduce_sum(targets * tf.nn.log_softmax(logits / config.logit_scale), axis=-1)
    losses = tf.nn.sigmoid_cross_entropy_with_logits(labels=targets, logits=logits)
    if isinstance(config, FocalLoss):
        if config.gamma:
            errors = targets + (1 - 2 * targets) * tf.sigmoid(logits)
            # Below a gamma of 1, the power's slope at 0 is infinite.
            losses *= tf.square(errors) if config.gamma == 2 else tf.maximum(errors, 1e-12) ** config.gamma
        if config.alpha is not None:
            losses *= (1 - config.alpha) + (2 * config.alpha - 1) * targets
    return weights * tf.reduce_sum(losses, axis=-1)


def hard_examples(
    hardness: tf.Tensor, decoded: tf.Tensor, match: Match, config: HardExampleMiner
) -> tf.Tensor:
    """Returns [batch, anchors]: 1 for the anchors whose losses count, else 0. Every shape is static.

    In each image, NMS ranks the predicted boxes by `hardness`. Its positives stay, and its worst negatives.
    """
    anchors = shape_of(hardness)[1]
    limit = config.num_hard_examples or anchors
    limit = min(limit, anchors) if isinstance(anchors, int) else limit

    def mine(image: tuple[tf.Tensor, ...]) -> tf.Tensor:
        scores, image_boxes, is_positive, is_negative = image
        ranked, count = tf.raw_ops.NonMaxSuppressionV4(
            boxes=image_boxes,
            scores=scores,
            max_output_size=limit,
            iou_threshold=config.iou_threshold,
            score_threshold=float("-inf"),
            pad_to_max_output_size=True,
        )
        keep = tf.range(limit) < count
        if config.max_negatives_per_positive:
            positives, negatives = keep & tf.gather(is_positive, ranked), tf.gather(is_negative, ranked)
            allowed = config.max_negatives_per_positive * tf.reduce_sum(tf.cast(positives, tf.int32))
            allowed = tf.maximum(allowed, config.min_negatives_per_image)
            keep &= positives | (tf.cumsum(tf.cast(negatives, tf.int32)) <= allowed)
        return tf.unsorted_segment_sum(tf.cast(keep, tf.float32), ranked, anchors)

    images = (tf.stop_gradient(hardness), tf.stop_gradient(decoded), match.is_positive, match.is_negative)
    return tf.stop_gradient(tf.map_fn(mine, images, fn_output_signature=tf.float32))
