"""What a trained LAG run makes of the test images: scores, and a picture."""

import contextlib
import io
import math
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from PIL import Image

from bin.programs.lag import runs
from estimators import files
from estimators.console import log
from estimators.errors import Error, UsageError
from estimators.hooks.progress import Progress
from estimators.loops import eval_results
from estimators.progressive import DataSet, as_iterator, data
from input_pipelines.images.decoding import MAX_PIXELS
from model_fns import super_resolution
from model_fns.nets import resampling
from params.lag import LagCandidatesParams, LagEvalParams

_SCORES = ("rmse", "rmse_repeated", "rmse_bicubic")


def evaluate(settings: LagEvalParams) -> dict[str, Any]:
    """Compares the zero-noise output, and two plain enlargements, with every test image."""
    model, dataset, trained = runs.open_trained(settings)
    ops = trained.ops
    squares, count = np.zeros(len(_SCORES)), 0
    with trained.sess, contextlib.closing(Progress("image", None)) as progress:
        for originals in _test_batches(dataset, settings.batch):
            output, lores = trained.sess.run([ops.eval_op, ops.downscale_op], {ops.x: originals})
            repeated = trained.sess.run(ops.upscale_op, {ops.y: lores})
            errors = np.stack([output, repeated, _bicubic(lores, model.scale)]).clip(-1, 1) - originals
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
    try:
        return eval_results.record(model.train_dir, dataset.name, metrics)
    except Error as error:  # Someone else's run may be read-only.
        log.warning("%s", error)
        return metrics


def draw_candidates(settings: LagCandidatesParams, indices: Sequence[int]) -> None:
    folder = os.path.dirname(settings.save_to) or "."
    if not os.path.basename(settings.save_to) or files.gfile.isdir(settings.save_to):
        raise UsageError(
            f"save_to is {settings.save_to!r}, which is not a file's name. Give one, such as grid.png."
        )
    files.check_can_create(folder, "save_to's folder")
    model, dataset, trained = runs.open_trained(settings)
    with trained.sess:
        if (
            len(indices) * (2 + settings.bicubic + settings.ncand) * dataset.height * dataset.width
            > MAX_PIXELS
        ):
            raise UsageError(
                f"The picture would be over {MAX_PIXELS:,} pixels. Give fewer samples, or lower ncand."
            )
        originals = _test_images(dataset, indices)
        cells = super_resolution.comparison(
            trained.sess, trained.ops, originals, settings.deviations, settings.batch, {}
        )
        if settings.bicubic:
            lores = trained.sess.run(trained.ops.downscale_op, {trained.ops.x: originals})
            cells = np.insert(cells, 2, _bicubic(lores, model.scale), axis=1)
    data.report_skipped(dataset)

    picture, png = super_resolution.to_picture(cells), io.BytesIO()
    Image.fromarray(picture[..., 0] if dataset.colors == 1 else picture).save(png, "PNG", optimize=True)
    with files.output_directory(folder, "save_to's folder"):
        files.write_atomically(settings.save_to, png.getvalue())
    log.info("Saved %s", settings.save_to)


def _bicubic(lores: np.ndarray, scale: int) -> np.ndarray:
    with tf.Session(graph=tf.Graph()) as session:
        return session.run(resampling.to_nchw(resampling.bicubic_up(resampling.to_nhwc(lores), scale)))


def _test_batches(dataset: DataSet, batch: int) -> Iterator[np.ndarray]:
    with dataset.graph.as_default():
        batches = dataset.test.batch(batch)
    return (element["x"] for element in as_iterator(batches, dataset.sess))


def _test_images(dataset: DataSet, indices: Sequence[int]) -> np.ndarray:
    wanted, found, count = set(indices), [], 0
    with dataset.graph.as_default():
        needed = dataset.test.take(max(indices) + 1)
    for count, element in enumerate(as_iterator(needed, dataset.sess), start=1):
        if count - 1 in wanted:
            found.append(element["x"])
    if len(found) < len(wanted):
        raise UsageError(
            f"samples has {max(indices)}, but {dataset.name} has only the test images 0 to {count - 1}."
        )
    return np.stack(found)
