"""Calls that Python 3.7's standard library accepted, and today's refuses."""

import json
import math
import random
import sys
from collections.abc import Callable
from typing import Any

from estimators.legacy.libraries import refused_calls

_WHY = "Python now refuses to sample from a set, seed with a NumPy integer, or count with a float."
_NOT_AN_INTEGER = "cannot be interpreted as an integer"


def apply() -> None:
    refused_calls.retry(json, "loads", {"argument 'encoding'": _without_encoding}, reason=_WHY)
    refused_calls.retry(math, "factorial", {_NOT_AN_INTEGER: _with_integers}, reason=_WHY)
    refused_calls.retry(random, "sample", {"Population must be a sequence": _from_a_tuple}, reason=_WHY)
    refused_calls.retry(random, "seed", {"only supported seed types": _by_hash}, reason=_WHY)
    if sys.version_info >= (3, 12):
        for name in ("randint", "randrange"):
            refused_calls.retry(random, name, {_NOT_AN_INTEGER: _with_integers}, reason=_WHY)


def _without_encoding(loads: Callable[..., Any], text: Any, encoding: Any, **options: Any) -> Any:
    return loads(text, **options)


def _with_integers(function: Callable[..., Any], *numbers: Any) -> Any:
    return function(*(int(number) if number == int(number) else number for number in numbers))


def _from_a_tuple(sample: Callable[..., Any], population: Any, k: int) -> Any:
    return sample(tuple(population), k)


def _by_hash(seed: Callable[..., None], a: Any, version: int = 2) -> None:
    seed(hash(a) % (1 << 64), version)  # The hash was read as unsigned.
