"""What a growing super-resolution model has besides its networks: a downscaler, and sample pictures."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from estimators.progressive import DataSet, ModelPro, as_iterator
from model_fns.nets import resampling

PIXEL_LEVELS = 127.5  # Of 255, in one unit of the range [-1, 1].

_DOWNSCALERS = {"average": resampling.down, "bicubic": resampling.bicubic_down}
_SAMPLES, _SAMPLES_IN_A_ROW = 128, 8


class SRESPro(ModelPro):
    """`model` returns `x`, `y`, `noise`, `lod`, `train_op`, `downscale_op`, `upscale_op` and `sres_op`."""

    def __init__(self, train_dir: str, scale: int, downscaler: str, **params: Any) -> None:
        self.scale, self.downscaler = scale, downscaler
        super().__init__(train_dir, scale=scale, downscaler=downscaler, **params)

    def experiment_name(self, **params: Any) -> str:
        rest = {name: value for name, value in params.items() if name not in ("scale", "downscaler")}
        return os.path.join(f"{self.downscaler}{self.scale}X", super().experiment_name(**rest))

    def downscale(self, images: tf.Tensor) -> tf.Tensor:
        """Makes the low-resolution input from NHWC images."""
        return _DOWNSCALERS[self.downscaler](images, self.scale)

    def train_step(self, data: Iterator[Any], lod: float, ops: Any) -> None:  # type: ignore[override]
        self.sess.run(ops.train_op, {ops.x: next(data)["x"], ops.lod: lod})

    def add_summaries(  # type: ignore[override]
        self, dataset: DataSet, ops: Any, lod_fn: Callable[[], float], **_: Any
    ) -> None:
        if "test_hires" not in self.tmp:
            with dataset.graph.as_default():
                first = dataset.test.take(_SAMPLES).batch(_SAMPLES)
            self.tmp.test_hires = next(as_iterator(first, dataset.sess))["x"]

        def picture() -> np.ndarray:
            cells = comparison(
                self.tf_sess, ops, self.tmp.test_hires, [0], self.options.batch, {ops.lod: lod_fn()}
            )
            # The last row is filled up with black.
            in_a_row = min(len(cells), _SAMPLES_IN_A_ROW)
            cells = np.concatenate(
                [cells, np.full((-len(cells) % in_a_row, *cells.shape[1:]), -1, cells.dtype)]
            )
            return to_picture(cells.reshape(math.ceil(len(cells) / in_a_row), -1, *cells.shape[2:]))[None]

        # As bytes, the picture is shown as it is, not stretched to its range.
        tf.summary.image("samples", tf.py_func(picture, [], tf.uint8))


def comparison(
    session: Any, ops: Any, images: np.ndarray, deviations: list[float], batch: int, feed: Mapping[Any, Any]
) -> np.ndarray:
    """Returns [image, column, C, H, W]: the original, the enlarged input, an output for each deviation."""
    rows = []
    for start in range(0, len(images), batch):
        originals = images[start : start + batch]
        lores = session.run(ops.downscale_op, {ops.x: originals})
        outputs = [session.run(ops.sres_op, {ops.y: lores, ops.noise: value, **feed}) for value in deviations]
        rows.append(np.stack([originals, session.run(ops.upscale_op, {ops.y: lores}), *outputs], axis=1))
    return np.concatenate(rows)


def to_picture(cells: np.ndarray) -> np.ndarray:
    """Lays out [row, column, C, H, W] in [-1, 1] as one uint8 image [rows * H, columns * W, C]."""
    rows, columns, colors, height, width = cells.shape
    grid = cells.transpose(0, 3, 1, 4, 2).reshape(rows * height, columns * width, colors)
    return np.round(PIXEL_LEVELS + PIXEL_LEVELS * grid).clip(0, 255).astype(np.uint8)
