"""Scoring a LAG run's checkpoints on the test images, and keeping the best one."""

import contextlib
import dataclasses
import math
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from bin.programs.lag import runs
from estimators import files
from estimators.checkpoints import Checkpoint, UnreadableCheckpointError, best
from estimators.console import log
from estimators.errors import Error, UsageError
from estimators.hooks.progress import Progress
from estimators.loops import eval_results
from estimators.progressive import DataSet, as_iterator, data, stages
from model_fns import super_resolution
from model_fns.lag import LAG
from model_fns.nets import resampling
from params.lag import LagScoringParams

_SCORES = ("rmse", "rmse_repeated", "rmse_bicubic")


def evaluate(settings: LagScoringParams) -> Iterator[dict[str, Any]]:
    """Scores the checkpoints that the flags ask for, and yields each line that it records."""
    run_dir, inside = runs.locate(settings.ckpt)
    paths = [settings.ckpt]
    if settings.eval_all_checkpoints:
        if inside:
            raise UsageError(f"With --eval_all_checkpoints, ckpt must be the run directory, {run_dir}.")
        paths = stages.every_checkpoint(LAG.load(run_dir).checkpoint_dir) or paths
    keeper = _BestKeeper(settings, run_dir)
    for path in paths:
        try:
            checkpoint, name, line = _score(settings, path)
        except UnreadableCheckpointError as error:
            if len(paths) == 1:
                raise
            log.warning("%s Skipping it.", error)
            continue
        try:
            line = eval_results.record(run_dir, name, line)
        except Error as error:  # Someone else's run may be read-only.
            log.warning("%s", error)
        keeper.offer(checkpoint, line)
        yield line


class _BestKeeper:
    """Keeps the best checkpoint in `best/stage_<N>`: only its folder tells a checkpoint's stage."""

    def __init__(self, settings: LagScoringParams, run_dir: str) -> None:
        self._metric, self._folder = settings.keep_best_checkpoint, os.path.join(run_dir, best.FOLDER)
        self._line: Mapping[str, Any] | None = None
        if self._metric and (kept := stages.every_checkpoint(self._folder)):
            try:  # Its recorded score may be on other images.
                _, _, self._line = _score(settings, kept[-1])
            except UnreadableCheckpointError as error:
                log.warning("%s Replacing it.", error)

    def offer(self, checkpoint: Checkpoint, line: Mapping[str, Any]) -> None:
        if not self._metric or not best.is_better(self._metric, line, than=self._line):
            return
        stage_dir = stages.directory(self._folder, stages.stage_of(checkpoint))
        if best.keep(checkpoint, stage_dir):
            self._line = line
            for other in {*map(os.path.dirname, stages.every_checkpoint(self._folder))} - {stage_dir}:
                files.remove(other)


def _score(settings: LagScoringParams, ckpt: str) -> tuple[Checkpoint, str, dict[str, Any]]:
    """Compares the zero-noise output, and two plain enlargements, with every test image.

    Returns the checkpoint, the data set's name and the metrics.
    """
    model, dataset, trained = runs.open_trained(dataclasses.replace(settings, ckpt=ckpt))
    ops = trained.ops
    squares, count = np.zeros(len(_SCORES)), 0
    with trained.sess, contextlib.closing(Progress("image", None)) as progress:
        for originals in _test_batches(dataset, settings.batch):
            output, lores = trained.sess.run([ops.eval_op, ops.downscale_op], {ops.x: originals})
            repeated = trained.sess.run(ops.upscale_op, {ops.y: lores})
            errors = np.stack([output, repeated, bicubic(lores, model.scale)]).clip(-1, 1) - originals
            squares += np.square(errors, dtype=np.float64).mean(axis=(2, 3, 4)).sum(axis=1)
            count += len(originals)
            progress.show(count)
    metrics = {
        "global_step": trained.checkpoint.step,
        "lod": trained.lod,
        "images": count,
        **{
            name: round(super_resolution.PIXEL_LEVELS * math.sqrt(total / count), 4)
            for name, total in zip(_SCORES, squares, strict=True)
        },
    }
    if skipped := data.report_skipped(dataset):
        metrics["skipped_records"] = skipped
    return trained.checkpoint, dataset.name, metrics


def bicubic(lores: np.ndarray, scale: int) -> np.ndarray:
    """Enlarges a batch of NCHW images by bicubic interpolation."""
    with tf.Session(graph=tf.Graph()) as session:
        return session.run(resampling.to_nchw(resampling.bicubic_up(resampling.to_nhwc(lores), scale)))


def _test_batches(dataset: DataSet, batch: int) -> Iterator[np.ndarray]:
    with dataset.graph.as_default():
        batches = dataset.test.batch(batch)
    return (element["x"] for element in as_iterator(batches, dataset.sess))
