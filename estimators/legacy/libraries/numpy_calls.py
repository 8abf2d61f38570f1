"""Calls that NumPy 1.18 accepted and today's NumPy refuses.

Each function runs as it is. Only when it refuses a call from TF1 code are the arguments translated and
tried again, so no call that works today changes, and libraries still get the errors that they rely on.
"""

import functools
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from estimators.compat import patches
from estimators.legacy import runner

_WHY = "TF1 programs call NumPy with ragged lists, generators and old keywords, which it now refuses."

_RAGGED = "inhomogeneous shape"
_TAKE_RAGGED_LISTS = "append array array_split asanyarray asarray delete save savez savez_compressed shape"
_TAKE_GENERATORS = "column_stack dstack hstack stack vstack"
_RENAMED_KEYWORDS = {
    "reshape": ("newshape", "shape"),
    "unravel_index": ("dims", "shape"),
    **dict.fromkeys(("nanpercentile", "nanquantile", "percentile", "quantile"), ("interpolation", "method")),
}

_as_array = np.asarray
_array = np.array

# Given the function and the arguments that it refused, returns what NumPy 1.18 did.
_Retry = Callable[..., Any]


def apply() -> None:
    retries: dict[tuple[Any, str], dict[str, _Retry]] = {}

    def on_error(module: Any, names: str, text: str, retry: _Retry) -> None:
        for name in names.split():
            retries.setdefault((module, name), {})[text] = retry

    on_error(np, _TAKE_RAGGED_LISTS, _RAGGED, _with_object_arrays)
    on_error(np.random, "choice permutation", _RAGGED, _with_object_arrays)
    on_error(np, "concatenate", _RAGGED, _with_each_an_object_array)
    on_error(np, _TAKE_GENERATORS, 'must be passed as a "sequence"', _with_a_list)
    on_error(np, "sum", "np.sum(generator)", lambda _, values: sum(values))
    on_error(np, "array", "Unable to avoid copy", _copying_if_needed)
    on_error(np, "fromstring", "binary mode of fromstring", _from_bytes)
    for name, (old, new) in _RENAMED_KEYWORDS.items():
        on_error(np, name, f"keyword argument '{old}'", functools.partial(_with_keyword, old, new))
    for (module, name), by_error in retries.items():
        patches.replace(module, name, _retrying(getattr(module, name), by_error), group="runner", reason=_WHY)


def _retrying(function: Callable[..., Any], retries: dict[str, _Retry]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except (TypeError, ValueError) as error:
            retry = next((retry for text, retry in retries.items() if text in str(error)), None)
            if retry is None or not runner.is_tf1_code(sys._getframe(1).f_globals):
                raise
        return retry(function, *args, **kwargs)

    return call


def _object_array_if_ragged(value: Any) -> Any:
    if isinstance(value, Sequence):
        try:
            _as_array(value)
        except ValueError:
            return _array(value, dtype=object)
    return value


def _with_object_arrays(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    named = {name: _object_array_if_ragged(value) for name, value in kwargs.items()}
    return function(*map(_object_array_if_ragged, args), **named)


def _with_each_an_object_array(function: Callable[..., Any], parts: Any, *args: Any, **kwargs: Any) -> Any:
    return function([_object_array_if_ragged(part) for part in parts], *args, **kwargs)


def _with_a_list(function: Callable[..., Any], arrays: Iterable[Any], *args: Any, **kwargs: Any) -> Any:
    return function(list(arrays), *args, **kwargs)


def _copying_if_needed(function: Callable[..., Any], values: Any, *args: Any, **kwargs: Any) -> Any:
    return function(_object_array_if_ragged(values), *args, **{**kwargs, "copy": None})


def _with_keyword(old: str, new: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    kwargs[new] = kwargs.pop(old)
    return function(*args, **kwargs)


def _from_bytes(
    _: Callable[..., Any], string: Any, dtype: Any = float, count: int = -1, sep: str = ""
) -> Any:
    return np.frombuffer(string.encode() if isinstance(string, str) else string, dtype, count).copy()
