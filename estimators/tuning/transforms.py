"""Matrices that turn a convolution along one axis into fewer multiplications.

With inputs x, taps w and outputs y[i] = sum over j of w[j] x[i + j - padding]:

    y = outputs.T @ ((inputs @ x) * (taps @ w))

`taps` and `outputs` evaluate polynomials at some points, and `inputs` is what then makes the sum right.
"""

import dataclasses
import functools

import numpy as np

# And infinity. Points near 1 in size keep the rounding errors small.
_WINOGRAD_POINTS = (0, 1, -1, 0.5, -2)


@dataclasses.dataclass(frozen=True)
class Transform:
    """Each matrix has a row for each multiplication."""

    inputs: np.ndarray
    taps: np.ndarray
    outputs: np.ndarray

    def by(self, other: "Transform") -> "Transform":
        """For two axes at once, flattened with `other`'s innermost."""
        return Transform(*map(np.kron, dataclasses.astuple(self), dataclasses.astuple(other)))


@functools.cache
def winograd() -> Transform:
    """4 outputs of 3 taps from 6 inputs, in 6 multiplications."""

    def evaluation(size: int) -> np.ndarray:
        return np.vstack([np.vander(_WINOGRAD_POINTS, size, increasing=True), np.eye(size)[-1]])

    return _completed(evaluation(3), evaluation(4), inputs=6, padding=0)


@functools.cache
def fourier(inputs: int, taps: int, outputs: int, padding: int) -> Transform:
    """A whole line, in about 1.5 multiplications for each input, however many taps there are."""
    period = max(inputs + padding, outputs + taps - 1 - padding)  # The ends wrap round onto padding only.
    waves = [
        (frequency, phase)
        for frequency in range(period // 2 + 1)
        # Three real products make a complex one.
        for phase in ((0, np.pi / 3, 2 * np.pi / 3) if 2 * frequency % period else (0,))
    ]

    def evaluation(size: int) -> np.ndarray:
        return np.array([np.cos(2 * np.pi * f * np.arange(size) / period - phase) for f, phase in waves])

    return _completed(evaluation(taps), evaluation(outputs), inputs, padding)


def _completed(taps: np.ndarray, outputs: np.ndarray, inputs: int, padding: int) -> Transform:
    products = np.einsum("ri,rj->ijr", outputs, taps).reshape(-1, len(taps))
    position = np.add.outer(np.arange(outputs.shape[1]), np.arange(taps.shape[1])).reshape(-1, 1) - padding
    solution = np.linalg.lstsq(products, position == np.arange(inputs), rcond=None)[0]
    return Transform(solution, taps, outputs)
