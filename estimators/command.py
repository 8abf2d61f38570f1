"""Running a command: a quiet TensorFlow, plain errors and the right exit status."""

import contextlib
import logging
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import NoReturn

from estimators.console import log, no_deprecation_notices
from estimators.errors import Error, Interrupted, UsageError
from estimators.signals import StopSignals


def run_command(main: Callable[[], object]) -> NoReturn:
    """Calls `main` and exits: 0, 2 for a user's mistake, 1 for a failure, 128 + n for signal n.

    Call it before TensorFlow is imported, which reads the environment once. The user's own settings win:
    `TF_CPP_MIN_LOG_LEVEL=0` brings back all of TensorFlow's log.
    """
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "0":
        logging.getLogger("tensorflow").addFilter(lambda record: record.levelno >= logging.CRITICAL)
    else:
        logging.getLogger("tensorflow").setLevel(logging.INFO)
    try:
        with StopSignals(), no_deprecation_notices(), _unknown_file_systems_explained():
            # That a seed also applies to the input pipeline is what the user asked for.
            warnings.filterwarnings("ignore", "Seed .* from outer graph might be getting used")
            main()
            sys.stdout.flush()
    except Error as error:
        log.error("%s", error)
        sys.exit(error.exit_status)
    except Interrupted as stop:
        log.info("Stopped by %s.", stop.signal_name)
        raise
    except BrokenPipeError:  # As in `... | head`. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    sys.exit(0)


@contextlib.contextmanager
def _unknown_file_systems_explained() -> Iterator[None]:
    """Any path may be the first to meet this, in any of TensorFlow's calls."""
    try:
        yield
    except Exception as error:
        if not (
            found := re.search(r"File system scheme '(.*?)' not implemented \(file: '(.*)'\)", str(error))
        ):
            raise
        scheme, path = found.groups()
        package = "tensorflow-io-gcs-filesystem" if scheme == "gs" else "a file system plugin for it"
        raise UsageError(
            f"This TensorFlow cannot open {scheme}:// paths such as {path}. "
            f"Check the path, or install {package}."
        ) from None
