"""The part of a training command that needs no TensorFlow: its flags, its mode and its device."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Generic, TypeVar

import estimators
from bin.common import device_flags, flags
from estimators import Device, UsageError
from estimators.console import log
from estimators.distributed import cluster
from params.common import EVAL, TRAIN, TRAIN_AND_EVAL, TRAINING, DeviceParams
from params.fields import field_named, fields_of

Settings = TypeVar("Settings")

_TPU_MODES = (*TRAINING, EVAL)  # A few predictions, or one export, are not worth a TPU.


@dataclasses.dataclass(frozen=True)
class CommandLine(Generic[Settings]):
    """What the user asked for, checked as far as it can be before TensorFlow loads.

    Attributes:
        flags: The given flags over the declared defaults. The data and the checkpoint have had no say yet.
        given: Only the settings that the user gave.
        device: Where the mode runs.
    """

    flags: Settings
    given: Mapping[str, Any]
    device: Device

    def load_tensorflow(self) -> None:
        settings: Any = self.flags
        device_flags.load_tensorflow(settings)


def parse(
    params_class: type[Settings],
    argv: Sequence[str] | None,
    usage: str | None,
    *,
    required: Sequence[str] = (),
    tpu_modes: Collection[str] = _TPU_MODES,
) -> CommandLine[Settings]:
    """Parses and checks a program's flags, and chooses its device. Only `tpu_modes` may get a TPU."""
    given = flags.parse(params_class, argv, usage, required=required, rest="images")
    return checked(params_class(**given), given, tpu_modes)


def checked(
    settings: Settings, given: Mapping[str, Any], tpu_modes: Collection[str] = _TPU_MODES
) -> CommandLine[Settings]:
    """The second half of `parse`, for a program that parses its flags in a way of its own."""
    _check_mode(settings)
    settings, given = _as_cluster_evaluator(settings, given)
    named = field_named(type(settings), "checkpoint_path")
    if named and given.get(named.name) and given.get("eval_all_checkpoints"):
        raise UsageError(f"Pass either --{named.name} or --eval_all_checkpoints, not both.")
    device = _choose_device(settings, tpu_modes)
    cores = field_named(type(settings), "num_shards")
    if device.use_tpu and cores and cores.name in given:
        check_batches_divide(settings, given)
    return CommandLine(settings, given, device)


def check_batches_divide(settings: Any, names: Collection[str]) -> None:
    """Refuses a batch size, among the settings in `names`, that the TPU's cores cannot split evenly."""
    cores = field_named(type(settings), "num_shards")
    for name, field in fields_of(type(settings)).items():
        if cores and name in names and settings.mode in field.rules.sharded_in:
            cluster.check_divides(getattr(settings, name), getattr(settings, cores.name), name, cores.name)


def _as_cluster_evaluator(settings: Any, given: Mapping[str, Any]) -> tuple[Any, Mapping[str, Any]]:
    """A platform gives every task the same flags, so its evaluator evaluates under `--mode=train` too."""
    member = cluster.member()
    if settings.mode != TRAIN or not member or member.job != cluster.EVALUATOR:
        return settings, given
    return dataclasses.replace(settings, mode=TRAIN_AND_EVAL), {**given, "mode": TRAIN_AND_EVAL}


def _check_mode(settings: Any) -> None:
    """Refuses a mode that lacks its flags, and flags that the mode would ignore."""
    fields, mode = fields_of(type(settings)), settings.mode
    missing = [
        f"--{name}"
        for name, field in fields.items()
        if mode in field.rules.needed_in and not getattr(settings, name) and not field.rules.unless(settings)
    ]
    if missing:
        # The model directory comes first, as it does in the commands of the manual.
        listed = " and ".join(sorted(missing, key=lambda flag: flag != "--model_dir"))
        raise UsageError(f"--mode={mode} needs {listed}. See --help.")
    for name, field in fields.items():
        modes = field.rules.modes
        if not modes or mode in modes or getattr(settings, name) in (field.default, ""):
            continue
        if field.rules.only_warns:
            log.warning("--%s does nothing in %s mode.", name, mode)
            continue
        choices = (
            [choice for choice in fields["mode"].rules.choices if choice in modes] if "mode" in fields else []
        )
        advice = f"Use --mode={' or '.join(choices)}." if choices else "Leave it out."
        raise UsageError(f"--{name} does nothing in {mode} mode. {advice}")


def _choose_device(settings: Any, tpu_modes: Collection[str]) -> Device:
    mode = settings.mode
    if not isinstance(settings, DeviceParams):
        return estimators.choose_device(use_tpu=False)
    device = estimators.choose_device(
        settings.use_tpu if mode in tpu_modes else False,
        settings.tpu_name,
        settings.tpu_zone,
        settings.gcp_project,
        only_describe=settings.check_tpu,
    )
    if device.use_tpu and settings.num_replicas is not None:
        raise UsageError("--num_replicas is for GPUs and CPUs, and this run is for a TPU. Leave it out.")
    return device
