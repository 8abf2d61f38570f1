"""Names that have been removed from Python's standard library since 3.7."""

import collections
import collections.abc
import functools
import inspect
import time

from estimators.compat import patches

_WHY = "TF1 programs use names that Python has removed since 3.7."
_ArgSpec = collections.namedtuple("_ArgSpec", "args varargs keywords defaults")

_supply = functools.partial(patches.supply, group="runner", reason=_WHY)


def apply() -> None:
    for name in set(collections.abc.__all__) - {"ByteString"}:  # Using that one warns.
        _supply(collections, name, getattr(collections.abc, name))
    _supply(time, "clock", time.process_time)
    _supply(inspect, "getargspec", lambda function: _ArgSpec(*inspect.getfullargspec(function)[:4]))
