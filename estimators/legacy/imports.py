"""Makes an import's meaning depend on who asks: TF1 for the user's code, TF2 for libraries.

`sys.modules` has one entry for a name, so this wraps `__import__` and `importlib.import_module`.
"""

import builtins
import importlib
import importlib.util
import sys
import threading
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

from estimators.compat.contrib.table import NOT_SUPPLIED
from estimators.legacy import audience, own_packages, table, tf1_module
from estimators.legacy.options import Options

_NEEDS_TENSORFLOW = frozenset(
    {"keras", "tensorflow", "tensorflow_estimator", "tf_keras", "tf_slim"}
    | {name.partition(".")[0] for name in table.FOR_TF1_CODE}
)
_WATCHED = _NEEDS_TENSORFLOW | set(own_packages.NAMES)


class Importer:
    """Holds the replacements for `__import__` and `importlib.import_module`."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.refusals: dict[str, None] = {}  # The messages of imports that we refused, as an ordered set.
        self._real_import = builtins.__import__
        self._real_import_module = importlib.import_module
        self._loading = threading.local()
        self._tf1: ModuleType | None = None
        # "utils.label_map_util" -> "object_detection.utils", for scripts that ran in that package's folder.
        self._full_names = {
            name.partition(".")[2]: name.rpartition(".")[0]
            for name in options.stand_ins
            if name.count(".") > 1
        }

    def load_tensorflow(self) -> ModuleType | None:
        """Returns the TF1 module; or None while this thread is loading it, as TensorFlow imports itself."""
        if self._tf1 is None and not getattr(self._loading, "active", False):
            self._loading.active = True
            try:
                self._tf1 = tf1_module.load(self.options.num_replicas)
            finally:
                self._loading.active = False
        return self._tf1

    def import_statement(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        if isinstance(fromlist, tuple) and fromlist and not level and name not in sys.modules:
            name = self._in_full(name, fromlist[0])
        package = name.partition(".")[0]
        if level or package not in _WATCHED:
            return self._real_import(name, globals, locals, fromlist, level)
        if fromlist == []:  # The mark of C code, such as pickle, which needs this very name in `sys.modules`.
            if package in _NEEDS_TENSORFLOW:
                self.load_tensorflow()
            return self._real_import(name, globals, locals, fromlist)
        target, top = self._resolve(name, globals or sys._getframe(1).f_globals)
        if top is not None and name == "tensorflow":
            return top
        try:
            module = self._real_import(target, globals, locals, fromlist)
        except ImportError as error:
            if NOT_SUPPLIED in str(error):
                self.refusals[str(error)] = None
            raise
        if not fromlist or top is None:
            return module if top is None else top
        redirected = {  # As in `from tensorflow.python import keras`.
            member: self._real_import_module(home)
            for member in fromlist
            if f"{name}.{member}" in table.FOR_TF1_CODE and (home := _redirected(f"{name}.{member}"))
        }
        return tf1_module.Forwarding(module.__name__, module, **redirected) if redirected else module

    def import_module(self, name: str, package: str | None = None) -> ModuleType:
        if name.partition(".")[0] not in _WATCHED:
            return self._real_import_module(name, package)
        target, top = self._resolve(name, sys._getframe(1).f_globals)
        return top if top is not None and "." not in name else self._real_import_module(target)

    def _in_full(self, name: str, member: str) -> str:
        """Returns what `from name import member` means. Any module of the user's with that name wins."""
        full_name = self._full_names.get(f"{name}.{member}")
        return full_name if full_name and importlib.util.find_spec(name) is None else name

    def _resolve(self, name: str, importer: Mapping[str, Any]) -> tuple[str, ModuleType | None]:
        """Returns the module to import for `name`; and what its first part stands for, if not the usual."""
        package, dot, rest = name.partition(".")
        if package in own_packages.NAMES:
            target = own_packages.name_for(name, importer)
            top = None if target == name else self._real_import_module(target.removesuffix(dot + rest))
            return target, top
        tf1 = self.load_tensorflow()
        if tf1 is None or not audience.gets_tf1(importer, self.options):
            return name, None
        if package == "tensorflow":
            return _redirected(name) or _tf1_submodule(rest) or name, tf1
        if redirected := _redirected(name):
            return redirected, self._real_import_module(_redirected(package) or package)
        return name, None


def _redirected(name: str) -> str | None:
    for old, supplier in table.FOR_TF1_CODE.items():
        if f"{name}.".startswith(f"{old}."):
            return importlib.import_module(supplier).module_name(name)
    return None


def _tf1_submodule(path: str) -> str | None:
    if not path or path.partition(".")[0] in tf1_module.SHARED_PACKAGES:
        return None
    try:
        spec = importlib.util.find_spec(f"{tf1_module.V1}.{path}")
    except ModuleNotFoundError:  # As for `tensorflow.lite.python`, which is not part of the public tree.
        return None
    return f"{tf1_module.V1}.{path}" if spec else None
