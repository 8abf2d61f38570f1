"""Bringing instance masks to the size of their image, in NumPy, by the original's arithmetic."""

import numpy as np

_THRESHOLD = 0.5
_LEAST_SIDE = np.float32(1e-4)


def pasted(mask: np.ndarray, box: np.ndarray, height: int, width: int) -> np.ndarray:
    """Returns bool [height, width] for a detection's probabilities, which cover its box.

    The box is ymin, xmin, ymax, xmax, from 0 to 1.
    """
    ymin, xmin, ymax, xmax = np.asarray(box, np.float32)
    rows, row_weights = _interpolation(ymin, ymax, mask.shape[0], height)
    columns, column_weights = _interpolation(xmin, xmax, mask.shape[1], width)
    result = np.zeros((height, width), bool)
    result[np.ix_(rows, columns)] = row_weights @ mask @ column_weights.T > _THRESHOLD
    return result


def stretched(mask: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resizes a whole image's mask by nearest neighbor, with the corners aligned."""

    def nearest(old: int, new: int) -> np.ndarray:
        step = np.float32(old - 1) / np.float32(max(new - 1, 1))
        return (np.arange(new, dtype=np.float32) * step + 0.5).astype(int).clip(0, old - 1)

    return mask[np.ix_(nearest(mask.shape[0], height), nearest(mask.shape[1], width))]


def _interpolation(
    start: np.float32, end: np.float32, cells: int, pixels: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the pixels that a box covers on one axis, and their bilinear weights [pixels, cells]."""
    one, last_cell, side = np.float32(1), np.float32(cells - 1), np.maximum(end - start, _LEAST_SIDE)
    first, last = -start / side, (one - start) / side  # The image's edges, as fractions of the box.
    step = (last - first) * last_cell / np.float32(max(pixels - 1, 1))
    positions = first * last_cell + np.arange(pixels, dtype=np.float32) * step
    inside = np.flatnonzero((positions >= 0) & (positions <= last_cell))
    return inside, (1 - np.abs(positions[inside, None] - np.arange(cells))).clip(0)
