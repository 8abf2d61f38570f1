"""Saving and loading whole models, as HDF5 files, JSON and YAML."""

import contextlib
import errno
import json
import os
import warnings
from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np
import tensorflow.compat.v1 as tf

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy import yaml_configs
from estimators.compat.keras_legacy.api import optimizers
from estimators.compat.keras_legacy.engine import base_layer, weight_files
from estimators.compat.keras_legacy.engine.weight_files import text
from estimators.compat.keras_legacy.generic_utils import CustomObjectScope, serialize_keras_object

_COMPILE_ARGUMENTS = ("loss", "metrics", "weighted_metrics", "sample_weight_mode", "loss_weights")


def as_json(value: Any) -> Any:
    """Converts what `json` cannot write by itself."""
    if isinstance(value, np.ndarray):
        return {"type": "ndarray", "value": value.tolist()}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, tf.DType):
        return value.name
    if isinstance(value, tf.Dimension):
        return value.value
    return value.__name__ if isinstance(value, type) else serialize_keras_object(value)


def ask_to_proceed_with_overwrite(filepath: Any) -> bool:
    answer = ""
    while answer not in ("y", "n"):
        answer = input(f"{filepath} already exists. Overwrite it? [y/n] ").strip().lower()
    return answer == "y"


def _may_write(filepath: Any, overwrite: bool) -> bool:
    exists = isinstance(filepath, str | os.PathLike) and os.path.isfile(filepath)
    return overwrite or not exists or ask_to_proceed_with_overwrite(filepath)


@contextlib.contextmanager
def _opened(file: Any, mode: str) -> Iterator[Any]:
    """Opens a path or a file object. A path is replaced only once its new content is complete."""
    if isinstance(file, h5py.Group):
        yield file
        return
    is_path = isinstance(file, str | os.PathLike)
    if is_path and mode == "r" and not os.path.exists(file):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(file))
    partial = f"{os.path.realpath(file)}.tmp{os.getpid()}" if is_path and mode == "w" else None
    try:
        with h5py.File(partial or file, mode) as opened:
            yield opened
        if partial:
            os.replace(partial, os.path.realpath(file))
    finally:
        if partial and os.path.exists(partial):
            os.remove(partial)


def save_weights(model: Any, filepath: Any, overwrite: bool) -> None:
    if _may_write(filepath, overwrite):
        with _opened(filepath, "w") as file:
            weight_files.save_weights_to_hdf5_group(file, model.layers)


def load_weights(model: Any, filepath: Any, by_name: bool, skip_mismatch: bool, reshape: bool) -> None:
    if (
        isinstance(filepath, str | os.PathLike)
        and not os.path.exists(filepath)
        and os.path.exists(f"{filepath}.index")
    ):
        _load_checkpoint(model, os.fspath(filepath))
        return
    with _opened(filepath, "r") as file:
        group = file["model_weights"] if "layer_names" not in file.attrs and "model_weights" in file else file
        if by_name:
            weight_files.load_weights_from_hdf5_group_by_name(group, model.layers, skip_mismatch, reshape)
        else:
            weight_files.load_weights_from_hdf5_group(group, model.layers, reshape)


def _load_checkpoint(model: Any, prefix: str) -> None:
    """Reads a checkpoint of tf.keras's `save_weights`, in which a key is a path of attributes."""
    reader = tf.train.load_checkpoint(prefix)

    def pairs(layer: Any, path: str) -> Iterator[tuple[Any, Any]]:
        if hasattr(layer, "layers"):
            for index, inner in enumerate(each for each in layer.layers if each.weights):
                yield from pairs(inner, f"{path}layer_with_weights-{index}/")
            return
        parts = [name for name in ("forward_layer", "backward_layer") if hasattr(layer, name)]
        parts = parts or [name for name in ("layer", "cell") if hasattr(layer, name)]
        for name in parts:
            yield from pairs(getattr(layer, name), f"{path}{name}/")
        for weight in () if parts else layer.weights:
            key = f"{path}{weight.op.name.rpartition('/')[2]}/.ATTRIBUTES/VARIABLE_VALUE"
            if not reader.has_tensor(key):
                raise ValueError(
                    f"The checkpoint {prefix} has no {key} for {weight.name}. Load it with tf.keras."
                )
            yield weight, reader.get_tensor(key)

    K.batch_set_value(list(pairs(model, "")))


