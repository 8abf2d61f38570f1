"""The ResNet programs' dictionary of hyperparameters. The L2TL `model_fn`s take it as their params."""

import os
import types
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from estimators.errors import UsageError, did_you_mean
from params import config_files
from params.fields import converted

__all__ = ["from_file", "log_hparams_to_model_dir", "override"]

DEFAULTS: Mapping[str, Any] = types.MappingProxyType(
    {
        "resnet_depth": 50,
        "image_size": 224,
        "data_format": "channels_last",
        "transpose_input": True,
        "precision": "bfloat16",
        "use_tpu": True,
        "iterations_per_loop": 1251,
        "use_async_checkpointing": False,
        "momentum": 0.9,
        "label_smoothing": 0.0,
        "num_parallel_calls": 8,
        "dropblock_groups": "",
        "dropblock_keep_prob": 0.9,
        "dropblock_size": 7,
        "train_batch_size": 1024,
        "eval_batch_size": 1024,
        "num_train_images": 1_281_167,
        "num_eval_images": 50_000,
        "train_steps": 112_590,
        "base_learning_rate": 0.1,
        "num_cores": 8,
        "enable_lars": False,
        "num_label_classes": 1000,
        "use_cache": True,
        "weight_decay": 1e-4,
        "poly_rate": 0.0,
        "skip_host_call": False,
        "target_num_classes": 500,
        "rl_delay_steps": 0,
        "rl_learning_rate": 0.1,
    }
)


def from_file(path: str | None) -> dict[str, Any]:
    """Returns the defaults, updated by a local YAML file if there is one. The file may add keys."""
    params = dict(DEFAULTS)
    if path is not None:
        for key, value in config_files.read_yaml(path).items():
            params[key] = _like(DEFAULTS.get(key), value, f"{path}, {key}")
    return params


def override(params: dict[str, Any] | None, overrides: str | Sequence[str] | None) -> dict[str, Any]:
    """Applies `key=value` strings to `params` (None: the defaults) in order, and returns it.

    A value takes the type of the one that it replaces. An unknown key is a KeyError.
    """
    if params is None:
        params = dict(DEFAULTS)
    if not isinstance(params, dict):
        raise UsageError(f"params is a {type(params).__name__}; it must be a dict or None.")
    changes = {}
    for key, text in split_overrides(overrides):
        if key not in params:
            raise KeyError(f"There is no parameter {key}.{did_you_mean(key, map(str, params))}")
        changes[key] = _like(params[key], text, key)
    params.update(changes)
    return params


def log_hparams_to_model_dir(params: Mapping[str, Any], model_dir: str | None) -> None:
    """Writes `params.yaml`, which `from_file` can read. Does nothing without a `model_dir`."""
    if model_dir is None:
        return
    from estimators import files  # Brings in TensorFlow, since the directory may be in a bucket.

    text = yaml.safe_dump(dict(params), allow_unicode=True)
    with files.output_directory(os.fspath(model_dir), "model_dir"):
        files.write_atomically(os.path.join(model_dir, "params.yaml"), text.encode())


def split_overrides(overrides: str | Sequence[str] | None) -> list[tuple[str, str]]:
    items = [overrides] if isinstance(overrides, str) else [] if overrides is None else overrides
    if not isinstance(items, list | tuple):
        raise UsageError(f"overrides is a {type(items).__name__}; it must be a string or a list of them.")
    pairs = []
    for item in items:
        if not isinstance(item, str) or "=" not in item:
            raise UsageError(f"The override {item!r} is not of the form key=value.")
        key, text = item.split("=", 1)
        pairs.append((key.strip(), text))
    return pairs


def _like(current: Any, value: Any, where: str) -> Any:
    """Converts `value` to the type of `current`, if that is one that flags have."""
    is_plain = type(current) in (bool, int, float, str)
    return converted(type(current), value, f"{where}: the value") if is_plain else value
