"""Acting when a module is imported, and supplying one that is missing."""

import importlib
import importlib.abc
import importlib.machinery
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any


def after_import(name: str, action: Callable[[ModuleType], object]) -> None:
    """Calls `action` with the module `name` once it has been imported, or now if it has been already."""
    import wrapt  # It loads asyncio, which commands that are not under the runner need not wait for.

    wrapt.register_post_import_hook(action, name)


def apply_after_import(name: str, patch_module: str) -> None:
    """Calls `apply()` of `patch_module`, which is loaded only then, once `name` has been imported."""
    after_import(name, lambda _: importlib.import_module(patch_module).apply())


def supply_if_missing(targets: Mapping[str, str]) -> None:
    """Makes each key importable as the module that its value names. The real library, if found, wins."""
    sys.meta_path.append(_LastResort(targets))


class _LastResort(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, targets: Mapping[str, str]) -> None:
        self._targets = targets

    def find_spec(
        self, name: str, path: Any = None, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        is_package = any(offered.startswith(f"{name}.") for offered in self._targets)
        if is_package or name in self._targets:
            return importlib.machinery.ModuleSpec(name, self, is_package=is_package)
        return None

    def exec_module(self, module: ModuleType) -> None:
        if target := self._targets.get(module.__name__):
            sys.modules[module.__name__] = importlib.import_module(target)
