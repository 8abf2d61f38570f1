"""A picture of test images beside the enlargements that a trained LAG run makes of them."""

import io
import os
from collections.abc import Sequence

import numpy as np
from PIL import Image

from bin.programs.lag import runs, scoring
from estimators import files
from estimators.console import log
from estimators.errors import UsageError
from estimators.progressive import DataSet, as_iterator, data
from input_pipelines.images.decoding import MAX_PIXELS
from model_fns import super_resolution
from params.lag import LagCandidatesParams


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
            cells = np.insert(cells, 2, scoring.bicubic(lores, model.scale), axis=1)
    data.report_skipped(dataset)

    picture, png = super_resolution.to_picture(cells), io.BytesIO()
    Image.fromarray(picture[..., 0] if dataset.colors == 1 else picture).save(png, "PNG", optimize=True)
    with files.output_directory(folder, "save_to's folder"):
        files.write_atomically(settings.save_to, png.getvalue())
    log.info("Saved %s", settings.save_to)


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
