"""Keeps the graph and the session of `Estimator.evaluate` for the next checkpoint."""

import contextlib
import dataclasses
from collections.abc import Callable, Collection, Iterator
from typing import Any

import tensorflow.compat.v1 as tf
import tensorflow.compat.v2 as tf2
from tensorflow.python.training import evaluation
from tensorflow_estimator.python.estimator import estimator as estimator_lib
from tensorflow_estimator.python.estimator import util

from estimators.compat import internals
from estimators.compat.replicas import graph_walks

_RANDOM = ("Multinomial", "ParameterizedTruncatedNormal", "Random", "TruncatedNormal")
_WHY = "The loops build an evaluation's graph and session once, and use them for every checkpoint."


class CachedEvaluation:
    """Caches the evaluation graph for one `input_fn`, number of steps and list of hooks.

    An evaluation that might not start afresh in an old session is left to Estimator: one with hooks other
    than `reusable_hooks`, or whose `input_fn` returns no Dataset, or whose model draws random numbers, or on
    a TPU or under a strategy.
    """

    def __init__(self, estimator: Any, reusable_hooks: Collection[tf.train.SessionRunHook]) -> None:
        self._estimator, self._reusable_hooks = estimator, reusable_hooks
        self._open: _OpenEvaluation | None = None

    @contextlib.contextmanager
    def in_use(self, check: Callable[[tf.train.Scaffold], None]) -> Iterator[None]:
        """Makes `evaluate` use the cache in the block. `check` is called before a graph is used again."""

        def build(original: Any, *args: Any) -> Any:
            if self._open:
                with self._open.session.graph.as_default():
                    check(self._open.scaffold)
                return None, None, None, None
            built = original(*args)
            if self._can_cache(update_op=built[1], hooks=built[3]):
                self._open = _open(self._estimator, *built)
            return built

        def run(original: Any, checkpoint_path: str, output_dir: str, **built: Any) -> dict[str, Any]:
            if not self._open:
                return original(checkpoint_path=checkpoint_path, output_dir=output_dir, **built)
            metrics = self._open.run(checkpoint_path)
            step = metrics[tf.GraphKeys.GLOBAL_STEP]
            estimator_lib._write_dict_to_summary(output_dir, metrics, step)
            estimator_lib._write_checkpoint_path_to_summary(output_dir, checkpoint_path, step)
            return metrics

        try:
            with (
                internals.intercept(self._estimator, "_evaluate_build_graph", build, "speed", _WHY),
                internals.intercept(self._estimator, "_evaluate_run", run, "speed", _WHY),
                internals.intercept(self._estimator, "_call_input_fn", _without_autotuning, "speed", _WHY),
            ):
                yield
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self._open:
            self._open.session.close()
            self._open = None

    def _can_cache(self, update_op: tf.Operation, hooks: list[Any]) -> bool:
        estimator, kinds = self._estimator, [type(hook) for hook in hooks if hook not in self._reusable_hooks]
        return (
            util._DatasetInitializerHook in kinds
            and set(kinds) <= {util._DatasetInitializerHook, evaluation._StopAfterNEvalsHook}
            and not tf.get_collection(tf.GraphKeys.QUEUE_RUNNERS)
            and not (estimator._eval_distribution or estimator.config.evaluation_master)
            and not internals.uses_tpu(estimator)
            and not any(op.type.startswith(_RANDOM) for op in graph_walks.needed_for([update_op]))
        )


def _autotune_option(dataset: Any) -> bool | None:
    """In a graph, `Dataset.options` warns. A TF1 dataset wraps the one that has the options."""
    if (enabled := dataset._options_attr.autotune.enabled) is not None:
        return enabled
    wrapped = getattr(dataset, "_dataset", None)
    sources = [wrapped] if isinstance(wrapped, tf2.data.Dataset) else dataset._inputs()
    return next((option for option in map(_autotune_option, sources) if option is not None), None)


def _without_autotuning(call_input_fn: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Restarting an old iterator may wait for the autotuner's thread, which sleeps for up to a minute."""
    dataset = call_input_fn(*args, **kwargs)
    if not isinstance(dataset, tf2.data.Dataset) or _autotune_option(dataset) is not None:
        return dataset
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)


@dataclasses.dataclass(frozen=True)
class _OpenEvaluation:
    session: tf.Session
    scaffold: tf.train.Scaffold
    update: Any
    values: dict[str, Any]
    hooks: list[tf.train.SessionRunHook]
    free_weights: tf.Operation  # A trainer in this process needs the memory meanwhile.

    def run(self, checkpoint_path: str) -> dict[str, Any]:
        session = self.session
        with session.graph.as_default():
            final = tf.train.FinalOpsHook(self.values)
            hooks = [*map(_Begun, self.hooks), final]
            with tf.train.MonitoredSession(
                _Lender(session, self.scaffold, checkpoint_path), hooks
            ) as monitored:
                while not monitored.should_stop():
                    monitored.run(self.update)
            session.run(self.free_weights)
        return final.final_ops_values


def _open(estimator: Any, scaffold: Any, update_op: Any, values: Any, hooks: list[Any]) -> _OpenEvaluation:
    """Finishes the default graph as Estimator would."""
    update = [update_op, tf.assign_add(evaluation._get_or_create_eval_step(), 1, use_locking=True)]
    for hook in hooks:
        if isinstance(hook, evaluation._StopAfterNEvalsHook):
            hook._set_evals_completed_tensor(evaluation._get_latest_eval_step_value(update))
        hook.begin()
    handles = [variable.handle for variable in tf.global_variables() if variable.op.type == "VarHandleOp"]
    free_weights = tf.group([tf.raw_ops.DestroyResourceOp(resource=handle) for handle in handles])
    scaffold = scaffold or tf.train.Scaffold()
    is_default_saver = not (scaffold.saver or tf.get_collection(tf.GraphKeys.SAVERS))
    internals.skip_readiness_checks(scaffold)
    scaffold.finalize()
    if is_default_saver:
        scaffold.saver.restores_every_name = True  # For `variables.check_fits`.
    session = tf.Session(config=estimator._session_config)
    return _OpenEvaluation(session, scaffold, update, values, hooks, free_weights)


class _Begun(tf.train.SessionRunHook):
    """Wraps a hook without its `begin`, which would add to the graph again."""

    def __init__(self, hook: tf.train.SessionRunHook) -> None:
        self.after_create_session, self.end = hook.after_create_session, hook.end
        self.before_run, self.after_run = hook.before_run, hook.after_run


class _Lender(tf.train.SessionCreator):
    """Gives a MonitoredSession a session that it cannot close, in the state of a new one."""

    def __init__(self, session: tf.Session, scaffold: tf.train.Scaffold, checkpoint_path: str) -> None:
        self.run, self.graph = session.run, session.graph
        self._session, self._scaffold, self._checkpoint_path = session, scaffold, checkpoint_path

    def create_session(self) -> Any:
        self._scaffold.saver.restore(self._session, self._checkpoint_path)
        self.run(self._scaffold.local_init_op, self._scaffold.local_init_feed_dict)
        return self

    def close(self) -> None:
        pass
