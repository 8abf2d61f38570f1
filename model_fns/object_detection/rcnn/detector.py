"""Faster R-CNN, Mask R-CNN and R-FCN (arXiv 1506.01497, 1703.06870 and 1605.06409).

The keys of the prediction dict are the original's. As there, the second stage's outputs have one row for
each proposal of each image, and anchors and proposals are in pixels of the resized image.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import tensorflow.compat.v1 as tf
import tf_slim as slim

from model_fns.object_detection import boxes, postprocessing, resizing
from model_fns.object_detection.detector import Detector, Tensors
from model_fns.object_detection.groundtruth import GroundtruthBatch
from model_fns.object_detection.rcnn import (
    backbones,
    crops,
    first_stage,
    heads,
    sampling,
    second_stage_losses,
)
from model_fns.object_detection.rcnn.targets import BOX_CODER, Targets
from model_fns.object_detection.shapes import shape_of
from params.detection.rcnn import FasterRcnn, MaskRcnnPredictor, RfcnPredictor


class RcnnDetector(Detector):
    """In training it samples proposals by the groundtruth, so provide that before `predict`."""

    backbone_scopes = (backbones.FIRST_SCOPE, backbones.SECOND_SCOPE)

    def __init__(self, config: FasterRcnn, is_training: bool) -> None:
        super().__init__(config.num_classes)
        self._config, self._is_training = config, is_training
        self._backbone = backbones.build(config.feature_extractor, is_training)
        is_static = config.use_static_shapes and (is_training or config.use_static_shapes_for_eval)
        self._samples_are_full = is_static and config.use_static_balanced_label_sampler

    def name_in_classifier(self, name: str) -> str:
        return self._backbone.name_in_classifier(name)

    def preprocess(self, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.name_scope("Preprocessor"):
            # Unlike SSD's, the padding is normalized with the image.
            images, true_shapes = resizing.preprocess(inputs, self._config.image_resizer, tf.identity)
            return self._backbone.normalize(images), true_shapes

    def predict(self, preprocessed_inputs: tf.Tensor, true_image_shapes: tf.Tensor) -> dict[str, Any]:
        config = self._config
        features = self._backbone.first_stage(preprocessed_inputs)
        outputs = {"preprocessed_inputs": preprocessed_inputs, "feature_maps": [features]}
        outputs |= first_stage.predict(features, _image_corner(outputs), config, self._is_training)
        if config.number_of_stages > 1:
            outputs |= self._proposals(outputs, true_image_shapes)
            outputs |= self._second_stage(outputs)
        if config.predicts_masks and self._is_training:
            outputs["mask_predictions"] = self._mask_logits(outputs["box_classifier_features"])
        elif config.predicts_masks:
            outputs["detections"] = found = self._detections(outputs, true_image_shapes)
            final_crops = self._crops(outputs, _in_pixels(found, true_image_shapes))
            outputs["mask_predictions"] = self._mask_logits(self._backbone.second_stage(final_crops))
        return outputs

    def _proposals(self, outputs: Mapping[str, Any], true_shapes: tf.Tensor) -> Tensors:
        config = self._config
        with tf.name_scope("Proposals"):
            found = first_stage.proposals(outputs, _windows(true_shapes), config, normalized=False)
            proposals, counts = found["detection_boxes"], tf.cast(found["num_detections"], tf.int32)
            if self._is_training and not config.hard_example_miner:
                targets = Targets.of_proposals(self._truth(outputs), proposals, _is_valid(counts, proposals))
                is_usable, is_object = targets.class_weights > 0, targets.labels > 0
                rows, is_sampled = sampling.balanced(
                    is_usable & is_object,
                    is_usable & ~is_object,
                    config.second_stage_batch_size,
                    config.second_stage_balance_fraction,
                    always_full=self._samples_are_full,
                )
                proposals = tf.where_v2(is_sampled[..., None], tf.gather(proposals, rows, batch_dims=1), 0.0)
                counts = tf.reduce_sum(tf.cast(is_sampled, tf.int32), axis=1)
            return {"proposal_boxes": tf.stop_gradient(proposals), "num_proposals": counts}

    def _second_stage(self, outputs: Mapping[str, Any]) -> Tensors:
        predictor, proposals = self._config.second_stage_box_predictor, outputs["proposal_boxes"]
        if isinstance(predictor, RfcnPredictor):
            features = self._backbone.second_stage(outputs["feature_maps"][0])
            codes, logits = heads.position_sensitive(
                features, proposals / _image_corner(outputs), self.num_classes, predictor, self._is_training
            )
        else:
            features = self._backbone.second_stage(self._crops(outputs, proposals))
            codes, logits = heads.fully_connected(
                features, self.num_classes, self._crop_predictor, self._is_training
            )
        return {
            "box_classifier_features": features,
            "refined_box_encodings": tf.cast(codes, tf.float32),
            "class_predictions_with_background": tf.cast(logits, tf.float32),
        }

    @property
    def _crop_predictor(self) -> MaskRcnnPredictor:
        predictor = self._config.second_stage_box_predictor
        assert isinstance(predictor, MaskRcnnPredictor)
        return predictor

    def _crops(self, outputs: Mapping[str, Any], pixel_boxes: tf.Tensor) -> tf.Tensor:
        config = self._config
        cropped = crops.crop(
            outputs["feature_maps"][0],
            pixel_boxes / _image_corner(outputs),
            [config.initial_crop_size] * 2,
            smooth_edge=config.use_matmul_crop_and_resize,
        )
        if config.maxpool_kernel_size == config.maxpool_stride == 1:
            return cropped
        return slim.max_pool2d(cropped, config.maxpool_kernel_size, config.maxpool_stride, padding="VALID")

    def _mask_logits(self, features: tf.Tensor) -> tf.Tensor:
        return heads.masks(features, self.num_classes, self._crop_predictor, self._is_training)

    def postprocess(self, prediction_dict: Mapping[str, Any], true_image_shapes: tf.Tensor) -> Tensors:
        config = self._config
        if config.number_of_stages == 1:
            with tf.name_scope("FirstStagePostprocessor"):
                return first_stage.proposals(
                    prediction_dict, _windows(true_image_shapes), config, normalized=True
                )
        if "detections" in prediction_dict:
            found = dict(prediction_dict["detections"])
            logits = _by_image(prediction_dict["mask_predictions"], found["detection_boxes"])
            found["detection_masks"] = tf.sigmoid(
                heads.of_class(logits, tf.cast(found["detection_classes"], tf.int32))
            )
        else:
            found = self._detections(prediction_dict, true_image_shapes)
        if config.output_final_box_features or config.output_final_box_rpn_features:
            cropped = self._crops(prediction_dict, _in_pixels(found, true_image_shapes))
            if config.output_final_box_rpn_features:
                found["cropped_rpn_box_features"] = _by_image(cropped, found["detection_boxes"])
            if config.output_final_box_features:
                found["detection_features"] = _by_image(
                    self._backbone.second_stage(cropped), found["detection_boxes"]
                )
        return found

    def _detections(self, outputs: Mapping[str, Any], true_shapes: tf.Tensor) -> Tensors:
        with tf.name_scope("SecondStagePostprocessor"):
            proposals, windows = outputs["proposal_boxes"], _windows(true_shapes)
            codes = _by_image(outputs["refined_box_encodings"], proposals)
            logits = _by_image(outputs["class_predictions_with_background"], proposals)
            decoded = boxes.decode(codes, proposals[:, :, None], BOX_CODER)
            found = postprocessing.detections(
                decoded[:, :, 0] if codes.shape[2] == 1 else decoded,
                logits,
                windows,
                self._config.post_processing,
                _is_valid(outputs["num_proposals"], proposals),
            )
            best_codes = heads.of_class(codes, tf.argmax(logits[:, :, 1:], axis=2, output_type=tf.int32))
            best = boxes.decode(best_codes, proposals, BOX_CODER)
            return {**found, "raw_detection_boxes": tf.clip_by_value(best / windows, 0, 1)}

    def loss(self, prediction_dict: Mapping[str, Any], true_image_shapes: tf.Tensor) -> Tensors:
        config, outputs = self._config, prediction_dict
        with tf.name_scope("Loss"):
            truth = self._truth(outputs)
            losses = first_stage.loss(outputs, truth, config, self._samples_are_full)
            if config.number_of_stages == 1:
                return losses
            proposals = outputs["proposal_boxes"]
            is_valid = _is_valid(outputs["num_proposals"], proposals)
            targets = Targets.of_proposals(truth, proposals, is_valid)
            losses |= second_stage_losses.box_and_class(
                _by_image(outputs["refined_box_encodings"], proposals),
                _by_image(outputs["class_predictions_with_background"], proposals),
                targets,
                is_valid,
                config,
            )
            if config.predicts_masks:
                if found := outputs.get("detections"):  # In evaluation, the masks belong to the detections.
                    final = _in_pixels(found, true_image_shapes)
                    targets = Targets.of_proposals(truth, final, _is_valid(found["num_detections"], final))
                logits = _by_image(outputs["mask_predictions"], targets.candidates)
                losses |= second_stage_losses.mask(logits, targets, _image_corner(outputs), config)
            return losses

    def _truth(self, outputs: Mapping[str, Any]) -> GroundtruthBatch:
        """Returns the groundtruth with its boxes in pixels."""
        return dataclasses.replace(self.groundtruth, boxes=self.groundtruth.boxes * _image_corner(outputs))


def _image_corner(outputs: Mapping[str, Any]) -> tf.Tensor:
    """Returns [4]: the padded height and width, twice."""
    return tf.cast(shape_of(outputs["preprocessed_inputs"])[1:3] * 2, tf.float32)


def _windows(true_shapes: tf.Tensor) -> tf.Tensor:
    """Returns [batch, 1, 4]: each image's height and width before padding, twice."""
    return tf.cast(tf.tile(true_shapes[:, None, :2], [1, 1, 2]), tf.float32)


def _in_pixels(detections: Tensors, true_shapes: tf.Tensor) -> tf.Tensor:
    return detections["detection_boxes"] * _windows(true_shapes)


def _is_valid(counts: tf.Tensor, padded_boxes: tf.Tensor) -> tf.Tensor:
    return tf.range(shape_of(padded_boxes)[1]) < tf.cast(counts, tf.int32)[:, None]


def _by_image(rows: tf.Tensor, their_boxes: tf.Tensor) -> tf.Tensor:
    """From [batch * boxes, ...] to [batch, boxes, ...]."""
    return tf.reshape(rows, [*shape_of(their_boxes)[:2], *shape_of(rows)[1:]])
