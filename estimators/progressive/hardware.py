"""Sharing a batch between this machine's devices, and sessions that suit them."""

import os
from collections.abc import Callable, Sequence

import tensorflow.compat.v1 as tf

from estimators.devices import for_replicas

_TOWER_DEVICES = ("__estimators_tower_devices",)
_PYTHON_OPS = ("PyFunc", "PyFuncStateless", "EagerPyFunc")


def session_config(log_device_placement: bool = False) -> tf.ConfigProto:
    """For the default graph, once it is built."""
    towers = tf.get_collection(_TOWER_DEVICES)
    config = tf.ConfigProto(allow_soft_placement=bool(towers), log_device_placement=log_device_placement)
    config.device_count["CPU"] = max(len({device for device in towers if "CPU" in device}), 1)
    config.gpu_options.allow_growth = True
    rewrites = config.graph_options.rewrite_options
    rewrites.layout_optimizer = rewrites.OFF
    # A summary's py_func may run the session itself, and holds a thread while it waits. On a machine with
    # few cores, none would be left to do that run.
    if waiting := sum(op.type in _PYTHON_OPS for op in tf.get_default_graph().get_operations()):
        config.use_per_session_threads = True
        config.inter_op_parallelism_threads = (os.cpu_count() or 1) + waiting
    return config


def mean_over_replicas(
    tower: Callable[[tf.Tensor], Sequence[tf.Tensor]], batch: tf.Tensor, num_replicas: int | None
) -> list[tf.Tensor]:
    """Gives each replica a part of the batch, and averages each result. The variables stay on the CPU."""
    devices = for_replicas(num_replicas)
    if len(devices) < 2:
        return list(tower(batch))
    tf.get_collection_ref(_TOWER_DEVICES).extend(devices)
    results = []
    for index, (device, part) in enumerate(zip(devices, tf.split(batch, len(devices)), strict=True)):
        placer = tf.train.replica_device_setter(ps_tasks=1, ps_device="/cpu:0", worker_device=device)
        with tf.name_scope(f"tower{index}"), tf.device(placer):
            results.append(tower(part))
    return [tf.reduce_mean(values, axis=0) for values in zip(*results, strict=True)]
