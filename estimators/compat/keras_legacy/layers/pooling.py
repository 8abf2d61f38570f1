"""Pooling over windows, and over whole images or sequences."""

from typing import Any, ClassVar

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy.api import conv_utils
from estimators.compat.keras_legacy.engine.base_layer import InputSpec
from estimators.compat.keras_legacy.layers.declared import Declared


class _Pooling(Declared):
    _arguments = {"pool_size": 2, "strides": None, "padding": "valid", "data_format": None}
    _rank: ClassVar[int]
    _mode: ClassVar[str]

    def _configure(self) -> None:
        self.pool_size: Any = conv_utils.normalize_tuple(self.pool_size, self._rank, "pool_size")
        self.strides: Any = conv_utils.normalize_tuple(self.strides or self.pool_size, self._rank, "strides")
        self.padding: str = conv_utils.normalize_padding(self.padding)
        self.input_spec = InputSpec(ndim=self._rank + 2)

    def _pooling_function(
        self, inputs: Any, pool_size: Any, strides: Any, padding: str, data_format: str
    ) -> Any:
        pool = K.pool3d if self._rank == 3 else K.pool2d
        return pool(inputs, pool_size, strides, padding, data_format, self._mode)

    def call(self, inputs: Any) -> Any:
        return self._pooling_function(inputs, self.pool_size, self.strides, self.padding, self.data_format)

    def compute_output_shape(self, input_shape: Any) -> Any:
        batch, sizes, channels = conv_utils.split_shape(input_shape, self.data_format)
        sizes = list(
            map(conv_utils.conv_output_length, sizes, self.pool_size, [self.padding] * 3, self.strides)
        )
        return conv_utils.join_shape(batch, sizes, channels, self.data_format)


class _Pooling1D(_Pooling):
    _rank, _arguments = 1, {**_Pooling._arguments, "data_format": "channels_last"}

    def call(self, inputs: Any) -> Any:
        axis = 2 if self.data_format == "channels_last" else 3
        window = (*self.pool_size, 1), (*self.strides, 1), self.padding, self.data_format
        return K.squeeze(self._pooling_function(K.expand_dims(inputs, axis), *window), axis)


class _Pooling2D(_Pooling):
    _rank = 2


class _Pooling3D(_Pooling):
    _rank = 3


class MaxPooling1D(_Pooling1D):
    _mode = "max"


class MaxPooling2D(_Pooling2D):
    _mode = "max"


class MaxPooling3D(_Pooling3D):
    _mode = "max"


class AveragePooling1D(_Pooling1D):
    _mode = "avg"


class AveragePooling2D(_Pooling2D):
    _mode = "avg"


class AveragePooling3D(_Pooling3D):
    _mode = "avg"


class _GlobalPooling(Declared):
    _arguments = {"data_format": None}
    _rank: ClassVar[int]
    _reduction: ClassVar[str]

    def _configure(self) -> None:
        self.input_spec = InputSpec(ndim=self._rank + 2)

    def call(self, inputs: Any) -> Any:
        return getattr(K, self._reduction)(
            inputs, conv_utils.split_shape(range(self._rank + 2), self.data_format)[1]
        )

    def compute_output_shape(self, input_shape: Any) -> Any:
        return conv_utils.split_shape(input_shape, self.data_format)[::2]


class _GlobalPooling1D(_GlobalPooling):
    _rank, _arguments = 1, {"data_format": "channels_last"}


class _GlobalPooling2D(_GlobalPooling):
    _rank = 2


class _GlobalPooling3D(_GlobalPooling):
    _rank = 3


class GlobalMaxPooling1D(_GlobalPooling1D):
    _reduction = "max"


class GlobalMaxPooling2D(_GlobalPooling2D):
    _reduction = "max"


class GlobalMaxPooling3D(_GlobalPooling3D):
    _reduction = "max"


class GlobalAveragePooling1D(_GlobalPooling1D):
    _reduction, _passes_masks = "mean", True

    def call(self, inputs: Any, mask: Any = None) -> Any:
        if mask is None:
            return super().call(inputs)
        kept = K.expand_dims(K.cast(mask, K.floatx()), 2 if self.data_format == "channels_last" else 1)
        return super().call(inputs * kept) / super().call(kept)

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return None


class GlobalAveragePooling2D(_GlobalPooling2D):
    _reduction = "mean"


class GlobalAveragePooling3D(_GlobalPooling3D):
    _reduction = "mean"


MaxPool1D, MaxPool2D, MaxPool3D = MaxPooling1D, MaxPooling2D, MaxPooling3D
AvgPool1D, AvgPool2D, AvgPool3D = AveragePooling1D, AveragePooling2D, AveragePooling3D
GlobalMaxPool1D, GlobalMaxPool2D, GlobalMaxPool3D = GlobalMaxPooling1D, GlobalMaxPooling2D, GlobalMaxPooling3D
GlobalAvgPool1D, GlobalAvgPool2D = GlobalAveragePooling1D, GlobalAveragePooling2D
GlobalAvgPool3D = GlobalAveragePooling3D
