"""The `tf1-estimators` console script: runs one of the commands in `bin`.

It is a module of its own because many TF1 projects have a `bin`, `params` or `model_fns` on their path.
"""

import ast
import importlib.machinery
import pathlib
import runpy
import sys
from collections.abc import Sequence
from typing import Any

_ROOT = pathlib.Path(__file__).parent
_PACKAGES = ("bin", "estimators", "input_pipelines", "model_fns", "params")
_NOT_COMMANDS = ("__init__", "run_legacy")  # The runner must see the user's packages, and is `tf1-run`.


class _OurPackagesFirst:
    """An import finder that takes this project's packages from beside this file, whatever the path holds."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        return importlib.machinery.PathFinder.find_spec(name, [str(_ROOT)]) if name in _PACKAGES else None


def commands() -> dict[str, pathlib.Path]:
    """Returns each command's main by its name. Every module of `bin` is one."""
    return {path.stem: path for path in sorted(_ROOT.glob("bin/*.py")) if path.stem not in _NOT_COMMANDS}


def main(argv: Sequence[str] | None = None) -> None:
    name, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in ("-h", "--help", "help"):
        print(_usage())
        return
    sys.meta_path.insert(0, _OurPackagesFirst())
    if name not in commands():
        from estimators.errors import did_you_mean

        hint = did_you_mean(name, commands()) or " Run tf1-estimators alone for the list."
        print(f"error: There is no command {name!r}.{hint}", file=sys.stderr)
        sys.exit(2)
    sys.argv[1:] = arguments
    runpy.run_module(f"bin.{name}", run_name="__main__")


def _usage() -> str:
    width = max(map(len, commands()))
    rows = [f"  {name:{width}}  {_summary(path)}" for name, path in commands().items()]
    return "\n".join(
        [
            "usage: tf1-estimators <command> [flags]\n\nCommands:",
            *rows,
            "\n`tf1-estimators <command> --help` lists a command's flags.",
            "`tf1-run script.py` runs a TF1 program of your own, unedited.",
        ]
    )


def _summary(path: pathlib.Path) -> str:
    return str(ast.get_docstring(ast.parse(path.read_bytes()))).splitlines()[0]


if __name__ == "__main__":
    main()
