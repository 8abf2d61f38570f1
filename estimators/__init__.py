"""Estimator on current TensorFlow, and the loops that run a `model_fn` safely.

`__all__` is the whole public surface. Importing this package imports no TensorFlow; the first use of a
name that needs it calls `install`.
"""

import importlib
from typing import TYPE_CHECKING, Any

from estimators import compat
from estimators.command import run_command
from estimators.devices import Device, choose_device
from estimators.errors import Error, Interrupted, NonFiniteLossError, RepairError, UsageError
from estimators.legacy import runner as _runner
from estimators.legacy.options import Options as _RunnerOptions
from estimators.tuning import tune

if TYPE_CHECKING:
    from estimators.checkpoints.moving_averages import moving_average_scaffold, update_moving_averages
    from estimators.checkpoints.saved_settings import load_settings
    from estimators.checkpoints.warm_start import WarmStart
    from estimators.distributed.replicas import shard
    from estimators.distributed.tpu_check import check_tpu
    from estimators.hooks.divergence import name_loss_terms
    from estimators.hooks.summaries import scalar_host_call
    from estimators.loops.continuous_evaluation import evaluate_continuously, wait_for_checkpoint
    from estimators.loops.evaluation import EXAMPLE_MEAN_LOSS, Evaluation, evaluate
    from estimators.loops.serving import export, predict
    from estimators.loops.training import Training, train, train_and_evaluate

__all__ = [
    "EXAMPLE_MEAN_LOSS",
    "Device",
    "Error",
    "Evaluation",
    "Interrupted",
    "NonFiniteLossError",
    "RepairError",
    "Training",
    "UsageError",
    "WarmStart",
    "check_tpu",
    "choose_device",
    "evaluate",
    "evaluate_continuously",
    "export",
    "install",
    "load_settings",
    "moving_average_scaffold",
    "name_loss_terms",
    "predict",
    "run_command",
    "scalar_host_call",
    "shard",
    "train",
    "train_and_evaluate",
    "tune",
    "update_moving_averages",
    "wait_for_checkpoint",
]

# The names that need TensorFlow, and the module that has each.
_LAZY_NAMES = {
    "EXAMPLE_MEAN_LOSS": "loops.evaluation",
    "Evaluation": "loops.evaluation",
    "Training": "loops.training",
    "WarmStart": "checkpoints.warm_start",
    "check_tpu": "distributed.tpu_check",
    "evaluate": "loops.evaluation",
    "evaluate_continuously": "loops.continuous_evaluation",
    "export": "loops.serving",
    "load_settings": "checkpoints.saved_settings",
    "moving_average_scaffold": "checkpoints.moving_averages",
    "name_loss_terms": "hooks.divergence",
    "predict": "loops.serving",
    "scalar_host_call": "hooks.summaries",
    "shard": "distributed.replicas",
    "train": "loops.training",
    "train_and_evaluate": "loops.training",
    "update_moving_averages": "checkpoints.moving_averages",
    "wait_for_checkpoint": "loops.continuous_evaluation",
}


def install(tf1: bool = False) -> None:
    """Makes `tf.estimator`, `tf.contrib`, `tf.compat.v1.layers` and `tf_slim` work in this process.

    It imports TensorFlow if nothing has yet, writes nothing to disk, and leaves TF2 behaviour on.
    Further calls do nothing.

    Args:
        tf1: As `tf1-run` does, and for the rest of the process, also turn TF2 behaviour off, and make
            later `import tensorflow` statements in your code give TF1.

    Raises:
        RepairError: A patch does not fit this TensorFlow, or Keras 3 is already in use as `tf.keras`.
    """
    if tf1:
        _runner.start(_RunnerOptions())
    _runner.load_tensorflow_if_started()
    compat.install()


def __getattr__(name: str) -> Any:
    if name == "progressive":
        return importlib.import_module(f"{__name__}.progressive")
    if name not in _LAZY_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    install()
    globals()[name] = getattr(importlib.import_module(f"{__name__}.{_LAZY_NAMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "progressive"]
