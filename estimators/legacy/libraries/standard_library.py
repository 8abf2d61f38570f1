"""Names that have been removed from Python's standard library since 3.7."""

import collections
import collections.abc
import functools
import inspect
import math
import time
from collections.abc import Callable
from typing import Any

from estimators.compat import patches
from estimators.legacy import import_hooks

_WHY = "TF1 programs use names that Python has removed since 3.7."
_ArgSpec = collections.namedtuple("_ArgSpec", "args varargs keywords defaults")

_supply = functools.partial(patches.supply, group="runner", reason=_WHY)
_add_to_builtin = functools.partial(patches.add_to_builtin, group="runner", reason=_WHY)


def apply() -> None:
    for name in set(collections.abc.__all__) - {"ByteString"}:  # Using that one warns.
        _supply(collections, name, getattr(collections.abc, name))
    _supply(time, "clock", time.process_time)
    _supply(inspect, "getargspec", lambda function: _ArgSpec(*inspect.getfullargspec(function)[:4]))
    for name, restore in _ONCE_IMPORTED.items():
        import_hooks.after_import(name, restore)


def _array(module: Any) -> None:
    _add_to_builtin(module.array, "tostring", module.array.tobytes)
    _add_to_builtin(module.array, "fromstring", module.array.frombytes)


def _base64(module: Any) -> None:
    _supply(module, "encodestring", module.encodebytes)
    _supply(module, "decodestring", module.decodebytes)


def _element_tree(module: Any) -> None:
    _add_to_builtin(module.Element, "getchildren", lambda element: list(element))
    _add_to_builtin(module.Element, "getiterator", lambda element, tag=None: list(element.iter(tag)))
    _supply(module.ElementTree, "getiterator", lambda tree, tag=None: list(tree.iter(tag)))


def _gcd(a: int, b: int) -> int:
    """Returns the greatest common divisor, with the sign of `b`, as `fractions.gcd` did."""
    return -math.gcd(a, b) if (b or a) < 0 else math.gcd(a, b)


_ONCE_IMPORTED: dict[str, Callable[[Any], None]] = {
    "array": _array,
    "base64": _base64,
    "fractions": lambda module: _supply(module, "gcd", _gcd),
    "html.parser": lambda module: _supply(module.HTMLParser, "unescape", staticmethod(module.unescape)),
    "threading": lambda module: _supply(module.Thread, "isAlive", lambda thread: thread.is_alive()),
    "xml.etree.ElementTree": _element_tree,
}
