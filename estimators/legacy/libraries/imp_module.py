"""What programs use of the module `imp`, which Python 3.12 removed."""

import importlib.machinery
import importlib.util
import sys
from importlib import reload
from types import ModuleType
from typing import Any

__all__ = ["load_source", "new_module", "reload"]

new_module = ModuleType


def load_source(name: str, pathname: str, file: Any = None) -> ModuleType:
    """Runs a file, whatever its extension, as the module `name`. A loaded module of that name is reused."""
    loader = importlib.machinery.SourceFileLoader(name, pathname)
    spec = importlib.machinery.ModuleSpec(name, loader, origin=pathname)
    module = sys.modules.setdefault(name, importlib.util.module_from_spec(spec))
    module.__file__ = pathname
    loader.exec_module(module)
    return module
