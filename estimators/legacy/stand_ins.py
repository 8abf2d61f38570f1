"""Supplying one of our modules under the name of a library that the user does not have."""

import importlib
import importlib.abc
import importlib.machinery
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any


def offer(targets: Mapping[str, str]) -> None:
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
            importlib.import_module("tensorflow")  # The runner sets TF1 up at the first import of it.
            sys.modules[module.__name__] = importlib.import_module(target)
