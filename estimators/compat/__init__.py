"""Patches, made in memory, that let Estimator and slim run on current TensorFlow.

This package alone touches TensorFlow's private modules. Importing it imports no TensorFlow.
"""

import contextlib
import importlib
import threading
import warnings
from collections.abc import Callable, Iterator

from estimators.compat import onednn
from estimators.compat.required import legacy_keras
from estimators.console import log, no_loading_notices
from estimators.errors import RepairError

OLDEST_TESTED = (2, 15)
NEWEST_TESTED = (2, 22)
_FIRST_TO_NEED_NUMPY_2 = (2, 22)

# In order: (what the patch brings back, the module of this package whose `repair` does it).
_REPAIRS = (
    ("tf.keras as Keras 2", "required.legacy_keras"),
    ("slim's batch norm", "required.slim_batch_norm"),
    ("the moved names of tensorflow.python", "required.moved_names"),
    ("initialized_value of resource variables", "required.resource_variables"),
    ("the shapes that Saver restores", "required.restored_shapes"),
    ("the threads of slim's training loop", "required.supervisor_threads"),
    ("distribute.estimator_training", "required.estimator_training"),
    ("tpu.session_support", "required.session_support"),
    ("tpu.tpu_embedding", "required.tpu_embedding"),
    ("the padding of strided 3-D windows", "required.strided_3d"),
    ("tf.estimator", "required.estimator_api"),
    ("the errors of TPUEstimator's threads", "required.tpu_errors"),
    ("the warning of warm_start_from", "required.warm_start_warning"),
    ("tf.contrib", "contrib.importer"),
)

_lock = threading.RLock()
_done: set[str] = set()
_waiting: list[Callable[[], None]] = []
_failed_speed_patches: set[str] = set()


def install() -> None:
    """Imports TensorFlow, and applies the patches that Estimator and slim need. Further calls do nothing."""
    with _lock:
        pending = [(name, module) for name, module in _REPAIRS if name not in _done]
        if not pending:
            return
        legacy_keras.select()
        onednn.switch_off_by_default()
        with no_loading_notices():
            version = importlib.import_module("tensorflow").__version__
        _check_version(version)
        for name, module in pending:
            _apply(name, module, version)
            _done.add(name)
        onednn.warn_if_switched_on()
        while _waiting:
            _waiting.pop(0)()


def after_install(action: Callable[[], None]) -> None:
    """Calls `action` at the end of `install`, or at once if that has run."""
    with _lock:
        if len(_done) < len(_REPAIRS):
            _waiting.append(action)
        else:
            action()


@contextlib.contextmanager
def optional_speed_patch(name: str) -> Iterator[None]:
    """Turns the failure of a patch that only saves time into a warning."""
    try:
        yield
    except (AttributeError, ImportError) as error:
        if name not in _failed_speed_patches:
            _failed_speed_patches.add(name)
            log.warning("The tuning of %s does not fit this TensorFlow (%s), and stays off.", name, error)


def _check_version(version: str) -> None:
    release = tuple(int(part) for part in version.split(".")[:2])
    if release < OLDEST_TESTED:
        raise RepairError(f"TensorFlow {version} is too old. Install {_tested_range()}.")
    numpy = importlib.import_module("numpy").__version__
    if release >= _FIRST_TO_NEED_NUMPY_2 and numpy.startswith("1."):
        raise RepairError(
            f"TensorFlow {version} installs beside NumPy {numpy}, but cannot run a session with it. "
            'To keep NumPy 1: pip install "tensorflow<2.22" "tf-keras<2.22" "numpy<2". '
            'To keep this TensorFlow: pip install "numpy>=2".'
        )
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
            f"The patch for {name} does not fit TensorFlow {version} ({type(error).__name__}: {error}). "
            f"Install {_tested_range()}, with the tf-keras of the same number."
        ) from error


def _tested_range() -> str:
    return "TensorFlow {}.{} to {}.{}".format(*OLDEST_TESTED, *NEWEST_TESTED)
