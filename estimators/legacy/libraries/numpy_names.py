"""Names that NumPy has removed since 1.18."""

import ctypes
import gc
from typing import Any

import numpy as np

from estimators.compat import patches

_WHY = "TF1 programs use names that NumPy has removed since 1.18."

_NUMPY_BUILTINS: dict[str, Any] = {
    **{kind.__name__: kind for kind in (bool, complex, float, int, object, str)},
    **{"long": int, "unicode": str, "NINF": float("-inf"), "NZERO": -0.0, "PZERO": 0.0},
}
_NUMPY_RENAMED = {
    "all": "alltrue",
    "any": "sometrue",
    "asmatrix": "mat",
    "bool_": "bool8",
    "bytes_": "string_",
    "complex128": "cfloat complex_",
    "cumprod": "cumproduct",
    "float64": "float_",
    "inf": "Inf Infinity PINF infty",
    "intp": "int0",
    "nan": "NAN NaN",
    "prod": "product",
    "round": "round_",
    "str_": "unicode_",
    "trapezoid": "trapz",
    "vstack": "row_stack",
}


def apply() -> None:
    """Adds only what this NumPy lacks. Libraries see the names too, and have no use for them."""
    removed: dict[str, Any] = {
        **_NUMPY_BUILTINS,
        **{old: vars(np).get(new) for new, olds in _NUMPY_RENAMED.items() for old in olds.split()},
        "alen": len,
        "asfarray": lambda a, dtype=float: np.asarray(
            a, dtype if np.issubdtype(dtype, np.inexact) else float
        ),
        "asscalar": lambda a: a.item(),
        "in1d": lambda ar1, ar2, *args, **kwargs: np.isin(np.ravel(ar1), ar2, *args, **kwargs),
    }
    for name, value in removed.items():
        if name not in vars(np):  # `hasattr` would warn about some.
            patches.replace(np, name, value, group="runner", reason=_WHY, create=True)
    patches.supply(np.lib, "pad", np.pad, group="runner", reason=_WHY)
    if not hasattr(np.ndarray, "tostring"):
        _restore_strings_of_bytes()


def _restore_strings_of_bytes() -> None:
    """`tostring` and `fromstring` are how most TF1 programs put arrays into records, and get them back."""
    parse_text = np.fromstring

    def fromstring(string: Any, dtype: Any = float, count: int = -1, sep: str = "") -> Any:
        return (
            parse_text(string, dtype, count, sep=sep) if sep else np.frombuffer(string, dtype, count).copy()
        )

    patches.replace(np, "fromstring", fromstring, group="runner", reason=_WHY)
    # A built-in type refuses `setattr`, so this reaches the dict behind its read-only view.
    (members,) = gc.get_referents(vars(np.ndarray))
    members["tostring"] = np.ndarray.tobytes
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(np.ndarray))
