"""Optimizers from `tf.contrib` that add something to another optimizer."""

from collections.abc import Mapping
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.ops.variables import PartitionedVariable
from tensorflow.python.training.saving.saveable_object_util import op_list_to_dict


class _Wrapper(tf.train.Optimizer):
    def __init__(self, optimizer: tf.train.Optimizer, prefix: str) -> None:
        super().__init__(use_locking=False, name=prefix + optimizer.get_name())
        self._optimizer = optimizer

    def compute_gradients(self, *args: Any, **kwargs: Any) -> Any:
        return self._optimizer.compute_gradients(*args, **kwargs)

    def get_slot(self, *args: Any, **kwargs: Any) -> Any:
        return self._optimizer.get_slot(*args, **kwargs)

    def get_slot_names(self) -> list[str]:
        return self._optimizer.get_slot_names()

    def variables(self) -> list[tf.Variable]:
        return self._optimizer.variables()


class _ClipByNorm(_Wrapper):
    def __init__(self, optimizer: tf.train.Optimizer, clip_norm: Any) -> None:
        super().__init__(optimizer, "ClipByNorm")
        self._clip_norm = clip_norm

    def apply_gradients(self, grads_and_vars: Any, global_step: Any = None, name: str | None = None) -> Any:
        gradients, variables = zip(*grads_and_vars, strict=True)
        clipped, _ = tf.clip_by_global_norm(gradients, self._clip_norm)
        return self._optimizer.apply_gradients(list(zip(clipped, variables, strict=True)), global_step, name)


def clip_gradients_by_norm(optimizer: tf.train.Optimizer, clip_norm: Any) -> tf.train.Optimizer:
    """Returns an optimizer that first scales the gradients to a global norm of at most `clip_norm`."""
    return _ClipByNorm(optimizer, clip_norm)


class MovingAverageOptimizer(_Wrapper):
    """Keeps a moving average of each variable that `opt` updates."""

    def __init__(
        self,
        opt: tf.train.Optimizer,
        average_decay: float = 0.9999,
        num_updates: Any = None,
        sequential_update: bool = True,
    ) -> None:
        super().__init__(opt, "MovingAverage")
        self._averages = tf.train.ExponentialMovingAverage(average_decay, num_updates)
        self._sequential_update = sequential_update
        self._partners: dict[str, tf.Variable] | None = None  # Variable <-> average, by name.

    def apply_gradients(self, grads_and_vars: Any, global_step: Any = None, name: str | None = None) -> Any:
        grads_and_vars = list(grads_and_vars)
        train_op = self._optimizer.apply_gradients(grads_and_vars, global_step=global_step, name=name)
        updated = [variable for gradient, variable in grads_and_vars if gradient is not None]
        with tf.control_dependencies([train_op] if self._sequential_update else []):
            average_op = self._averages.apply(updated)
        self._partners = {}
        for variable in updated:
            average = self._averages.average(variable)
            self._partners.update({variable.name: average, average.name: variable})
        return tf.group(train_op, average_op, name="train_with_avg")

    def swapping_saver(
        self, var_list: Any = None, name: str = "swapping_saver", **kwargs: Any
    ) -> tf.train.Saver:
        """Returns a Saver that stores each average under its variable's name, and the reverse.

        Train with it. An ordinary Saver then restores the averages, as evaluation wants.
        """
        partners = self._partners
        if partners is None:
            raise RuntimeError("Call minimize or apply_gradients before swapping_saver.")
        by_name = (
            var_list
            if isinstance(var_list, Mapping)
            else op_list_to_dict(var_list or tf.global_variables(), False)
        )
        groups = {
            key: list(v) if isinstance(v, list | PartitionedVariable) else v for key, v in by_name.items()
        }
        saved = {variable.name for variable in tf.nest.flatten(groups)}

        def swap(variable: tf.Variable) -> tf.Variable:
            partner = partners.get(variable.name, variable)
            if partner.name not in saved:
                raise ValueError(
                    f"var_list has {variable.name} but not {partner.name}, its partner in the swap."
                )
            return partner

        return tf.train.Saver(tf.nest.map_structure(swap, groups), name=name, **kwargs)
