"""`keras.losses`. Each gives one value for each sample, or for each step of a sample."""

import math
from typing import Any

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy.generic_utils import lookups


def mean_squared_error(y_true: Any, y_pred: Any) -> Any:
    return K.mean(K.square(y_pred - y_true), -1)


def mean_absolute_error(y_true: Any, y_pred: Any) -> Any:
    return K.mean(K.abs(y_pred - y_true), -1)


def mean_absolute_percentage_error(y_true: Any, y_pred: Any) -> Any:
    return 100.0 * K.mean(K.abs(y_pred - y_true) / K.maximum(K.abs(y_true), K.epsilon()), -1)


def mean_squared_logarithmic_error(y_true: Any, y_pred: Any) -> Any:
    return mean_squared_error(*(K.log(K.maximum(y, K.epsilon()) + 1.0) for y in (y_true, y_pred)))


def _margins(y_true: Any, y_pred: Any) -> Any:
    return K.maximum(1.0 - y_true * y_pred, 0.0)


def hinge(y_true: Any, y_pred: Any) -> Any:
    return K.mean(_margins(y_true, y_pred), -1)


def squared_hinge(y_true: Any, y_pred: Any) -> Any:
    return K.mean(K.square(_margins(y_true, y_pred)), -1)


def categorical_hinge(y_true: Any, y_pred: Any) -> Any:
    return K.maximum(0.0, K.max((1.0 - y_true) * y_pred, -1) - K.sum(y_true * y_pred, -1) + 1.0)


def logcosh(y_true: Any, y_pred: Any) -> Any:
    error = y_pred - y_true
    return K.mean(error + K.softplus(-2.0 * error) - math.log(2), -1)


def categorical_crossentropy(y_true: Any, y_pred: Any) -> Any:
    return K.categorical_crossentropy(y_true, y_pred)


def sparse_categorical_crossentropy(y_true: Any, y_pred: Any) -> Any:
    return K.sparse_categorical_crossentropy(y_true, y_pred)


def binary_crossentropy(y_true: Any, y_pred: Any) -> Any:
    return K.mean(K.binary_crossentropy(y_true, y_pred), -1)


def kullback_leibler_divergence(y_true: Any, y_pred: Any) -> Any:
    wanted, predicted = (K.clip(y, K.epsilon(), 1) for y in (y_true, y_pred))
    return K.sum(wanted * K.log(wanted / predicted), -1)


def poisson(y_true: Any, y_pred: Any) -> Any:
    return K.mean(y_pred - y_true * K.log(y_pred + K.epsilon()), -1)


def cosine_proximity(y_true: Any, y_pred: Any) -> Any:
    return -K.sum(K.l2_normalize(y_true, -1) * K.l2_normalize(y_pred, -1), -1)


mse = MSE = mean_squared_error
mae = MAE = mean_absolute_error
mape = MAPE = mean_absolute_percentage_error
msle = MSLE = mean_squared_logarithmic_error
kld = KLD = kullback_leibler_divergence
cosine = cosine_proximity
serialize, deserialize, get = lookups(globals(), "loss function", instantiate=False)
