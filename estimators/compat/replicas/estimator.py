"""Making an Estimator or a TPUEstimator build its model once for each replica."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf
import tensorflow.compat.v2 as tf2
from tensorflow_estimator.python.estimator.tpu import tpu_estimator

from estimators.compat import internals, patches
from estimators.compat.replicas import graph_walks, guards, inputs
from estimators.compat.replicas.host_hook import HostHook
from estimators.compat.replicas.replicas import Replicas
from estimators.console import log
from estimators.distributed.cluster import check_divides
from estimators.errors import UsageError
from estimators.hooks import stop

_TRAIN, _EVAL = tf.estimator.ModeKeys.TRAIN, tf.estimator.ModeKeys.EVAL
_Pipeline = tf.estimator.tpu.InputPipelineConfig
_set = tpu_estimator._add_item_to_params  # The params may be a dict or an HParams.
_WHY = "`shard` has one Estimator call its `input_fn` and `model_fn` for each replica."


def is_replicated(estimator: Any) -> bool:
    return isinstance(getattr(estimator._call_input_fn, "__self__", None), Replication)


class Replication:
    """Takes over the estimator's calls of the `input_fn` and the `model_fn`. All else stays Estimator's."""

    def __init__(self, estimator: Any, devices: Sequence[str], hosts: int = 1, host: int = 0) -> None:
        self._estimator, self._devices = estimator, devices
        self._context = inputs.Context(hosts, host, len(devices))
        self._is_tpu_estimator = isinstance(estimator, tf.estimator.tpu.TPUEstimator)
        self._as_tpu = internals.uses_tpu(estimator)
        self._evaluates_in_replicas = self._as_tpu and estimator._ctx._eval_on_tpu and hosts == 1
        self._batches: list[inputs.Batch] = []
        self._initializers: list[tf.Operation] = []
        if batch_size := internals.train_batch_size(estimator):
            check_divides(batch_size, self._context.num_replicas)

        self._model_fn, self._batch_axis = internals.given_model_fn(estimator)
        model_fn = self._call_model_fn
        if self._is_tpu_estimator:
            model_fn = estimator._augment_model_fn(model_fn, self._batch_axis)
        if self._as_tpu:
            _stay_on_this_machine(estimator)
            if (cores := estimator.config.tpu_config.num_shards) not in (None, self._context.num_replicas):
                log.warning(
                    "The program expects %d TPU cores, and gets %d replica(s). "
                    "If it calculates with that number, make them equal.",
                    cores,
                    self._context.num_replicas,
                )
        self._call_input_fn_once = estimator._call_input_fn
        self._create_plain_step = estimator._create_global_step
        patches.replace(estimator, "_model_fn", model_fn, group="replicas", reason=_WHY)
        patches.replace(estimator, "_call_input_fn", self._call_input_fn, group="replicas", reason=_WHY)
        patches.replace(estimator, "_create_global_step", self._create_step, group="replicas", reason=_WHY)
        if "CPU" in devices[0]:
            estimator._session_config = copy.deepcopy(estimator._session_config)
            estimator._session_config.device_count["CPU"] = len(devices)
        estimator._session_config.allow_soft_placement = True

    def _create_step(self, graph: tf.Graph) -> tf.Variable:
        with tf.variable_scope(tf.get_variable_scope(), use_resource=True, auxiliary_name_scope=False):
            return self._create_plain_step(graph)

    def _call_input_fn(self, input_fn: Callable[..., Any], mode: str, input_context: Any = None) -> Any:
        self._batches = []
        if mode != _TRAIN and not (mode == _EVAL and self._evaluates_in_replicas):
            return self._call_input_fn_once(input_fn, mode)

        def call_for_part(context: inputs.Context, parts: int) -> Any:
            def with_its_part(params: Any, config: Any, mode: str) -> Any:
                _, number, calls, _ = context.current_input_fn_deployment()
                part = tf2.distribute.InputContext(calls, number, context.num_replicas)
                params = self._params(params, context, parts)
                return internals.call_with(
                    input_fn, params=params, config=config, mode=mode, input_context=part
                )

            return self._call_input_fn_once(with_its_part, mode)

        feed = inputs.Feed(call_for_part, self._context)
        kind = (
            self._estimator.config.tpu_config.per_host_input_for_training if self._is_tpu_estimator else None
        )
        with tf.device("/device:CPU:0"):
            if kind in (_Pipeline.PER_HOST_V2, _Pipeline.BROADCAST):
                self._batches = feed.in_turn()
            elif kind == _Pipeline.PER_SHARD_V1 and mode == _TRAIN:
                self._batches = feed.each_its_own()
            else:
                self._batches = feed.split(self._batch_axis)
            self._batches = [inputs.mapped(guards.as_replica_input, batch) for batch in self._batches]
        self._initializers = feed.initializers
        return self._batches[0]

    def _params(self, params: Any, context: inputs.Context, parts: int) -> Any:
        params = copy.deepcopy(params) if self._is_tpu_estimator else copy.copy(params)
        whole = params.get("batch_size") if hasattr(params, "get") else None
        if isinstance(whole, int):
            check_divides(whole, context.num_replicas)
            _set(params, "batch_size", whole // parts)
        if self._is_tpu_estimator and isinstance(params, dict):
            params["context"] = context
        return params

    def _call_model_fn(self, features: Any, labels: Any, mode: str, params: Any, config: Any) -> Any:
        batches, self._batches = self._batches, []
        if not batches:
            return internals.call_with(
                self._model_fn, features=features, labels=labels, mode=mode, params=params, config=config
            )

        def build_one(index: int) -> Any:
            own = self._params(params, self._context, self._context.num_replicas)
            if self._as_tpu:
                _set(own, "use_tpu", True)
            features, labels = batches[index]
            return internals.call_with(
                self._model_fn, features=features, labels=labels, mode=mode, params=own, config=config
            )

        cluster = self._estimator.config if self._context.num_hosts > 1 else None
        replicas = Replicas(self._devices, self._as_tpu, cluster)
        specs = replicas.build(build_one)
        if cluster:
            stop.share_between_workers(lambda flag: replicas.mean([flag] * replicas.local_count))
        guards.refuse_different_models([spec.loss for spec in specs], replicas.combined | replicas.by_group)
        fields = _joined(specs, replicas)
        step = graph_walks.needed_for([fields["loss"].op, *([fields["train_op"]] if mode == _TRAIN else [])])
        if mode == _TRAIN and replicas.count > 1:
            guards.refuse_uncombined_gradients(step, replicas.combined, self._as_tpu)
        hook = HostHook(replicas, step, self._initializers)
        for name in ("training_hooks", "evaluation_hooks"):
            fields[name] = (*fields[name], hook)
        return type(specs[0])(**fields)


def _joined(specs: Sequence[Any], replicas: Replicas) -> dict[str, Any]:
    """Returns the fields of replica 0's spec, with every replica's loss, update and tensors for the host."""
    fields = specs[0]._asdict()
    fields["loss"] = replicas.mean([spec.loss for spec in specs])
    if fields["mode"] == _TRAIN:
        fields["train_op"] = tf.group([spec.train_op for spec in specs])
    elif fields.get("eval_metric_ops"):
        raise UsageError("To evaluate in replicas, return a TPUEstimatorSpec with eval_metrics, as on a TPU.")
    for name in ("host_call", "eval_metrics"):
        if fields.get(name):
            parts = [getattr(spec, name)[1] for spec in specs]
            fields[name] = fields[name][0], tf.nest.map_structure(_concatenated, *parts)
    return fields


def _concatenated(*tensors: tf.Tensor) -> tf.Tensor:
    with tf.device("/device:CPU:0"):
        return tf.stack(tensors) if tensors[0].shape.rank == 0 else tf.concat(tensors, axis=0)


def _stay_on_this_machine(estimator: Any) -> None:
    estimator._ctx._use_tpu = estimator._export_to_tpu = False
    estimator._export_to_cpu = True
    config = estimator._config
    config._master, config._evaluation_master, config._cluster = "", "", None
    config._cluster_spec = tf.train.ClusterSpec({})
    estimator._session_config.ClearField("cluster_def")
