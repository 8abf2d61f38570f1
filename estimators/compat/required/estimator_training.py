"""`tensorflow.python.distribute.estimator_training`: Estimator on a cluster with a distribution strategy.

Estimator calls the five public functions below. They hand its work to TensorFlow's distribute coordinator,
which starts this task's server and calls back with the strategy configured for the task.
"""

import copy
import sys
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.distribute import distribute_coordinator, distribute_coordinator_context

from estimators.compat import patches

_EACH_TASK_RUNS_THE_PROGRAM = distribute_coordinator.CoordinatorMode.INDEPENDENT_WORKER
_ONE_CLIENT_DRIVES_ALL = distribute_coordinator.CoordinatorMode.STANDALONE_CLIENT

Work = Callable[[Any, Any, Sequence[Any]], Any]  # (estimator, strategy, hooks) -> result


def repair() -> None:
    patches.provide("tensorflow.python.distribute.estimator_training", sys.modules[__name__])


def init_run_config(config: Any, tf_config: dict[str, Any]) -> None:
    """Fills in the cluster fields of a RunConfig, and decides whether it needs the coordinator."""
    bundle = config._experimental_distribute
    for field in ("train_distribute", "eval_distribute"):
        if strategy := getattr(bundle, field, None):
            if getattr(config, field):
                raise ValueError(f"Give {field} or experimental_distribute.{field}, not both.")
            setattr(config, f"_{field}", strategy)

    cluster = tf.train.ClusterSpec(tf_config.get("cluster", {}))
    remote_cluster = getattr(bundle, "remote_cluster", None)
    if remote_cluster and cluster and config.train_distribute:
        raise ValueError("Give the cluster in TF_CONFIG or in experimental_distribute, not both.")

    # A job named "master" marks the older parameter-server setup, which Estimator runs by itself.
    if config.train_distribute and (remote_cluster or (cluster and "master" not in cluster.jobs)):
        config._init_distributed_setting_from_environment_var({})  # The task is known in the callback.
        config._cluster_spec = remote_cluster or cluster
        config._distribute_coordinator_mode = (
            _ONE_CLIENT_DRIVES_ALL if remote_cluster else _EACH_TASK_RUNS_THE_PROGRAM
        )
    else:
        config._distribute_coordinator_mode = None
        config._init_distributed_setting_from_environment_var(tf_config)
        config._maybe_overwrite_session_config_for_distributed_training()


def should_run_distribute_coordinator(config: Any) -> bool:
    mode = getattr(config, "_distribute_coordinator_mode", None)
    return mode in (_EACH_TASK_RUNS_THE_PROGRAM, _ONE_CLIENT_DRIVES_ALL) and bool(config.cluster_spec)


def train_and_evaluate(estimator: Any, train_spec: Any, eval_spec: Any, executor_cls: Any) -> None:
    config = estimator.config
    one_client = config._distribute_coordinator_mode == _ONE_CLIENT_DRIVES_ALL

    def train(strategy: Any) -> None:
        worker = _for_this_task(estimator, "train", strategy)
        # One client runs every worker in a thread, and they cannot share hook objects.
        hooks = [] if one_client and not worker.config.is_chief else list(train_spec.hooks)
        worker.train(train_spec.input_fn, max_steps=train_spec.max_steps, hooks=hooks)

    def evaluate(strategy: Any) -> None:
        evaluator = _for_this_task(estimator, "eval", strategy)
        executor_cls(evaluator, train_spec, eval_spec)._start_continuous_evaluation()

    distribute_coordinator.run_distribute_coordinator(
        train,
        config.train_distribute,
        evaluate,
        config.eval_distribute,
        mode=config._distribute_coordinator_mode,
        cluster_spec=config.cluster_spec if one_client else None,
        session_config=config.session_config,
    )


def estimator_train(estimator: Any, train_distributed_fn: Work, hooks: Sequence[Any]) -> Any:
    def train(worker: Any, strategy: Any, worker_hooks: Sequence[Any]) -> Any:
        train_distributed_fn(worker, strategy, worker_hooks)
        return worker

    return _drive_cluster(estimator, "train", train, hooks)


def estimator_evaluate(estimator: Any, evaluate_distributed_fn: Work, hooks: Sequence[Any]) -> Any:
    return _drive_cluster(estimator, "eval", evaluate_distributed_fn, hooks)


def _drive_cluster(estimator: Any, phase: str, work: Work, hooks: Sequence[Any]) -> Any:
    """Runs a lone `train` or `evaluate` call, which only one client with one graph can do."""
    config = estimator.config
    strategy = getattr(config, f"{phase}_distribute")
    if (
        config._distribute_coordinator_mode != _ONE_CLIENT_DRIVES_ALL
        or strategy.extended.experimental_between_graph
        or "evaluator" in tf.train.ClusterSpec(config.cluster_spec).jobs
    ):
        raise ValueError(
            f"On this cluster, {type(strategy).__name__} works only through tf.estimator.train_and_evaluate. "
            "Call that in every task, in place of Estimator.train and Estimator.evaluate."
        )

    def run(task_strategy: Any) -> Any:
        worker = _for_this_task(estimator, phase, task_strategy)
        return work(worker, task_strategy, hooks if worker.config.is_chief else [])

    return distribute_coordinator.run_distribute_coordinator(
        run,
        strategy,
        mode=_ONE_CLIENT_DRIVES_ALL,
        cluster_spec=config.cluster_spec,
        session_config=config.session_config,
    )


def _for_this_task(estimator: Any, phase: str, strategy: Any) -> Any:
    """Returns a copy of the estimator whose config describes the task that the coordinator is running."""
    task = distribute_coordinator_context.get_current_worker_context()
    local = copy.deepcopy(estimator)
    setattr(local, f"_{phase}_distribution", strategy)
    config = local._config
    setattr(config, f"_{phase}_distribute", strategy)
    config._distribute_coordinator_mode = None  # Already inside the coordinator.
    config._service = None
    config._task_type, config._task_id, config._is_chief = task.task_type, task.task_id, task.is_chief
    config._master = config._evaluation_master = task.master_target

    if task.task_type == "evaluator":  # It stands outside the training cluster.
        config._cluster_spec, config._global_id_in_cluster = tf.train.ClusterSpec({}), None
        config._num_ps_replicas = config._num_worker_replicas = 0
        return local
    sizes = {job: len(tasks) for job, tasks in task.cluster_spec.as_dict().items()}
    config._cluster_spec = task.cluster_spec
    config._num_ps_replicas = sizes.get("ps", 0)
    config._num_worker_replicas = sizes.get("chief", 0) + sizes.get("worker", 0) if sizes else 1
    # Tasks are numbered from the chief, through the other jobs by name, to the parameter servers.
    jobs = sorted(sizes, key=lambda job: (job != "chief", job == "ps", job))
    tasks = [(job, index) for job in jobs for index in range(sizes[job])]
    config._global_id_in_cluster = tasks.index((task.task_type, task.task_id)) if task.task_type else 0
    return local
