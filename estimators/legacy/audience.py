"""Deciding which code means TF1 when it says `tensorflow`."""

import functools
import importlib.metadata
import os
import re
from collections.abc import Mapping
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from estimators.legacy import own_packages
from estimators.legacy.options import Options

_TENSORFLOW_ITSELF = {"keras", "tensorboard", "tensorflow", "tensorflow_estimator", "tf_keras", "tf_slim"}
_INSTALLED = re.compile(r"[/\\](site|dist)-packages[/\\]")
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
# Installed libraries that are built on TF2, or work with either and are safer on the real thing.
_TF2_LIBRARIES = re.compile(r"(tensorflow|tensorboard)_.+|tensorboardX|tf_agents|tf2onnx|horovod")
_PYTHONS_WITH_TF1 = ("2.7.18", "3.5.10", "3.6.15", "3.7.17")

_options: Options | None = None


def choose(options: Options) -> None:
    """Sets the options that `is_tf1_code` goes by. Until then, no code counts as TF1's."""
    global _options
    _options = options


def is_tf1_code(module_globals: Mapping[str, Any]) -> bool:
    """Says whether the runner takes a module for code that was written for TF1."""
    return _options is not None and gets_tf1(module_globals, _options)


def gets_tf1(importer: Mapping[str, Any], options: Options) -> bool:
    """Says whether a module's imports give TF1. `importer` is the globals of that module."""
    package = str(importer.get("__name__")).partition(".")[0]
    if package in options.tf1_packages or package in options.tf2_packages:
        return package not in options.tf2_packages
    if own_packages.is_ours(importer) or package in _TENSORFLOW_ITSELF:  # Wherever it is installed.
        return False
    return _is_users_own(importer) or _is_from_tf1_times(package)


def may_rewrite(name: str, file: str) -> bool:
    """Says whether a module is the user's own TF1 code, or in a package that they have named as such."""
    if _options is None:
        return False
    is_library = _INSTALLED.search(file) or file.startswith(_STANDARD_LIBRARY)
    if is_library and name.partition(".")[0] not in _options.tf1_packages:
        return False
    return gets_tf1({"__name__": name, "__file__": file}, _options)


def _is_users_own(importer: Mapping[str, Any]) -> bool:
    is_installed = _INSTALLED.search(importer.get("__file__") or "") or own_packages.is_ours(importer)
    return importer.get("__name__") == "__main__" or not is_installed


@functools.cache
def _is_from_tf1_times(package: str) -> bool:
    """An installed package that needs a Python on which TF1 never ran cannot have been written for it."""
    if _TF2_LIBRARIES.fullmatch(package):
        return False
    for distribution in _distributions().get(package, ()):
        try:
            pythons = SpecifierSet(importlib.metadata.metadata(distribution)["Requires-Python"] or "")
        except (InvalidSpecifier, KeyError):
            continue
        if not any(pythons.contains(version) for version in _PYTHONS_WITH_TF1):
            return False
    return True


_distributions = functools.cache(importlib.metadata.packages_distributions)
