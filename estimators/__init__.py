"""Estimator on current TensorFlow, and the loops that run a `model_fn` safely.

`__all__` is the whole public surface. Importing this package imports no TensorFlow; the first use of a
name that needs it calls `install`.
"""

import importlib
from typing import TYPE_CHECKING, Any

from estimators.command import run_command
from estimators.compat import install
from estimators.devices import Device, choose_device
from estimators.errors import Error, Interrupted, NonFiniteLossError, RepairError, UsageError
from estimators.tuning import tune

if TYPE_CHECKING:
    from estimators.continuous_evaluation import evaluate_continuously, wait_for_checkpoint
    from estimators.divergence import name_loss_terms
    from estimators.evaluation import EXAMPLE_MEAN_LOSS, Evaluation, evaluate
    from estimators.moving_averages import moving_average_scaffold, update_moving_averages
    from estimators.saved_settings import load_settings
    from estimators.serving import export, predict
    from estimators.sharding import shard
    from estimators.summaries import scalar_host_call
    from estimators.tpu_check import check_tpu
    from estimators.training import Training, train, train_and_evaluate
    from estimators.warm_start import WarmStart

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

_MODULES_THAT_NEED_TENSORFLOW = (
    "divergence",
    "evaluation",
    "continuous_evaluation",
    "moving_averages",
    "saved_settings",
    "serving",
    "sharding",
    "summaries",
    "tpu_check",
    "training",
    "warm_start",
)


def __getattr__(name: str) -> Any:
    if name in __all__:
        install()
        for module_name in _MODULES_THAT_NEED_TENSORFLOW:
            module = importlib.import_module(f"{__name__}.{module_name}")
            if hasattr(module, name):
                globals()[name] = getattr(module, name)
                return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
