"""Hands `model_lib`'s estimator and inputs to the shared loops."""

import dataclasses
import os
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

import estimators
from bin.common import device_flags
from bin.programs.detection import trained_settings
from bin.programs.detection.planning import Plan
from estimators import Device, checkpoints, files
from estimators.console import log
from estimators.distributed import cluster
from input_pipelines.detection import checking
from model_fns.object_detection import model_lib
from params import label_map
from params.detection import pipeline

VALIDATION_DATA, TRAINING_DATA = "validation_data", "training_data"

_ENDLESS = 2**31 - 1  # Summaries count steps in 32 bits.


class Job:
    """With a `tpu_config` the estimator is a TPUEstimator, on any device."""

    def __init__(self, plan: Plan, device: Device, tpu_config: Any = None) -> None:
        self._plan, self._flags, self._device = plan, plan.flags, device
        checkpoints.refuse_wildcards(plan.model_dir, "model_dir")
        files.check_can_create(plan.model_dir, "model_dir")
        self._check_records()
        self._parts = model_lib.create_estimator_and_inputs(
            device.run_config(
                tpu_config=tpu_config,
                model_dir=plan.model_dir,
                tf_random_seed=self._flags.random_seed,
                save_checkpoints_secs=self._flags.save_checkpoints_secs,
                evaluation_master="",  # The metrics are Python, so they run in this process.
            ),
            pipeline_config_path=self._flags.pipeline_config_path,
            config_override=self._flags.config_override,
            sample_1_of_n_eval_examples=self._flags.sample_1_of_n_eval_examples,
            sample_1_of_n_eval_on_train_examples=self._flags.sample_1_of_n_eval_on_train_examples,
            use_tpu_estimator=tpu_config is not None,
            use_tpu=device.use_tpu,
            num_shards=tpu_config.num_shards if tpu_config else 1,
            # The model's fields are there for the message about a checkpoint that does not fit.
            params={
                "skip_bad_records": self._flags.skip_bad_records,
                **trained_settings.of_model(plan.configs),
            },
            **plan.edits,
        )
        self._estimator = self._parts["estimator"]

    def _check_records(self) -> None:
        for reader in self._plan.readers:
            checking.quick_check(
                reader.tf_record_input_reader.input_path,
                label_map.load(reader.label_map_path) if reader.label_map_path else None,
                self._plan.pipeline.model.num_classes,
                self._flags.skip_bad_records,
            )

    def train(self, validation_name: str = VALIDATION_DATA) -> bool:
        """Also runs the plan's evaluations. Returns whether there was anything left to train."""
        plan, last_step = self._plan, self._parts["train_steps"]
        if last_step is None:
            log.info("The config has no num_steps, so training goes on until it is stopped.")
        self._warn_of_memory()
        settings = {**dataclasses.asdict(self._flags), **pipeline.flattened(plan.configs)}
        if path := plan.pipeline.train_input_reader.label_map_path:
            settings[trained_settings.LABEL_MAP] = label_map.load(path).categories
        saving = _OnStartHook(
            lambda: model_lib.save_config(plan.configs, plan.model_dir, self._flags.pipeline_config_path)
        )
        own_batch = {"batch_size": cluster.share_of_batch(plan.pipeline.train_config.batch_size)}
        training = estimators.Training(
            lambda params: self._parts["train_input_fn"]({**own_batch, **params}),
            last_step or _ENDLESS,
            hooks=[saving] if self._estimator.config.is_chief else [],
            batch_size=plan.pipeline.train_config.batch_size,
            settings=settings,
            fixed_settings=trained_settings.fixed(settings),
        )
        evaluations = self._evaluations(validation_name, TRAINING_DATA)
        flags = self._flags
        device_flags.train(
            self._estimator, self._device, flags, training, evaluations, flags.train_steps_per_eval
        )
        return saving.has_run

    def _warn_of_memory(self) -> None:
        """The samples' batches were sized for a TPU, and a process that runs out of memory is just killed."""
        batch_size, memory = self._plan.pipeline.train_config.batch_size, self._device.memory_bytes()
        needed = self._plan.pipeline.least_training_bytes
        if memory and needed > memory:
            log.warning(
                "A batch of %d needs over %.0f GB of memory, and there are %.0f. Lower --train_batch_size.",
                *(batch_size, needed / 1e9, memory / 1e9),
            )

    def evaluate(self, checkpoint_dir: str, named: bool = True) -> None:
        """Follows `checkpoint_dir`, or with `run_once` evaluates its newest checkpoint."""
        is_folder = files.gfile.isdir(checkpoint_dir)
        run_dir = checkpoint_dir if is_folder else os.path.dirname(checkpoint_dir) or "."
        if (is_folder or self._flags.run_once) and checkpoints.candidates(run_dir):
            labels = pipeline.eval_label_map_path(self._plan.pipeline)
            trained_settings.check_against(run_dir, self._plan.configs, labels)
        (evaluation,) = self._evaluations(
            VALIDATION_DATA if named else None, TRAINING_DATA if named else None
        )
        if self._flags.run_once:
            setting = "model_dir" if checkpoint_dir == self._plan.model_dir else "checkpoint_dir"
            estimators.evaluate(
                self._estimator, evaluation, checkpoints.resolve(checkpoint_dir, setting).path
            )
            return
        estimators.evaluate_continuously(
            self._estimator,
            [evaluation],
            last_step=self._parts["train_steps"],
            timeout=self._flags.eval_timeout,
            min_interval=self._flags.min_eval_interval,
            checkpoint_dir=checkpoint_dir,
        )

    def _evaluations(
        self, validation_name: str | None, training_name: str | None
    ) -> list[estimators.Evaluation]:
        inputs = (
            [(self._parts["eval_input_fns"][0], validation_name)] if self._plan.on_validation_data else []
        )
        inputs += (
            [(self._parts["eval_on_train_input_fn"], training_name)] if self._plan.on_training_data else []
        )
        return [model_lib.evaluation_of(fn, name, self._flags.max_eval_retries) for fn, name in inputs]

    def export(self, even_if_done: bool) -> None:
        export_dir = os.path.join(self._plan.model_dir, "export", "Servo")
        is_done = any(name.isdigit() for name in files.names_in(export_dir))
        if self._estimator.config.is_chief and (even_if_done or not is_done):
            estimators.export(self._estimator, export_dir, self._parts["predict_input_fn"])


class _OnStartHook(tf.train.SessionRunHook):
    """By the time that a session exists, every check has passed and the directory is ours to write to."""

    def __init__(self, action: Callable[[], None]) -> None:
        self._action, self.has_run = action, False

    def after_create_session(self, session: tf.Session, coord: Any) -> None:
        self._action()
        self.has_run = True
