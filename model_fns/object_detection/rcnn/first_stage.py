"""The region proposal network: its anchors, layers, proposals and losses. Boxes are in pixels."""

from collections.abc import Mapping
from typing import Any

import tensorflow.compat.v1 as tf
import tf_slim as slim

from model_fns.object_detection import boxes, hyperparams, losses, matching, postprocessing
from model_fns.object_detection.detector import Tensors
from model_fns.object_detection.groundtruth import GroundtruthBatch
from model_fns.object_detection.rcnn import sampling
from model_fns.object_detection.rcnn.targets import ANCHOR_MATCHER, BOX_CODER, Targets
from model_fns.object_detection.shapes import shape_of
from params.detection.model import Nms, PostProcessing, SmoothL1Loss, SoftmaxLoss
from params.detection.rcnn import FasterRcnn, GridAnchors

CODES, LOGITS = "rpn_box_encodings", "rpn_objectness_predictions_with_background"


def predict(features: tf.Tensor, image_corner: tf.Tensor, config: FasterRcnn, is_training: bool) -> Tensors:
    """Returns the anchors and the outputs for each. `image_corner` is the padded height and width, twice."""
    batch, height, width, _ = shape_of(features)
    per_cell = len(config.first_stage_anchor_generator.sizes)

    def head(net: tf.Tensor, name: str, columns: int) -> tf.Tensor:
        scope = f"FirstStageBoxPredictor/{name}"
        output = slim.conv2d(net, per_cell * columns, 1, activation_fn=None, normalizer_fn=None, scope=scope)
        return tf.cast(tf.reshape(output, [batch, height * width * per_cell, columns]), tf.float32)

    with hyperparams.applied(config.first_stage_box_predictor_conv_hyperparams, is_training):
        hidden = slim.conv2d(
            features,
            config.first_stage_box_predictor_depth,
            config.first_stage_box_predictor_kernel_size,
            rate=config.first_stage_atrous_rate,
            activation_fn=tf.nn.relu6,  # The original ignores the config's activation here.
            scope="Conv",
        )
        outputs = {CODES: head(hidden, "BoxEncodingPredictor", 4), LOGITS: head(hidden, "ClassPredictor", 2)}

    anchors = _grid_anchors(config.first_stage_anchor_generator, height, width)
    clipped = tf.minimum(tf.nn.relu(anchors), image_corner)
    if is_training and not config.clip_anchors_to_image:
        # The original removes the anchors that cross the edge. Marking them keeps the shapes static.
        is_used = tf.reduce_all(tf.equal(anchors, clipped), axis=1)
    else:
        is_used = boxes.area(clipped) > 0
    return {**outputs, "anchors": clipped, "is_anchor_used": is_used}


def _grid_anchors(config: GridAnchors, height: Any, width: Any) -> tf.Tensor:
    strides, offsets = (
        [config.height_stride, config.width_stride],
        [config.height_offset, config.width_offset],
    )
    return boxes.tiled((height, width), strides, offsets, tf.constant(config.sizes))


def proposals(
    outputs: Mapping[str, Any], windows: tf.Tensor, config: FasterRcnn, *, normalized: bool
) -> Tensors:
    """Returns the best boxes under the keys of detections, in pixels or normalized to the true image."""
    count = config.first_stage_max_proposals
    nms = Nms(
        score_threshold=config.first_stage_nms_score_threshold,
        iou_threshold=config.first_stage_nms_iou_threshold,
        soft_nms_sigma=0.0,
        max_detections_per_class=count,
        max_total_detections=count,
        change_coordinate_frame=normalized,
    )
    raw_boxes = boxes.decode(tf.stop_gradient(outputs[CODES]), outputs["anchors"], BOX_CODER)
    found = postprocessing.detections(
        raw_boxes,
        tf.stop_gradient(outputs[LOGITS]),
        windows,
        PostProcessing(nms, "SOFTMAX", logit_scale=1.0),
        outputs["is_anchor_used"][None],
    )
    return {**found, "raw_detection_boxes": raw_boxes / windows if normalized else raw_boxes}


def targets(outputs: Mapping[str, Any], truth: GroundtruthBatch) -> Targets:
    anchors = outputs["anchors"]
    return Targets(
        truth, anchors, matching.match(truth, anchors, ANCHOR_MATCHER, outputs["is_anchor_used"][None])
    )


def loss(
    outputs: Mapping[str, Any], truth: GroundtruthBatch, config: FasterRcnn, always_full: bool
) -> Tensors:
    """Returns the weighted losses of a random sample of the anchors, in evaluation too."""
    every = targets(outputs, truth)
    rows, is_sampled = sampling.balanced(
        every.box_weights > 0,
        every.match.is_negative,
        config.first_stage_minibatch_size,
        config.first_stage_positive_balance_fraction,
        always_full=always_full,
    )

    def sampled(values: tf.Tensor) -> tf.Tensor:
        return tf.gather(values, rows, batch_dims=1)

    match = matching.Match(
        *map(sampled, (every.match.box_index, every.match.is_positive, every.match.is_negative))
    )
    sample = Targets(truth, tf.gather(outputs["anchors"], rows), match)
    weights = tf.cast(is_sampled, tf.float32)
    weights /= tf.maximum(tf.reduce_sum(weights, axis=1, keepdims=True), 1)
    box_losses = losses.localization(
        sampled(outputs[CODES]), sample.codes, weights * sample.box_weights, SmoothL1Loss(delta=1.0)
    )
    objectness_losses = losses.classification(
        sampled(outputs[LOGITS]),
        tf.one_hot(tf.cast(match.is_positive, tf.int32), 2),
        weights,
        SoftmaxLoss(logit_scale=1.0),
    )
    box_loss, objectness_loss = (
        tf.reduce_mean(tf.reduce_sum(terms, axis=1)) for terms in (box_losses, objectness_losses)
    )
    return {
        "Loss/RPNLoss/localization_loss": config.first_stage_localization_loss_weight * box_loss,
        "Loss/RPNLoss/objectness_loss": config.first_stage_objectness_loss_weight * objectness_loss,
    }
