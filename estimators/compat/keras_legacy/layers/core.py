"""Dense layers, embeddings, and the layers that only rearrange their input."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy.api import regularizers
from estimators.compat.keras_legacy.engine.base_layer import InputSpec
from estimators.compat.keras_legacy.generic_utils import to_list
from estimators.compat.keras_legacy.layers.declared import REQUIRED, Declared, affine, penalties_of


class _OnVectors(Declared):
    @classmethod
    def _from_keras_1(cls, args: Sequence[Any], kwargs: dict[str, Any]) -> Sequence[Any]:
        if (size := kwargs.pop("input_dim", None)) is not None:
            kwargs.setdefault("input_shape", (size,))
        return args


class Dense(_OnVectors):
    _arguments = {"units": REQUIRED, **affine("kernel")}
    _passes_masks = True

    def _configure(self) -> None:
        self.input_spec = InputSpec(min_ndim=2)

    def build(self, input_shape: Any) -> None:
        size = self._size_of_axis(input_shape, -1)
        self.kernel = self._weight("kernel", (size, self.units))
        self.bias = self._weight("bias", (self.units,)) if self.use_bias else None
        self.input_spec = InputSpec(min_ndim=2, axes={-1: size})
        self.built = True

    def call(self, inputs: Any) -> Any:
        output = K.dot(inputs, self.kernel)
        if self.use_bias:
            output = K.bias_add(output, self.bias, "channels_last")
        return output if self.activation is None else self.activation(output)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return (*input_shape[:-1], self.units)


class MaxoutDense(_OnVectors):
    _arguments = {"output_dim": REQUIRED, "nb_feature": 4, "init": "glorot_uniform"}
    _keywords = {**penalties_of("W", "b"), "bias": True}

    def build(self, input_shape: Any) -> None:
        self.W = self._weight("W", (self.nb_feature, input_shape[1], self.output_dim), initializer=self.init)
        self.b = (
            self._weight("b", (self.nb_feature, self.output_dim), initializer="zeros") if self.bias else None
        )
        self.built = True

    def call(self, inputs: Any) -> Any:
        return K.max(K.dot(inputs, self.W) + (self.b if self.bias else 0.0), 1)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape[0], self.output_dim


class Highway(_OnVectors):
    _arguments = {"init": "glorot_uniform", "activation": None}
    _keywords = {**penalties_of("W", "b"), "bias": True}

    def build(self, input_shape: Any) -> None:
        size = input_shape[1]
        self.W, self.W_carry = (
            self._weight(name, (size, size), initializer=self.init) for name in ("W", "W_carry")
        )
        self.b = self._weight("b", (size,), initializer="zeros") if self.bias else 0.0
        self.b_carry = self._weight("b_carry", (size,), initializer="ones") if self.bias else 0.0
        self.built = True

    def call(self, inputs: Any) -> Any:
        gate = K.sigmoid(K.dot(inputs, self.W_carry) + self.b_carry)
        return gate * self.activation(K.dot(inputs, self.W) + self.b) + (1 - gate) * inputs


class Embedding(Declared):
    _arguments = {
        "input_dim": REQUIRED,
        "output_dim": REQUIRED,
        "embeddings_initializer": "uniform",
        **penalties_of("embeddings"),
        "mask_zero": False,
        "input_length": None,
    }

    @classmethod
    def _from_keras_1(cls, args: Sequence[Any], kwargs: dict[str, Any]) -> Sequence[Any]:
        if kwargs.pop("dropout", None):
            warnings.warn(
                "Embedding ignores `dropout`, as in Keras 2.2.4. Use SpatialDropout1D.", stacklevel=3
            )
        kwargs.setdefault("input_shape", tuple(to_list(kwargs.get("input_length") or None, allow_tuple=True)))
        return args

    def _configure(self) -> None:
        self.supports_masking = self.mask_zero

    def build(self, input_shape: Any) -> None:
        self.embeddings = self._weight("embeddings", (self.input_dim, self.output_dim))
        self.built = True

    def call(self, inputs: Any) -> Any:
        return K.gather(self.embeddings, K.cast(inputs, "int32"))

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return K.not_equal(inputs, 0) if self.mask_zero else None

    def compute_output_shape(self, input_shape: Any) -> Any:
        batch, *sizes = input_shape
        lengths = sizes if self.input_length is None else to_list(self.input_length, allow_tuple=True)
        pairs = list(zip(lengths, sizes, strict=False))
        if len(lengths) != len(sizes) or any(None not in pair and pair[0] != pair[1] for pair in pairs):
            raise ValueError(
                f"input_length is {self.input_length}, but the input has the shape {input_shape}."
            )
        return batch, *(length or size for length, size in pairs), self.output_dim


class Activation(Declared):
    _arguments = {"activation": REQUIRED}
    _passes_masks = True

    def call(self, inputs: Any) -> Any:
        return self.activation(inputs)


class ActivityRegularization(Declared):
    _arguments = {"l1": 0.0, "l2": 0.0}
    _passes_masks = True

    def _configure(self) -> None:
        self.activity_regularizer = regularizers.L1L2(self.l1, self.l2)


class Masking(Declared):
    _arguments = {"mask_value": 0.0}
    _passes_masks = True

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return K.any(K.not_equal(inputs, self.mask_value), -1)

    def call(self, inputs: Any) -> Any:
        return inputs * K.cast(Masking.compute_mask(self, inputs), K.dtype(inputs))[..., None]


class Reshape(Declared):
    _arguments = {"target_shape": REQUIRED}

    def _configure(self) -> None:
        self.target_shape: Any = tuple(self.target_shape)

    def call(self, inputs: Any) -> Any:
        output = K.reshape(inputs, (K.shape(inputs)[0], *self.target_shape))
        if K.int_shape(inputs) is not None:  # TensorFlow cannot resolve a -1 beside an unknown batch size.
            output.set_shape((None, *self.compute_output_shape(K.int_shape(inputs))[1:]))
        return output

    def compute_output_shape(self, input_shape: Any) -> Any:
        batch, *sizes = input_shape
        if None in sizes or any(map(K.is_tensor, self.target_shape)):
            return batch, *(None if K.is_tensor(size) or size == -1 else size for size in self.target_shape)
        try:
            return batch, *np.broadcast_to(0, sizes).reshape([int(size) for size in self.target_shape]).shape
        except ValueError:
            raise ValueError(
                f"The total size of new array must be unchanged, but {self.name} is to reshape "
                f"{tuple(sizes)} to {self.target_shape}."
            ) from None


class Permute(Declared):
    _arguments = {"dims": REQUIRED}

    def _configure(self) -> None:
        self.dims: Any = tuple(self.dims)
        self.input_spec = InputSpec(ndim=len(self.dims) + 1)

    def call(self, inputs: Any) -> Any:
        return K.permute_dimensions(inputs, (0, *self.dims))

    def compute_output_shape(self, input_shape: Any) -> Any:
        return tuple(input_shape[axis] for axis in (0, *self.dims))


class Flatten(Declared):
    _arguments = {"data_format": None}

    def call(self, inputs: Any) -> Any:
        shape = K.int_shape(inputs)
        if self.data_format == "channels_first":
            inputs = K.permute_dimensions(inputs, (0, *range(2, len(shape)), 1))
        return K.reshape(inputs, (-1, math.prod(shape[1:]))) if all(shape[1:]) else K.batch_flatten(inputs)

    def compute_output_shape(self, input_shape: Any) -> Any:
        if not all(input_shape[1:]):
            raise ValueError(
                f'The shape of the input to "Flatten" is not fully defined: {input_shape[1:]}. '
                "Give the model's first layer a complete input_shape."
            )
        return input_shape[0], math.prod(input_shape[1:])


class RepeatVector(Declared):
    _arguments = {"n": REQUIRED}

    def _configure(self) -> None:
        self.input_spec = InputSpec(ndim=2)

    def call(self, inputs: Any) -> Any:
        return K.repeat(inputs, self.n)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape[0], self.n, input_shape[1]
