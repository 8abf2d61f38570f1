"""Makes the modules of `layout` importable. Each loads its members when it is first used."""

import contextlib
import functools
import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from estimators.compat.keras_legacy import layout, tf_keras_source
from estimators.compat.keras_legacy.generic_utils import defined_in

# `sys.modules["keras"]` stays the installed Keras, which libraries that are built on TF2 get.
_ROOT = "keras_2_2_4"


def module_name(name: str) -> str:
    """Returns the key in `sys.modules` of the module that TF1 code knows as `name`."""
    path = name.partition(".")[2]
    if path not in layout.MODULES:
        raise ModuleNotFoundError(
            f"No module named {name!r}: tf1-run gives the modules of Keras 2.2.4.", name=name
        )
    _module("")
    return _module(path)._key


@functools.cache
def _module(path: str) -> "_Module":
    module = _Module(path)
    sys.modules[module._key] = module
    return module


def _load(source: str) -> ModuleType:
    if source.startswith("~"):
        return tf_keras_source.module(source[1:])
    return importlib.import_module(source[1:] if source.startswith("/") else f"{__package__}.{source}")


def _imported(name: str) -> ModuleType:
    if name in layout.IMPORTED:
        return _module(layout.IMPORTED[name])
    return importlib.import_module(layout.LIBRARIES.get(name, name))


def _on_this_keras(function: Callable[..., Any]) -> Callable[..., Any]:
    """Keras-Applications builds its networks from the modules that it is given."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(
            *args, **{**kwargs, **{name: _module(name) for name in ("backend", "layers", "models", "utils")}}
        )

    return call


class _Module(ModuleType):
    def __init__(self, path: str) -> None:
        super().__init__(f"keras.{path}".rstrip("."))
        self._path, self._key = path, f"{_ROOT}.{path}".rstrip(".")
        self.__file__ = layout.__file__
        self._children = {
            each.rpartition(".")[2]: each
            for each in layout.MODULES
            if each and each.rpartition(".")[0] == path
        }
        if not path:
            self.__version__ = "2.2.4"

    @functools.cached_property
    def _members(self) -> dict[str, Any]:
        importlib.import_module(f"{__package__}.layers.registered")
        members: dict[str, Any] = {}
        for entry in layout.MODULES[self._path].split():
            source, _, listed = entry.partition(":")
            if source.startswith("+"):
                members.update({name: _imported(name) for name in source[1:].split(",")})
            elif listed:
                wrap = _on_this_keras if "keras_applications" in source else lambda member: member
                members.update({name: wrap(getattr(_load(source), name)) for name in listed.split(",")})
            else:
                members.update(
                    {
                        name: each
                        for name, each in defined_in(_load(source)).items()
                        if name not in layout.HELPERS
                    }
                )
        return members

    @property
    def __all__(self) -> list[str]:
        return [*self._members, *self._children]

    def __dir__(self) -> list[str]:
        return sorted({*self.__all__, *vars(self)})

    def __getattr__(self, name: str) -> Any:
        if name in self._children:
            return _module(self._children[name])
        if not name.startswith("__"):
            if name in self._members:
                return self._members[name]
            if name.startswith("_"):  # Programs subclass `_Conv` and `_Merge`, and read `_SESSION`.
                for source in self._whole_sources():
                    if hasattr(source, name):
                        return getattr(source, name)
            elif self._path in layout.FROM_TF_KERAS and name[0].isupper():
                with contextlib.suppress(AttributeError):
                    return getattr(tf_keras_source.module(self._path), name)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")

    def _whole_sources(self) -> list[ModuleType]:
        entries = layout.MODULES[self._path].split()
        return [_load(entry) for entry in entries if ":" not in entry and not entry.startswith("+")]

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_SESSION":
            self.set_session(value)
        else:
            super().__setattr__(name, value)
