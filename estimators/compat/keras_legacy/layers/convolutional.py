"""Convolutions: plain, transposed, separable, depthwise, and without shared weights."""

import math
from collections.abc import Sequence
from typing import Any

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy import keras1
from estimators.compat.keras_legacy.api import conv_utils
from estimators.compat.keras_legacy.engine.base_layer import InputSpec
from estimators.compat.keras_legacy.layers.declared import REQUIRED, Declared, affine

_SIZES = {"filters": REQUIRED, "kernel_size": REQUIRED, "strides": 1, "padding": "valid"}
WINDOW = {**_SIZES, "data_format": None, "dilation_rate": 1}
_CHANNELS_LAST = {"data_format": "channels_last"}


class Windowed(Declared):
    """A layer that slides a window over `rank` spatial axes."""

    rank: int = 0
    strides: Any
    kernel_size: Any
    dilation_rate: Any = 1
    padding: str

    @classmethod
    def _from_keras_1(cls, args: Sequence[Any], kwargs: dict[str, Any]) -> Sequence[Any]:
        if cls.rank == 1:
            keras1.join_input_shape(kwargs)
        kwargs.pop("output_shape", None)
        if "depth_multiplier" in cls._arguments:  # Earlier releases saved these, and none used them.
            for role in ("initializer", "regularizer", "constraint"):
                kwargs.pop(f"kernel_{role}", None)
        has_old_form = cls.rank > 1 and "filters" in cls._arguments
        return keras1.join_kernel_size(args, kwargs, cls.rank) if has_old_form else args

    def _configure(self) -> None:
        for name in ("kernel_size", "strides", "dilation_rate"):
            setattr(self, name, conv_utils.normalize_tuple(getattr(self, name), self.rank, name))
        self.padding = conv_utils.normalize_padding(self.padding)
        if self.padding == "causal" and (self.rank, self.data_format) != (1, "channels_last"):
            raise ValueError("padding='causal' is only for one dimension, with data_format='channels_last'.")
        self.input_spec = InputSpec(ndim=self.rank + 2)

    def _channels(self, input_shape: Any) -> int:
        axis = 1 if self.data_format == "channels_first" else -1
        channels = self._size_of_axis(input_shape, axis)
        self.input_spec = InputSpec(ndim=self.rank + 2, axes={axis: channels})
        return channels

    def _output_sizes(self, sizes: Sequence[Any]) -> list[Any]:
        axes = zip(sizes, self.kernel_size, self.strides, self.dilation_rate, strict=True)
        return [
            conv_utils.conv_output_length(size, kernel, self.padding, *steps) for size, kernel, *steps in axes
        ]

    def compute_output_shape(self, input_shape: Any) -> Any:
        batch, sizes, channels = conv_utils.split_shape(input_shape, self.data_format)
        filters = self.filters or channels * self.depth_multiplier
        return conv_utils.join_shape(batch, self._output_sizes(sizes), filters, self.data_format)

    def _window(self) -> tuple[Any, ...]:
        """Returns the last arguments of the backend's convolutions."""
        strides, rate = (each[0] if self.rank == 1 else each for each in (self.strides, self.dilation_rate))
        return strides, self.padding, self.data_format, rate


class _Conv(Windowed):
    _arguments = {"rank": REQUIRED, **WINDOW, **affine("kernel")}

    def build(self, input_shape: Any) -> None:
        bias_shape = self._add_kernels(self._channels(input_shape), input_shape)
        self.bias = self._weight("bias", bias_shape) if self.use_bias else None
        self.built = True

    def _add_kernels(self, channels: int, input_shape: Any) -> Sequence[int]:
        """Returns the shape of the bias."""
        self.kernel = self._weight("kernel", (*self.kernel_size, channels, self.filters))
        return [self.filters]

    def _convolve(self, inputs: Any) -> Any:
        return getattr(K, f"conv{self.rank}d")(inputs, self.kernel, *self._window())

    def call(self, inputs: Any) -> Any:
        outputs = self._convolve(inputs)
        if self.use_bias:
            outputs = K.bias_add(outputs, self.bias, self.data_format)
        return outputs if self.activation is None else self.activation(outputs)


class Conv1D(_Conv):
    rank, _arguments = 1, {**WINDOW, **_CHANNELS_LAST, **affine("kernel")}


class Conv2D(_Conv):
    rank, _arguments = 2, {**WINDOW, **affine("kernel")}


class Conv3D(_Conv):
    rank, _arguments = 3, Conv2D._arguments


