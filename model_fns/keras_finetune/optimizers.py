"""The `tf.train` optimizers, and a learning rate that follows the global step."""

import dataclasses
import functools
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.errors import UsageError

RATES = ("__keras_finetune_learning_rates",)  # A key that is no string stays out of the saved graph.

_OPTIMIZERS = {
    "adadelta": tf.train.AdadeltaOptimizer,
    "adagrad": tf.train.AdagradOptimizer,
    "adam": tf.train.AdamOptimizer,
    "ftrl": tf.train.FtrlOptimizer,
    "gradient_descent": tf.train.GradientDescentOptimizer,
    "momentum": functools.partial(tf.train.MomentumOptimizer, momentum=0.9),
    "rmsprop": tf.train.RMSPropOptimizer,
}


@dataclasses.dataclass(frozen=True)
class StaircaseDecay:
    """`initial * decay_factor ** floor(step / decay_steps)`, for training through an Estimator."""

    initial: float
    decay_steps: int
    decay_factor: float

    def __post_init__(self) -> None:
        if self.decay_steps < 1:
            raise UsageError(f"decay_steps is {self.decay_steps}; it must be at least 1.")

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> tf.Tensor:
        """The optimizer is made before the training graph, and converts its rate once it is in there."""
        step = tf.train.get_global_step()
        if step is None:
            raise UsageError("StaircaseDecay needs an Estimator's global step. For `fit`, give a number.")
        decays = tf.cast(step // self.decay_steps, tf.float32)
        rate = self.initial * tf.pow(float(self.decay_factor), decays)
        tf.add_to_collection(RATES, rate)
        return rate


def make(noun: str, learning_rate: float | StaircaseDecay) -> tf.train.Optimizer:
    if noun not in _OPTIMIZERS:
        raise UsageError(f"optimizer_noun is {noun!r}; it must be one of {', '.join(_OPTIMIZERS)}.")
    return _OPTIMIZERS[noun](learning_rate)
