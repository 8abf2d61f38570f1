"""Names that NumPy has removed since 1.18."""

import math
import pickle
import warnings
from typing import Any

import numpy as np

from estimators.compat import patches
from estimators.legacy.libraries import numpy_calls

_WHY = "TF1 programs use names that NumPy has removed since 1.18."

_BUILTINS: dict[str, Any] = {
    **{kind.__name__: kind for kind in (bool, complex, float, int, object, str)},
    **{"long": int, "unicode": str, "NINF": float("-inf"), "NZERO": -0.0, "PZERO": 0.0},
}
# Today's name, and its old spellings.
_RENAMED = {
    "all": "alltrue",
    "any": "sometrue",
    "asmatrix": "mat",
    "bool_": "bool8",
    "bytes_": "bytes0 string_",
    "clongdouble": "clongfloat longcomplex",
    "complex64": "singlecomplex",
    "complex128": "cfloat complex_",
    "cumprod": "cumproduct",
    "float64": "float_",
    "inf": "Inf Infinity PINF infty",
    "intp": "int0",
    "longdouble": "longfloat",
    "nan": "NAN NaN",
    "object_": "object0",
    "prod": "product",
    "round": "round_",
    "sctypeDict": "typeDict",
    "str_": "str0 unicode_",
    "trapezoid": "trapz",
    "uintp": "uint0",
    "void": "void0",
    "vstack": "row_stack",
}
_EXCEPTIONS = "AxisError ComplexWarning ModuleDeprecationWarning RankWarning VisibleDeprecationWarning"


class _Cast:
    """`np.cast[dtype](values)`."""

    def __getitem__(self, dtype: Any) -> Any:
        return lambda values: np.asarray(values).astype(dtype)


def apply() -> None:
    """Adds only what this NumPy lacks. Libraries see the names too, and have no use for them."""
    for name, value in _removed_names().items():
        if name not in vars(np):  # `hasattr` would warn about some.
            patches.replace(np, name, value, group="runner", reason=_WHY, create=True)
    patches.supply(np.lib, "pad", np.pad, group="runner", reason=_WHY)
    for name in ("broadcast_arrays", "broadcast_to"):
        patches.supply(np.lib.stride_tricks, name, getattr(np, name), group="runner", reason=_WHY)
    for name, method in _REMOVED_METHODS.items():
        if not hasattr(np.empty(0), name):  # The class keeps some, as attributes that only raise.
            patches.add_to_builtin(np.ndarray, name, method, group="runner", reason=_WHY)
    numpy_calls.apply()
    if np.lib.NumpyVersion(np.__version__) >= "2.0.0":
        np.set_printoptions(legacy="1.25")  # Else a program writes "[np.float32(1.5)]" to its result files.


def _removed_names() -> dict[str, Any]:
    exceptions = vars(getattr(np, "exceptions", np))
    return {
        **_BUILTINS,
        **{old: vars(np).get(new) for new, olds in _RENAMED.items() for old in olds.split()},
        **{name: exceptions.get(name) for name in _EXCEPTIONS.split()},
        "alen": len,
        "asfarray": lambda a, dtype=float: np.asarray(
            a, dtype if np.issubdtype(dtype, np.inexact) else float
        ),
        "asscalar": lambda a: a.item(),
        "cast": _Cast(),
        "in1d": lambda ar1, ar2, *args, **kwargs: np.isin(np.ravel(ar1), ar2, *args, **kwargs),
        "loads": pickle.loads,
        "math": math,
        "msort": lambda a: np.sort(a, axis=0),
        "sctypes": {
            "int": [np.int8, np.int16, np.int32, np.int64],
            "uint": [np.uint8, np.uint16, np.uint32, np.uint64],
            "float": [np.float16, np.float32, np.float64, np.longdouble],
            "complex": [np.complex64, np.complex128, np.clongdouble],
            "others": [bool, object, bytes, str, np.void],
        },
        "warnings": warnings,
    }


def _itemset(array: Any, *index_and_value: Any) -> None:
    *index, value = index_and_value
    where = index[0] if len(index) == 1 else tuple(index) or 0
    (array if isinstance(where, tuple) else array.flat)[where] = value


_REMOVED_METHODS: dict[str, Any] = {
    "itemset": _itemset,
    "newbyteorder": lambda array, order="S": array.view(array.dtype.newbyteorder(order)),
    "ptp": lambda array, *args, **kwargs: np.ptp(np.asarray(array), *args, **kwargs),
    "tostring": np.ndarray.tobytes,
}
