"""L2TL's two commands as a `Program`: joint training, and training on one data set."""

import dataclasses
import functools
import math
import os
from collections.abc import Collection, Mapping
from typing import Any

import tensorflow.compat.v1 as tf

import estimators
from bin.common.program import Program
from bin.programs.l2tl import class_weights, evidence, idle_settings, warm_starting
from estimators import UsageError, checkpoints
from estimators.console import log
from input_pipelines.l2tl import datasets, inputs
from input_pipelines.l2tl.datasets import DataSet
from input_pipelines.tfrecord import shards
from model_fns import resnet_l2tl
from params import resnet_params
from params.l2tl import (
    MUTUAL_INFORMATION,
    WEIGHTS,
    FinetuneParams,
    JointParams,
    SharedParams,
    num_classes_map,
    settings_of,
)

# The published batches were sized for TPUs.
_RESNET_BATCHES_OFF_TPU = {"train_batch_size": 16, "target_batch_size": 16, "eval_batch_size": 32}


class L2tl(Program[SharedParams]):
    target: DataSet
    source: DataSet | None = None  # Only joint training has one.

    @property
    def _batch_setting(self) -> str:
        return "train_batch_size" if isinstance(self.flags, JointParams) else "target_batch_size"

    def run(self) -> None:
        if self.mode != WEIGHTS:
            super().run()
            return
        self.find_checkpoint()
        print(class_weights.as_text(class_weights.write(str(self.checkpoint_path), self.model_dir)))
        log.info("%s", evidence.verdict(str(self.checkpoint_path)))

    def settings_from(self, values: Mapping[str, Any]) -> SharedParams:
        return settings_of(type(self.flags), values)

    def device_defaults(self) -> dict[str, Any]:
        values = super().device_defaults()
        if self.device.use_tpu:
            return values
        if self.given.get("precision") == "bfloat16":
            log.warning("precision=bfloat16 applies on a TPU only; using float32.")
        values.update(transpose_input=False, precision="float32")
        if self.given.get("model_type", self.saved.get("model_type")) != "small":
            values.update(
                {name: _RESNET_BATCHES_OFF_TPU[name] for name in (self._batch_setting, "eval_batch_size")}
            )
            if self.trains and (name := self._batch_setting) not in {*self.given, *self.saved}:
                log.info("Off a TPU the batch size is %d, unless you give --%s.", values[name], name)
        return values

    def from_data(self, settings: SharedParams) -> dict[str, Any]:
        idle_settings.refuse_other_networks(self.given, settings)
        self.target = datasets.find(settings, "target_dataset")
        trained = None if settings.cls_dense_name else self.saved.get("target_num_classes")
        count = self._num_classes(self.target, "target_num_classes", trained)
        count = (
            count or num_classes_map.get(settings.target_dataset) or trained or self.target.count_classes()
        )
        found = {"target_num_classes": count or settings.target_classes}
        if not settings.is_small and (first_weights := self._first_weights(settings)):
            found |= warm_starting.resnet_of(first_weights, self.given)
        if isinstance(settings, JointParams) and self.trains:
            self.source = datasets.find(settings, "source_dataset")
            trained = self.saved.get("src_num_classes")
            count = self._num_classes(self.source, "src_num_classes", trained)
            found["src_num_classes"] = count or trained or settings.src_num_classes
            if self.source.folder == self.target.folder and self.source.class_names:
                log.warning("The source and the target are the same data set, %s.", self.source.folder)
            idle_settings.warn_in_joint_training(self.given, settings)
        return found

    def _first_weights(self, settings: SharedParams) -> str | None:
        if self.checkpoint_path or not (self.trains and settings.warm_start_ckpt_path):
            return self.checkpoint_path
        return checkpoints.resolve(settings.warm_start_ckpt_path, "warm_start_ckpt_path").path

    def _num_classes(self, data: DataSet, setting: str, trained: int | None) -> int | None:
        """Returns the width of a head. One that was trained wider than the data's classes stays so."""
        given, named = self.given.get(setting), len(data.class_names)
        if (given or named) < named:
            raise UsageError(f"{setting} is {given}, but {data.folder} has {named} classes. Leave it out.")
        return given or (max(named, trained or 0) if named else None)

    def merge_settings(self) -> SharedParams:
        settings = super().merge_settings()
        if num_classes_map.get(settings.target_dataset) in (None, settings.target_num_classes):
            return settings
        # As a path, the name no longer stands for the listed data set and its number of classes.
        return dataclasses.replace(settings, target_dataset=os.path.join(".", settings.target_dataset))

    def settings_to_save(self) -> dict[str, Any]:
        saved = {name: value for name, value in vars(self.settings).items() if value is not None}
        for role, data in (("source", self.source), ("target", self.target)):
            if data and data.class_names:
                saved[f"{role}_class_names"] = data.class_names
            if data:
                saved[f"{role}_first_label"] = data.first_label
        if self.source and getattr(self.settings, "reward", None) == MUTUAL_INFORMATION:
            saved[evidence.REWARD_IMAGES] = self._num_reward_images
        return saved

    @functools.cached_property
    def _num_reward_images(self) -> int:
        name = self.target.joint_split_names()[1]
        return shards.count(list(self.target.split(name, self.settings.target_classes, self.settings).shards))

    def fixed_settings(self) -> Collection[str]:
        return (*super().fixed_settings(), "source_class_names", "target_class_names")

    def check_against_checkpoint(self) -> None:
        if not self.settings.cls_dense_name:  # Another head is scored on other classes.
            super().check_against_checkpoint()

    def steps_per_eval(self) -> int:
        return self.settings.steps_per_eval

    def make_estimator(self) -> Any:
        settings = self.settings
        config = self.run_config(
            master=settings.master or None,
            save_checkpoints_steps=settings.save_checkpoints_steps,
            log_step_count_steps=settings.log_step_count_steps,
            tpu_config=tf.estimator.tpu.TPUConfig(
                # TPUEstimator divides log_step_count_steps by this, even where a run is one step.
                iterations_per_loop=settings.iterations_per_loop if self.device.use_tpu else 1,
                num_shards=settings.num_cores,
                # Each core gets batches of its own; a flattened one could not be cut up.
                per_host_input_for_training=tf.estimator.tpu.InputPipelineConfig.PER_HOST_V2,
            ),
        )
        return tf.estimator.tpu.TPUEstimator(
            resnet_l2tl.train_model_fn
            if isinstance(settings, JointParams)
            else resnet_l2tl.get_model_fn(config),
            config=config,
            params=vars(settings).copy(),
            use_tpu=self.device.use_tpu,
            train_batch_size=getattr(settings, self._batch_setting),
            eval_batch_size=settings.eval_batch_size,
            export_to_tpu=False,
        )

    def training(self) -> estimators.Training:
        settings = self.settings
        return estimators.Training(
            self._training_input(),
            settings.train_steps,
            warm_start=None
            if self.checkpoint_path
            else warm_starting.plan(settings, self.source, self.target),
            save_in_background=settings.use_async_checkpointing,
        )

    def _training_input(self) -> inputs.InputFn:
        settings, source, target = self.settings, self.source, self.target
        classes, subset = settings.target_classes, settings.subset_example_per_class
        if isinstance(settings, FinetuneParams):
            return inputs.finetuning(
                target.split(settings.dataset_split, classes, settings, subset), settings
            )
        assert source
        assert isinstance(settings, JointParams)
        to_learn, to_reward = target.joint_split_names()
        return inputs.joint(
            source.split("train", settings.src_num_classes, settings),
            target.split(to_learn, classes, settings, subset),
            target.split(to_reward, classes, settings),
            settings,
        )

    def evaluations(self) -> list[estimators.Evaluation]:
        settings, target = self.settings, self.target
        split_name = settings.eval_split or next(filter(target.has, ("test", "validation")), None)
        if split_name is None:
            raise UsageError(
                f"{target.folder} has no test-* or validation-* shards to score. "
                "Give --eval_split, or use --mode=train."
            )
        split = target.split(split_name, settings.target_classes, settings)
        steps = None
        if settings.use_tpu:
            size = shards.count(list(split.shards)) if split.shards else inputs.BLANK_EVAL_IMAGES
            steps = math.ceil(size / settings.eval_batch_size)
        # Anything but the usual score is recorded under a name, so that the two are never confused.
        name = "_".join(filter(None, (settings.eval_split, settings.cls_dense_name))) or None
        data = {"folder": target.folder, "split": split_name, "sizes": [shard.size for shard in split.shards]}
        return [estimators.Evaluation(inputs.evaluation(split, settings), steps, name, settings=data)]

    def on_start(self) -> None:
        """Writes the original's `params.yaml`."""
        saved = self.settings_to_save()
        params = {name: saved[name] for name in resnet_params.DEFAULTS if name in saved}
        resnet_params.log_hparams_to_model_dir(params, self.model_dir)

    def on_finish(self) -> None:
        if self.source:
            class_weights.announce(checkpoints.resolve(self.model_dir, "model_dir").path, self.model_dir)
