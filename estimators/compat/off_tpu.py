"""The changes that let a TPU program run unedited on a machine without a TPU. Only the runner makes them."""

import atexit
import functools
import os
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.console import log

_NAMING_VARIABLES = ("TPU_NAME", "KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS", "TPU_CONFIG")


def apply(num_replicas: int | None) -> None:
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
    plain.__init__ = sharding(plain.__init__, lambda estimator: not isinstance(estimator, for_tpu))
    for_tpu.__init__ = sharding(for_tpu.__init__, lambda estimator: True)
    atexit.register(_warn_unused)


def _warn_unused() -> None:
    log.warning("--num_replicas had no effect, because the program made no Estimator.")


def _resolve_to_this_machine(resolver: Any, always: bool) -> None:
    """Programs make a resolver whether or not they use a TPU. Without a name it would ask the cloud."""
    initialize = resolver.__init__

    @functools.wraps(initialize)
    def initialize_locally(self: Any, tpu: Any = None, *args: Any, **kwargs: Any) -> None:
        is_named = any(tpu) if isinstance(tpu, list | tuple) else bool(tpu)
        if always:
            tpu = "local"
        elif not is_named:
            tpu = None if any(map(os.environ.get, _NAMING_VARIABLES)) else "local"
        initialize(self, tpu, *args, **kwargs)

    resolver.__init__ = initialize_locally


def _log_the_loss(estimator: Any) -> None:
    """Off a TPU, TPUEstimator never logs the loss, and logs its speed far more often than it was asked to."""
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

    estimator.__init__, estimator._call_model_fn = keep_the_interval, add_the_hook
