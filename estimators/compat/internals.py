"""The few private parts of Estimator and TensorFlow that the loops need, behind plain functions.

Several of these wrap the same method. The wrapper that was added last is the outer one: it sees the arguments
first and the result last. Where the order matters, the function's docstring says so.
"""

import contextlib
import functools
import inspect
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tensorflow
import tensorflow.compat.v1 as tf
from tensorflow.python.tpu import tpu_function, tpu_system_metadata
from tensorflow.python.util import function_utils

from estimators.compat import patches

Hooks = Sequence[tf.train.SessionRunHook]

_LOOPS = "The training and evaluation loops add their hooks and checks to one Estimator, for one call."
_SEEDS = "tf-keras up to 2.18 passes `randint` a float, which Python refuses from 3.12 on."
_FAILED_RUNS = "Hooks are not told when a step fails, so the loops watch their session for errors."


@contextlib.contextmanager
def intercept(
    estimator: Any,
    method: str,
    wrapper: Callable[..., Any],
    group: patches.Group = "required",
    reason: str = _LOOPS,
) -> Iterator[None]:
    """Routes one method of one estimator through `wrapper(original, ...)`. Its class is untouched."""
    wrapped = functools.partial(wrapper, getattr(estimator, method))
    with patches.replaced(estimator, method, wrapped, group=group, reason=reason):
        yield


def before_training_session(
    estimator: Any, prepare: Callable[[Any], tuple[Any, Hooks]]
) -> contextlib.AbstractContextManager[None]:
    """Calls `prepare(spec)` on the finished training graph. It returns the spec to use, and hooks.

    The hooks run before Estimator's own NaN check. Two hooks are left out: Estimator's default checkpoint
    hook, and TPUEstimator's that makes Ctrl-C kill the process before a checkpoint can be saved.
    Enter it inside `in_cluster`, which then removes a worker's chief hooks from the prepared spec.
    """

    def train(original: Any, spec: Any, input_hooks: Any, hooks: Hooks, *args: Any) -> Any:
        # On a TPU the default hook comes in the spec; elsewhere Estimator adds it if it finds no other.
        chief_hooks = [hook for hook in spec.training_chief_hooks if not _is_default_saver(hook, estimator)]
        own_hooks = [
            hook for hook in spec.training_hooks if type(hook).__name__ != "InstallSignalHandlerHook"
        ]
        spec, first_hooks = prepare(spec._replace(training_chief_hooks=chief_hooks, training_hooks=own_hooks))
        return original(spec, input_hooks, [*first_hooks, *hooks], *args)

    return intercept(estimator, "_train_with_estimator_spec", train)


def _is_default_saver(hook: Any, estimator: Any) -> bool:
    return (
        type(hook) is tf.train.CheckpointSaverHook
        and hook._checkpoint_dir == estimator.model_dir
        and not hook._listeners
        and hook._saver is None
    )


def trust_initialization(scaffold: tf.train.Scaffold) -> None:
    """Leaves out the two searches for uninitialized variables, if the model has no part in setting them.

    They could find nothing, and take seconds to build and to run.
    """
    keys = tf.GraphKeys
    own = (scaffold.init_op, scaffold.local_init_op, scaffold.ready_op, scaffold.ready_for_local_init_op)
    listed = (keys.INIT_OP, keys.LOCAL_INIT_OP, keys.READY_OP, keys.READY_FOR_LOCAL_INIT_OP, keys.SAVERS)
    if all(part is None for part in (*own, scaffold.saver)) and not any(map(tf.get_collection, listed)):
        skip_readiness_checks(scaffold)


def skip_readiness_checks(scaffold: tf.train.Scaffold) -> None:
    scaffold._ready_op = scaffold._ready_for_local_init_op = tf.constant([], tf.string)


def after_model_fn(estimator: Any, inspect: Callable[[Any], None]) -> contextlib.AbstractContextManager[None]:
    """Calls `inspect(spec)` each time the model has been built, before any session."""

    def call(original: Any, *args: Any, **kwargs: Any) -> Any:
        spec = original(*args, **kwargs)
        inspect(spec)
        return spec

    return intercept(estimator, "_call_model_fn", call)


def metric_as_loss(estimator: Any, metric: str) -> contextlib.AbstractContextManager[None]:
    """Reports `metric`, if the model has it, under the name `loss`, which Estimator keeps for itself.

    Enter it before `CachedEvaluation.in_use`, so that the cached graph has the renamed metric.
    """

    def build(original: Any, *args: Any, **kwargs: Any) -> Any:
        scaffold, update_op, values, hooks = original(*args, **kwargs)
        if metric in values:
            # On a TPU the old value is what drives the loop, through `update_op`; that stays.
            values["loss"] = values.pop(metric)
        return scaffold, update_op, values, hooks

    return intercept(estimator, "_evaluate_build_graph", build)


@contextlib.contextmanager
def random_seed_moved(estimator: Any, offset: int) -> Iterator[None]:
    """Adds `offset` to the estimator's graph seed, if it has one."""
    config = estimator._config
    seed = config.tf_random_seed
    config._tf_random_seed = None if seed is None else seed + offset
    try:
        yield
    finally:
        config._tf_random_seed = seed


