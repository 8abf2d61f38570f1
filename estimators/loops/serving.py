"""Predicting from a checkpoint, and exporting it as a SavedModel."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from estimators import files
from estimators.checkpoints import restoring
from estimators.console import log


def predict(
    estimator: Any,
    input_fn: Callable[..., Any],
    *,
    keys: Sequence[str] | None = None,
    checkpoint_path: str | None = None,
) -> Iterator[Any]:
    """Yields each example's predictions from a checkpoint, by default the newest whole one."""
    checkpoint = restoring.choose(estimator, checkpoint_path)
    with restoring.from_checkpoint(estimator, checkpoint):
        yield from estimator.predict(input_fn, predict_keys=keys, checkpoint_path=checkpoint.path)


def export(
    estimator: Any,
    export_dir: str,
    serving_input_fn: Callable[[], Any],
    *,
    checkpoint_path: str | None = None,
    extra_files: Mapping[str, str] | None = None,
) -> str:
    """Writes a SavedModel to a new, timestamped folder in `export_dir`, and returns that folder.

    `extra_files` maps names in its `assets.extra` folder to their text.
    """
    checkpoint = restoring.choose(estimator, checkpoint_path)
    with (
        files.output_directory(export_dir, "export_dir"),
        tempfile.TemporaryDirectory() as scratch,
        restoring.from_checkpoint(estimator, checkpoint),
    ):
        assets = {}
        for number, (name, text) in enumerate((extra_files or {}).items()):
            assets[name] = os.path.join(scratch, str(number))
            files.write_atomically(assets[name], text.encode())
        with files.writing(export_dir):
            path = estimator.export_saved_model(
                export_dir, serving_input_fn, assets_extra=assets, checkpoint_path=checkpoint.path
            )
    log.info("Exported step %d to %s", checkpoint.step, os.fsdecode(path))
    return os.fsdecode(path)
