"""Putting modules and names where old code looks for them."""

import importlib
import importlib.util
import re
import sys
from types import ModuleType
from typing import Any

_API_ROOT = re.compile(r"tensorflow(\._api\.v2(?=\.))?(\.compat\.v[12])*")


def is_missing(name: str) -> bool:
    return name not in sys.modules and importlib.util.find_spec(name) is None


def provide(name: str, module: ModuleType) -> None:
    """Makes `module` importable as `name`, unless TensorFlow still has its own."""
    if is_missing(name):
        parent, _, leaf = name.rpartition(".")
        sys.modules[name] = module
        setattr(importlib.import_module(parent), leaf, module)


def supply(module: Any, name: str, value: Any) -> None:
    """Gives `module` the attribute, unless it still has its own."""
    if not hasattr(module, name):
        setattr(module, name, value)


def api_roots() -> dict[str, Any]:
    """Returns `tensorflow` and each of its `compat.v1` and `compat.v2` modules, by name.

    TensorFlow runs these files once for attribute access and again for `import` statements, so one
    public name is several module objects. A repair has to reach them all.
    """
    for name in ("tensorflow.compat.v1", "tensorflow.compat.v2"):
        importlib.import_module(name)
    return {name: module for name, module in list(sys.modules.items()) if _API_ROOT.fullmatch(name)}
