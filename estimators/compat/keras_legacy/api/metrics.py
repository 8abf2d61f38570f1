"""`keras.metrics`. Every loss is a metric too."""

from collections import ChainMap
from typing import Any

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy.api import losses
from estimators.compat.keras_legacy.generic_utils import lookups


def binary_accuracy(y_true: Any, y_pred: Any) -> Any:
    return K.mean(K.equal(y_true, K.round(y_pred)), -1)


def categorical_accuracy(y_true: Any, y_pred: Any) -> Any:
    return K.cast(K.equal(K.argmax(y_true), K.argmax(y_pred)), K.floatx())


def sparse_categorical_accuracy(y_true: Any, y_pred: Any) -> Any:
    predicted = K.cast(K.argmax(y_pred), K.floatx())
    labels = K.reshape(K.cast(y_true, K.floatx()), K.shape(predicted))
    return K.cast(K.equal(labels, predicted), K.floatx())


def top_k_categorical_accuracy(y_true: Any, y_pred: Any, k: int = 5) -> Any:
    return sparse_top_k_categorical_accuracy(K.argmax(y_true), y_pred, k)


def sparse_top_k_categorical_accuracy(y_true: Any, y_pred: Any, k: int = 5) -> Any:
    return K.mean(K.in_top_k(y_pred, K.cast(K.flatten(y_true), "int32"), k), -1)


serialize, deserialize, get = lookups(ChainMap(globals(), vars(losses)), "metric function", instantiate=False)
