"""Activations that have settings or weights."""

from typing import Any

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy.api import activations
from estimators.compat.keras_legacy.generic_utils import to_list
from estimators.compat.keras_legacy.layers.declared import Declared, penalties_of


class _Elementwise(Declared):
    _passes_masks = True


class LeakyReLU(_Elementwise):
    _arguments = {"alpha": 0.3}

    def call(self, inputs: Any) -> Any:
        return K.relu(inputs, float(self.alpha))


class ELU(_Elementwise):
    _arguments = {"alpha": 1.0}

    def call(self, inputs: Any) -> Any:
        return K.elu(inputs, float(self.alpha))


class ThresholdedReLU(_Elementwise):
    _arguments = {"theta": 1.0}

    def call(self, inputs: Any) -> Any:
        return inputs * K.cast(inputs > float(self.theta), K.dtype(inputs))


class Softmax(_Elementwise):
    _arguments = {"axis": -1}

    def call(self, inputs: Any) -> Any:
        return activations.softmax(inputs, self.axis)


class ReLU(_Elementwise):
    _arguments = {"max_value": None, "negative_slope": 0.0, "threshold": 0.0}

    def _configure(self) -> None:
        for name in self._declared:
            value = getattr(self, name)
            value = value["value"] if isinstance(value, dict) else value  # Keras saved them as arrays.
            if value is not None and value < 0 and name != "threshold":
                raise ValueError(f"The {name} of a ReLU layer cannot be negative, but is {value}.")
            setattr(self, name, None if value is None else float(value))

    def call(self, inputs: Any) -> Any:
        return K.relu(inputs, self.negative_slope, self.max_value, self.threshold)


class PReLU(_Elementwise):
    _arguments = {"alpha_initializer": "zeros", **penalties_of("alpha", activity=False), "shared_axes": None}

    def build(self, input_shape: Any) -> None:
        shape = list(input_shape[1:])
        for axis in to_list(self.shared_axes or [], allow_tuple=True):
            shape[axis - 1] = 1
        self.alpha = self._weight("alpha", shape)
        self.built = True

    def call(self, inputs: Any, mask: Any = None) -> Any:
        return K.relu(inputs) - self.alpha * K.relu(-inputs)
