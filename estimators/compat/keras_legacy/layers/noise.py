"""Dropout and noise: layers that act only in training."""

from typing import Any, ClassVar

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy.engine.base_layer import InputSpec
from estimators.compat.keras_legacy.generic_utils import transpose_shape
from estimators.compat.keras_legacy.layers.declared import REQUIRED, Declared

_SELU_SATURATION = -1.6732632423543772 * 1.0507009873554805


class _Noise(Declared):
    _passes_masks = True

    def call(self, inputs: Any, training: Any = None) -> Any:
        if "rate" in self._declared and not 0 < self.rate < 1:
            return inputs
        return K.in_train_phase(lambda: self._disturbed(inputs), inputs, training)


class Dropout(_Noise):
    _arguments = {"rate": REQUIRED, "noise_shape": None, "seed": None}

    def _get_noise_shape(self, inputs: Any) -> Any:
        if self.noise_shape is None:
            return None
        return [K.shape(inputs)[axis] if size is None else size for axis, size in enumerate(self.noise_shape)]

    def _disturbed(self, inputs: Any) -> Any:
        return K.dropout(inputs, self.rate, self._get_noise_shape(inputs), self.seed)


class SpatialDropout1D(Dropout):
    _arguments = {"rate": REQUIRED}
    _keywords = {"noise_shape": None, "seed": None}
    _rank: ClassVar[int] = 1

    def _configure(self) -> None:
        self.input_spec = InputSpec(ndim=self._rank + 2)
        if getattr(self, "data_format", None) == "channels_last":  # Keras never saved it.
            self._declared.remove("data_format")

    def _get_noise_shape(self, inputs: Any) -> Any:
        data_format, sizes = getattr(self, "data_format", "channels_last"), K.shape(inputs)
        shape = [sizes[0], *[1] * self._rank, sizes[1 if data_format == "channels_first" else -1]]
        return transpose_shape(shape, data_format, range(1, self._rank + 1))


class SpatialDropout2D(SpatialDropout1D):
    _arguments = {"rate": REQUIRED, "data_format": None}
    _rank = 2


class SpatialDropout3D(SpatialDropout2D):
    _rank = 3


class AlphaDropout(Dropout):
    def _configure(self) -> None:
        self._declared = ["rate"]  # Keras saved no more.

    def _disturbed(self, inputs: Any) -> Any:
        shape = self._get_noise_shape(inputs) or K.shape(inputs)
        kept = K.cast(K.random_uniform(shape, seed=self.seed) >= self.rate, K.floatx())
        scale = ((1 - self.rate) * (1 + self.rate * _SELU_SATURATION**2)) ** -0.5
        return scale * (kept * inputs + (1 - kept - self.rate) * _SELU_SATURATION)


class GaussianNoise(_Noise):
    _arguments = {"stddev": REQUIRED}

    def _disturbed(self, inputs: Any) -> Any:
        return inputs + K.random_normal(K.shape(inputs), 0.0, self.stddev)


class GaussianDropout(_Noise):
    _arguments = {"rate": REQUIRED}

    def _disturbed(self, inputs: Any) -> Any:
        return inputs * K.random_normal(K.shape(inputs), 1.0, (self.rate / (1 - self.rate)) ** 0.5)
