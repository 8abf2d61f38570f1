"""Finding, without a TPU, what would stop a program on one."""

import re
import traceback
from collections.abc import Callable, Iterable
from typing import Any

import tensorflow.compat.v1 as tf

from estimators import files
from estimators.compat import internals, simulated_tpu
from estimators.console import log, no_deprecation_notices
from estimators.distributed.cluster import check_divides
from estimators.errors import UsageError

_DEFAULT_SHARDS = 8
_LIBRARY_FILE = re.compile(
    r"[/\\](tensorflow\w*|tf_slim|tf_keras|keras|estimators)[/\\]|[/\\](six|contextlib).py$"
)
_NOT_PROVED = (
    "This does not prove that the model fits in a TPU's memory, that the TPU's own compiler takes every op, "
    "that the TPU can read your data, or that evaluation, prediction and the host_call work."
)


def check_tpu(
    estimator: Any, input_fn: Callable[..., Any], num_shards: int | None = None, tpu_name: str | None = None
) -> None:
    """Builds the real TPU training graph, and compiles a step with XLA on the CPU. It writes nothing.

    Args:
        estimator: A TPUEstimator with a `train_batch_size`. Its `use_tpu` does not matter.
        input_fn: The one for training.
        num_shards: TPU cores. By default, those of the `TPUConfig`, or 8.
        tpu_name: The TPU that is meant, which is not contacted. Any but `local` needs a bucket.

    Raises:
        UsageError: It lists what was found.
    """
    batch_size = internals.train_batch_size(estimator)
    if not batch_size:
        raise UsageError("Only a TPUEstimator with a train_batch_size can be checked.")
    num_shards = num_shards or estimator.config.tpu_config.num_shards or _DEFAULT_SHARDS
    problems = []
    is_remote = tpu_name not in (None, "local")
    if is_remote and files.is_local(estimator.model_dir):
        problems.append(
            f"model_dir is {estimator.model_dir}, on this machine's disk, which the TPU {tpu_name} cannot "
            "reach. Use a bucket."
        )
    try:
        check_divides(batch_size, num_shards)
    except UsageError as error:
        problems.append(str(error))
    else:
        with no_deprecation_notices():
            problems += _problems_of_the_step(estimator, input_fn, num_shards, is_remote)
    if problems:
        raise UsageError("\n- ".join(["This would not train on a TPU:", *problems]))
    log.info("The check found no problem. %s", _NOT_PROVED)


def _problems_of_the_step(
    estimator: Any, input_fn: Callable[..., Any], num_shards: int, is_remote: bool
) -> list[str]:
    with simulated_tpu.topology(num_shards):
        log.info("Building the graph for %d TPU cores.", num_shards)
        try:
            step = simulated_tpu.build(estimator, input_fn, num_shards)
        except UsageError:
            raise
        except (ValueError, TypeError, RuntimeError, NotImplementedError) as error:
            return [_explain_build(error)]
        if step.input_runs_python and is_remote:
            return ["The input uses py_func or from_generator, and a remote TPU's host runs no Python."]
        if step.input_runs_python:
            log.warning("The input runs Python, which works only on a TPU VM (`local`).")
        if step.leaves_the_tpu:
            log.warning("No step was compiled: the CPU cannot stand in for the model's outside_compilation.")
            return []
        log.info("Compiling a step with XLA.")
        with tf.Graph().as_default() as graph:
            try:
                simulated_tpu.compile_on_cpu(step)
            except tf.errors.OpError as error:
                return [_explain_compile(error, graph)]
    return []


def _explain_build(error: Exception) -> str:
    if re.search("must have (static shape|a fixed size)", str(error)):
        return (
            f"The input has a dynamic shape. {error} Batch with drop_remainder=True, and pad or set_shape "
            "the other axes."
        )
    place = _users_line(traceback.extract_tb(error.__traceback__))
    return f"The TPU graph cannot be built{place}: {error}"


def _explain_compile(error: tf.errors.OpError, graph: tf.Graph) -> str:
    ops = {op.name: op for op in graph.get_operations()}
    for name in re.findall(r"\{\{node ([^}]+)\}\}", error.message):
        if op := ops.get(name):
            why = "XLA has no kernel for it" if "No registered" in error.message else files.reason(error)
            return f"The op {op.type}{_users_line(op.traceback)} cannot be compiled: {why}."
    return f"The step cannot be compiled: {files.reason(error)}."


def _users_line(frames: Iterable[Any]) -> str:
    own = [frame for frame in frames if not _LIBRARY_FILE.search(frame.filename)]
    return f" at {own[-1].filename}, line {own[-1].lineno}," if own else ""
