"""`yaml.load` without a `Loader`, which PyYAML 6 refuses."""

import functools
from collections.abc import Callable
from typing import Any

import yaml

from estimators.compat import patches

_WHY = "TF1 programs call yaml.load without a Loader; they get FullLoader, as from PyYAML 5."


def apply() -> None:
    for name in ("load", "load_all"):
        patches.replace(yaml, name, _with_default_loader(getattr(yaml, name)), group="runner", reason=_WHY)


def _with_default_loader(load: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(load)
    def load_with_default(stream: Any, Loader: Any = None) -> Any:
        return load(stream, Loader or yaml.FullLoader)

    return load_with_default
