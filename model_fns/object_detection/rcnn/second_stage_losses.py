"""The losses of the second stage's boxes, classes and masks."""

import dataclasses

import tensorflow.compat.v1 as tf

from estimators.errors import UsageError
from model_fns.object_detection import losses, matching, mining
from model_fns.object_detection.detector import Tensors
from model_fns.object_detection.rcnn import crops
from model_fns.object_detection.rcnn.heads import of_class
from model_fns.object_detection.rcnn.targets import Targets
from model_fns.object_detection.shapes import shape_of
from params.detection.model import HardExampleMiner, SmoothL1Loss, SoftmaxLoss
from params.detection.rcnn import FasterRcnn


def box_and_class(
    codes: tf.Tensor, logits: tf.Tensor, targets: Targets, is_valid: tf.Tensor, config: FasterRcnn
) -> Tensors:
    """Takes codes [batch, proposals, classes or 1, 4] and logits [batch, proposals, 1 + classes]."""
    weights = tf.cast(is_valid, tf.float32)
    weights /= tf.maximum(tf.reduce_sum(weights, axis=1, keepdims=True), 1) * tf.cast(
        shape_of(weights)[0], tf.float32
    )
    box_losses = config.second_stage_localization_loss_weight * losses.localization(
        of_class(codes, targets.labels - 1),
        targets.codes,
        weights * targets.box_weights,
        SmoothL1Loss(delta=1.0),
    )
    class_losses = config.second_stage_classification_loss_weight * losses.classification(
        logits,
        targets.classes,
        weights * targets.class_weights,
        config.second_stage_classification_loss or SoftmaxLoss(logit_scale=1.0),
    )
    if miner := config.hard_example_miner:
        chosen = _hard_examples(box_losses, class_losses, targets, is_valid, miner)
        # The original's oddity: only the first image of the batch counts.
        box_losses, class_losses = chosen * box_losses[:1], chosen * class_losses[:1]
    return {
        "Loss/BoxClassifierLoss/localization_loss": tf.reduce_sum(box_losses),
        "Loss/BoxClassifierLoss/classification_loss": tf.reduce_sum(class_losses),
    }


def _hard_examples(
    box_losses: tf.Tensor,
    class_losses: tf.Tensor,
    targets: Targets,
    is_valid: tf.Tensor,
    miner: HardExampleMiner,
) -> tf.Tensor:
    hardness = {"CLASSIFICATION": class_losses, "LOCALIZATION": box_losses, "BOTH": class_losses + box_losses}
    match = targets.match
    return mining.hard_examples(
        tf.where_v2(is_valid, hardness[miner.loss_type], float("-inf"))[:1],
        targets.candidates[:1],
        matching.Match(match.box_index[:1], match.is_positive[:1], match.is_negative[:1]),
        dataclasses.replace(miner, max_negatives_per_positive=0),  # The original applies it only to SSD.
    )


def mask(logits: tf.Tensor, targets: Targets, image_corner: tf.Tensor, config: FasterRcnn) -> Tensors:
    """Takes logits [batch, boxes, classes or 1, height, width]."""
    if targets.truth.masks is None:
        raise UsageError("The mask loss needs groundtruth masks. Set the reader's load_instance_masks: true.")
    batch, count, rows, columns = shape_of(targets.truth.masks)
    logits = of_class(logits, targets.labels - 1)
    wanted = crops.crop(
        tf.reshape(targets.truth.masks, [batch * count, rows, columns, 1]),
        targets.candidates / image_corner,
        logits.shape.as_list()[2:],
        smooth_edge=config.use_matmul_crop_and_resize,
        image_index=targets.match.box_index + count * tf.range(batch)[:, None],
    )
    errors = tf.nn.sigmoid_cross_entropy_with_logits(
        labels=tf.reshape(wanted, shape_of(logits)), logits=logits
    )
    weights = targets.box_weights
    pixels = tf.reduce_sum(weights) * logits.shape[2:].num_elements()
    loss = tf.reduce_sum(weights * tf.reduce_sum(errors, axis=[2, 3])) / tf.maximum(pixels, 1)
    return {"Loss/BoxClassifierLoss/mask_loss": config.second_stage_mask_prediction_loss_weight * loss}
