"""Repairs, made in memory, that let Estimator and slim run on current TensorFlow.

This package alone touches TensorFlow's private modules. Importing it imports no TensorFlow.
"""

import importlib
import threading
import warnings

from estimators.compat.required import legacy_keras
from estimators.console import no_loading_notices
from estimators.errors import RepairError

OLDEST_TESTED = (2, 15)
NEWEST_TESTED = (2, 22)

# In order: (what the repair brings back, the module of this package whose `repair` does it).
_REPAIRS = (
    ("tf.keras as Keras 2", "required.legacy_keras"),
    ("the names that tf-slim imports", "required.slim_names"),
    ("the threads of slim's training loop", "required.supervisor_threads"),
    ("distribute.estimator_training", "required.estimator_training"),
    ("tpu.session_support", "required.session_support"),
    ("tpu.tpu_embedding", "required.tpu_embedding"),
    ("tf.estimator", "required.estimator_api"),
    ("the warning of warm_start_from", "required.warm_start_warning"),
    ("tf.contrib", "contrib.importer"),
    ("the sessions that `tune` speeds up", "speed.tuned_sessions"),
    ("eager convolutions beside oneDNN", "speed.eager_convolutions"),
)

_lock = threading.RLock()
_done: set[str] = set()


def install() -> None:
    """Imports TensorFlow, and applies the patches that Estimator and slim need. Further calls do nothing."""
    with _lock:
        pending = [(name, module) for name, module in _REPAIRS if name not in _done]
        if not pending:
            return
        legacy_keras.select()
        with no_loading_notices():
            version = importlib.import_module("tensorflow").__version__
        _check_version(version)
        for name, module in pending:
            _apply(name, module, version)
            _done.add(name)


def _check_version(version: str) -> None:
    release = tuple(int(part) for part in version.split(".")[:2])
    if release < OLDEST_TESTED:
        raise RepairError(f"TensorFlow {version} is too old. Install {_tested_range()}.")
    if release > NEWEST_TESTED:
        warnings.warn(
            f"TensorFlow {version} is newer than those tested with tf1-estimators ({_tested_range()}).",
            RuntimeWarning,
            stacklevel=4,
        )


def _apply(name: str, module: str, version: str) -> None:
    try:
        importlib.import_module(f"{__name__}.{module}").repair()
    except RepairError:
        raise
    except Exception as error:
        raise RepairError(
            f"The repair of {name} does not fit TensorFlow {version} ({type(error).__name__}: {error}). "
            f"Install {_tested_range()}, with the tf-keras of the same number."
        ) from error


def _tested_range() -> str:
    return "TensorFlow {}.{} to {}.{}".format(*OLDEST_TESTED, *NEWEST_TESTED)
