"""The library's log, and keeping TensorFlow's own chatter out of it."""

import contextlib
import logging
import os
import sys
import warnings
from collections.abc import Iterator

from tqdm import tqdm


class _AboveProgressBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        label = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        with contextlib.suppress(OSError):  # A closed pipe or a full disk must not end training.
            tqdm.write(label + self.format(record), file=sys.stderr)


log = logging.getLogger("estimators")
log.setLevel(logging.INFO)
log.addHandler(_AboveProgressBar())
log.propagate = False  # absl's root handler would print every line again.


class _LevelFilter(logging.Filter):
    """Holds where the logger's own level would not: Estimator and users' code keep setting that."""

    level = logging.CRITICAL

    def filter(self, record: logging.LogRecord) -> bool:
        return record.levelno >= self.level


_tensorflow_level = _LevelFilter()


def hide_tensorflow_log() -> None:
    logging.getLogger("tensorflow").addFilter(_tensorflow_level)


def show_tensorflow_warnings() -> None:
    """Lets warnings and errors through, even after `hide_tensorflow_log`."""
    _tensorflow_level.level = logging.WARNING


def _is_not_deprecation(record: logging.LogRecord) -> bool:
    return "is deprecated" not in str(record.msg)


def drop_deprecation_notices() -> None:
    """Drops the notices that TensorFlow and Keras attach to nearly every TF1 name."""
    logging.getLogger("tensorflow").addFilter(_is_not_deprecation)
    warnings.filterwarnings("ignore", ".*is deprecated and will be removed", UserWarning)


@contextlib.contextmanager
def no_deprecation_notices() -> Iterator[None]:
    """Drops the deprecation notices inside a block."""
    tensorflow_log = logging.getLogger("tensorflow")
    outermost = _is_not_deprecation not in tensorflow_log.filters
    try:
        with warnings.catch_warnings():
            drop_deprecation_notices()
            yield
    finally:
        if outermost:
            tensorflow_log.removeFilter(_is_not_deprecation)


@contextlib.contextmanager
def no_loading_notices() -> Iterator[None]:
    """Hides what TensorFlow's C++ code prints as it loads, when it still ignores `TF_CPP_MIN_LOG_LEVEL=3`."""
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "3" or "tensorflow" in sys.modules:
        yield
        return
    sys.stderr.flush()
    original = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)


def printable(text: str) -> str:
    """Escapes control characters, so that a file or class name cannot drive the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