def on_failed_run(session: tf.Session, react: Callable[[tf.errors.OpError], None]) -> None:
    """Calls `react` when a run in this thread fails. Hooks are not told, and the session then closes.

    Several reactions run in the order in which they were added.
    """
    run, thread = session.run, threading.current_thread()

    def watched_run(*args: Any, **kwargs: Any) -> Any:
        try:
            return run(*args, **kwargs)
        except tf.errors.OpError as error:
            if threading.current_thread() is thread:  # A TPU's infeed thread fails in the middle of a step.
                react(error)
            raise

    patches.replace(session, "run", watched_run, group="required", reason=_FAILED_RUNS)


def abandon(session: tf.Session) -> None:
    """Keeps a session from being closed, which would wait for every task that it has used."""
    session._closed = True


def uses_tpu(estimator: Any) -> bool:
    return isinstance(estimator, tf.estimator.tpu.TPUEstimator) and bool(estimator._ctx._use_tpu)


def tpu_cores_and_hosts(run_config: Any) -> tuple[int, int]:
    """Asks the TPU of a RunConfig for its size, as TPUEstimator does before it builds a graph."""
    cluster_def = run_config.session_config.cluster_def
    with tf.Graph().as_default():  # In eager mode it would list this process's devices.
        metadata = tpu_system_metadata._query_tpu_system_metadata(
            run_config.master, cluster_def=cluster_def if cluster_def.job else None
        )
    return metadata.num_cores, metadata.num_hosts


def tf1_control_flow_on_tpu(estimator: Any) -> contextlib.AbstractContextManager[None]:
    """Uses TF1's while loops if the estimator is on a TPU. TF2's would give the model a graph of its own."""
    return tf1_control_flow() if uses_tpu(estimator) else contextlib.nullcontext()


@contextlib.contextmanager
def tf1_control_flow() -> Iterator[None]:
    """Uses TF1's loops and conditionals in the block. The switch is process-wide."""
    switch = tf.control_flow_v2_enabled()
    if switch:
        tf.disable_control_flow_v2()
    try:
        yield
    finally:
        if switch:
            tf.enable_control_flow_v2()


def given_model_fn(estimator: Any) -> tuple[Callable[..., Any], Any]:
    """Returns the `model_fn` and the `batch_axis` that an estimator was made with."""
    if not isinstance(estimator, tf.estimator.tpu.TPUEstimator):
        return estimator._model_fn, None
    given = inspect.getclosurevars(estimator._model_fn).nonlocals
    return given["model_fn"], given["batch_axis"]


def call_with(function: Callable[..., Any], **offered: Any) -> Any:
    """Passes those arguments that the function has, as Estimator does."""
    wanted = function_utils.fn_args(function)
    return function(**{name: value for name, value in offered.items() if name in wanted})


def number_of_shards() -> int | None:
    """Returns the number of TPU cores or replicas that a `model_fn` is being built for, if any."""
    return tpu_function.get_tpu_context().number_of_shards


def session_config(estimator: Any) -> tf.ConfigProto:
    return estimator._session_config


@contextlib.contextmanager
def in_cluster(estimator: Any, master: str, config: tf.ConfigProto, owns_variables: bool) -> Iterator[None]:
    """Trains on `master`. Evaluation stays local: on the server it would restore over the live variables."""
    was_chief = estimator.config.is_chief
    silent = {"save_summary_steps": 0, "log_step_count_steps": None, "save_checkpoints_secs": None}
    run_config = estimator.config.replace(**({} if was_chief else {**silent, "save_checkpoints_steps": None}))
    run_config._master, run_config._evaluation_master, run_config._is_chief = master, "", owns_variables

    def train(original: Any, spec: Any, *args: Any) -> Any:
        if not was_chief:
            hooks = [hook for hook in spec.training_hooks if type(hook).__name__ != "_OutfeedHostCallHook"]
            spec = spec._replace(training_hooks=hooks, training_chief_hooks=())
        return original(spec, *args)

    with (
        patches.replaced(estimator, "_config", run_config, group="required", reason=_LOOPS),
        patches.replaced(estimator, "_session_config", config, group="required", reason=_LOOPS),
        intercept(estimator, "_train_with_estimator_spec", train),
    ):
        yield


def train_batch_size(estimator: Any) -> int | None:
    if isinstance(estimator, tf.estimator.tpu.TPUEstimator):
        return estimator._ctx._train_batch_size
    return None


def seed_keras(seed: int) -> None:
    """Calls `set_random_seed`, which up to tf-keras 2.18 breaks initializers on Python 3.12 and later."""
    keras = tensorflow.keras  # That of compat.v1 lacks this function.
    keras.utils.set_random_seed(seed)
    generator = sys.modules[keras.backend.clear_session.__module__]._SEED_GENERATOR.generator
    randint = generator.randint
    patches.replace(
        generator, "randint", lambda low, high: randint(int(low), int(high)), group="required", reason=_SEEDS
    )


def stored_as(variable: tf.Variable) -> tuple[str, list[int], tuple[slice, ...]]:
    """Returns a variable's checkpoint name, the shape stored there, and its own part of that tensor."""
    part = getattr(variable, "_save_slice_info", None)
    if part is None:
        return variable.name.removesuffix(":0"), variable.shape.as_list(), ()
    window = zip(part.var_offset, part.var_shape, strict=True)
    return part.full_name, list(part.full_shape), tuple(slice(start, start + size) for start, size in window)


def write_scalar(writer: Any, tag: str, value: tf.Tensor, step: tf.Tensor) -> tf.Operation:
    """Writes a TF1-style scalar under exactly this tag. `summary.scalar` renames it if an op has the name."""
    return tf.raw_ops.WriteScalarSummary(writer=writer._resource, step=step, tag=tag, value=value)
