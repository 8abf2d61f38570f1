"""The paths inside a config: finding what people meant, and naming what they forgot."""

import glob
import os
import re
from typing import Any

from estimators.errors import UsageError

_PLACEHOLDER = re.compile(r"PATH_TO_BE_CONFIGURED|\$\{\w+\}")


def resolve_all(pipeline: Any, config_path: str) -> None:
    """Rewrites, in a Pipeline message, each path that only works when it is read generously."""
    folder = os.path.dirname(config_path if "://" in config_path else os.path.abspath(config_path))
    if checkpoint := pipeline.train_config.fine_tune_checkpoint:
        pipeline.train_config.fine_tune_checkpoint = _resolved(checkpoint, folder)
    for reader in (pipeline.train_input_reader, *pipeline.eval_input_reader):
        if reader.label_map_path:
            reader.label_map_path = _resolved(reader.label_map_path, folder)
        if patterns := reader.tf_record_input_reader.input_path:
            patterns[:] = [_resolved(pattern, folder) for pattern in patterns]


def _resolved(path: str, folder: str) -> str:
    """The working directory comes first, as in the original. A path found nowhere stays as it was typed."""
    if "://" in path:
        return path
    for spelling in (path, path.replace("\\", "/")):
        spelling = os.path.expanduser(spelling)
        if _exists(spelling):
            return spelling
        if _exists(spelling, folder):
            return os.path.join(folder, spelling)
    return path


def _exists(pattern: str, folder: str = "") -> bool:
    """Also true of a pattern with a match, and of a checkpoint's prefix."""
    exact = os.path.join(folder, pattern)
    if os.path.exists(exact) or os.path.exists(f"{exact}.index"):
        return True
    if os.path.isdir(os.path.dirname(exact)):  # A folder that exists may have brackets in its name.
        folder, pattern = os.path.split(exact)
    return "\0" not in pattern and any(glob.iglob(os.path.join(glob.escape(folder), pattern)))


def check(path: str, field: str) -> None:
    """Refuses a path that is about to be used but leads nowhere. Paths in buckets are not looked up."""
    if not path:
        raise UsageError(f"{field} is missing. Add it to the config.")
    if found := _PLACEHOLDER.search(path):
        raise UsageError(f"{field} is {path!r}. Replace {found[0]} with the folder of your own files.")
    if "://" in path or _exists(path):
        return
    if re.match(r"[A-Za-z]:[\\/]", path) and os.name != "nt":
        raise UsageError(f"{field} is {path!r}, a Windows drive's path. Give the path on this machine.")
    places = "" if os.path.isabs(path) else " in the working directory or beside the config"
    raise UsageError(f"{field} is {path!r}, which matches no file{places}. Check the path.")
