"""`tf.contrib.opt`'s LARS and decoupled weight decay, with TF 1.15's formulas and slot names."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf


def _value(setting: Any, variable: tf.Variable) -> tf.Tensor:
    return tf.cast(setting() if callable(setting) else setting, variable.dtype.base_dtype)


class LARSOptimizer(tf.train.MomentumOptimizer):
    """Momentum with a rate for each layer (You et al., arXiv 1708.03888).

    The rate is scaled by `eeta * |w| / (|g| + weight_decay * |w| + epsilon)`, and is applied before the
    momentum, not after. Variables whose names contain an entry of `skip_list` get no scaling and no decay.
    As in TF 1.15, sparse gradients get plain momentum.
    """

    def __init__(
        self,
        learning_rate: Any,
        momentum: float = 0.9,
        weight_decay: float = 0.0001,
        eeta: float = 0.001,
        epsilon: float = 0.0,
        name: str = "LARSOptimizer",
        skip_list: Sequence[str] | None = None,
        use_nesterov: bool = False,
    ) -> None:
        if momentum < 0 or weight_decay < 0:
            raise ValueError(f"momentum ({momentum}) and weight_decay ({weight_decay}) must not be negative.")
        super().__init__(learning_rate, momentum, name=name, use_nesterov=use_nesterov)
        self._weight_decay, self._eeta, self._epsilon = weight_decay, eeta, epsilon
        self._skip_list = skip_list or ()

    def compute_lr(self, grad: tf.Tensor, var: tf.Variable) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the variable's own rate, and its gradient with the weight decay added."""
        rate = _value(self._learning_rate, var)
        if any(part in var.name for part in self._skip_list):
            return rate, grad
        weight_norm, grad_norm = tf.norm(var), tf.norm(grad)
        trust = self._eeta * weight_norm / (grad_norm + self._weight_decay * weight_norm + self._epsilon)
        trust = tf.where_v2((weight_norm > 0) & (grad_norm > 0), trust, tf.ones_like(trust))
        return rate * trust, grad + self._weight_decay * var

    def _apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> Any:
        return tf.raw_ops.ApplyMomentum(
            var=var, accum=self.get_slot(var, "momentum"), **self._update(grad, var)
        )

    def _resource_apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> Any:
        slot = self.get_slot(var, "momentum")
        return tf.raw_ops.ResourceApplyMomentum(var=var.handle, accum=slot.handle, **self._update(grad, var))

    def _update(self, grad: tf.Tensor, var: tf.Variable) -> dict[str, Any]:
        rate, grad = self.compute_lr(grad, var)
        momentum = _value(self._momentum, var)
        return {
            "lr": _value(1, var),
            "grad": grad * rate,
            "momentum": momentum,
            "use_nesterov": self._use_nesterov,
        }


class DecoupledWeightDecayExtension:
    """Adds decoupled weight decay to the optimizer that follows it among a class's bases.

    Each step first subtracts `weight_decay * w`, which is *not* multiplied by the learning rate.
    `decay_var_list` limits the decay to some variables. A sparse gradient decays only its own rows.
    """

    _use_locking: bool

    def __init__(self, weight_decay: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._weight_decay = weight_decay
        self._decayed: set[int] = set()

    @property
    def _plain(self) -> Any:
        """This optimizer without the decay."""
        return super()

    def minimize(self, *args: Any, decay_var_list: Iterable[tf.Variable] | None = None, **kwargs: Any) -> Any:
        """TF 1.15 took `decay_var_list` here and then forgot it. This one applies it."""
        return self._decaying(decay_var_list, lambda: self._plain.minimize(*args, **kwargs))

    def apply_gradients(
        self,
        grads_and_vars: Any,
        global_step: Any = None,
        name: str | None = None,
        decay_var_list: Iterable[tf.Variable] | None = None,
    ) -> Any:
        apply = self._plain.apply_gradients
        return self._decaying(decay_var_list, lambda: apply(grads_and_vars, global_step, name))

    def _decaying(self, variables: Iterable[tf.Variable] | None, build: Callable[[], Any]) -> Any:
        outer = self._decayed
        self._decayed = set(map(id, variables or ())) or outer
        try:
            return build()
        finally:
            self._decayed = outer

    def _after_decay(self, grad: tf.Tensor, var: tf.Variable, rows: tf.Tensor | None = None) -> Any:
        if self._decayed and id(var) not in self._decayed:
            return tf.control_dependencies([])
        # In TF 1.15 the decay waited for nothing, so it raced with the passes that read the variable.
        with tf.control_dependencies([grad]):
            decay = _value(self._weight_decay, var)
            if rows is None:
                update = tf.assign_sub(var, decay * var, self._use_locking)
            else:
                update = tf.scatter_sub(var, rows, decay * tf.gather(var, rows), self._use_locking)
        return tf.control_dependencies([update])

    def _apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> Any:
        with self._after_decay(grad, var):
            return self._plain._apply_dense(grad, var)

    def _resource_apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> Any:
        with self._after_decay(grad, var):
            return self._plain._resource_apply_dense(grad, var)

    def _apply_sparse(self, grad: tf.IndexedSlices, var: tf.Variable) -> Any:
        with self._after_decay(grad.values, var, grad.indices):
            return self._plain._apply_sparse(grad, var)

    def _resource_apply_sparse(self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor) -> Any:
        with self._after_decay(grad, var, indices):
            return self._plain._resource_apply_sparse(grad, var, indices)


def extend_with_decoupled_weight_decay(base_optimizer: type) -> type:
    """Returns a subclass whose first argument is `weight_decay`."""
    return type("OptimizerWithDecoupledWeightDecay", (DecoupledWeightDecayExtension, base_optimizer), {})


class AdamWOptimizer(DecoupledWeightDecayExtension, tf.train.AdamOptimizer):
    """Adam with decoupled weight decay (Loshchilov and Hutter, arXiv 1711.05101)."""

    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        use_locking: bool = False,
        name: str = "AdamW",
    ) -> None:
        super().__init__(weight_decay, learning_rate, beta1, beta2, epsilon, use_locking, name)


class MomentumWOptimizer(DecoupledWeightDecayExtension, tf.train.MomentumOptimizer):
    """Momentum with decoupled weight decay."""

    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "MomentumW",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(weight_decay, learning_rate, momentum, use_locking, name, use_nesterov)
