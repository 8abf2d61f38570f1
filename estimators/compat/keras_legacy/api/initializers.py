"""`keras.initializers`. An initializer without a seed draws anew for each weight."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy.generic_utils import Configured, lookups

_TRUNCATED_STDDEV = 0.87962566103423978  # That of a unit normal distribution that is cut off at 2.


class Initializer(Configured):
    def __call__(self, shape: Any, dtype: Any = None) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __call__(shape, dtype=None).")


class Zeros(Initializer):
    def __call__(self, shape: Any, dtype: Any = None) -> Any:
        return K.constant(0, dtype, shape)


class Ones(Initializer):
    def __call__(self, shape: Any, dtype: Any = None) -> Any:
        return K.constant(1, dtype, shape)


@dataclasses.dataclass(eq=False)
class Constant(Initializer):
    value: Any = 0

    def __call__(self, shape: Any, dtype: Any = None) -> Any:
        is_saved_array = isinstance(self.value, dict)
        return K.constant(self.value["value"] if is_saved_array else self.value, dtype, shape)


@dataclasses.dataclass(eq=False)
class RandomNormal(Initializer):
    mean: float = 0.0
    stddev: float = 0.05
    seed: int | None = None

    def __call__(self, shape: Any, dtype: Any = None) -> Any:
        return K.random_normal(shape, self.mean, self.stddev, dtype, self.seed)


@dataclasses.dataclass(eq=False)
class TruncatedNormal(Initializer):
    mean: float = 0.0
    stddev: float = 0.05
    seed: int | None = None

    def __call__(self, shape: Any, dtype: Any = None) -> Any:
        return K.truncated_normal(shape, self.mean, self.stddev, dtype, self.seed)


@dataclasses.dataclass(eq=False)
class RandomUniform(Initializer):
    minval: float = -0.05
    maxval: float = 0.05
    seed: int | None = None

    def __call__(self, shape: Any, dtype: Any = None) -> Any:
        return K.random_uniform(shape, self.minval, self.maxval, dtype, self.seed)


@dataclasses.dataclass(eq=False)
class VarianceScaling(Initializer):
    scale: float = 1.0
    mode: str = "fan_in"
    distribution: str = "normal"
    seed: int | None = None

    def __post_init__(self) -> None:
        self.mode, self.distribution = self.mode.lower(), self.distribution.lower()
        if self.scale <= 0:
            raise ValueError(f"scale must be positive, not {self.scale}.")
        if self.mode not in ("fan_in", "fan_out", "fan_avg"):
            raise ValueError(f"mode must be 'fan_in', 'fan_out' or 'fan_avg', not {self.mode!r}.")
        if self.distribution not in ("normal", "truncated_normal", "uniform"):
            raise ValueError(f"distribution must be 'normal' or 'uniform', not {self.distribution!r}.")

    def __call__(self, shape: Any, dtype: Any = None) -> Any:
        fan_in, fan_out = _compute_fans(shape)
        fan = {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}[self.mode]
        variance = self.scale / max(1.0, fan)
        if self.distribution == "uniform":
            return K.random_uniform(
                shape, -math.sqrt(3 * variance), math.sqrt(3 * variance), dtype, self.seed
            )
        return K.truncated_normal(shape, 0.0, math.sqrt(variance) / _TRUNCATED_STDDEV, dtype, self.seed)


def _compute_fans(shape: Sequence[int], data_format: str = "channels_last") -> tuple[float, float]:
    sizes = [int(size) for size in shape]
    if not 2 <= len(sizes) <= 5:
        return math.sqrt(math.prod(sizes)), math.sqrt(math.prod(sizes))
    *field, inputs, outputs = sizes[::-1] if data_format == "channels_first" and len(sizes) > 2 else sizes
    return inputs * math.prod(field), outputs * math.prod(field)


@dataclasses.dataclass(eq=False)
class Orthogonal(Initializer):
    gain: float = 1.0
    seed: int | None = None

    def __call__(self, shape: Any, dtype: Any = None) -> Any:
        if self.seed is not None:
            np.random.seed(self.seed)  # As in Keras: what the program draws later depends on it.
        matrix = np.random.normal(size=(math.prod(shape[:-1]), shape[-1]))
        left, _, right = np.linalg.svd(matrix, full_matrices=False)
        return self.gain * (left if left.shape == matrix.shape else right).reshape(shape)


@dataclasses.dataclass(eq=False)
class Identity(Initializer):
    gain: float = 1.0

    def __call__(self, shape: Any, dtype: Any = None) -> Any:
        side = min(shape)
        if len(shape) != 2 or max(shape) % side:
            raise ValueError(f"Identity needs a matrix with one side a multiple of the other, not {shape}.")
        return self.gain * np.tile(np.identity(side), [size // side for size in shape])


def glorot_normal(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(1.0, "fan_avg", "normal", seed)


def glorot_uniform(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(1.0, "fan_avg", "uniform", seed)


def he_normal(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(2.0, "fan_in", "normal", seed)


def he_uniform(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(2.0, "fan_in", "uniform", seed)


def lecun_normal(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(1.0, "fan_in", "normal", seed)


def lecun_uniform(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(1.0, "fan_in", "uniform", seed)


zero = zeros = Zeros
one = ones = Ones
constant, identity, orthogonal, truncated_normal = Constant, Identity, Orthogonal, TruncatedNormal
uniform = random_uniform = RandomUniform
normal = random_normal = RandomNormal
GlorotNormal, GlorotUniform, HeNormal, HeUniform = glorot_normal, glorot_uniform, he_normal, he_uniform
serialize, deserialize, get = lookups(globals(), "initializer", instantiate=True)
