"""The failures that a command reports in plain words, without a traceback."""

import difflib
import signal
from collections.abc import Iterable

# How the stub begins that a clone without Git LFS has in place of a large file.
LFS_POINTER = b"version https://git-lfs."


class Error(Exception):
    """A failure whose message says everything that the user needs."""

    exit_status = 1


class UsageError(Error, ValueError):
    """A user's mistake. The message says what was given, why it is wrong and what to change."""

    exit_status = 2


class NonFiniteLossError(Error, ArithmeticError):
    """Training diverged."""


class RepairError(Error, ImportError):
    """`install` could not make Estimator work on this TensorFlow."""


class Interrupted(SystemExit):
    """A signal stopped the work. Left uncaught, it exits as shells expect: 128 plus the signal."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(128 + signal_number)
        self.signal_name = signal.Signals(signal_number).name


def did_you_mean(name: str, known: Iterable[str], prefix: str = "", cutoff: float = 0.6) -> str:
    """Returns a sentence, with a leading space, that offers the nearest known name; or ''."""
    nearest = difflib.get_close_matches(name, list(known), n=1, cutoff=cutoff)
    return f" Did you mean {prefix}{nearest[0]}?" if nearest else ""


def first_few(items: Iterable[str], limit: int = 5, separator: str = ", ") -> str:
    """Lists some items for a message, and counts the rest."""
    listed = list(items)
    rest = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return separator.join(listed[:limit]) + rest