def save_model(model: Any, filepath: Any, overwrite: bool = True, include_optimizer: bool = True) -> None:
    attributes = {"model_config": base_layer.serialize(model)}
    optimizer = model.optimizer if include_optimizer else None
    if isinstance(optimizer, optimizers.TFOptimizer):
        warnings.warn(
            "An optimizer of tf.train is not saved with the model. Compile it again after loading.",
            stacklevel=2,
        )
        optimizer = None
    if optimizer:
        arguments = {name: getattr(model, name, None) for name in _COMPILE_ARGUMENTS}
        attributes["training_config"] = {"optimizer_config": optimizers.serialize(optimizer), **arguments}
    if not _may_write(filepath, overwrite):
        return
    with _opened(filepath, "w") as file:
        file.attrs.update({name: np.bytes_(value) for name, value in weight_files.WRITER.items()})
        file.attrs.update(
            {name: json.dumps(value, default=as_json).encode() for name, value in attributes.items()}
        )
        weight_files.save_weights_to_hdf5_group(file.create_group("model_weights"), model.layers)
        if optimizer and optimizer.weights:
            values = K.batch_get_value(optimizer.weights)
            weight_files.write_arrays(file.create_group("optimizer_weights"), optimizer.weights, values)


def _is_from_tf_keras(version: str) -> bool:
    return version.endswith("-tf") or [int(part) for part in version.split(".")[:2]] >= [2, 4]


def load_model(filepath: Any, custom_objects: Any = None, compile: bool = True) -> Any:
    """Loads a model that Keras saved. One that tf.keras saved comes back as a model of tf.keras."""
    with CustomObjectScope(custom_objects or {}) as scope:
        custom = {**scope.backup, **(custom_objects or {})}
        if isinstance(filepath, str | os.PathLike) and os.path.isdir(filepath):
            return tf.keras.models.load_model(filepath, custom, compile)
        with _opened(filepath, "r") as file:
            if "model_config" not in file.attrs:
                raise ValueError(
                    f"{filepath} holds no model, at most its weights. Build the model, and call load_weights."
                )
            if _is_from_tf_keras(text(file.attrs.get("keras_version", "1"))):
                return tf.keras.models.load_model(file, custom, compile)
            model = model_from_json(text(file.attrs["model_config"]))
            weight_files.load_weights_from_hdf5_group(file["model_weights"], model.layers)
            if compile:
                _restore_training(model, file)
    return model


def _restore_training(model: Any, file: Any) -> None:
    if "training_config" not in file.attrs:
        warnings.warn("The file has no training configuration, so the model was not compiled.", stacklevel=3)
        return
    config = json.loads(text(file.attrs["training_config"]))
    optimizer = optimizers.deserialize(config["optimizer_config"])
    model.compile(optimizer, **{name: config.get(name) for name in _COMPILE_ARGUMENTS})
    if "optimizer_weights" in file:
        model._make_train_function()
        try:
            optimizer.set_weights(weight_files.read_arrays(file["optimizer_weights"]))
        except ValueError as error:
            warnings.warn(
                f"The optimizer starts afresh, since its saved state does not fit. {error}", stacklevel=3
            )


def model_from_config(config: Any, custom_objects: Any = None) -> Any:
    if isinstance(config, list):
        raise TypeError("model_from_config takes a dict. For a list of layers, use Sequential.from_config.")
    return base_layer.deserialize(config, custom_objects)


def model_from_json(json_string: str, custom_objects: Any = None) -> Any:
    config = json.loads(json_string)
    if isinstance(config, dict) and _is_from_tf_keras(config.get("keras_version", "1")):
        return tf.keras.models.model_from_json(json_string, custom_objects)
    return model_from_config(config, custom_objects)


def model_from_yaml(yaml_string: str, custom_objects: Any = None) -> Any:
    return model_from_config(yaml_configs.load(yaml_string), custom_objects)
