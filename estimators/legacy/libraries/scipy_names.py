"""Names that SciPy has moved or removed since 1.1. Each loads at its first use."""

import functools
import importlib
import inspect
import sys
from types import ModuleType
from typing import Any

from estimators.compat import patches
from estimators.legacy import audience, import_hooks
from estimators.legacy.libraries import refused_calls

_WHY = "TF1 programs use names that SciPy has moved or removed since 1.1."


def _from(module: str, names: str) -> dict[str, str]:
    return {name: f"{module}:{name}" for name in names.split()}


_IMAGES = "estimators.legacy.libraries.scipy_images"
_WINDOWS = (
    "barthann bartlett blackman blackmanharris bohman boxcar chebwin cosine exponential flattop gaussian "
    "general_gaussian hamming hann kaiser nuttall parzen triang tukey"
)
# For each module: an old name, and the "module" or "module:attribute" that it stands for.
_MOVED = {
    "scipy": {"misc": "scipy.misc", "ifft": "numpy.fft:ifft", **_from("numpy.random", "rand randn")},
    "scipy.integrate": {
        "cumtrapz": "scipy.integrate:cumulative_trapezoid",
        "trapz": "scipy.integrate:trapezoid",
    },
    "scipy.linalg": {**_from("numpy", "kron tri tril triu"), "pinv2": "scipy.linalg:pinv"},
    "scipy.misc": {
        **_from(_IMAGES, "bytescale fromimage imfilter imread imresize imrotate imsave imshow toimage"),
        **_from("scipy.special", "comb factorial factorial2 factorialk logsumexp"),
        "pade": "scipy.interpolate:pade",
        "pilutil": _IMAGES,
    },
    "scipy.ndimage": _from(_IMAGES, "imread"),
    "scipy.signal": {**_from("scipy.signal.windows", _WINDOWS), "hanning": "scipy.signal.windows:hann"},
    "scipy.sparse.linalg.dsolve": {"linsolve": "scipy.sparse.linalg"},
    "scipy.sparse.linalg.eigen": {"arpack": "scipy.sparse.linalg"},
}
# The top level also had NumPy's names. These took the root or logarithm of a negative number as complex.
_COMPLEX_MATH = _from("numpy.lib.scimath", "arccos arcsin arctanh log log2 log10 logn power sqrt")


def apply() -> None:
    for name in _MOVED:
        import_hooks.after_import(name, _add_moved_names)
    import_hooks.after_import("scipy.sparse", _add_matrix_properties)
    import_hooks.after_import("scipy.linalg", _accept_old_keywords)
    import_hooks.after_import("scipy.stats", _keep_the_axis_of_mode)


def _add_moved_names(module: ModuleType) -> None:
    own_getattr = vars(module).get("__getattr__")
    moved = _MOVED.get(module.__name__, {})

    def get(name: str) -> Any:
        if name in moved:
            return _resolve(moved[name])
        if module.__name__ == "scipy" and name not in module.__all__ and name in _resolve("numpy:__all__"):
            return _resolve(_COMPLEX_MATH.get(name, f"numpy:{name}"))
        if own_getattr:
            return own_getattr(name)
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    patches.replace(module, "__getattr__", get, group="runner", reason=_WHY, create=True)
    # Some were packages, and the modules below them are in `table.IF_MISSING`.
    patches.supply(module, "__path__", [], group="runner", reason=_WHY)
    if module.__name__ == "scipy.misc":  # For `from scipy.misc import *`.
        everything = [*vars(module).get("__all__", ()), *moved]
        patches.replace(module, "__all__", everything, group="runner", reason=_WHY, create=True)


@functools.cache
def _resolve(target: str) -> Any:
    module, _, attribute = target.partition(":")
    found = importlib.import_module(module)
    return getattr(found, attribute) if attribute else found


def _add_matrix_properties(sparse: ModuleType) -> None:
    properties = {"A": lambda matrix: matrix.toarray(), "H": lambda matrix: matrix.conjugate().transpose()}
    for name, getter in properties.items():
        patches.supply(sparse.spmatrix, name, property(getter), group="runner", reason=_WHY)
    patches.supply(sparse.dok_matrix, "_update", _set_entries, group="runner", reason=_WHY)


def _set_entries(matrix: Any, entries: Any) -> None:
    for index, value in dict(entries).items():
        matrix[index] = value


def _accept_old_keywords(linalg: ModuleType) -> None:
    for name in ("eigh", "eigvalsh"):
        renamed = refused_calls.renamed_keyword("eigvals", "subset_by_index")
        refused_calls.retry(linalg, name, renamed, reason=_WHY)


def _keep_the_axis_of_mode(stats: ModuleType) -> None:
    """Programs read the most common value as `mode(values)[0][0]`."""
    find_mode = stats.mode

    @functools.wraps(find_mode)
    def mode(a: Any, axis: int | None = 0, *args: Any, **kwargs: Any) -> Any:
        if audience.is_tf1_code(sys._getframe(1).f_globals):
            a = _resolve("numpy:ravel")(a) if axis is None else a
            kwargs.setdefault("keepdims", True)
        return find_mode(a, axis, *args, **kwargs)

    if "keepdims" in inspect.signature(find_mode).parameters:
        patches.replace(stats, "mode", mode, group="runner", reason=_WHY)
