"""Calls that NumPy 1.18 accepted and today's NumPy refuses."""

import collections
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from estimators.compat import patches
from estimators.legacy.libraries import refused_calls

_WHY = "TF1 programs call NumPy with ragged lists, generators and old keywords, which it now refuses."
_WHY_NUMBERS = "TF1 programs use an array of one element as a number, which NumPy 2.4 refuses."

_RAGGED = "inhomogeneous shape"
_TAKE_RAGGED_LISTS = (
    "append array array_split asanyarray asarray copy delete expand_dims ndim reshape save savez "
    "savez_compressed shape size squeeze take transpose unique"
)
_TAKE_GENERATORS = "column_stack dstack hstack stack vstack"
_RENAMED_KEYWORDS = {
    "reshape": ("newshape", "shape"),
    "unravel_index": ("dims", "shape"),
    **dict.fromkeys(("histogram", "histogram2d", "histogramdd"), ("normed", "density")),
    **dict.fromkeys(("nanpercentile", "nanquantile", "percentile", "quantile"), ("interpolation", "method")),
}

_as_array = np.asarray
_array = np.array


def apply() -> None:
    retries: dict[tuple[Any, str], dict[str, refused_calls.Retry]] = collections.defaultdict(dict)

    def on_error(module: Any, names: str, text: str, retry: refused_calls.Retry) -> None:
        for name in names.split():
            retries[module, name][text] = retry

    on_error(np, _TAKE_RAGGED_LISTS, _RAGGED, _with_object_arrays)
    on_error(np.random, "choice permutation", _RAGGED, _with_object_arrays)
    on_error(np, "concatenate hstack", _RAGGED, _with_each_an_object_array)
    on_error(np, _TAKE_GENERATORS, 'must be passed as a "sequence"', _with_a_list)
    on_error(np, "sum", "np.sum(generator)", lambda _, values: sum(values))
    on_error(np, "array", "Unable to avoid copy", _copying_if_needed)
    on_error(np, "block", "is a tuple", lambda block, arrays: block(_as_lists(arrays)))
    on_error(np, "fromstring", "binary mode of fromstring", _from_bytes)
    for name, (old, new) in _RENAMED_KEYWORDS.items():
        retries[np, name].update(refused_calls.renamed_keyword(old, new))
    for (module, name), by_error_text in retries.items():
        refused_calls.retry(module, name, by_error_text, reason=_WHY)
    if np.lib.NumpyVersion(np.__version__) >= "2.4.0":
        for name in ("__complex__", "__float__", "__int__"):
            method = _also_for_one_element(getattr(np.ndarray, name))
            patches.add_to_builtin(np.ndarray, name, method, group="runner", reason=_WHY_NUMBERS)


def _also_for_one_element(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Libraries get this too. Those that run on NumPy 2.3 as well cannot depend on the refusal."""
    return lambda array: convert(_as_array(array).reshape(()) if array.size == 1 else array)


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


def _as_lists(blocks: Any) -> Any:
    """`meshgrid`, `broadcast_arrays` and `atleast_2d` returned lists, and `block` takes no tuples."""
    return [_as_lists(block) for block in blocks] if isinstance(blocks, list | tuple) else blocks


def _with_a_list(function: Callable[..., Any], arrays: Iterable[Any], *args: Any, **kwargs: Any) -> Any:
    return function(list(arrays), *args, **kwargs)


def _copying_if_needed(function: Callable[..., Any], values: Any, *args: Any, **kwargs: Any) -> Any:
    return function(_object_array_if_ragged(values), *args, **{**kwargs, "copy": None})


def _from_bytes(
    _: Callable[..., Any], string: Any, dtype: Any = float, count: int = -1, sep: str = ""
) -> Any:
    return np.frombuffer(string.encode() if isinstance(string, str) else string, dtype, count).copy()
