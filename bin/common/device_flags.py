"""What the mains do with their device flags. Importing it loads no TensorFlow."""

from collections.abc import Sequence
from typing import Any

import estimators
from estimators import Device, UsageError
from params.common import DeviceParams, ReplicaParams, TuningParams


def choose(settings: DeviceParams, *, trains: bool, may_use_tpu: bool = True) -> Device:
    if settings.check_tpu and not trains:
        raise UsageError("--check_tpu checks training. Use it with a mode that trains.")
    use_tpu = settings.use_tpu if may_use_tpu else False
    device = estimators.choose_device(
        use_tpu, settings.tpu_name, settings.tpu_zone, settings.gcp_project, only_describe=settings.check_tpu
    )
    if device.use_tpu and settings.num_replicas is not None:
        raise UsageError("--num_replicas is for GPUs and CPUs, and this run is for a TPU. Leave it out.")
    return device


def load_tensorflow(settings: TuningParams) -> None:
    estimators.tune(settings.tune, xla=settings.xla)
    estimators.install()


def train(
    estimator: Any,
    device: Device,
    settings: ReplicaParams,
    training: "estimators.Training",
    evaluations: Sequence["estimators.Evaluation"] = (),
    steps_per_eval: int | None = None,
) -> None:
    """Trains on the device; or, if that is only described, checks that it could."""
    if device.is_described:
        estimators.check_tpu(estimator, training.input_fn, tpu_name=device.tpu_name)
        return
    if not device.use_tpu:
        estimators.shard(estimator, settings.num_replicas)
    estimators.train_and_evaluate(estimator, training, evaluations, steps_per_eval if evaluations else None)
