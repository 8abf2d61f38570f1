"""The detection `model_fn`, for an Estimator or a TPUEstimator, and for any `Detector`."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow.compat.v1 as tf

import estimators
from estimators import checkpoints
from model_fns.object_detection import fine_tuning, metrics, optimization, quantization
from model_fns.object_detection.detector import Detector, Tensors, as_exported
from model_fns.object_detection.shapes import shape_of, unpadded_fraction
from params import label_map
from params.detection.pipeline import Pipeline, eval_label_map_path

Modes = tf.estimator.ModeKeys

_TOTAL_LOSS = "Loss/total_loss"
_MASKS = "groundtruth_instance_masks"


def provide_groundtruth(model: Detector, labels: Mapping[str, Any], training_step: Any = None) -> None:
    """Gives a model the `labels` of an input_fn, batched or from `unstack_batch`. No model needs the step."""
    boxes, classes = labels["groundtruth_boxes"], labels["groundtruth_classes"]
    masks = {"groundtruth_masks_list": labels[_MASKS]} if _MASKS in labels else {}
    model.provide_groundtruth(boxes, classes, labels.get("groundtruth_weights"), **masks)


@dataclasses.dataclass(frozen=True)
class ModelFn:
    make_detector: Callable[..., Detector]
    pipeline: Pipeline
    load_pretrained: bool
    use_tpu: bool
    postprocess_on_cpu: bool

    def __call__(self, features: Tensors, labels: Any, mode: str, config: Any) -> Any:
        """`config` is the RunConfig, or None. Evaluation is never on a TPU."""
        on_tpu = self.use_tpu and mode != Modes.EVAL
        detector = self.make_detector(is_training=mode == Modes.TRAIN, add_summaries=not self.use_tpu)
        if mode != Modes.PREDICT:
            provide_groundtruth(detector, labels if on_tpu else _with_least_padding(labels))
        images, true_shapes = features["image"], features["true_image_shape"]
        use_bfloat16 = on_tpu and mode == Modes.TRAIN and self.pipeline.train_config.use_bfloat16
        with tf.tpu.bfloat16_scope() if use_bfloat16 else contextlib.nullcontext():
            predictions = detector.predict(
                tf.cast(images, tf.bfloat16) if use_bfloat16 else images, true_shapes
            )
        if self.pipeline.graph_rewriter and mode != Modes.PREDICT:  # The original predicts in float, too.
            newest = next(iter(checkpoints.candidates(config.model_dir)), None) if config else None
            quantization.rewrite(self.pipeline.graph_rewriter, mode == Modes.TRAIN, newest)

        if mode == Modes.TRAIN:
            spec = self._training(detector, self._losses(detector, predictions, true_shapes), config)
        elif mode == Modes.PREDICT:
            spec = self._prediction(detector, predictions, true_shapes)
        else:
            return self._evaluation(detector, predictions, features, labels)
        # Off a TPU, this turns the host_call into a hook.
        return spec if on_tpu else spec.as_estimator_spec()

    def _losses(self, detector: Detector, predictions: Mapping[str, Any], true_shapes: tf.Tensor) -> Tensors:
        losses = dict(detector.loss(predictions, true_shapes))
        if self.pipeline.train_config.add_regularization_loss and (terms := detector.regularization_losses()):
            losses["Loss/regularization_loss"] = tf.add_n([tf.cast(term, tf.float32) for term in terms])
        return {**losses, _TOTAL_LOSS: tf.add_n(list(losses.values()))}

    def _learning_rate(self, step: tf.Tensor) -> tf.Tensor:
        return optimization.learning_rate(step, self.pipeline.train_config.optimizer.optimizer.learning_rate)

    def _training(self, detector: Detector, losses: Tensors, run_config: Any) -> Any:
        config, model_dir = self.pipeline.train_config, run_config and run_config.model_dir
        estimators.name_loss_terms({name: term for name, term in losses.items() if name != _TOTAL_LOSS})
        # One read of the step. The update depends on it, so it is the value before the increment.
        step = tf.identity(tf.train.get_or_create_global_step())
        with tf.control_dependencies([step]):
            rate = tf.identity(self._learning_rate(step))
        scaffold_fn = host_call = None
        is_resuming = model_dir and checkpoints.candidates(model_dir)
        if config.fine_tune_checkpoint and self.load_pretrained and not is_resuming:
            scaffold_fn = fine_tuning.warm_start(config, detector).scaffold
        if model_dir:
            host_call = estimators.scalar_host_call(model_dir, step + 1, {**losses, "learning_rate": rate})
        return tf.estimator.tpu.TPUEstimatorSpec(
            Modes.TRAIN,
            loss=losses[_TOTAL_LOSS],
            train_op=optimization.train_op(
                losses[_TOTAL_LOSS], rate, detector.updates(), config, self.use_tpu
            ),
            scaffold_fn=scaffold_fn,
            host_call=host_call,
        )

    def _prediction(self, detector: Detector, predictions: Mapping[str, Any], true_shapes: tf.Tensor) -> Any:
        if self.use_tpu and self.postprocess_on_cpu:
            detections = tf.tpu.outside_compilation(detector.postprocess, predictions, true_shapes)
        else:
            detections = detector.postprocess(predictions, true_shapes)
        output = tf.estimator.export.PredictOutput(as_exported(detections))
        return tf.estimator.tpu.TPUEstimatorSpec(
            Modes.PREDICT,
            predictions=detections,
            export_outputs={tf.saved_model.PREDICT_METHOD_NAME: output},
            scaffold_fn=self._restoring_scaffold,
        )

    def _restoring_scaffold(self) -> tf.train.Scaffold:
        use_averages = self.pipeline.eval_config.use_moving_averages
        return estimators.moving_average_scaffold() if use_averages else tf.train.Scaffold()

    def _evaluation(
        self, detector: Detector, predictions: Mapping[str, Any], features: Tensors, labels: Tensors
    ) -> tf.estimator.EstimatorSpec:
        images, true_shapes = features["image"], features["true_image_shape"]
        detections = detector.postprocess(predictions, true_shapes)
        if self.pipeline.eval_config.use_dummy_loss_in_eval:
            losses = {_TOTAL_LOSS: tf.constant(1.0)}
        else:
            losses = self._losses(detector, predictions, true_shapes)
        batch_size = shape_of(images)[0]
        ops = {name: tf.metrics.mean(term, tf.cast(batch_size, tf.float32)) for name, term in losses.items()}
        if not isinstance(batch_size, int):  # The last batch may be short.
            ops[estimators.EXAMPLE_MEAN_LOSS] = ops[_TOTAL_LOSS]
        ops["learning_rate"] = (self._learning_rate(tf.train.get_or_create_global_step()), tf.no_op())
        return tf.estimator.EstimatorSpec(
            Modes.EVAL,
            predictions=detections,
            loss=losses[_TOTAL_LOSS],
            eval_metric_ops={**self._detection_metrics(detections, features, labels), **ops},
            scaffold=self._restoring_scaffold(),
        )

    def _detection_metrics(self, detections: Tensors, features: Tensors, labels: Tensors) -> dict[str, Any]:
        true_shapes, one_hot = features["true_image_shape"], labels["groundtruth_classes"]
        sizes = features.get("original_image_spatial_shape", true_shapes[:, :2])
        fraction, found = unpadded_fraction(features["image"], true_shapes), detections["detection_boxes"]
        if not self.pipeline.model.post_processing.batch_non_max_suppression.change_coordinate_frame:
            found /= fraction
        # A row of zeros gives 0, which is no class.
        true_classes = tf.reduce_max(one_hot * tf.range(1.0, self.pipeline.model.num_classes + 1), axis=-1)
        image_classes = labels.get("groundtruth_image_classes")
        categories = label_map.load(eval_label_map_path(self.pipeline)).categories
        if self.pipeline.is_class_agnostic:
            true_classes, image_classes, categories = tf.ones_like(true_classes), None, {1: "object"}
        return metrics.eval_metric_ops(
            metrics.Images(features["hash"], sizes, features.get("original_image"), true_shapes),
            metrics.Detections(
                found,
                detections["detection_classes"] + 1,
                detections["detection_scores"],
                detections["num_detections"],
                detections.get("detection_masks"),
            ),
            metrics.Groundtruth(
                labels["groundtruth_boxes"] / fraction,
                true_classes,
                labels["num_groundtruth_boxes"],
                labels.get("groundtruth_is_crowd"),
                labels.get("groundtruth_difficult"),
                labels.get("groundtruth_group_of"),
                image_classes,
                labels.get("groundtruth_instance_masks"),
            ),
            categories,
            metrics.Options.from_eval_config(self.pipeline.eval_config),
        )


def _with_least_padding(labels: Tensors) -> Tensors:
    """Drops the rows that are padding in every image: matching costs anchors x boxes. A TPU needs them."""
    counts = labels["num_groundtruth_boxes"]
    longest = tf.maximum(tf.reduce_max(counts), 1)
    weights = labels.get("groundtruth_weights", tf.sequence_mask(counts, longest, tf.float32))
    rows = {key: labels[key] for key in ("groundtruth_boxes", "groundtruth_classes", _MASKS) if key in labels}
    return {key: values[:, :longest] for key, values in {**rows, "groundtruth_weights": weights}.items()}
