"""Booleans as the values of integer fields, which protobuf 7 refuses."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from google import protobuf
from google._upb import _message

from estimators.legacy.libraries import refused_calls

_WHY = "TF1 programs give booleans to integer fields, as in Int64List(value=[True]). Protobuf 7 refuses."
_REFUSALS = ("Expected an int, got a boolean", "'numpy.bool' object", "'numpy.bool_' object")


def apply() -> None:
    if int(protobuf.__version__.partition(".")[0]) < 7:
        return
    refused_calls.retry(_message.Message, "__init__", dict.fromkeys(_REFUSALS, _construct), reason=_WHY)
    for name in ("append", "extend"):
        retries = dict.fromkeys(_REFUSALS, lambda add, field, value: add(field, _as_integers(value)))
        refused_calls.retry(_message.RepeatedScalarContainer, name, retries, reason=_WHY)


def _construct(initialize: Callable[..., None], message: Any, /, **fields: Any) -> None:
    message.Clear()  # The refused call may have set some fields.
    initialize(message, **_as_integers(fields))


def _as_integers(value: Any) -> Any:
    """Converts every boolean, since a boolean field takes 0 and 1 too."""
    if isinstance(value, Iterator):  # The refused call has used up some of it.
        raise TypeError("An integer field of a protobuf message was given booleans. Convert them with int().")
    if isinstance(value, dict):
        return {name: _as_integers(item) for name, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_as_integers(item) for item in value]
    return int(value) if isinstance(value, bool | np.bool_) else value
