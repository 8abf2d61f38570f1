"""Running a script or a module as `python` would."""

import builtins
import importlib.machinery
import os
import pkgutil
import runpy
import sys
from collections.abc import Sequence
from types import ModuleType

from estimators.legacy.libraries import old_generators

_runner_main = sys.modules["__main__"]  # Keeps its globals alive once the program has taken its place.


def run_script(path: str, arguments: Sequence[str]) -> None:
    if pkgutil.get_importer(path) is not None:  # A folder or a zip file with a `__main__.py`.
        _become_main([path, *arguments], os.path.abspath(path))
        runpy._run_module_as_main("__main__", alter_argv=False)  # type: ignore[attr-defined]
        return
    file = os.path.abspath(path)
    with open(file, "rb") as source:
        text = source.read()
    main = _become_main([path, *arguments], os.path.dirname(os.path.realpath(path)))
    vars(main).update(
        __file__=file, __cached__=None, __loader__=importlib.machinery.SourceFileLoader("__main__", file)
    )
    exec(old_generators.compile_script(text, file), vars(main))


def run_module(name: str, arguments: Sequence[str]) -> None:
    _become_main(["-m", *arguments], os.getcwd())
    runpy._run_module_as_main(name)  # type: ignore[attr-defined]  # What `python -m` itself calls.


def _become_main(argv: list[str], search_first: str) -> ModuleType:
    sys.argv[:] = argv
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = search_first
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    return main
