"""The resolved settings of a run, kept in its model directory."""

import json
import os
import reprlib
from collections.abc import Collection, Mapping
from typing import Any

from estimators import files
from estimators.errors import UsageError

FILE_NAME = "settings.json"
_FORMAT = 1


def load_settings(model_dir: str) -> dict[str, Any]:
    """Returns the settings that `model_dir` was last trained with; empty if it has none."""
    path = os.path.join(model_dir, FILE_NAME)
    content = files.read_versioned_json(path, _FORMAT)
    if content is None:
        return {}
    if not isinstance(content.get("settings"), dict):
        raise UsageError(f'{path} has no "settings" object. Fix it, or delete it.')
    return content["settings"]


def save(model_dir: str, settings: Mapping[str, Any]) -> None:
    files.write_json(os.path.join(model_dir, FILE_NAME), {"format": _FORMAT, "settings": _plain(settings)})


def changes(model_dir: str, settings: Mapping[str, Any]) -> dict[str, str]:
    """Describes, by name, each setting whose value differs from the saved one."""
    saved = load_settings(model_dir)
    return {
        name: f"{name} is {reprlib.repr(value)} but was {reprlib.repr(saved[name])}"
        for name, value in _plain(settings).items()
        if name in saved and saved[name] != value and name != "model_dir"
    }


def refuse_changes(model_dir: str, settings: Mapping[str, Any], fixed: Collection[str]) -> None:
    """Raises if a setting that gives the checkpoints their meaning has changed."""
    if changed := [change for name, change in changes(model_dir, settings).items() if name in fixed]:
        raise UsageError(
            f"These settings contradict the checkpoints in {model_dir}: {'; '.join(changed)}. "
            "Go back to the earlier values, or warm start from it into a new model_dir."
        )


def _plain(settings: Mapping[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(dict(settings), default=str))
