"""`tf.contrib.opt`'s variants of Adam, with TF 1.15's formulas and slot names."""

from typing import Any

import tensorflow.compat.v1 as tf


class _AdamVariant(tf.train.AdamOptimizer):
    """A subclass updates the rows of a sparse gradient in `_apply_to_rows`, for either kind of variable."""

    def _apply_to_rows(self, grad: tf.Tensor, var: tf.Variable, rows: tf.Tensor) -> Any:
        raise NotImplementedError

    def _apply_sparse(self, grad: tf.IndexedSlices, var: tf.Variable) -> Any:
        return self._apply_to_rows(grad.values, var, grad.indices)

    def _resource_apply_sparse(self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor) -> Any:
        return self._apply_to_rows(grad, var, indices)

    def _state(self, var: tf.Variable) -> tuple[tf.Variable, tf.Variable]:
        return self.get_slot(var, "m"), self.get_slot(var, "v")

    def _settings(self, var: tf.Variable) -> list[tf.Tensor]:
        """Returns the learning rate, beta1, beta2 and epsilon."""
        settings = (self._lr_t, self._beta1_t, self._beta2_t, self._epsilon_t)
        return [tf.cast(setting, var.dtype.base_dtype) for setting in settings]

    def _power(self, beta: str, var: tf.Variable) -> tf.Tensor:
        return tf.cast(self._get_non_slot_variable(f"{beta}_power", var.graph), var.dtype.base_dtype)

    def _debiased(self, rate: tf.Tensor, var: tf.Variable) -> tf.Tensor:
        return rate * tf.sqrt(1 - self._power("beta2", var)) / (1 - self._power("beta1", var))

    def _run_kernel(self, kernel: str, grad: tf.Tensor, var: tf.Variable, **extra: Any) -> Any:
        """Runs a fused update of all rows."""
        variables = dict(zip(("var", "m", "v"), (var, *self._state(var)), strict=True))
        if hasattr(var, "handle"):
            kernel, variables = f"Resource{kernel}", {key: each.handle for key, each in variables.items()}
        return getattr(tf.raw_ops, kernel)(
            **variables,
            **dict(zip(("lr", "beta1", "beta2", "epsilon"), self._settings(var), strict=True)),
            **extra,
            grad=grad,
            beta1_power=self._power("beta1", var),
            use_locking=self._use_locking,
        )

    def _store_rows(self, var: tf.Variable, rows: tf.Tensor, step: tf.Tensor, *state: tf.Tensor) -> Any:
        slots = zip(self._state(var), state, strict=True)
        updates = [tf.scatter_update(slot, rows, new, self._use_locking) for slot, new in slots]
        return tf.group(tf.scatter_sub(var, rows, step, self._use_locking), *updates)


class LazyAdamOptimizer(_AdamVariant):
    """Adam in which a sparse gradient changes only its own rows, and only their moments."""

    def _apply_to_rows(self, grad: tf.Tensor, var: tf.Variable, rows: tf.Tensor) -> Any:
        rate, beta1, beta2, epsilon = self._settings(var)
        m, v = (tf.gather(slot, rows) for slot in self._state(var))
        m, v = beta1 * m + (1 - beta1) * grad, beta2 * v + (1 - beta2) * tf.square(grad)
        return self._store_rows(var, rows, self._debiased(rate, var) * m / (tf.sqrt(v) + epsilon), m, v)


class NadamOptimizer(_AdamVariant):
    """Adam with Nesterov momentum (Dozat, 2016). A sparse gradient moves only its own rows."""

    def _apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> Any:
        return self._run_kernel(
            "ApplyAdam", grad, var, beta2_power=self._power("beta2", var), use_nesterov=True
        )

    _resource_apply_dense = _apply_dense

    def _apply_to_rows(self, grad: tf.Tensor, var: tf.Variable, rows: tf.Tensor) -> Any:
        def average(slot: tf.Variable, beta: tf.Tensor, new: tf.Tensor) -> tf.Tensor:
            with tf.control_dependencies([tf.assign(slot, beta * slot, use_locking=self._use_locking)]):
                added = tf.scatter_add(slot, rows, (1 - beta) * new, self._use_locking)
            with tf.control_dependencies([added]):
                return tf.gather(slot, rows)

        rate, beta1, beta2, epsilon = self._settings(var)
        m, v = self._state(var)
        ahead = beta1 * average(m, beta1, grad) + (1 - beta1) * grad
        step = self._debiased(rate, var) * ahead / (tf.sqrt(average(v, beta2, tf.square(grad))) + epsilon)
        return tf.scatter_sub(var, rows, step, self._use_locking)


class AdaMaxOptimizer(_AdamVariant):
    """Adam with a decaying maximum in place of the second moment. It has no `beta2_power`."""

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "AdaMax",
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, use_locking, name)

    def _create_slots(self, var_list: list[tf.Variable]) -> None:
        self._create_non_slot_variable(self._beta1, "beta1_power", min(var_list, key=lambda var: var.name))
        for var in var_list:
            for name in ("m", "v"):
                self._zeros_slot(var, name, self._name)

    def _apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> Any:
        return self._run_kernel("ApplyAdaMax", grad, var)

    _resource_apply_dense = _apply_dense

    def _apply_to_rows(self, grad: tf.Tensor, var: tf.Variable, rows: tf.Tensor) -> Any:
        rate, beta1, beta2, epsilon = self._settings(var)
        m, v = (tf.gather(slot, rows) for slot in self._state(var))
        m, v = beta1 * m + (1 - beta1) * grad, tf.maximum(beta2 * v, tf.abs(grad))
        return self._store_rows(var, rows, rate / (1 - self._power("beta1", var)) * m / (v + epsilon), m, v)

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        power = self._get_non_slot_variable("beta1_power", tf.get_default_graph())
        with tf.control_dependencies(update_ops), tf.colocate_with(power):
            return tf.group(power.assign(power * self._beta1_t, self._use_locking), name=name_scope)
