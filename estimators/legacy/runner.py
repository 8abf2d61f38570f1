"""Putting this process under the runner."""

import builtins
import importlib

from estimators.compat import patches
from estimators.legacy import audience, import_hooks, table
from estimators.legacy.imports import Importer
from estimators.legacy.libraries import old_generators, old_protos, standard_calls, standard_library
from estimators.legacy.options import Options

_WHY = "`import tensorflow` must give TF1 to the program, and TF2 to the libraries that it uses."

_importer: Importer | None = None


def start(options: Options) -> None:
    """Makes later imports give what a TF1 program expects. Only the first call in a process has an effect.

    TensorFlow loads at its first import, so a program can still set its environment variables.
    """
    global _importer
    if _importer is not None:
        return
    if options.current_keras:
        table.use_current_keras()
    _importer = Importer(options)
    audience.choose(options)
    patches.replace(builtins, "__import__", _importer.import_statement, group="runner", reason=_WHY)
    patches.replace(importlib, "import_module", _importer.import_module, group="runner", reason=_WHY)
    standard_library.apply()
    standard_calls.apply()
    old_protos.apply()
    old_generators.apply()
    import_hooks.supply_if_missing({**table.IF_MISSING, **options.stand_ins})
    for name, patch_module in table.AFTER_IMPORT.items():
        import_hooks.apply_after_import(name, patch_module)


def load_tensorflow_if_started() -> None:
    """Loads TensorFlow in TF1's mode, as the program's first import of it would."""
    if _importer is not None:
        _importer.load_tensorflow()


def refused_imports() -> list[str]:
    """Returns the messages of the imports that have been refused so far, caught or not."""
    return list(_importer.refusals) if _importer else []
