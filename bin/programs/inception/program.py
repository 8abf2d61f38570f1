"""Inception v4 as a `Program`."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

import estimators
from bin.common.classifier import ImageClassifier
from bin.programs.inception import sizing
from estimators import UsageError
from estimators.checkpoints import variables
from input_pipelines import imagenet
from input_pipelines.images import image_files
from input_pipelines.tfrecord import shards
from model_fns.inception_v4 import inception_model_fn
from params.common import EVAL, READING_DATA, TRAIN
from params.inception import IMAGENET_EVAL_IMAGES, InceptionParams

_PREDICT_BATCH_SIZE = 16
_LAST_BIASES = "InceptionV4/Logits/Logits/biases"


class Inception(ImageClassifier[InceptionParams]):
    class_names: Sequence[str] = ()  # Empty if the data came without names.
    first_label = 0
    frozen_signature = "preprocessed:classify"

    def check(self) -> None:
        if self.mode == EVAL and self.flags.use_data == "real":
            shards.find(str(self.flags.data_dir), "validation")

    def inherited(self) -> dict[str, Any]:
        values = super().inherited()
        if self.checkpoint_path and "num_classes" not in self.saved:  # The original program wrote it.
            shapes = variables.stored_shapes(self.checkpoint_path)
            values["num_classes"] = shapes.get(_LAST_BIASES, [self.flags.num_classes])[0]
        return values

    def from_data(self, settings: InceptionParams) -> dict[str, Any]:
        self.class_names, self.first_label = (
            self.saved.get("class_names", ()),
            self.saved.get("first_label", 0),
        )
        if not settings.data_dir or settings.use_data != "real" or self.mode not in READING_DATA:
            return {}
        # A checkpoint's last layer may be wider than the data needs.
        known = {*self.given, *(["num_classes"] if self.checkpoint_path else [])}
        found = {}
        if info := shards.read_info(settings.data_dir):
            self.class_names, self.first_label = info.class_names, info.first_label
            if self.given.get("num_classes", info.num_labels) < info.num_labels:
                raise UsageError(
                    f"num_classes is {settings.num_classes}, but the labels in {settings.data_dir} go from "
                    f"{info.first_label} to {info.num_labels - 1}. "
                    f"Make it {info.num_labels}, or leave it out."
                )
            found = {"num_classes": info.num_labels, "num_train_images": info.counts.get("train")}
        elif self.trains and not known >= {"num_classes", "num_train_images"}:
            found = sizing.surveyed(settings.data_dir)
        return {name: value for name, value in found.items() if value and name not in known}

    def merge_settings(self) -> InceptionParams:
        fixed = dict(self.given)
        # A batch that has trained on a GPU fits there, and another would shift the learning rate's schedule.
        if (
            "train_batch_size" in self.saved
            and not self.saved.get("use_tpu")
            and not self.device.memory_bytes()
        ):
            fixed.setdefault("train_batch_size", self.saved["train_batch_size"])
        return sizing.with_fitting_batches(super().merge_settings(), fixed, self.device)

    def settings_to_save(self) -> dict[str, Any]:
        names = {"class_names": self.class_names, "first_label": self.first_label} if self.class_names else {}
        return {**super().settings_to_save(), **names}

    def fixed_settings(self) -> Collection[str]:
        return (*super().fixed_settings(), "class_names", "first_label")

    def make_estimator(self) -> Any:
        settings = self.settings
        config = self.run_config(
            save_checkpoints_secs=settings.save_checkpoints_secs,
            save_summary_steps=settings.save_summary_steps,
            session_config=tf.ConfigProto(
                allow_soft_placement=True, log_device_placement=settings.log_device_placement
            ),
            tpu_config=tf.estimator.tpu.TPUConfig(
                iterations_per_loop=settings.iterations,
                num_shards=settings.num_shards,
                per_host_input_for_training=self._input_mode(),
            ),
        )
        return tf.estimator.tpu.TPUEstimator(
            inception_model_fn,
            config=config,
            params=vars(settings).copy(),
            use_tpu=self.device.use_tpu,
            train_batch_size=settings.train_batch_size,
            eval_batch_size=settings.eval_batch_size,
            predict_batch_size=_PREDICT_BATCH_SIZE,
            batch_axis=settings.batch_axis,
            export_to_tpu=False,
        )

    def _input_mode(self) -> Any:
        """Returns how a TPU is fed. On several hosts, TPUEstimator evaluates only with PER_HOST_V2."""
        is_per_host, device = self.settings.per_host_input_for_training, self.device
        if self.mode == TRAIN or not device.use_tpu or device.is_described or device.tpu_size.hosts == 1:
            return is_per_host
        if self.trains and not is_per_host:
            raise UsageError(
                f"The TPU has {device.tpu_size.hosts} hosts, where evaluation needs "
                "--per_host_input_for_training. Turn it on, or use --mode=train."
            )
        return tf.estimator.tpu.InputPipelineConfig.PER_HOST_V2

    def training(self) -> estimators.Training:
        return estimators.Training(self._pipeline(is_training=True).input_fn, self.settings.train_steps)

    def evaluations(self) -> list[estimators.Evaluation]:
        settings, pipeline = self.settings, self._pipeline(is_training=False)
        data = {"sizes": [shard.size for shard in pipeline.shards]} if settings.use_data == "real" else {}
        if not settings.use_tpu:
            return [estimators.Evaluation(pipeline.input_fn, settings=data)]
        size = settings.eval_total_size or (
            shards.count(pipeline.shards) if settings.use_data == "real" else IMAGENET_EVAL_IMAGES
        )
        return [
            estimators.Evaluation(
                pipeline.input_fn, math.ceil(size / settings.eval_batch_size), settings=data
            )
        ]

    def _pipeline(self, is_training: bool) -> imagenet.InputPipeline:
        """Returns a split's input pipeline, whose first records have been checked."""
        pipeline = imagenet.InputPipeline(is_training=is_training, data_dir=self.settings.data_dir)
        pipeline.check(vars(self.settings))
        return pipeline

    def has_class_names(self) -> bool:
        return bool(self.class_names)

    def label_names(self) -> list[str | None]:
        if not self.class_names:
            return [str(label) for label in range(self.settings.num_classes)]
        names = dict(enumerate(self.class_names, self.first_label))
        return [names.get(label) for label in range(self.settings.num_classes)]

    def images_input_fn(self, paths: Sequence[str]) -> Callable[..., Any]:
        return imagenet.encoded_images_input_fn(lambda: (image_files.read_jpeg(path).data for path in paths))

    def serving_input_fn(self) -> Any:
        return imagenet.image_serving_input_fn(vars(self.settings))
