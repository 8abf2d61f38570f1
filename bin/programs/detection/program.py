"""The detection commands as a `Program`: hands `model_lib`'s estimator and inputs to the shared loops."""

import dataclasses
import functools
import os
from collections.abc import Collection
from typing import Any

import tensorflow.compat.v1 as tf

import estimators
from bin.common.command_line import CommandLine
from bin.common.program import Program
from bin.programs.detection import trained_settings
from bin.programs.detection.planning import Plan
from estimators import files
from estimators.console import log
from estimators.distributed import cluster
from input_pipelines.detection import checking
from model_fns.object_detection import model_hparams, model_lib
from params import label_map
from params.detection import pipeline

VALIDATION_DATA, TRAINING_DATA = "validation_data", "training_data"

_ENDLESS = 2**31 - 1  # Summaries count steps in 32 bits.
_BATCH_SIZE_IN_CONFIG = "batch_size_in_config"  # Saved beside the one that --train_batch_size gave.


class Detection(Program[Any]):
    """What `model_tpu_main` runs. Its estimator is a TPUEstimator, on any device."""

    def __init__(self, command_line: CommandLine[Any], plan: Plan) -> None:
        super().__init__(command_line, plan.model_dir)
        self.plan = plan

    def check(self) -> None:
        for reader in self.plan.readers:
            checking.quick_check(
                reader.tf_record_input_reader.input_path,
                label_map.load(reader.label_map_path) if reader.label_map_path else None,
                self.plan.pipeline.model.num_classes,
                self.flags.skip_bad_records,
                reader.loaded_mask_type,
            )

    def inherited(self) -> dict[str, Any]:
        """Lets an edit of the config's batch size win over the flag of an earlier run."""
        in_config = self.plan.batch_size_in_config
        if self.saved.get(_BATCH_SIZE_IN_CONFIG, in_config) != in_config:
            self.saved = {**self.saved, "train_batch_size": None}
        return super().inherited()

    def merge_settings(self) -> Any:
        settings = super().merge_settings()
        self.plan = self.plan.with_flags(settings)
        return settings

    def settings_to_save(self) -> dict[str, Any]:
        settings = {**dataclasses.asdict(self.settings), **pipeline.flattened(self.plan.configs)}
        settings[_BATCH_SIZE_IN_CONFIG] = self.plan.batch_size_in_config
        if path := self.plan.pipeline.train_input_reader.label_map_path:
            settings[trained_settings.LABEL_MAP] = label_map.load(path).categories
        return settings

    def fixed_settings(self) -> Collection[str]:
        return trained_settings.fixed(self.settings_to_save())

    def check_against_checkpoint(self) -> None:
        if self.trains:
            super().check_against_checkpoint()
        else:
            labels = pipeline.eval_label_map_path(self.plan.pipeline)
            trained_settings.check_against(self.run_dir, self.plan.configs, labels)

    def tpu_config(self) -> Any:
        return tf.estimator.tpu.TPUConfig(self.settings.iterations_per_loop, self.settings.num_shards)

    @functools.cached_property
    def parts(self) -> dict[str, Any]:
        """The estimator and its input functions."""
        settings, tpu_config = self.settings, self.tpu_config()
        return model_lib.create_estimator_and_inputs(
            self.run_config(
                tpu_config=tpu_config,
                save_checkpoints_secs=settings.save_checkpoints_secs,
                evaluation_master="",  # The metrics are Python, so they run in this process.
            ),
            hparams=model_hparams.create_hparams(f"load_pretrained={settings.load_pretrained}"),
            pipeline_config_path=settings.pipeline_config_path,
            config_override=settings.config_override,
            sample_1_of_n_eval_examples=settings.sample_1_of_n_eval_examples,
            sample_1_of_n_eval_on_train_examples=settings.sample_1_of_n_eval_on_train_examples,
            use_tpu_estimator=tpu_config is not None,
            use_tpu=self.device.use_tpu,
            num_shards=tpu_config.num_shards if tpu_config else 1,
            # The model's fields are there for the message about a checkpoint that does not fit.
            params={
                "skip_bad_records": settings.skip_bad_records,
                **trained_settings.of_model(self.plan.configs),
            },
            **self.plan.edits,
        )

    def make_estimator(self) -> Any:
        return self.parts["estimator"]

    def last_step(self) -> int | None:
        return self.parts["train_steps"]

    def training(self) -> estimators.Training:
        if self.last_step() is None:
            log.info("The config has no num_steps, so training goes on until it is stopped.")
        self._warn_of_memory()
        batch_size = self.plan.pipeline.train_config.batch_size
        own_batch = {"batch_size": cluster.share_of_batch(batch_size)}
        return estimators.Training(
            lambda params: self.parts["train_input_fn"]({**own_batch, **params}),
            self.last_step() or _ENDLESS,
            batch_size=batch_size,
        )

    def _warn_of_memory(self) -> None:
        """The samples' batches were sized for a TPU, and a process that runs out of memory is just killed."""
        batch_size, memory = self.plan.pipeline.train_config.batch_size, self.device.memory_bytes()
        needed = self.plan.pipeline.least_training_bytes
        if memory and needed > memory:
            log.warning(
                "A batch of %d needs over %.0f GB of memory, and there are %.0f. Lower --train_batch_size.",
                batch_size,
                needed / 1e9,
                memory / 1e9,
            )

    def on_start(self) -> None:
        model_lib.save_config(self.plan.configs, self.model_dir, self.settings.pipeline_config_path)

    def evaluation_names(self) -> tuple[str | None, str | None]:
        """Returns the names of the results on the validation data and on the training data."""
        return VALIDATION_DATA, TRAINING_DATA

    def evaluations(self) -> list[estimators.Evaluation]:
        validation_name, training_name = self.evaluation_names()
        inputs = []
        if self.plan.on_validation_data:
            inputs.append((self.parts["eval_input_fns"][0], validation_name))
        if self.plan.on_training_data:
            inputs.append((self.parts["eval_on_train_input_fn"], training_name))
        evaluations = [
            model_lib.evaluation_of(fn, name, self.settings.max_eval_retries) for fn, name in inputs
        ]
        return [dataclasses.replace(each, steps=self.settings.num_eval_steps) for each in evaluations]


class LocalDetection(Detection):
    """What `model_main` runs: a plain Estimator, the original's names for the results, and a final export."""

    _has_trained = False

    def tpu_config(self) -> None:
        return None

    def evaluation_names(self) -> tuple[str | None, str | None]:
        if self.trains:
            return "0", TRAINING_DATA  # The original numbers its eval specs.
        return (None, None) if self.settings.run_once else super().evaluation_names()

    def on_start(self) -> None:
        super().on_start()
        self._has_trained = True

    def on_finish(self) -> None:
        export_dir = os.path.join(self.model_dir, "export", "Servo")
        is_exported = any(name.isdigit() for name in files.names_in(export_dir))
        if self.trains and (self._has_trained or not is_exported):
            self.export(export_dir)

    def export(self, export_dir: str) -> None:
        names = trained_settings.trained_classes(self.model_dir)
        extra_files = {label_map.FILE_NAME: label_map.to_text(names)} if names else None
        estimators.export(self.estimator, export_dir, self.parts["predict_input_fn"], extra_files=extra_files)
