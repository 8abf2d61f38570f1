"""`Lambda`: a function as a layer."""

import functools
import types
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy import saved_functions
from estimators.compat.keras_legacy.generic_utils import (
    deserialize_keras_object,
    get_custom_objects,
    has_arg,
    to_list,
)
from estimators.compat.keras_legacy.layers.declared import REQUIRED, Declared


class Lambda(Declared):
    _arguments = {"function": REQUIRED, "output_shape": None, "mask": None, "arguments": None}

    def _configure(self) -> None:
        shape = vars(self).pop("output_shape")  # Every layer has a property of this name.
        if not (shape is None or callable(shape) or isinstance(shape, list | tuple)):
            raise TypeError(f"A Lambda's output_shape must be a tuple, a list or a function, not {shape!r}.")
        self._output_shape = tuple(shape) if isinstance(shape, list) else shape
        self.arguments: dict[str, Any] = self.arguments or {}
        self.supports_masking = self.mask is not None
        self._declared = ["arguments"]
        self._input_dtypes: list[Any] = []

    def call(self, inputs: Any, mask: Any = None) -> Any:
        self._input_dtypes = [K.dtype(tensor) for tensor in to_list(inputs)]
        return self.function(
            inputs, **self.arguments, **({"mask": mask} if has_arg(self.function, "mask") else {})
        )

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return self.mask(inputs, mask) if callable(self.mask) else self.mask

    def compute_output_shape(self, input_shape: Any) -> Any:
        if isinstance(self._output_shape, tuple):
            return to_list(input_shape)[0][0], *self._output_shape
        if self._output_shape is not None:
            shape = self._output_shape(input_shape)
            return tuple(shape) if isinstance(shape, list) and not hasattr(shape[0], "__len__") else shape
        # A second call, as in Keras: the seeds and the names that it uses up decide those of later layers.
        shapes = to_list(input_shape)
        dtypes = self._input_dtypes or [None] * len(shapes)
        trials = [K.placeholder(shape, dtype=dtype) for shape, dtype in zip(shapes, dtypes, strict=True)]
        result = self.call(trials if isinstance(input_shape, list) else trials[0])
        return list(map(K.int_shape, result)) if isinstance(result, list) else K.int_shape(result)

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        for name, value in (("function", self.function), ("output_shape", self._output_shape)):
            if isinstance(value, types.FunctionType | saved_functions.OldFunction):
                saved = saved_functions.func_dump(value), "lambda"
            else:
                saved = (value.__name__, "function") if callable(value) else (value, "raw")
            config[name], config[f"{name}_type"] = saved
        return config

    @classmethod
    def from_config(cls, config: Mapping[str, Any], custom_objects: Any = None) -> Any:
        known = {"K": K, "backend": K, "np": np, "tf": tf, **get_custom_objects(), **(custom_objects or {})}
        readers: dict[str, Any] = {
            "lambda": functools.partial(saved_functions.func_load, globs=known),
            "function": lambda name: deserialize_keras_object(name, known, None, "function in Lambda layer"),
            "raw": lambda value: value,
        }
        options = dict(config)
        for name in ("function", "output_shape"):
            options[name] = readers[options.pop(f"{name}_type")](options[name])
        options["arguments"] = {
            name: np.array(value["value"])
            if isinstance(value, dict) and value.get("type") == "ndarray"
            else value
            for name, value in (config.get("arguments") or {}).items()
        }
        return cls(**options)
