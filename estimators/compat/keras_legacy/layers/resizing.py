"""Layers that enlarge, pad or crop the spatial axes."""

from typing import Any, ClassVar

import tensorflow.compat.v1 as tf

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy.api import conv_utils
from estimators.compat.keras_legacy.engine.base_layer import InputSpec
from estimators.compat.keras_legacy.layers.declared import Declared


class _Resizing(Declared):
    rank: ClassVar[int]
    data_format = "channels_last"

    def compute_output_shape(self, input_shape: Any) -> Any:
        batch, sizes, channels = conv_utils.split_shape(input_shape, self.data_format)
        resized = [None if size is None else self._resized(size, axis) for axis, size in enumerate(sizes)]
        return conv_utils.join_shape(batch, resized, channels, self.data_format)

    def build(self, input_shape: Any) -> None:
        self.input_spec = InputSpec(ndim=self.rank + 2)
        self.built = True

    def _margins(self, name: str) -> list[tuple[int, ...]]:
        """Reads one number for all sides, one for each axis, or a pair for each axis."""
        value = getattr(self, name)
        if isinstance(value, dict):  # Keras 1's form.
            value = [
                [value.get(f"{side}_pad", 0) for side in pair]
                for pair in (("top", "bottom"), ("left", "right"))
            ]
        if not hasattr(value, "__len__") or (self.rank == 1 and len(value) == 2):
            value = [value] * self.rank
        if len(value) != self.rank:
            raise ValueError(f"`{name}` needs an entry for each of {self.rank} axes, but is {value}.")
        return [conv_utils.normalize_tuple(each, 2, name) for each in value]


class _UpSampling(_Resizing):
    def _configure(self) -> None:
        self.size: Any = conv_utils.normalize_tuple(self.size, self.rank, "size")

    def _resized(self, size: int, axis: int) -> int:
        return size * self.size[axis]


class UpSampling1D(_UpSampling):
    rank, _arguments = 1, {"size": 2}

    def call(self, inputs: Any) -> Any:
        return K.repeat_elements(inputs, self.size[0], 1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "size": self.size[0]}


class UpSampling2D(_UpSampling):
    rank, _arguments = 2, {"size": 2, "data_format": None, "interpolation": "nearest"}

    def call(self, inputs: Any) -> Any:
        return K.resize_images(inputs, *self.size, self.data_format, self.interpolation)


class UpSampling3D(_UpSampling):
    rank, _arguments = 3, {"size": 2, "data_format": None}

    def call(self, inputs: Any) -> Any:
        return K.resize_volumes(inputs, *self.size, self.data_format)


class _ZeroPadding(_Resizing):
    _arguments = {"padding": 1, "data_format": None}

    def _configure(self) -> None:
        self._sides = self._margins("padding")
        self.padding = self._sides[0] if self.rank == 1 else tuple(self._sides)

    def _resized(self, size: int, axis: int) -> int:
        return size + sum(self._sides[axis])

    def call(self, inputs: Any) -> Any:
        return tf.pad(inputs, conv_utils.join_shape((0, 0), self._sides, (0, 0), self.data_format))


class ZeroPadding1D(_ZeroPadding):
    rank, _arguments = 1, {"padding": 1}


class ZeroPadding2D(_ZeroPadding):
    rank = 2


class ZeroPadding3D(_ZeroPadding):
    rank = 3


class _Cropping(_Resizing):
    def _configure(self) -> None:
        self._sides = self._margins("cropping")
        self.cropping = self._sides[0] if self.rank == 1 else tuple(self._sides)

    def _resized(self, size: int, axis: int) -> int:
        return size - sum(self._sides[axis])

    def call(self, inputs: Any) -> Any:
        kept = [slice(start, -end or None) for start, end in self._sides]
        return inputs[conv_utils.join_shape(slice(None), kept, slice(None), self.data_format)]


class Cropping1D(_Cropping):
    rank, _arguments = 1, {"cropping": 1}


class Cropping2D(_Cropping):
    rank, _arguments = 2, {"cropping": 0, "data_format": None}


class Cropping3D(_Cropping):
    rank, _arguments = 3, {"cropping": 1, "data_format": None}
