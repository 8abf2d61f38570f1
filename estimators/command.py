"""Running a command: a quiet TensorFlow, plain errors and the right exit status."""

import contextlib
import io
import logging
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import NoReturn

from estimators.console import hide_tensorflow_log, log, no_deprecation_notices
from estimators.distributed import accelerators, cluster
from estimators.errors import Error, Interrupted, UsageError
from estimators.signals import StopSignals


def run_command(main: Callable[[], object]) -> NoReturn:
    """Calls `main` and exits: 0, 2 for a user's mistake, 1 for a failure, 128 + n for signal n.

    Call it before TensorFlow is imported, which reads the environment once. The user's own settings win:
    `TF_CPP_MIN_LOG_LEVEL=0` brings back all of TensorFlow's log.
    """
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "0":
        hide_tensorflow_log()
    else:
        logging.getLogger("tensorflow").setLevel(logging.INFO)
    # Otherwise the first session reserves every GPU's memory, and an evaluator cannot run beside a trainer.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    cluster.standardize_tf_config()
    # Redirected output on Windows is in the ANSI code page, which lacks most letters of the world.
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.encoding.lower().startswith("utf"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with StopSignals(), no_deprecation_notices(), _setup_errors_explained():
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
def _setup_errors_explained() -> Iterator[None]:
    """Explains the faults of an installation or an account, which any TensorFlow call may meet first."""
    try:
        yield
    except Exception as error:
        if advice := _explain(error):
            raise UsageError(advice) from None
        raise


def _explain(error: Exception) -> str | None:
    if found := re.search(r"File system scheme '(.*?)' not implemented \(file: '(.*)'\)", str(error)):
        return (
            f"This TensorFlow cannot open {found[1]}:// paths such as {found[2]}. It reads local folders, "
            "and on Linux gs:// buckets. Check the path, or mount the storage as a folder."
        )
    if type(error).__name__ in ("PermissionDeniedError", "UnauthenticatedError"):  # TensorFlow's.
        return (
            f"Access was denied: {str(error).strip().splitlines()[0].rstrip('.')}. Check the permissions. "
            "For a bucket, run `gcloud auth application-default login`, or set "
            "GOOGLE_APPLICATION_CREDENTIALS."
        )
    if "Cannot find any TPU cores" in str(error):
        return f"TensorFlow found no TPU cores. {accelerators.tpu_advice()}"
    return None
