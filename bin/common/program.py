"""The interface between a model and a command: what every Estimator program does in each mode."""

import abc
import dataclasses
import functools
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Generic, TypeVar

import tensorflow.compat.v1 as tf

import estimators
from bin.common.command_line import CommandLine, check_batches_divide
from estimators import Evaluation, Training, UsageError, checkpoints, files
from estimators.checkpoints import frozen_graphs, saved_settings
from estimators.console import log
from params.common import EVAL, EXPORT, PREDICT, TRAIN, TRAINING
from params.fields import checked, field_named, fields_of

Settings = TypeVar("Settings")


class Program(abc.ABC, Generic[Settings]):
    """Joins a model to its inputs. A subclass gives `make_estimator`, `training` and `evaluations`.

    `run` finds the checkpoint, merges the settings, runs the mode and exports. It reads the flags of
    `params.common.ProgramParams` by name or alias, and does without those that a program lacks.

    Attributes:
        flags: The given flags over the declared defaults.
        given: Only the settings that the user gave.
        checkpoint_path: The checkpoint that the mode starts from; None for a new run.
        saved: The settings that this checkpoint was trained with; empty if they are unknown.
        settings: The merged settings. They are set before any of the three required methods is called.
    """

    settings: Settings

    def __init__(self, command_line: CommandLine[Settings], default_model_dir: str = "") -> None:
        self.flags, self.given, self.device = command_line.flags, command_line.given, command_line.device
        self.settings = self.flags
        self.mode: str = self._setting("mode")
        self.trains = self.mode in TRAINING
        self.checkpoint_path: str | None = None
        self.saved: Mapping[str, Any] = {}
        self._default_model_dir = default_model_dir

    # What a program must give.

    @abc.abstractmethod
    def make_estimator(self) -> Any:
        """Returns the Estimator, whose config comes from `run_config`. It is called once."""

    @abc.abstractmethod
    def training(self) -> Training:
        """Returns what to train on. `run` adds the settings to save, and `--warm_start_from`."""

    @abc.abstractmethod
    def evaluations(self) -> Sequence[Evaluation]:
        """Returns what to score. The first one picks the best checkpoint, if the user asks for that."""

    # What a program may give.

    def check(self) -> None:
        """Refuses what can be known to be wrong before an evaluator waits for its first checkpoint."""

    def device_defaults(self) -> dict[str, Any]:
        """Returns defaults that suit the device better than the declared ones."""
        return {}

    def from_data(self, settings: Settings) -> dict[str, Any]:
        """Returns settings that the data gives, such as the number of classes. `settings` has all others."""
        return {}

    def settings_to_save(self) -> dict[str, Any]:
        """Returns the content of `settings.json`."""
        return dict(vars(self.settings))

    def fixed_settings(self) -> Collection[str]:
        """Returns the keys of `settings_to_save` that may not change once there is a checkpoint."""
        return self._names(lambda rules: rules.resume == "fixed")

    def last_step(self) -> int | None:
        """Returns the step at which an evaluator stops following the trainer."""
        return self._setting("train_steps")

    def steps_per_eval(self) -> int | None:
        return self._setting("train_steps_per_eval")

    def predict(self) -> None:
        """Runs predict mode. A program whose `mode` has that choice overrides it."""
        raise NotImplementedError

    def export(self, export_dir: str) -> None:
        """Writes a SavedModel, on the chief. A program that has `--export_dir` overrides it."""
        raise NotImplementedError

    def on_start(self) -> None:
        """Writes extra files, on the chief, once every check has passed and there is a step to train."""

    def on_finish(self) -> None:
        """Writes extra files, on the chief, after any mode has ended well."""

    # What a program gets.

    @property
    def run_dir(self) -> str:
        """The directory of the checkpoint, which `--checkpoint_path` may put outside `model_dir`."""
        return (os.path.dirname(self.checkpoint_path) or ".") if self.checkpoint_path else self.model_dir

    @property
    def model_dir(self) -> str:
        """Where checkpoints and results go."""
        if self._setting("checkpoint_path") and not self._setting("model_dir"):
            return self.run_dir if self.checkpoint_path else ""
        return self._setting("model_dir") or self._default_model_dir

    @functools.cached_property
    def estimator(self) -> Any:
        return self.make_estimator()

    def run_config(self, **options: Any) -> Any:
        """Returns the device's RunConfig, with the directory, the seed and the checkpoints to keep."""
        common = {
            "model_dir": self.model_dir,
            "tf_random_seed": self._setting("random_seed"),
            "keep_checkpoint_max": self._setting("keep_checkpoint_max"),
        }
        return self.device.run_config(**{**common, **options})

    def run(self) -> None:
        self.prepare()
        if self.trains:
            self._train()
        elif self.mode == EVAL:
            self._evaluate()
        elif self.mode == PREDICT:
            self.predict()
        if self.estimator.config.is_chief and not self.device.is_described:
            if export_dir := self._setting("export_dir"):
                self.export(export_dir)
            self.on_finish()

    def prepare(self) -> None:
        """Makes the checks, finds the checkpoint and merges the settings. It writes nothing."""
        if export_dir := self._setting("export_dir"):
            files.check_can_create(export_dir, "export_dir")
        if self.model_dir:
            self._check_model_dir()
        self.check()
        self.find_checkpoint()
        self._check_model_dir()
        self.settings = self.merge_settings()
        if self.device.use_tpu:
            check_batches_divide(self.settings, vars(self.settings))
        if self.checkpoint_path:
            self.check_against_checkpoint()

    def find_checkpoint(self) -> None:
        """Sets `checkpoint_path` and `saved`. A model's settings come with them, so an evaluator waits."""
        source = self._first_given("checkpoint_path", "checkpoint_dir") or "model_dir"
        location = self._setting(source) or self.model_dir
        if self.trains:
            newest = checkpoints.newest_intact(location, warn=False)  # The training loop warns.
            self.checkpoint_path = newest.path if newest else None
        elif self._follows_trainer():
            self.checkpoint_path = estimators.wait_for_checkpoint(location, self._setting("eval_timeout"))
        else:
            self.checkpoint_path = checkpoints.resolve(location, source).path
        if self.checkpoint_path:
            self.saved = saved_settings.load_settings(self.run_dir)
        elif warm_start := self._first_given("warm_start_from"):
            frozen_graphs.resolve(self._setting(warm_start), warm_start)

    def merge_settings(self) -> Settings:
        """Flags win over the data, the data over the checkpoint's settings, and those over the defaults."""
        values = {**self.device_defaults(), **self.inherited(), **self.given}
        if "use_tpu" in vars(self.flags):
            values["use_tpu"] = self.device.use_tpu
        values.update(self._tpu_cores())
        found = self.from_data(self.settings_from(values))
        return self.settings_from({**values, **{k: v for k, v in found.items() if k not in self.given}})

    def settings_from(self, values: Mapping[str, Any]) -> Settings:
        return type(self.flags)(**values)

    def inherited(self) -> dict[str, Any]:
        """Returns the checkpoint's settings that this mode takes over, and logs those that are unusual."""
        kinds = ("fixed", "always", "in_training" if self.trains else f"in_{self.mode}")
        names = [name for name in self._names(lambda rules: rules.resume in kinds) if name in self.saved]
        values = checked(
            type(self.flags), {name: self.saved[name] for name in names if name not in self.given}
        )
        # A fixed setting, such as the type of network, may bring defaults of its own.
        fixed = {
            name: values[name]
            for name in self._names(lambda rules: rules.resume == "fixed")
            if name in values
        }
        usual = {
            **vars(self.settings_from({**fixed, **self.given})),
            **{k: vars(self.flags)[k] for k in fixed},
        }
        if unusual := [f"{name}={value}" for name, value in values.items() if value != usual[name]]:
            log.info("As the checkpoint was trained: %s.", ", ".join(unusual))
        return values

    def check_against_checkpoint(self) -> None:
        saved_settings.refuse_changes(self.run_dir, self.settings_to_save(), self.fixed_settings())

    def _tpu_cores(self) -> dict[str, int]:
        """Returns the setting for the number of cores, as the TPU reports it."""
        field = field_named(type(self.flags), "num_shards")
        if not field or not self.device.use_tpu or self.device.is_described:
            return {}
        cores = self.device.tpu_size.cores
        if self.given.get(field.name, cores) != cores:
            raise UsageError(
                f"{field.name} is {self.given[field.name]}, but the TPU has {cores} cores. Leave it out."
            )
        return {field.name: cores}

    def _check_model_dir(self) -> None:
        if self.mode not in (PREDICT, EXPORT):
            checkpoints.refuse_wildcards(self.model_dir, "model_dir")
            files.check_can_create(self.model_dir, "model_dir")

    def _first_given(self, *names: str) -> str | None:
        """Returns this program's own name for the first of these flags that has a value."""
        fields = (field_named(type(self.flags), name) for name in names)
        return next((field.name for field in fields if field and self._setting(field.name)), None)

    def _follows_trainer(self) -> bool:
        return self.mode == EVAL and not (self._setting("run_once") or self._setting("checkpoint_path"))

    def _train(self) -> None:
        training = self.training()
        evaluations = [] if self.mode == TRAIN else self._evaluations()
        if self.device.is_described:
            estimators.check_tpu(self.estimator, training.input_fn, tpu_name=self.device.tpu_name)
            return
        if not self.device.use_tpu:
            estimators.shard(self.estimator, self._setting("num_replicas"))
        warm_start_from = self._setting("warm_start_from")
        training = dataclasses.replace(
            training,
            hooks=[
                *training.hooks,
                *([_OnStartHook(self.on_start)] if self.estimator.config.is_chief else []),
            ],
            warm_start=training.warm_start
            or (estimators.WarmStart(warm_start_from) if warm_start_from else None),
            settings=self.settings_to_save(),
            fixed_settings=self.fixed_settings(),
        )
        steps_per_eval = self.steps_per_eval() if evaluations else None
        estimators.train_and_evaluate(self.estimator, training, evaluations, steps_per_eval)

    def _evaluate(self) -> None:
        evaluations = self._evaluations()
        every_checkpoint, follows = self._setting("eval_all_checkpoints"), self._follows_trainer()
        if not follows and not every_checkpoint:
            for evaluation in evaluations:
                estimators.evaluate(self.estimator, evaluation, self.checkpoint_path)
            return
        estimators.evaluate_continuously(
            self.estimator,
            evaluations,
            last_step=self.last_step() if follows else None,
            timeout=self._setting("eval_timeout") if follows else 0,
            min_interval=self._setting("min_eval_interval"),
            checkpoint_dir=self.run_dir,
            every_checkpoint=every_checkpoint,
        )

    def _evaluations(self) -> list[Evaluation]:
        decisive = {name: self._setting(name) for name in self._names(lambda rules: rules.affects_metrics)}
        first, *others = [
            dataclasses.replace(evaluation, settings={**decisive, **evaluation.settings})
            for evaluation in self.evaluations()
        ]
        return [dataclasses.replace(first, keep_best=self._setting("keep_best_checkpoint")), *others]

    def _setting(self, name: str) -> Any:
        """Returns a setting by its name or an alias, and None if this program has none by that name."""
        field = field_named(type(self.settings), name)
        return getattr(self.settings, field.name if field else name, None)

    def _names(self, is_wanted: Callable[[Any], bool]) -> list[str]:
        return [name for name, field in fields_of(type(self.flags)).items() if is_wanted(field.rules)]


class _OnStartHook(tf.train.SessionRunHook):
    """Calls `action` when a session exists: every check has passed, and the directory is ours to write to."""

    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def after_create_session(self, session: tf.Session, coord: Any) -> None:
        self._action()
