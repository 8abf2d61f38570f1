"""The changes that let a TPU program run unedited on a machine without a TPU. Only the runner makes them."""

import atexit
import functools
import os
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat import patches
from estimators.console import log

_NAMING_VARIABLES = ("TPU_NAME", "KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS", "TPU_CONFIG")

_NO_TPU = "Programs make a resolver even without a TPU. One that has no name is given this machine."
_NUM_REPLICAS = "With `--num_replicas`, every Estimator that the program makes trains in replicas."
_LOSS_LOG = "Off a TPU, TPUEstimator never logs the loss, and logs its speed too often."


def apply(num_replicas: int | None) -> None:
    """Patches TPUClusterResolver, Estimator and TPUEstimator for the rest of the process.

    `TPUEstimator.__init__` is wrapped twice. The logging wrapper is the outer one, because it has to see that
    the replicas have taken the TPU's place.
    """
    _resolve_to_this_machine(
        tf.distribute.cluster_resolver.TPUClusterResolver, always=num_replicas is not None
    )
    if num_replicas is not None:
        _shard_every_estimator(num_replicas)
    _log_the_loss(tf.estimator.tpu.TPUEstimator)


def _shard_every_estimator(num_replicas: int) -> None:
    from estimators.distributed.replicas import shard

    def sharding(initialize: Any, is_outermost: Callable[[Any], bool]) -> Any:
        @functools.wraps(initialize)
        def initialize_and_shard(self: Any, *args: Any, **kwargs: Any) -> None:
            initialize(self, *args, **kwargs)
            if is_outermost(self):
                atexit.unregister(_warn_unused)
                shard(self, num_replicas)

        return initialize_and_shard

    plain, for_tpu = tf.estimator.Estimator, tf.estimator.tpu.TPUEstimator
    for cls, initialize in (
        (plain, sharding(plain.__init__, lambda estimator: not isinstance(estimator, for_tpu))),
        (for_tpu, sharding(for_tpu.__init__, lambda estimator: True)),
    ):
        patches.replace(cls, "__init__", initialize, group="runner", reason=_NUM_REPLICAS)
    atexit.register(_warn_unused)


def _warn_unused() -> None:
    log.warning("--num_replicas had no effect, because the program made no Estimator.")


def _resolve_to_this_machine(resolver: Any, always: bool) -> None:
    """Makes a resolver without a name stand for this machine. Otherwise it would ask the cloud."""
    initialize = resolver.__init__

    @functools.wraps(initialize)
    def initialize_locally(self: Any, tpu: Any = None, *args: Any, **kwargs: Any) -> None:
        is_named = any(tpu) if isinstance(tpu, list | tuple) else bool(tpu)
        if always:
            tpu = "local"
        elif not is_named:
            tpu = None if any(map(os.environ.get, _NAMING_VARIABLES)) else "local"
        initialize(self, tpu, *args, **kwargs)

    patches.replace(resolver, "__init__", initialize_locally, group="runner", reason=_NO_TPU)


def _log_the_loss(estimator: Any) -> None:
    """Makes TPUEstimator log the loss and the speed every `log_step_count_steps` when it is off a TPU."""
    initialize, call_model_fn = estimator.__init__, estimator._call_model_fn

    @functools.wraps(initialize)
    def keep_the_interval(
        self: Any, model_fn: Any = None, model_dir: Any = None, config: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        initialize(self, model_fn, model_dir, config, *args, **kwargs)
        if not self._ctx._use_tpu:
            # It has divided the interval by `iterations_per_loop`, though a run here is one step.
            self._log_every_n_steps, self._log_every_n_secs = config.log_step_count_steps, None

    @functools.wraps(call_model_fn)
    def add_the_hook(self: Any, features: Any, labels: Any, mode: str, config: Any) -> Any:
        spec = call_model_fn(self, features, labels, mode, config)
        if mode != tf.estimator.ModeKeys.TRAIN or self._ctx._use_tpu or not self._log_every_n_steps:
            return spec
        shown = {"loss": spec.loss, "step": tf.train.get_global_step()}
        hook = tf.train.LoggingTensorHook(shown, self._log_every_n_steps)
        return spec._replace(training_hooks=(*spec.training_hooks, hook))

    patches.replace(estimator, "__init__", keep_the_interval, group="runner", reason=_LOSS_LOG)
    patches.replace(estimator, "_call_model_fn", add_the_hook, group="runner", reason=_LOSS_LOG)
