"""The flags of the two L2TL commands: everything that can be answered before TensorFlow is imported."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from bin.common import device_flags, flags
from estimators import UsageError
from estimators.console import log
from estimators.tuning import prefer_onednn
from params import l2tl_unread, resnet_params
from params.fields import checked, fields_of
from params.l2tl import JointParams, SharedParams, settings_of

_ONLY_FOR = {
    "resnet": (
        *("resnet_depth", "data_format", "dropblock_groups", "dropblock_keep_prob", "dropblock_size"),
        *("ramp_prop", "constant_prop", "epsilon_prop", "start_finetune_step"),
    ),
    "small": ("learning_rate", "lr_drop_steps", "dropout_rate", "src_hw"),
}
_MODES_OF = {"run_once": ("eval",), "cls_dense_name": ("eval",), "ckpt_path": ("eval", "weights")}


def run(cls: type, argv: Sequence[str] | None, usage: str | None) -> None:
    given = _parse(cls, list(sys.argv[1:] if argv is None else argv), usage)
    if "mode" not in given and given.get("ckpt_path"):  # The original's evaluate.py had no modes.
        given["mode"] = "eval"
    settings: SharedParams = settings_of(cls, given)
    _check_mode(settings)
    if "model_type" in given:  # Otherwise a checkpoint may yet supply it.
        refuse_other_networks_settings(given, settings)
    unread = [name for name in given if fields_of(cls)[name].rules.help == l2tl_unread.HELP]
    if settings.is_small and "base_learning_rate_scale" in given:
        unread.append("base_learning_rate_scale")
    if unread:
        log.warning("These settings have no effect, as in the original: %s.", ", ".join(unread))
    trains = settings.mode.startswith("train")
    device = device_flags.choose(settings, trains=trains, may_use_tpu=settings.mode != "weights")

    if settings.data_format == "channels_first":  # On a CPU, only oneDNN has that layout.
        prefer_onednn()
    device_flags.load_tensorflow(settings)
    from bin.programs.l2tl import program

    program.run(cls, given, device)


def refuse_other_networks_settings(given: Mapping[str, Any], settings: SharedParams) -> None:
    for model_type, names in _ONLY_FOR.items():
        if model_type != settings.model_type and (wrong := [name for name in names if name in given]):
            raise UsageError(
                f"{' and '.join(wrong)} would do nothing with model_type={settings.model_type}. "
                f"Leave that out, or use --model_type={model_type}."
            )


def _parse(cls: type, arguments: list[str], usage: str | None) -> dict[str, Any]:
    """Flags win over `param_overrides`, and those over `param_file`."""
    given = flags.parse(cls, arguments, usage)
    if overrides := resnet_params.split_overrides(given.get("param_overrides")):
        as_flags = []
        for key, text in overrides:
            (value,) = checked(cls, {key: text}).values()
            as_flags.append(f"--{key}={value if isinstance(value, bool) else text}")
        given = flags.parse(cls, [*as_flags, *arguments], usage)  # Of two flags, the later one counts.
    return given


def _check_mode(settings: SharedParams) -> None:
    for name, modes in _MODES_OF.items():
        if getattr(settings, name) and settings.mode not in modes:
            raise UsageError(f"--{name} does nothing in {settings.mode} mode. Use --mode={modes[0]}.")
    if not settings.model_dir and not settings.ckpt_path:
        raise UsageError(f"--mode={settings.mode} needs --model_dir. See --help.")
    if settings.mode.startswith("train") and not settings.data_dir:
        names = (
            ("source_dataset", "target_dataset") if isinstance(settings, JointParams) else ("target_dataset",)
        )
        if missing := [f"--{name}" for name in names if not getattr(settings, name)]:
            raise UsageError(f"Training needs {' and '.join(missing)}: a folder from bin.make_records.")
