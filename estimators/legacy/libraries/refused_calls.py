"""Translating calls that a library once accepted, and now refuses.

Each function runs as it is. Only when it refuses a call from TF1 code are the arguments translated and
tried again, so no call that works today changes, and libraries still get the errors that they rely on.
"""

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any

from estimators.compat import patches
from estimators.legacy import audience

# Given the function and the arguments that it refused, returns what the old release did.
Retry = Callable[..., Any]


def retry(owner: Any, name: str, by_error_text: Mapping[str, Retry], *, reason: str) -> None:
    """Patches a function or a method, so that an error with one of these texts leads to its `Retry`."""
    function = getattr(owner, name)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except (OSError, TypeError, ValueError) as error:
            again = next((again for text, again in by_error_text.items() if text in str(error)), None)
            if again is None or not audience.is_tf1_code(sys._getframe(1).f_globals):
                raise
        return again(function, *args, **kwargs)

    patches.replace(owner, name, call, group="runner", reason=reason)


def renamed_keyword(old: str, new: str) -> dict[str, Retry]:
    """Returns the entry of `by_error_text` for a keyword argument that has a new name."""

    def with_new_name(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        kwargs[new] = kwargs.pop(old)
        return function(*args, **kwargs)

    return {f"keyword argument '{old}'": with_new_name}
