"""The single-shot detector (Liu et al., arXiv 1512.02325), and the FPN and PPN detectors built like it."""

import functools
from collections.abc import Mapping
from typing import Any

import tensorflow.compat.v1 as tf
import tf_slim as slim

from model_fns.object_detection import (
    boxes,
    hyperparams,
    losses,
    matching,
    mining,
    postprocessing,
    resizing,
)
from model_fns.object_detection.detector import Detector, Tensors
from model_fns.object_detection.shapes import shape_of, unpadded_fraction
from model_fns.object_detection.ssd import anchors, box_predictors, feature_extractors
from params.detection.ssd import Ssd

_CODE_SIZE = 4


class SsdDetector(Detector):
    backbone_scopes = ("FeatureExtractor",)

    def __init__(self, config: Ssd, is_training: bool) -> None:
        super().__init__(config.num_classes)
        self._config, self._is_training = config, is_training

    def preprocess(self, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        normalize = functools.partial(feature_extractors.normalize, config=self._config.feature_extractor)
        with tf.name_scope("Preprocessor"):
            return resizing.preprocess(inputs, self._config.image_resizer, normalize)

    def predict(self, preprocessed_inputs: tf.Tensor, true_image_shapes: tf.Tensor) -> dict[str, Any]:
        config, predictor = self._config, self._config.box_predictor
        update_statistics = self._is_training and not config.freeze_batchnorm
        updates = None if config.inplace_batchnorm_update else tf.GraphKeys.UPDATE_OPS
        with slim.arg_scope([slim.batch_norm], updates_collections=updates):
            with tf.variable_scope(self.backbone_scopes[0]):
                maps = feature_extractors.feature_maps(
                    preprocessed_inputs, config.feature_extractor, self._is_training, update_statistics
                )
            with hyperparams.applied(predictor.conv_hyperparams, update_statistics):
                anchors_per_cell = [len(shapes) for shapes in config.anchor_generator.shapes]
                codes, logits = box_predictors.predict(
                    maps, anchors_per_cell, 1 + config.num_classes, predictor, self._is_training
                )
        grids = [shape_of(feature_map)[1:3] for feature_map in maps]
        with tf.name_scope("MultipleGridAnchorGenerator"):  # OpenCV's importer drops the nodes by this name.
            anchor_boxes = anchors.generate(
                config.anchor_generator, grids, shape_of(preprocessed_inputs)[1:3]
            )
        return {
            "preprocessed_inputs": preprocessed_inputs,
            "feature_maps": maps,
            "anchors": anchor_boxes,
            "box_encodings": tf.cast(codes, tf.float32),
            "class_predictions_with_background": tf.cast(logits, tf.float32),
        }

    def postprocess(self, prediction_dict: Mapping[str, Any], true_image_shapes: tf.Tensor) -> Tensors:
        with tf.name_scope("Postprocessor"):
            return postprocessing.detections(
                self._decoded(prediction_dict),
                prediction_dict["class_predictions_with_background"],
                unpadded_fraction(prediction_dict["preprocessed_inputs"], true_image_shapes),
                self._config.post_processing,
            )

    def loss(self, prediction_dict: Mapping[str, Any], true_image_shapes: tf.Tensor) -> Tensors:
        config, weighting = self._config, self._config.loss
        with tf.name_scope("Loss"):
            match = matching.match(self.groundtruth, prediction_dict["anchors"], config.matcher)
            box_weights = tf.where_v2(match.is_positive, match.pick(self.groundtruth.weights), 0.0)
            box_losses, class_losses = self._anchor_losses(prediction_dict, match, box_weights)
            if miner := weighting.hard_example_miner:
                hardness = {
                    "CLASSIFICATION": class_losses,
                    "LOCALIZATION": box_losses,
                    "BOTH": weighting.classification_weight * class_losses
                    + weighting.localization_weight * box_losses,
                }[miner.loss_type]
                chosen = mining.hard_examples(hardness, self._decoded(prediction_dict), match, miner)
                box_losses, class_losses = chosen * box_losses, chosen * class_losses

            # Over the whole batch, and from before the mining.
            matches = tf.maximum(tf.reduce_sum(box_weights), 1) if config.normalize_loss_by_num_matches else 1
            box_terms = matches * (_CODE_SIZE if config.normalize_loc_loss_by_codesize else 1)
            return {
                "Loss/localization_loss": weighting.localization_weight
                * tf.reduce_sum(box_losses)
                / box_terms,
                "Loss/classification_loss": weighting.classification_weight
                * tf.reduce_sum(class_losses)
                / matches,
            }

    def _anchor_losses(
        self, prediction_dict: Mapping[str, Any], match: matching.Match, box_weights: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        config, truth, is_positive = self._config, self.groundtruth, match.is_positive[..., None]
        box_targets = boxes.encode(match.pick(truth.boxes), prediction_dict["anchors"], config.box_coder)
        box_losses = losses.localization(
            prediction_dict["box_encodings"],
            tf.where_v2(is_positive, box_targets, 0.0),
            box_weights,
            config.loss.localization_loss,
        )
        background = [0.0 if config.encode_background_as_zeros else 1.0] + [0.0] * config.num_classes
        class_targets = match.pick(tf.pad(truth.classes, [[0, 0], [0, 0], [1, 0]]))
        class_losses = losses.classification(
            prediction_dict["class_predictions_with_background"],
            tf.where_v2(is_positive, class_targets, background),
            tf.where_v2(match.is_negative, config.negative_class_weight, box_weights),
            config.loss.classification_loss,
        )
        return box_losses, class_losses

    def _decoded(self, prediction_dict: Mapping[str, Any]) -> tf.Tensor:
        return boxes.decode(
            prediction_dict["box_encodings"], prediction_dict["anchors"], self._config.box_coder
        )
