"""`keras.activations`."""

from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy.generic_utils import lookups


def softmax(x: Any, axis: int = -1) -> Any:
    if K.ndim(x) == 1:
        raise ValueError("The softmax activation needs a tensor with a batch axis, but got a vector.")
    return tf.nn.softmax(x, axis)


def elu(x: Any, alpha: float = 1.0) -> Any:
    return K.elu(x, alpha)


def selu(x: Any) -> Any:
    return tf.nn.selu(x)


def softplus(x: Any) -> Any:
    return tf.nn.softplus(x)


def softsign(x: Any) -> Any:
    return tf.nn.softsign(x)


def relu(x: Any, alpha: float = 0.0, max_value: float | None = None, threshold: float = 0.0) -> Any:
    return K.relu(x, alpha, max_value, threshold)


def tanh(x: Any) -> Any:
    return tf.tanh(x)


def sigmoid(x: Any) -> Any:
    return tf.sigmoid(x)


def hard_sigmoid(x: Any) -> Any:
    return K.hard_sigmoid(x)


def exponential(x: Any) -> Any:
    return tf.exp(x)


def linear(x: Any) -> Any:
    return x


serialize, deserialize, get = lookups(globals(), "activation function", instantiate=False, default=linear)
