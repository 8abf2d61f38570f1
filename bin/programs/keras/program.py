"""Keras fine-tuning as a `Program`. Its model's settings come from a YAML file, not from flags."""

import dataclasses
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import tensorflow as tf

import estimators
from bin.common.classifier import ImageClassifier
from bin.common.command_line import CommandLine
from bin.programs.keras import resolving
from estimators import UsageError, files
from estimators.compat import internals
from estimators.console import log
from estimators.distributed import cluster
from input_pipelines.images.splits import TRAIN, VALIDATION
from input_pipelines.keras_finetune import sources
from input_pipelines.keras_finetune.batches import Reader, serving_input_fn
from model_fns import keras_finetune
from model_fns.keras_finetune import weight_files
from params import keras_config
from params.keras_finetune import FinetuneFlags

_SUMMARY_STEPS = 100


class KerasFinetuning(ImageClassifier[FinetuneFlags]):
    resolved: resolving.Resolved
    reader: Reader

    def __init__(self, command_line: CommandLine[FinetuneFlags], keys: Mapping[str, Any]) -> None:
        """`keys` are the YAML file's settings, by their dotted names."""
        super().__init__(command_line, f"train_{keys['model.name']}" if keys.get("model.name") else "")
        self._keys = keys

    def check(self) -> None:
        if path := self.flags.save_backbone:
            files.check_can_create(os.path.dirname(path) or ".", "The folder of save_backbone")
            if files.gfile.isdir(path):
                raise UsageError(f"save_backbone is {path}, which is a directory. Give a file name.")
            if os.path.realpath(path) == os.path.realpath(self._keys.get("model.weights", "")):
                raise UsageError(
                    f"save_backbone is {path}, the file of the first weights. Give another name."
                )

    def merge_settings(self) -> FinetuneFlags:
        resolved = resolving.resolve(self.flags, self._keys, self.run_dir if self.checkpoint_path else None)
        train = resolved.config.train
        self.resolved = resolved
        self.reader = Reader(
            resolved.input_shape,
            resolved.num_classes,
            train.batch_size,
            train.shuffle_buffer_size,
            self.flags.skip_bad_records,
        )
        return super().merge_settings()

    def prepare(self) -> None:
        super().prepare()
        for split in self.resolved.splits.values():
            self.reader.check(split)

    def settings_to_save(self) -> dict[str, Any]:
        kept = {
            name: getattr(self.settings, name) for name in ("keep_checkpoint_max", "keep_best_checkpoint")
        }
        return {**self.resolved.config.to_keys(), **kept}

    def fixed_settings(self) -> Collection[str]:
        return keras_config.FIXED_KEYS

    def last_step(self) -> int | None:
        return self.resolved.max_steps or None

    def steps_per_eval(self) -> int:
        return self.resolved.steps_per_epoch

    def make_estimator(self) -> Any:
        resolved, config = self.resolved, self.resolved.config
        keep = self.settings.keep_checkpoint_max
        run_config = self.run_config(
            save_checkpoints_steps=max(resolved.steps_per_epoch, 1),
            keep_checkpoint_max=config.train.num_epochs if keep is None else keep,
            save_summary_steps=min(max(resolved.steps_per_epoch, 1), _SUMMARY_STEPS),
        )
        if self.flags.random_seed is not None:
            internals.seed_keras(self.flags.random_seed)
        rate, head = config.learning_rate, config.classification
        model = keras_finetune.assemble_gpus(
            # A checkpoint replaces the initial weights, so they need not be fetched again.
            self._constructor(None if self.checkpoint_path else config.model.weights),
            keras_finetune.Classifier(
                resolved.num_classes, head.classification_layers, head.classification_type
            ),
            config.train.optimizer_noun,
            keras_finetune.StaircaseDecay(rate.initial, max(resolved.decay_steps, 1), rate.decay_factor),
        )
        return keras_finetune.model_to_estimator(model, config=run_config)

    def _constructor(self, weights: str | None) -> keras_finetune.ModelConstructor:
        # Keras numbers unnamed layers throughout a process, and their names are the checkpoint's keys.
        tf.keras.backend.reset_uids()
        model = self.resolved.config.model
        return keras_finetune.ModelConstructor(
            model.name,
            self.resolved.input_shape,
            weights=weights,
            preprocess_input=model.preprocess_input,
            batch_norm_momentum=model.batch_norm_momentum,
        )

    def training(self) -> estimators.Training:
        resolved, config, rate = self.resolved, self.resolved.config, self.resolved.config.learning_rate
        log.info(
            f"{config.dataset.num_samples} examples of {resolved.num_classes} classes: "
            f"{config.train.num_epochs} epochs of {resolved.steps_per_epoch} steps. The learning rate is "
            f"{rate.initial:g}, times {rate.decay_factor:g} every {resolved.decay_steps} steps."
        )
        reader = dataclasses.replace(self.reader, batch_size=cluster.share_of_batch(self.reader.batch_size))
        return estimators.Training(
            lambda: reader.batches(resolved.splits[TRAIN], is_training=True),
            resolved.max_steps,
            batch_size=config.train.batch_size,
        )

    def evaluations(self) -> list[estimators.Evaluation]:
        split = self.resolved.splits[VALIDATION]
        data = {"data": sources.digest(split)}
        return [estimators.Evaluation(lambda: self.reader.batches(split, is_training=False), settings=data)]

    def label_names(self) -> list[str]:
        return self.resolved.label_names()

    def images_input_fn(self, paths: Sequence[str]) -> Callable[..., Any]:
        return lambda: self.reader.images(paths)

    def serving_input_fn(self) -> Any:
        return serving_input_fn(self.resolved.input_shape)

    def on_finish(self) -> None:
        if path := self.flags.save_backbone:
            constructor = self._constructor(self.flags.checkpoint_path or self.model_dir)
            constructor.construct()
            weight_files.save(constructor.backbone, path)
            log.info("Saved the backbone to %s", path)