class _Transposed(_Conv):
    def _configure(self) -> None:
        super()._configure()
        if self.output_padding is not None:
            self.output_padding: Any = conv_utils.normalize_tuple(
                self.output_padding, self.rank, "output_padding"
            )

    def _add_kernels(self, channels: int, input_shape: Any) -> Sequence[int]:
        self.kernel = self._weight("kernel", (*self.kernel_size, self.filters, channels))
        return [self.filters]

    def _output_sizes(self, sizes: Sequence[Any]) -> list[Any]:
        extras = self.output_padding or [None] * self.rank
        axes = zip(
            sizes,
            self.strides,
            self.kernel_size,
            [self.padding] * self.rank,
            extras,
            self.dilation_rate,
            strict=True,
        )
        return [conv_utils.deconv_length(*axis) for axis in axes]

    def _convolve(self, inputs: Any) -> Any:
        shape = self.compute_output_shape([K.shape(inputs)[axis] for axis in range(self.rank + 2)])
        window = self._window() if self.rank == 2 else self._window()[:-1]
        outputs = getattr(K, f"conv{self.rank}d_transpose")(inputs, self.kernel, shape, *window)
        outputs.set_shape(self.compute_output_shape(inputs.shape.with_rank(self.rank + 2).as_list()))
        return outputs


class Conv2DTranspose(_Transposed, Conv2D):
    _arguments = {**_SIZES, "output_padding": None, **WINDOW, **affine("kernel")}


class Conv3DTranspose(_Transposed, Conv3D):
    _arguments = {**_SIZES, "output_padding": None, "data_format": None, **affine("kernel")}


class _SeparableConv(_Conv):
    _arguments = {"rank": REQUIRED, **WINDOW, "depth_multiplier": 1, **affine("depthwise", "pointwise")}

    def _add_kernels(self, channels: int, input_shape: Any) -> Sequence[int]:
        shape = (*self.kernel_size, channels, self.depth_multiplier)
        self.depthwise_kernel = self._weight("depthwise_kernel", shape, "depthwise")
        shape = (*[1] * self.rank, channels * self.depth_multiplier, self.filters)
        self.pointwise_kernel = self._weight("pointwise_kernel", shape, "pointwise")
        return [self.filters]

    def _convolve(self, inputs: Any) -> Any:
        convolve = getattr(K, f"separable_conv{self.rank}d")
        return convolve(inputs, self.depthwise_kernel, self.pointwise_kernel, *self._window())


class SeparableConv2D(_SeparableConv):
    rank, _arguments = 2, {**WINDOW, "depth_multiplier": 1, **affine("depthwise", "pointwise")}


class SeparableConv1D(_SeparableConv):
    rank, _arguments = 1, {**SeparableConv2D._arguments, **_CHANNELS_LAST}


class DepthwiseConv2D(Conv2D):
    _arguments = {
        **{
            "kernel_size": REQUIRED,
            "strides": 1,
            "padding": "valid",
            "depth_multiplier": 1,
            "data_format": None,
        },
        **affine("depthwise"),
    }
    _keywords = {"dilation_rate": 1}
    filters = None

    def _add_kernels(self, channels: int, input_shape: Any) -> Sequence[int]:
        shape = (*self.kernel_size, channels, self.depth_multiplier)
        self.depthwise_kernel = self._weight("depthwise_kernel", shape, "depthwise")
        return [channels * self.depth_multiplier]

    def _convolve(self, inputs: Any) -> Any:
        return K.depthwise_conv2d(inputs, self.depthwise_kernel, *self._window())


class LocallyConnected2D(_Conv):
    rank, _arguments = 2, {**_SIZES, "data_format": None, **affine("kernel")}

    def _add_kernels(self, channels: int, input_shape: Any) -> Sequence[int]:
        self._places = self._output_sizes(conv_utils.split_shape(input_shape, self.data_format)[1])
        if self.padding != "valid" or None in self._places:
            raise ValueError(f"The layer {self.name} needs padding='valid' and an input of a fixed size.")
        shape = (math.prod(self._places), math.prod(self.kernel_size) * channels, self.filters)
        self.kernel = self._weight("kernel", shape)
        return [*self._places, self.filters]

    def _convolve(self, inputs: Any) -> Any:
        places = [tuple(self._places)] if self.rank == 2 else []
        convolve = getattr(K, f"local_conv{self.rank}d")
        return convolve(inputs, self.kernel, self.kernel_size, self.strides, *places, self.data_format)


class LocallyConnected1D(LocallyConnected2D):
    rank, _arguments = 1, {**LocallyConnected2D._arguments, **_CHANNELS_LAST}

    def _configure(self) -> None:
        super()._configure()
        if self.data_format == "channels_last":  # Keras never saved it.
            self._declared.remove("data_format")


def AtrousConvolution1D(*args: Any, atrous_rate: Any = 1, **kwargs: Any) -> Conv1D:
    return Conv1D(*args, **{"dilation_rate": atrous_rate, **kwargs})


def AtrousConvolution2D(*args: Any, atrous_rate: Any = 1, **kwargs: Any) -> Conv2D:
    return Conv2D(*args, **{"dilation_rate": atrous_rate, **kwargs})


Convolution1D, Convolution2D, Convolution3D = Conv1D, Conv2D, Conv3D
SeparableConvolution1D, SeparableConvolution2D = SeparableConv1D, SeparableConv2D
Convolution2DTranspose = Deconvolution2D = Deconv2D = Conv2DTranspose
Deconvolution3D = Deconv3D = Conv3DTranspose
AtrousConv1D, AtrousConv2D = AtrousConvolution1D, AtrousConvolution2D
