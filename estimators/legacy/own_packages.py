"""Letting a user's `params.py`, `model_fns.py` or `estimators.py` win over our packages of those names.

When the user has one, ours moves under a private parent package, where our own imports find it.
"""

import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Mapping
from typing import Any

NAMES = ("bin", "estimators", "input_pipelines", "model_fns", "params")

_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_FOLDERS = tuple(os.path.join(_ROOT, name) + os.sep for name in NAMES)
_PARENT = "_tf1_estimators"

_moved: set[str] = set()


def is_ours(module_globals: Mapping[str, Any]) -> bool:
    return str(module_globals.get("__file__")).startswith(_FOLDERS)


def name_for(name: str, importer: Mapping[str, Any]) -> str:
    """Returns what to import when `importer` asks for `name`, which starts with one of NAMES."""
    package = name.partition(".")[0]
    if package not in _moved and _users_own(package):
        _step_aside(package)
    return f"{_PARENT}.{name}" if package in _moved and is_ours(importer) else name


def _users_own(package: str) -> importlib.machinery.ModuleSpec | None:
    elsewhere = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(_ROOT)]
    spec = importlib.machinery.PathFinder.find_spec(package, elsewhere)
    if spec is None or spec.origin:
        return spec
    # A folder without `__init__.py` counts if it holds Python, and not if it is, say, a folder of configs.
    folders = list(spec.submodule_search_locations or ())
    if not any(
        name.endswith(".py") for folder in folders for _, _, names in os.walk(folder) for name in names
    ):
        return None
    spec.submodule_search_locations = folders  # As it was, it would look again on the whole path.
    return spec


def _step_aside(package: str) -> None:
    if not _moved:
        parent = importlib.machinery.ModuleSpec(_PARENT, None, is_package=True)
        parent.submodule_search_locations = [_ROOT]
        sys.modules[_PARENT] = importlib.util.module_from_spec(parent)
        sys.meta_path.insert(0, _UsersOwnFirst())
    _moved.add(package)
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == package and is_ours(vars(module)):
            module.__name__ = f"{_PARENT}.{name}"  # `from package import file` goes by this name.
            sys.modules[module.__name__] = sys.modules.pop(name)
            if name == package:
                setattr(sys.modules[_PARENT], package, module)


class _UsersOwnFirst(importlib.abc.MetaPathFinder):
    """Python alone would prefer ours to a folder without `__init__.py`, or to one later on the path."""

    def find_spec(
        self, name: str, path: Any = None, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        return _users_own(name) if name in _moved else None
