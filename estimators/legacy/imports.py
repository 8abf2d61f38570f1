"""Makes an import's meaning depend on who asks: TF1 for the user's code, TF2 for libraries.

`sys.modules` has one entry for a name, so this wraps `__import__` and `importlib.import_module`.
"""

import builtins
import importlib
import importlib.util
import os
import sys
import threading
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

from estimators.legacy import audience, old_names, own_packages, tf1_module

_NEEDS_TENSORFLOW = frozenset({"keras", "tensorflow", "tensorflow_estimator", "tf_keras", "tf_slim"})
_WATCHED = _NEEDS_TENSORFLOW | {"numpy", *own_packages.NAMES}

_real_import = builtins.__import__
_real_import_module = importlib.import_module
_loading = threading.local()


def redirect() -> None:
    """Starts redirecting. TensorFlow loads at its first import, so a program can set its variables first."""
    global _real_import
    if builtins.__import__ is not _import and importlib.import_module is not _import_module:
        _real_import = builtins.__import__
        builtins.__import__, importlib.import_module = _import, _import_module
        old_names.restore_standard_library()


def load_tensorflow() -> ModuleType | None:
    """Returns the TF1 module; or None while this thread is loading it, as TensorFlow imports itself."""
    if getattr(_loading, "active", False):
        return None
    _loading.active = True
    try:
        module = tf1_module.load()
        old_names.restore_numpy()
    finally:
        _loading.active = False
    return module


def _import(
    name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] | None = (), level: int = 0
) -> ModuleType:
    package = name.partition(".")[0]
    if level or package not in _WATCHED:
        return _real_import(name, globals, locals, fromlist, level)
    if fromlist == []:  # The mark of C code, such as pickle, which needs this very name in `sys.modules`.
        if package in _NEEDS_TENSORFLOW:
            load_tensorflow()
        return _real_import(name, globals, locals, fromlist)
    target, top = _resolve(name, globals or sys._getframe(1).f_globals)
    if top is not None and name == "tensorflow":
        return top
    module = _real_import(target, globals, locals, fromlist)
    return module if fromlist or top is None else top


def _import_module(name: str, package: str | None = None) -> ModuleType:
    if name.partition(".")[0] not in _WATCHED:
        return _real_import_module(name, package)
    target, top = _resolve(name, sys._getframe(1).f_globals)
    return top if top is not None and "." not in name else _real_import_module(target)


def _resolve(name: str, importer: Mapping[str, Any]) -> tuple[str, ModuleType | None]:
    """Returns the module to import for `name`; and what its first part stands for, if not the usual."""
    package, dot, rest = name.partition(".")
    if package in own_packages.NAMES:
        target = own_packages.name_for(name, importer)
        return target, None if target == name else _real_import_module(target.removesuffix(dot + rest))
    if package == "numpy":
        # For a program that uses the old names before it imports TensorFlow. NumPy imports itself, too.
        if not str(importer.get("__name__")).startswith("numpy") and audience.is_users_own(importer):
            old_names.restore_numpy()
        return name, None
    tf1 = load_tensorflow()
    if tf1 is None or package not in ("tensorflow", "keras") or not audience.gets_tf1(importer):
        return name, None
    if package == "keras":  # Keras 3 cannot build a TF1 graph.
        is_keras_3 = "tf_keras" in sys.modules and os.environ.get("TF_USE_LEGACY_KERAS") == "1"
        return (f"tf_keras{dot}{rest}", sys.modules["tf_keras"]) if is_keras_3 else (name, None)
    return _tf1_submodule(rest) or name, tf1


def _tf1_submodule(path: str) -> str | None:
    if not path or path.partition(".")[0] in tf1_module.SHARED_PACKAGES:
        return None
    try:
        spec = importlib.util.find_spec(f"{tf1_module.V1}.{path}")
    except ModuleNotFoundError:  # As for `tensorflow.lite.python`, which is not part of the public tree.
        return None
    return f"{tf1_module.V1}.{path}" if spec else None
