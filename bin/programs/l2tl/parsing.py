"""The flags of the two L2TL commands: everything that can be answered before TensorFlow is imported."""

import sys
from collections.abc import Sequence
from typing import Any

from bin.common import command_line, flags
from bin.programs.l2tl import idle_settings
from estimators.tuning import allow_channels_first
from params import resnet_params
from params.common import EVAL
from params.fields import checked
from params.l2tl import SharedParams, settings_of


def parse(
    cls: type[SharedParams], argv: Sequence[str] | None, usage: str | None
) -> command_line.CommandLine[SharedParams]:
    given = _with_overrides(cls, list(sys.argv[1:] if argv is None else argv), usage)
    if "mode" not in given and given.get("ckpt_path"):  # The original's evaluate.py had no modes.
        given["mode"] = EVAL
    settings = settings_of(cls, given)
    command = command_line.checked(settings, given)
    if "model_type" in given:  # Otherwise a checkpoint may yet supply it.
        idle_settings.refuse_other_networks(given, settings)
    idle_settings.warn_of_unread(given, settings)
    if settings.data_format == "channels_first":
        allow_channels_first()
    return command


def _with_overrides(cls: type, arguments: list[str], usage: str | None) -> dict[str, Any]:
    """Parses the flags, which win over `param_overrides`, as those do over `param_file`."""
    given = flags.parse(cls, arguments, usage)
    if overrides := resnet_params.split_overrides(given.get("param_overrides")):
        as_flags = []
        for key, text in overrides:
            (value,) = checked(cls, {key: text}).values()
            as_flags.append(f"--{key}={value if isinstance(value, bool) else text}")
        given = flags.parse(cls, [*as_flags, *arguments], usage)  # Of two flags, the later one counts.
    return given
