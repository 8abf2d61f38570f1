"""The training loops."""

import contextlib
import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from estimators import tuning
from estimators.checkpoints.warm_start import WarmStart
from estimators.compat import internals
from estimators.compat.replicas.estimator import is_replicated
from estimators.console import log
from estimators.distributed import cluster, cluster_tasks
from estimators.distributed.lost_members import LostMemberHook
from estimators.distributed.replicas import shard
from estimators.errors import UsageError
from estimators.loops.continuous_evaluation import evaluate_continuously
from estimators.loops.evaluation import Evaluation, Evaluator
from estimators.loops.training_run import RestoreError, TrainingRun, open_run


@dataclasses.dataclass(frozen=True)
class Training:
    """What to train on, and for how long.

    Attributes:
        input_fn: As for `Estimator.train`.
        max_steps: The global step to stop at, however often the run is resumed.
        hooks: Further SessionRunHooks.
        warm_start: Applies only while the model directory has no checkpoint.
        batch_size: For the speed that is shown. A TPUEstimator's is known without it.
        settings: Saved in the model directory. By default, the estimator's `params`.
        fixed_settings: Names of the settings that may not change once there is a checkpoint.
        save_in_background: Write checkpoints from a copy of the variables while training goes on. The model
            must have no Saver of its own, and no partitioned variables or saved tables.
    """

    input_fn: Callable[..., Any]
    max_steps: int
    hooks: Sequence[tf.train.SessionRunHook] = ()
    warm_start: WarmStart | None = None
    batch_size: int | None = None
    settings: Mapping[str, Any] | None = None
    fixed_settings: Collection[str] = ()
    save_in_background: bool = False

    def __post_init__(self) -> None:
        if self.max_steps < 1:
            raise UsageError(f"max_steps is {self.max_steps}; it must be at least 1.")


def train(estimator: Any, training: Training) -> int:
    """Trains, or resumes, up to `training.max_steps`. Returns the step reached.

    Raises:
        UsageError: The data, settings or model directory are at fault.
        NonFiniteLossError: Training diverged.
        Interrupted: SIGTERM or Ctrl-C came. The last step is saved.
    """
    return train_and_evaluate(estimator, training, evaluations=())


def train_and_evaluate(
    estimator: Any, training: Training, evaluations: Sequence[Evaluation], steps_per_eval: int | None = None
) -> int:
    """As `train`, and evaluates at each multiple of `steps_per_eval` and at the last step."""
    if steps_per_eval is not None and steps_per_eval < 1:
        raise UsageError(f"steps_per_eval is {steps_per_eval}; it must be at least 1.")
    member = cluster.member()
    if member and member.job == cluster.EVALUATOR:
        return _follow(estimator, evaluations, training.max_steps)
    if member and cluster.CHIEF not in estimator.config.cluster_spec.jobs:
        raise UsageError(
            "The RunConfig's cluster has no job named chief. Make the RunConfig inside "
            "estimators.run_command, or after estimators.choose_device, which give TF_CONFIG a chief."
        )
    if member and not is_replicated(estimator):
        shard(estimator)
    while True:
        # The next look at the directory warns of the damage, and takes an older checkpoint.
        with contextlib.suppress(RestoreError):
            return _run(estimator, training, evaluations, steps_per_eval, member)


def _run(
    estimator: Any,
    training: Training,
    evaluations: Sequence[Evaluation],
    steps_per_eval: int | None,
    member: cluster.Member | None,
) -> int:
    settings = training.settings if training.settings is not None else _params_of(estimator)
    with open_run(estimator.config, training.max_steps, settings, training.fixed_settings) as run:
        # With an evaluator beside it, the chief still saves at each multiple.
        evaluates = estimator.config.is_chief and not (member and member.has_evaluator)
        evaluator = Evaluator(estimator, evaluations if evaluates else ())
        run.cleanup.callback(evaluator.close)
        loop = _Loop(estimator, training, evaluator, steps_per_eval, run)
        if run.step >= training.max_steps:
            log.info("%s is at step %d already; nothing to train.", estimator.model_dir, run.step)
            run.recover_finished_run()
            loop.evaluate()
        elif member and member.job == cluster.SERVER:
            cluster_tasks.serve_parameters(estimator.config, member, run.signals)
        else:
            with cluster_tasks.as_worker(estimator, member, run.checkpoint):
                loop.train()
    return run.step


def _follow(estimator: Any, evaluations: Sequence[Evaluation], last_step: int) -> int:
    if not evaluations:
        raise UsageError("TF_CONFIG makes this the evaluator, but the run only trains. Train and evaluate.")
    evaluate_continuously(estimator, evaluations, last_step=last_step)
    return last_step


def _params_of(estimator: Any) -> Mapping[str, Any]:
    params = estimator.params
    if isinstance(params, Mapping):
        return params
    return params.values() if hasattr(params, "values") else vars(params)  # HParams, or a namespace.


@dataclasses.dataclass
class _Loop:
    estimator: Any
    training: Training
    evaluator: Evaluator
    steps_per_eval: int | None
    run: TrainingRun

    def train(self) -> None:
        if self.steps_per_eval and self.run.step % self.steps_per_eval == 0:
            self.evaluate()  # The last run may have been stopped in this evaluation.
        workers, worker = cluster.share_of_data()
        while self.run.step < self.training.max_steps:
            target = self._next_stop()
            with (
                internals.before_training_session(self.estimator, self._prepare),
                internals.tf1_control_flow_on_tpu(self.estimator),
                # With a fixed seed, every session and worker would otherwise draw the same numbers.
                internals.random_seed_moved(self.estimator, self.run.step * workers + worker),
            ):
                self.estimator.train(
                    self.training.input_fn, hooks=list(self.training.hooks), max_steps=target
                )
            self.run.signals.raise_if_received()
            if not self.run.lock:  # Only the chief knows what has been saved.
                return
            self.evaluate()
            if self.run.step < target:
                log.warning(
                    "Training ended at step %d, because the input ran out, or a hook requested a stop.",
                    self.run.step,
                )
                return

    def evaluate(self, *_: object) -> None:
        if self.run.checkpoint:
            self.evaluator.evaluate_if_new(self.run.checkpoint)

    def _next_stop(self) -> int:
        """A TPU serves one session at a time. Elsewhere, training stays open during evaluations."""
        if not self.steps_per_eval or not internals.uses_tpu(self.estimator):
            return self.training.max_steps
        return min((self.run.step // self.steps_per_eval + 1) * self.steps_per_eval, self.training.max_steps)

    def _prepare(self, spec: Any) -> tuple[Any, list[tf.train.SessionRunHook]]:
        if self.training.warm_start and not self.run.checkpoint:
            spec = spec._replace(scaffold=self.training.warm_start.scaffold(spec.scaffold))
        hooks = self.run.hooks(
            spec.loss,
            spec.scaffold,
            batch_size=self.training.batch_size or internals.train_batch_size(self.estimator),
            milestone_steps=None if internals.uses_tpu(self.estimator) else self.steps_per_eval,
            at_milestone=self.evaluate,
            save_in_background=self.training.save_in_background,
        )
        if member := cluster.member():
            watch = self.run.cleanup.enter_context(
                contextlib.closing(LostMemberHook(self.run.config, member))
            )
            hooks.insert(0, watch)
        elif tuning.chosen.enabled and not internals.uses_tpu(self.estimator):
            internals.trust_initialization(spec.scaffold)
        return spec, hooks
