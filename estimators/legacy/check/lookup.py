"""Looking a dotted name up, as a program under the runner would and as TensorFlow 1.15 would have."""

import functools
import pathlib
import re
import warnings
from types import ModuleType
from typing import Any, NamedTuple

from estimators.compat.contrib.table import NOT_SUPPLIED
from estimators.errors import did_you_mean
from estimators.legacy import advice

_OLD_NAMES_FILE = pathlib.Path(__file__).with_name("old_names.txt")


class Missing(NamedTuple):
    name: str  # The shortest part of the dotted name that cannot be had.
    explanation: str


@functools.cache
def missing_part(dotted: str) -> Missing | None:
    """Says which part of a name the runner cannot supply, if any."""
    parts = dotted.split(".")
    found: Any = None
    for end in range(1, len(parts) + 1):
        if end > 1 and not isinstance(found, ModuleType | type):
            break  # An object, such as FLAGS, may gain any attribute.
        name = ".".join(parts[:end])
        try:
            found = _member(found, name)
        except (AttributeError, ImportError) as error:
            return Missing(name, _explanation(name, found, error))
        if isinstance(found, type) and type(found).__name__ == "Removed":  # It can be named, but not used.
            return Missing(name, found.explanation)  # type: ignore[attr-defined]
    return None


def was_missing_then(dotted: str) -> bool:
    """Says whether TensorFlow 1.15.5 or Keras 2.2.4 is known to have lacked the name too."""
    parts = re.sub(r"^tensorflow\.compat\.v1\.", "tensorflow.", dotted).split(".")
    for end in range(1, len(parts)):
        members = _old_names().get(".".join(parts[:end]))
        if members is not None and parts[end][0] != "_" and parts[end] not in members:
            return True
    return False


def starred_names(module: str) -> set[str]:
    """Returns the public names that `from module import *` gives now, or gave then."""
    if missing_part(module):
        return set()
    names = {*dir(_import_as_the_program(module)), *_old_names().get(module, ())}
    return {name for name in names if name[0] != "_"}


def short(name: str) -> str:
    return re.sub(r"^tensorflow\.", "tf.", name)


def _member(owner: Any, name: str) -> Any:
    parent, _, attribute = name.rpartition(".")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if not parent:
            return _import_as_the_program(name)
        try:
            return getattr(owner, attribute)
        except AttributeError as error:
            is_refusal = NOT_SUPPLIED in str(error)
            # Importing `__main__` would run it.
            if is_refusal or not isinstance(owner, ModuleType) or attribute == "__main__":
                raise
            return _import_as_the_program(name)


def _import_as_the_program(name: str) -> Any:
    return __import__(name, {"__name__": "__main__"}, None, ("__name__",))


def _explanation(name: str, owner: Any, error: Exception) -> str:
    if NOT_SUPPLIED in str(error):
        return str(error)
    root = name.partition(".")[0]
    if root == "tensorflow_hub":
        return f"{name} is missing. {advice.HUB}"
    if owner is None:
        return f"{name} cannot be imported: {error}."
    nearest = did_you_mean(name.rpartition(".")[2], dir(owner), cutoff=0.85)
    return f"{short(name)} {NOT_SUPPLIED}, and {root} does not have it.{nearest}"


@functools.cache
def _old_names() -> dict[str, frozenset[str]]:
    lines = (line.split() for line in _OLD_NAMES_FILE.read_text().splitlines() if not line.startswith("#"))
    return {module.removesuffix(":"): frozenset(members) for module, *members in lines}
