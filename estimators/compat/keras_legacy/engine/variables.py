"""Setting and counting weights."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from estimators.compat.keras_legacy import backend as K


def assign_weights(variables: Sequence[Any], values: Sequence[Any], owner: str) -> None:
    K.batch_set_value(paired(variables, values, owner))


def paired(variables: Sequence[Any], values: Sequence[Any], owner: str) -> list[tuple[Any, Any]]:
    """Pairs each variable with its new value, after checking their number and their shapes."""
    if len(variables) != len(values):
        raise ValueError(f"{owner} has {len(variables)} weights, but {len(values)} were given.")
    pairs = list(zip(variables, values, strict=True))
    for variable, value in pairs:
        if tuple(K.int_shape(variable)) != np.shape(value):
            raise ValueError(
                f"{owner} has the weight {variable.name} of shape {K.int_shape(variable)}, "
                f"but the value given for it has the shape {np.shape(value)}."
            )
    return pairs


def count_params(weights: Iterable[Any]) -> int:
    return sum(K.count_params(weight) for weight in set(weights))
