"""Layers that join several tensors, and their functions."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable
from typing import Any

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy.layers.declared import REQUIRED, Declared


class _Merge(Declared):
    """Joins tensors element by element. A subclass defines `_merge_function(inputs)`."""

    _passes_masks = True

    def build(self, input_shape: Any) -> None:
        if not isinstance(input_shape, list) or len(input_shape) < 2:
            raise ValueError(f"The layer {self.name} must be called on a list of at least 2 inputs.")
        if None not in input_shape:
            self.compute_output_shape(input_shape)
        self.built = True

    def call(self, inputs: Any) -> Any:
        ranks = [len(K.int_shape(tensor) or ()) for tensor in inputs]
        aligned = list(inputs)
        for index, rank in enumerate(ranks):
            for _ in range(max(ranks) - rank if rank else 0):  # The batch axis stays first.
                aligned[index] = K.expand_dims(aligned[index], 1)
        return self._merge_function(aligned)

    def compute_output_shape(self, input_shape: Any) -> Any:
        sizes = []
        for column in itertools.zip_longest(*(shape[:0:-1] for shape in input_shape), fillvalue=1):
            size = self._common((size for size in column if size != 1), input_shape) or 1
            sizes.append(None if None in column else size)
        return self._common((shape[0] for shape in input_shape if shape), input_shape), *reversed(sizes)

    def _common(self, sizes: Iterable[Any], shapes: Any) -> Any:
        known = [size for size in sizes if size is not None]
        if any(size != known[0] for size in known):
            raise ValueError(f"The layer {self.name} cannot join inputs of the shapes {shapes}.")
        return known[0] if known else None

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        masks = [K.cast(each, "bool") for each in mask or () if each is not None]
        return functools.reduce(operator.and_, masks) if masks else None


class Add(_Merge):
    def _merge_function(self, inputs: list[Any]) -> Any:
        return functools.reduce(operator.add, inputs)


class Subtract(_Merge):
    def _merge_function(self, inputs: list[Any]) -> Any:
        if len(inputs) != 2:
            raise ValueError(f"The layer {self.name} takes exactly 2 inputs, but got {len(inputs)}.")
        return inputs[0] - inputs[1]


class Multiply(_Merge):
    def _merge_function(self, inputs: list[Any]) -> Any:
        return functools.reduce(operator.mul, inputs)


class Average(_Merge):
    def _merge_function(self, inputs: list[Any]) -> Any:
        return functools.reduce(operator.add, inputs) / len(inputs)


class Maximum(_Merge):
    def _merge_function(self, inputs: list[Any]) -> Any:
        return functools.reduce(K.maximum, inputs)


class Minimum(_Merge):
    def _merge_function(self, inputs: list[Any]) -> Any:
        return functools.reduce(K.minimum, inputs)


class Concatenate(_Merge):
    _arguments = {"axis": -1}

    def call(self, inputs: Any) -> Any:
        return K.concatenate(inputs, self.axis)

    def compute_output_shape(self, input_shape: Any) -> Any:
        rank = self._common(map(len, input_shape), input_shape)
        return tuple(
            (None if None in column else sum(column))
            if axis == self.axis % rank
            else self._common(column, input_shape)
            for axis, column in enumerate(zip(*input_shape, strict=True))
        )

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        if all(each is None for each in mask or ()):
            return None
        masks = [
            K.ones_like(x, "bool") if each is None else each for x, each in zip(inputs, mask, strict=True)
        ]
        masks = [each[..., None] if K.ndim(each) < K.ndim(inputs[0]) else each for each in masks]
        return K.all(K.concatenate(masks, self.axis), -1)


class Dot(_Merge):
    _arguments = {"axes": REQUIRED, "normalize": False}

    def _axes(self, shapes: list[Any]) -> list[int]:
        axes = [self.axes] * 2 if isinstance(self.axes, int) else self.axes
        if len(axes) != 2 or len(shapes) != 2:
            raise ValueError(f"The layer {self.name} takes 2 inputs, and one axis for each.")
        return [axis % len(shape) for axis, shape in zip(axes, shapes, strict=True)]

    def call(self, inputs: Any) -> Any:
        axes = self._axes([K.int_shape(tensor) for tensor in inputs])
        x, y = map(K.l2_normalize, inputs, axes) if self.normalize else inputs
        return K.batch_dot(x, y, axes)

    def compute_output_shape(self, input_shape: Any) -> Any:
        (x_axis, y_axis), (x, y) = self._axes(input_shape), map(list, input_shape)
        self._common((x.pop(x_axis), y.pop(y_axis)), input_shape)
        return x[0], *(x[1:] + y[1:] or [1])

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return None


def _as_function(layer: type[_Merge]) -> Callable[..., Any]:
    def merge(inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return layer(*args, **kwargs)(inputs)

    merge.__name__ = merge.__qualname__ = layer.__name__.lower()
    return merge


add, subtract, multiply, average, maximum, minimum, concatenate, dot = map(
    _as_function, (Add, Subtract, Multiply, Average, Maximum, Minimum, Concatenate, Dot)
)
