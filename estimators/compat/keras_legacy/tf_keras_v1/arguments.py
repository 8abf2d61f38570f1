"""Arguments that have since moved, been renamed, or been given another default."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat.keras_legacy import tf_keras_source
from estimators.compat.keras_legacy.tf_keras_v1 import patching

_WHY = "Its arguments had other positions, names or defaults."
# Arguments that were put in among the older ones, and so shifted those after them.
_INSERTED = {
    "axis": "losses.BinaryCrossentropy losses.CategoricalCrossentropy",
    "class_id": "metrics.SensitivityAtSpecificity metrics.SpecificityAtSensitivity",
    "dilation_rate": "layers.Conv3DTranspose layers.DepthwiseConv2D",
    "groups": "layers.Conv1D layers.Conv2D layers.Conv3D",
    "ignore_class": "losses.SparseCategoricalCrossentropy metrics.SparseCategoricalCrossentropy",
    "return_state": "layers.ConvLSTM2D",
}


def apply() -> None:
    for inserted, paths in _INSERTED.items():
        for module, name in (path.split(".") for path in paths.split()):
            cls = getattr(patching.public(module), name)
            _patch_method(cls, "__init__", [each for each in _positions(cls.__init__) if each != inserted])
    for cls in (tf.keras.layers.GRU, tf.keras.layers.GRUCell, tf.keras.layers.LSTM, tf.keras.layers.LSTMCell):
        positions = _positions(cls.__init__)
        positions.insert(positions.index("recurrent_dropout") + 1, "implementation")
        _patch_method(cls, "__init__", positions)
    saving = ["filepath", "overwrite", "include_optimizer", "save_format", "signatures"]
    _patch_method(tf.keras.Model, "save", ["self", *saving])
    _patch_function("saving.saving_api", "save_model", "models", positions=["model", *saving])
    _patch_method(
        tf.keras.experimental.LinearModel, "__init__", defaults={"kernel_initializer": "glorot_uniform"}
    )
    for name in ("one_hot", "text_to_word_sequence"):
        _patch_function("preprocessing.text", name, "preprocessing.text", renamed={"text": "input_text"})
    why = "`apply_affine_transform` had other default axes, and `tx` moved along the rows."
    images = tf_keras_source.module("preprocessing.image")
    patching.replace_function(images, "apply_affine_transform", _transform, "preprocessing.image", reason=why)
    for path in ("engine.base_layer", "engine.base_layer_v1"):
        _ignore_inputs_of_updates(tf_keras_source.module(path).Layer)
    _start_named_adagrad_at_zero()


def _transform(*args: Any, **kwargs: Any) -> Any:
    from keras_preprocessing import image

    return image.apply_affine_transform(*args, **kwargs)


def _positions(function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]


def _adapted(
    function: Callable[..., Any], positions: Sequence[str] = (), defaults: Any = None, renamed: Any = None
) -> Any:
    now = _positions(function)
    before = positions or now
    unmoved = next(
        (index for index, pair in enumerate(zip(now, before, strict=False)) if pair[0] != pair[1]), len(now)
    )

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) > len(before):
            return function(*args, **kwargs)
        named = {(renamed or {}).get(name, name): value for name, value in kwargs.items()}
        for name, value in (defaults or {}).items():
            if name not in before[: len(args)]:
                named.setdefault(name, value)
        return function(*args[:unmoved], **dict(zip(before[unmoved:], args[unmoved:], strict=False)), **named)

    return call


def _patch_method(cls: type, name: str, positions: Sequence[str] = (), **changes: Any) -> None:
    patching.replace(cls, name, _adapted(getattr(cls, name), positions, **changes), reason=_WHY)


def _patch_function(path: str, name: str, public_path: str, **changes: Any) -> None:
    source = tf_keras_source.module(path)
    patching.replace_function(
        source, name, _adapted(getattr(source, name), **changes), public_path, reason=_WHY
    )


def _ignore_inputs_of_updates(layer: Any) -> None:
    original = layer.add_update

    @functools.wraps(original)
    def add_update(self: Any, updates: Any, inputs: Any = None) -> None:
        """Within a layer's call, 1.15 too went by what the update depends on, and not by `inputs`."""
        original(self, updates)

    patching.replace(layer, "add_update", add_update, reason=_WHY)


def _start_named_adagrad_at_zero() -> None:
    adagrad = tf.keras.optimizers.Adagrad
    original = adagrad.from_config.__func__

    def from_config(cls: type, config: Any, custom_objects: Any = None) -> Any:
        return original(cls, {"initial_accumulator_value": 0.0, **config}, custom_objects)

    why = 'The accumulators of `optimizer="adagrad"` started at 0, and not at 0.1.'
    patching.replace(adagrad, "from_config", classmethod(from_config), reason=why)
