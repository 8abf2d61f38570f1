"""Patching a Keras whose objects have several names each."""

import functools
import importlib
import sys
import types
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat import patches

replace = functools.partial(patches.replace, group="runner")
supply = functools.partial(patches.supply, group="runner")

PUBLIC = tf.keras.layers.__name__.removesuffix(".layers")


def public(path: str) -> Any:
    return importlib.import_module(f"{PUBLIC}.{path}".rstrip("."))


def replace_function(source: Any, name: str, new: Any, *public_paths: str, reason: str) -> None:
    """Replaces a function where it is defined, and under each of its names in these public modules."""
    old = getattr(source, name)
    for module in (source, *map(public, public_paths)):
        for alias in [alias for alias, value in vars(module).items() if value is old]:
            replace(module, alias, new, reason=reason)


def replace_for(user: Any, imported: str, name: str, new: Any, *, reason: str) -> None:
    """Replaces a member of a module only as `user`, which imports that module, sees it."""
    view = types.SimpleNamespace(**{**vars(getattr(user, imported)), name: new})
    replace(user, imported, view, reason=reason)


def supply_module(path: str, **members: Any) -> None:
    module = sys.modules[f"{PUBLIC}.{path}"] = types.ModuleType(f"{PUBLIC}.{path}")
    vars(module).update(members)
    parent, _, name = path.rpartition(".")
    supply(public(parent), name, module)


def at_first_use(path: str, name: str) -> Any:
    """Stands for a function of standalone Keras, whose module a program may never need."""

    def call(*args: Any, **kwargs: Any) -> Any:
        module = importlib.import_module(f"estimators.compat.keras_legacy.{path}")
        return getattr(module, name)(*args, **kwargs)

    call.__name__ = name
    return call
