"""`tf.contrib.learn.Experiment` and `learn_runner`, for a core Estimator on one machine."""

import collections
import inspect
import time
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

_Metrics = dict[str, Any]


def _call_with_known(function: Callable[..., Any], *args: Any, **optional: Any) -> Any:
    """Calls a function with those of the optional arguments that it names."""
    names = inspect.signature(function).parameters
    return function(*args, **{name: value for name, value in optional.items() if name in names})


class ExportStrategy(
    collections.namedtuple("ExportStrategy", "name export_fn strip_default_attrs", defaults=[None])
):
    """A folder name under `export/`, and the function that exports into it."""

    def export(
        self, estimator: Any, export_path: Any, checkpoint_path: str | None = None, eval_result: Any = None
    ) -> Any:
        return _call_with_known(
            self.export_fn,
            estimator,
            export_path,
            checkpoint_path=checkpoint_path,
            eval_result=eval_result,
            strip_default_attrs=self.strip_default_attrs,
        )


def make_export_strategy(
    serving_input_fn: Callable[[], Any],
    default_output_alternative_key: None = None,
    assets_extra: Any = None,
    as_text: bool = False,
    exports_to_keep: int | None = 5,
    strip_default_attrs: bool | None = None,
) -> ExportStrategy:
    """Returns the strategy that exports a SavedModel to `export/Servo`, and keeps the newest ones."""
    if strip_default_attrs is False:
        raise ValueError("strip_default_attrs=False is not supplied: default attributes are always stripped.")
    if default_output_alternative_key is not None:
        raise ValueError("default_output_alternative_key does not apply to a tf.estimator.Estimator.")
    exporter = tf.estimator.LatestExporter("Servo", serving_input_fn, assets_extra, as_text, exports_to_keep)

    def export(estimator: Any, path: Any, checkpoint_path: str | None = None) -> bytes:
        return exporter.export(estimator, path, checkpoint_path, None, False)

    return ExportStrategy(exporter.name, export)


class _AfterSave(tf.train.CheckpointSaverListener):
    def __init__(self, action: Callable[[], Any], every_steps: int) -> None:
        self._action, self._every_steps, self._last_step = action, every_steps, 0

    def after_save(self, session: tf.Session, global_step_value: int) -> None:
        if global_step_value - self._last_step >= self._every_steps:
            self._last_step = global_step_value
            self._action()


