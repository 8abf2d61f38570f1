"""Serves `table` to `import` statements and attribute access, loading only what is asked for."""

import functools
import importlib
import importlib.abc
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from tensorflow.python.autograph.core import config as autograph_config

from estimators.compat import patches
from estimators.compat.contrib.advice import ADVICE
from estimators.compat.contrib.table import (
    ASSEMBLED,
    EVERYTHING,
    KERAS_SOURCE,
    MOVED,
    NOT_SUPPLIED,
    WRITTEN_HERE,
    Source,
)
from estimators.compat.keras_legacy import tf_keras_source
from estimators.errors import did_you_mean

_ROOT = "tensorflow."
_WHOLLY_OURS = ("contrib", "examples")  # No module below these comes from TensorFlow's own files.


class NotSuppliedError(ImportError):
    """Not a ModuleNotFoundError, whose message `from a import b` would throw away."""


def repair() -> None:
    why = "TensorFlow 2 removed `tf.contrib`."
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
    contrib = importlib.import_module("tensorflow.contrib")
    for name, root in patches.api_roots().items():
        if name.endswith(".v1"):
            patches.replace(root, "contrib", contrib, group="required", reason=why, create=True)
    # Layers have AutoGraph rewrite their `call` unless it is TensorFlow's own. Ours gain nothing from that.
    rules = (autograph_config.DoNotConvert(WRITTEN_HERE), *autograph_config.CONVERSION_RULES)
    patches.replace(autograph_config, "CONVERSION_RULES", rules, group="required", reason=why)


def _under(key: str, prefix: str) -> bool:
    return f"{key}.".startswith(f"{prefix}.")


@functools.cache
def _children(key: str) -> frozenset[str]:
    below = (entry for entry in (*ASSEMBLED, *MOVED) if entry.startswith(f"{key}."))
    return frozenset(entry.removeprefix(f"{key}.").split(".")[0] for entry in below)


def _new_home(key: str) -> str | None:
    return next((home + key.removeprefix(old) for old, home in MOVED.items() if _under(key, old)), None)


def _not_supplied(key: str, siblings: Sequence[str]) -> str:
    advice = ADVICE[max((prefix for prefix in ADVICE if _under(key, prefix)), key=len)]
    nearest = did_you_mean(key.rpartition(".")[2], siblings, cutoff=0.85)
    return f"tf.{key} {NOT_SUPPLIED}.{nearest} {advice}"


def _load(source: Source) -> Any:
    if source.path.startswith("tensorflow.compat.v1."):  # Parts of it, such as `keras`, are only attributes.
        attributes = source.path.split(".")[3:]
        return functools.reduce(getattr, attributes, importlib.import_module("tensorflow.compat.v1"))
    if source.path.startswith(KERAS_SOURCE):
        return tf_keras_source.module(source.path.removeprefix(KERAS_SOURCE))
    return importlib.import_module(source.path)


class _AssembledModule(ModuleType):
    """A module of the table, or a package on the way to one. Its members load on first use."""

    @property
    def _key(self) -> str:
        return self.__name__.removeprefix(_ROOT)

    @property
    def __all__(self) -> list[str]:
        names = set(_children(self._key)) - {"python"}
        for source in ASSEMBLED.get(self._key, ()):
            if source.names == EVERYTHING:
                module = _load(source)
                names.update(name for name in getattr(module, "__all__", dir(module)) if name[0] != "_")
            names.update(source.members)
        return sorted(name for name in names if hasattr(self, name))

    def __dir__(self) -> list[str]:
        return self.__all__

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        value = self._member(name)
        is_replaced = isinstance(value, ModuleType) and f"{self._key}.{name}" in ASSEMBLED
        if is_replaced or (value is None and name in _children(self._key)):
            value = importlib.import_module(f"{self.__name__}.{name}")
        if value is None:
            raise AttributeError(_not_supplied(f"{self._key}.{name}", self._listed_names()))
        vars(self)[name] = value
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the file `ops.arg_scope` must not hide the function `ops.arg_scope`.
        if not (isinstance(value, _AssembledModule) and callable(self._member(name))):
            super().__setattr__(name, value)

    def _member(self, name: str) -> Any:
        sources = ASSEMBLED.get(self._key, ())
        for source in sources:
            if name in source.members:
                return getattr(_load(source), source.members[name])
        wildcards = (_load(source) for source in sources if source.names == EVERYTHING)
        return next((getattr(module, name) for module in wildcards if hasattr(module, name)), None)

    def _listed_names(self) -> list[str]:
        names = list(_children(self._key))
        for source in ASSEMBLED.get(self._key, ()):
            names += dir(_load(source)) if source.names == EVERYTHING else source.members
        return names


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not name.startswith(_ROOT):
            return None
        key = name.removeprefix(_ROOT)
        is_ours = key.partition(".")[0] in _WHOLLY_OURS
        if home := _new_home(key):
            exists = home in sys.modules or importlib.util.find_spec(home)
            if exists or not is_ours:
                return ModuleSpec(name, self, is_package=True) if exists else None
            raise NotSuppliedError(_not_supplied(key, ()), name=name)
        if not is_ours:
            return None
        if key in ASSEMBLED or _children(key) or isinstance(self._member_of_parent(name), ModuleType):
            return ModuleSpec(name, self, is_package=True)
        parent = sys.modules.get(name.rpartition(".")[0])
        siblings = parent._listed_names() if isinstance(parent, _AssembledModule) else ()
        raise NotSuppliedError(_not_supplied(key, siblings), name=name)

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _AssembledModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """An alias puts the real module in its own place, so that both names are one object."""
        name = module.__name__
        key = name.removeprefix(_ROOT)
        if home := _new_home(key):
            sys.modules[name] = importlib.import_module(home)
        elif key not in ASSEMBLED and not _children(key):
            sys.modules[name] = self._member_of_parent(name)

    @staticmethod
    def _member_of_parent(name: str) -> Any:
        """As in `import tensorflow.contrib.slim.learning`, where `learning` comes with all of slim."""
        parent, _, leaf = name.rpartition(".")
        return getattr(sys.modules.get(parent), leaf, None)
