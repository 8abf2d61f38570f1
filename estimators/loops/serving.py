"""Predicting from a checkpoint, and exporting it as a SavedModel."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from estimators import files
from estimators.checkpoints import frozen_graphs, restoring
from estimators.compat import older_runtimes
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
    frozen_output: tuple[str, str] | None = None,
) -> str:
    """Writes a SavedModel to a new, timestamped folder in `export_dir`, and returns that folder.

    `extra_files` maps names in its `assets.extra` folder to their text. `frozen_output` is a signature and
    one of its outputs: the graph from that signature's inputs to it is also written as a frozen graph.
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
    folder = os.fsdecode(path)
    older_runtimes.adapt_saved_model(folder)
    if frozen_output:
        frozen = frozen_graphs.from_saved_model(folder, *frozen_output)
        frozen_graphs.write(files.gfile.join(folder, frozen_graphs.FILE_NAME), frozen)
    log.info("Exported step %d to %s", checkpoint.step, folder)
    return folder