class Experiment:
    """An Estimator with its inputs, and the schedules that train, evaluate and export it."""

    def __init__(
        self,
        estimator: Any,
        train_input_fn: Callable[..., Any],
        eval_input_fn: Callable[..., Any],
        eval_metrics: None = None,
        train_steps: int | None = None,
        eval_steps: int | None = 100,
        train_monitors: Sequence[Any] | None = None,
        eval_hooks: Sequence[Any] | None = None,
        local_eval_frequency: int | None = None,
        eval_delay_secs: float = 120,
        continuous_eval_throttle_secs: float = 60,
        min_eval_frequency: int | None = None,
        delay_workers_by_global_step: bool = False,  # One machine has no other workers to delay.
        export_strategies: Any = None,
        train_steps_per_iteration: int | None = None,
        checkpoint_and_export: bool = False,
        saving_listeners: Sequence[Any] | None = None,
        check_interval_secs: float = 5,  # Evaluation follows each save, so nothing is polled.
    ) -> None:
        if eval_metrics is not None:
            raise ValueError(
                "eval_metrics must be None. Return the metrics from the model_fn's eval_metric_ops."
            )
        if estimator.config.cluster_spec and estimator.config.master:
            raise ValueError(
                "Experiment runs on one machine. On a cluster, use tf.estimator.train_and_evaluate."
            )
        self.estimator, self.train_steps, self.eval_steps = estimator, train_steps, eval_steps
        self._train_input_fn, self._eval_input_fn = train_input_fn, eval_input_fn
        self._train_monitors, self._eval_hooks = list(train_monitors or ()), list(eval_hooks or ())
        self._saving_listeners = list(saving_listeners or ())
        self._eval_delay_secs, self._throttle_secs = eval_delay_secs, continuous_eval_throttle_secs
        self._min_eval_frequency = 1 if min_eval_frequency is None else min_eval_frequency
        self._local_eval_frequency, self._checkpoint_and_export = local_eval_frequency, checkpoint_and_export
        self._train_steps_per_iteration = train_steps_per_iteration
        self._export_strategies: tuple[ExportStrategy, ...] = ()
        self.reset_export_strategies(export_strategies)

    def extend_train_hooks(self, additional_hooks: Sequence[Any]) -> None:
        self._train_monitors += additional_hooks

    def reset_export_strategies(self, new_export_strategies: Any = None) -> tuple[ExportStrategy, ...]:
        """Replaces the strategies by one or several, and returns the old ones."""
        old, new = self._export_strategies, new_export_strategies or ()
        self._export_strategies = (new,) if isinstance(new, ExportStrategy) else tuple(new)
        return old

    def train(self, delay_secs: float | None = None) -> Any:
        """Trains up to `train_steps`."""
        time.sleep(delay_secs or 0)
        return self._train(max_steps=self.train_steps)

    def evaluate(self, delay_secs: float | None = None, name: str | None = None) -> _Metrics:
        """Waits `eval_delay_secs`, and evaluates the newest checkpoint."""
        self._wait_to_evaluate(delay_secs)
        return self._evaluate(name or "one_pass")

    def train_and_evaluate(self) -> tuple[_Metrics, list[Any]]:
        """Trains, and evaluates checkpoints on the way. Returns the last metrics and exports."""
        return self._train_and_evaluate(self._min_eval_frequency)

    def local_run(self) -> tuple[_Metrics, list[Any]]:
        """Runs `train_and_evaluate` with `local_eval_frequency`."""
        return self._train_and_evaluate(self._local_eval_frequency)

    def continuous_train_and_eval(self, continuous_eval_predicate_fn: Any = None) -> tuple[Any, Any]:
        """Trains and evaluates by turns, until `train_steps` or until the predicate is false."""
        steps = self._train_steps_per_iteration or (
            max(self.train_steps // 10, 1) if self.train_steps else 1000
        )
        metrics = exports = checkpoint = None
        while self._goes_on(continuous_eval_predicate_fn, metrics, checkpoint):
            self._train(steps=steps)
            checkpoint = self.estimator.latest_checkpoint()
            metrics, exports = self._evaluate_and_export("one_pass")
        return metrics, exports

    def continuous_eval(
        self,
        delay_secs: float | None = None,
        throttle_delay_secs: float | None = None,
        evaluate_checkpoint_only_once: bool = True,
        continuous_eval_predicate_fn: Any = None,
        name: str = "continuous",
    ) -> None:
        """Evaluates and exports each new checkpoint, until `train_steps` or until the predicate is false."""
        self._follow(
            lambda checkpoint: self._evaluate_and_export(name, checkpoint)[0],
            delay_secs,
            throttle_delay_secs,
            continuous_eval_predicate_fn,
            evaluate_checkpoint_only_once,
        )

    def continuous_eval_on_train_data(
        self,
        delay_secs: float | None = None,
        throttle_delay_secs: float | None = None,
        continuous_eval_predicate_fn: Any = None,
        name: str = "continuous_on_train_data",
    ) -> None:
        """Evaluates each new checkpoint on the training input."""
        self._follow(
            lambda checkpoint: self._evaluate(name, checkpoint, self._train_input_fn),
            delay_secs,
            throttle_delay_secs,
            continuous_eval_predicate_fn,
        )

    def test(self) -> _Metrics:
        """Trains one step, evaluates one step, and exports."""
        self._train(steps=1)
        metrics = self.estimator.evaluate(self._eval_input_fn, 1, name="one_pass")
        self._export(metrics, None)
        return metrics

    def _train(self, *listeners: Any, **limit: Any) -> Any:
        return self.estimator.train(
            self._train_input_fn,
            hooks=self._train_monitors,
            saving_listeners=[*self._saving_listeners, *listeners],
            **limit,
        )

    def _evaluate(self, name: str | None, checkpoint: str | None = None, input_fn: Any = None) -> _Metrics:
        input_fn = input_fn or self._eval_input_fn
        return self.estimator.evaluate(input_fn, self.eval_steps, self._eval_hooks, checkpoint, name)

    def _export(self, metrics: _Metrics, checkpoint: str | None) -> list[Any]:
        def folder(strategy: ExportStrategy) -> bytes:
            return tf.io.gfile.join(self.estimator.model_dir, "export", strategy.name).encode()

        return [
            each.export(self.estimator, folder(each), checkpoint, metrics) for each in self._export_strategies
        ]

    def _evaluate_and_export(
        self, name: str | None, checkpoint: str | None = None
    ) -> tuple[_Metrics, list[Any]]:
        metrics = self._evaluate(name, checkpoint)
        return metrics, self._export(metrics, checkpoint)

    def _train_and_evaluate(self, every_steps: int | None) -> tuple[_Metrics, list[Any]]:
        if self._checkpoint_and_export:
            results: list[tuple[_Metrics, list[Any]]] = []
            listener = _AfterSave(lambda: results.append(self._evaluate_and_export("intermediate_export")), 1)
            self._train(listener, max_steps=self.train_steps)
            return results[-1] if results else self._evaluate_and_export("intermediate_export")
        listeners = [_AfterSave(lambda: self._evaluate(None), every_steps)] if every_steps else []
        self._train(*listeners, max_steps=self.train_steps)
        return self._evaluate_and_export(None)

    def _wait_to_evaluate(self, seconds: float | None) -> None:
        if seconds := self._eval_delay_secs if seconds is None else seconds:
            tf.logging.info("Waiting %s seconds before evaluating.", seconds)
            time.sleep(seconds)

    def _goes_on(self, predicate: Any, metrics: _Metrics | None, checkpoint: str | None) -> bool:
        if predicate and not _call_with_known(predicate, metrics, checkpoint_path=checkpoint):
            return False
        return not (metrics and self.train_steps and metrics["global_step"] >= self.train_steps)

    def _follow(
        self,
        evaluate: Callable[[str], _Metrics],
        delay_secs: float | None,
        throttle_secs: float | None,
        predicate: Any,
        only_once: bool = True,
    ) -> None:
        self._wait_to_evaluate(delay_secs)
        metrics: _Metrics | None = None
        evaluated, next_look = None, 0.0
        while self._goes_on(predicate, metrics, evaluated):
            time.sleep(max(next_look - time.monotonic(), 0))
            next_look = time.monotonic() + (self._throttle_secs if throttle_secs is None else throttle_secs)
            newest = self.estimator.latest_checkpoint()
            if newest and not (only_once and newest == evaluated):
                metrics, evaluated = evaluate(newest), newest
            else:
                tf.logging.info("Waiting for a new checkpoint in %s.", self.estimator.model_dir)
                metrics = {}


def run(
    experiment_fn: Callable[..., Experiment],
    output_dir: str | None = None,
    schedule: str | None = None,
    run_config: Any = None,
    hparams: Any = None,
) -> Any:
    """Makes an Experiment, and calls the method that `schedule` names: by default `train_and_evaluate`."""
    if (output_dir is None) == (run_config is None) or (run_config is None and hparams is not None):
        raise ValueError("Pass either output_dir alone, or run_config with optional hparams.")
    experiment = (
        experiment_fn(output_dir=output_dir) if run_config is None else experiment_fn(run_config, hparams)
    )
    method = getattr(experiment, schedule or "train_and_evaluate", None)
    if not callable(method):
        choices = [name for name in dir(experiment) if name[0] != "_" and callable(getattr(experiment, name))]
        raise ValueError(f"schedule is {schedule!r}, but must be one of {', '.join(choices)}.")
    return method()
