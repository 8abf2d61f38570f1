"""Layers whose constructor and config follow from one list of arguments."""

import inspect
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy import keras1
from estimators.compat.keras_legacy.api import activations, constraints, initializers, regularizers
from estimators.compat.keras_legacy.engine.base_layer import Layer
from estimators.compat.keras_legacy.generic_utils import serialize_keras_object

REQUIRED: Any = inspect.Parameter.empty
# The last word of an argument's name says what a string given for it stands for.
_LOOKUPS = {
    "activation": activations.get,
    "constraint": constraints.get,
    "init": initializers.get,
    "initializer": initializers.get,
    "regularizer": regularizers.get,
}
_INITIALIZERS = {"bias": "zeros", "recurrent": "orthogonal"}


def initializers_of(*weights: str) -> dict[str, Any]:
    return {f"{weight}_initializer": _INITIALIZERS.get(weight, "glorot_uniform") for weight in weights}


def penalties_of(*weights: str, activity: bool = True) -> dict[str, Any]:
    regularized = [*weights, "activity"] if activity else weights
    return dict.fromkeys(
        [*(f"{name}_regularizer" for name in regularized), *(f"{name}_constraint" for name in weights)]
    )


def affine(*kernels: str) -> dict[str, Any]:
    """Returns the last arguments of a layer that applies kernels, a bias and an activation."""
    weights = (*kernels, "bias")
    return {"activation": None, "use_bias": True, **initializers_of(*weights), **penalties_of(*weights)}


class Declared(Layer):
    """Keeps each argument as an attribute, and saves it in the config."""

    _arguments: ClassVar[Mapping[str, Any]] = {}  # Names and defaults, in the order of the positions.
    _keywords: ClassVar[Mapping[str, Any]] = {}  # Further ones, which have no position.
    _passes_masks: ClassVar[bool] = False

    _declared: list[str]

    if TYPE_CHECKING:

        def __init__(self, *args: Any, **kwargs: Any) -> None: ...
        def __getattr__(self, name: str) -> Any: ...

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.__module__.startswith(__package__):
            cls.__init__ = _constructor(cls)  # type: ignore[method-assign]

    @classmethod
    def _from_keras_1(cls, args: Sequence[Any], kwargs: dict[str, Any]) -> Sequence[Any]:
        """Converts the old arguments that need more than a new name."""
        return args

    def _configure(self) -> None:
        """Checks and normalizes the attributes, at the end of the constructor."""

    def _weight(self, name: str, shape: Sequence[int], kind: str | None = None, **options: Any) -> Any:
        """Adds a weight with the initializer, regularizer and constraint that were given for its kind."""
        for role in ("initializer", "regularizer", "constraint"):
            options.setdefault(role, getattr(self, f"{kind or name}_{role}", None))
        return self.add_weight(name=name, shape=tuple(shape), **options)

    def _size_of_axis(self, input_shape: Any, axis: int) -> int:
        if input_shape[axis] is None:
            raise ValueError(
                f"The layer {self.name} needs the size of its input's axis {axis}, but got {input_shape}."
            )
        return int(input_shape[axis])

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            **{name: _saved(name, getattr(self, name)) for name in self._declared},
        }


def _saved(name: str, value: Any) -> Any:
    return serialize_keras_object(value) if name.rpartition("_")[2] in _LOOKUPS else value


def _constructor(cls: type[Declared]) -> Any:
    parameter = inspect.Parameter
    declared = {**cls._arguments, **cls._keywords}
    signature = inspect.Signature(
        [
            parameter("self", parameter.POSITIONAL_OR_KEYWORD),
            *(parameter(n, parameter.POSITIONAL_OR_KEYWORD, default=v) for n, v in cls._arguments.items()),
            *(parameter(n, parameter.KEYWORD_ONLY, default=v) for n, v in cls._keywords.items()),
            parameter("kwargs", parameter.VAR_KEYWORD),
        ]
    )

    def __init__(self: Declared, *args: Any, **kwargs: Any) -> None:
        positional = cls._from_keras_1(args, kwargs)
        keras1.rename(kwargs, declared)
        try:
            bound = signature.bind(self, *positional, **kwargs)
        except TypeError as error:
            raise TypeError(f"{cls.__name__}(): {error}") from None
        bound.apply_defaults()
        Layer.__init__(self, **bound.arguments["kwargs"])
        self.supports_masking = cls._passes_masks
        self._declared = list(declared)
        for name in declared:
            value = bound.arguments[name]
            lookup = K.normalize_data_format if name == "data_format" else _LOOKUPS.get(name.split("_")[-1])
            vars(self)[name] = lookup(value) if lookup else value
        self._configure()

    __init__.__signature__ = signature  # type: ignore[attr-defined]
    return __init__
