"""Editing a config by keyword, as `create_estimator_and_inputs(batch_size=8)` does."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from estimators.console import log
from estimators.errors import UsageError, did_you_mean

Configs = dict[str, Any]

_INDEXED_READER = re.compile(r"eval_input_configs:([^:]*):(\w+)")
_NOT_CONFIG_KEYS = ("load_pretrained",)  # The model_fn reads it from the hparams.


def apply(configs: Configs, edits: Mapping[str, Any]) -> None:
    """None and '' are skipped. An unknown key is refused if it has dots, and otherwise only logged."""
    for key, value in edits.items():
        if value is None or (isinstance(value, str) and not value) or key in _NOT_CONFIG_KEYS:
            continue
        try:
            if key in _NAMED:
                _NAMED[key](configs, value)
            elif key in _SHORT_FOR:
                _set_dotted(configs, _SHORT_FOR[key], value)
            elif reader := _INDEXED_READER.fullmatch(key):
                _set_in_reader(_reader_named(configs, reader[1]), reader[2], value)
            elif "." in key:
                _set_dotted(configs, key, value)
            else:
                hint = did_you_mean(key, [*_NAMED, *_SHORT_FOR])
                log.warning("%s is not a setting of the config, and has no effect.%s", key, hint)
        except (TypeError, ValueError, AttributeError) as error:
            raise UsageError(f"Cannot set {key} to {value!r}: {str(error).rstrip('.')}.") from None


def _set_dotted(configs: Configs, path: str, value: Any) -> None:
    section, *names = path.split(".")
    if section not in configs:
        raise ValueError(f"the config has no {section}.{did_you_mean(section, configs)}")
    message = configs[section]
    for position, name in enumerate(names, 1):
        fields = message.DESCRIPTOR.fields_by_name
        if name not in fields:
            raise ValueError(f"there is no field {name}.{did_you_mean(name, fields)}")
        oneof = fields[name].containing_oneof
        if oneof and message.WhichOneof(oneof.name) not in (None, name):
            raise ValueError(f"the config has {message.WhichOneof(oneof.name)}, not {name}")
        if position < len(names):
            message = getattr(message, name)
    _set(message, names[-1], value)


def _set(message: Any, name: str, value: Any) -> None:
    field = message.DESCRIPTOR.fields_by_name[name]
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if field.enum_type and value in field.enum_type.values_by_name:
        value = field.enum_type.values_by_name[value].number
    if hasattr(getattr(message, name), "extend"):
        values = value if isinstance(value, list | tuple) else [value]
        getattr(message, name)[:] = [os.fspath(v) if isinstance(v, os.PathLike) else v for v in values]
    else:
        setattr(message, name, value)


def _set_in_reader(reader: Any, name: str, value: Any) -> None:
    if name != "input_path" and name not in reader.DESCRIPTOR.fields_by_name:
        raise ValueError(f"a reader has no field {name}")
    _set(reader.tf_record_input_reader if name == "input_path" else reader, name, value)


def _reader_named(configs: Configs, name: str) -> Any:
    for reader in configs["eval_input_configs"]:
        if reader.name == name:
            return reader
    raise ValueError(f"no eval_input_reader has the name {name!r}")


def _in_readers(name: str, train: bool = False, evaluation: bool = False) -> Callable[[Configs, Any], None]:
    def edit(configs: Configs, value: Any) -> None:
        if train:
            _set_in_reader(configs["train_input_config"], name, value)
        for reader in configs["eval_input_configs"] if evaluation else ():
            _set_in_reader(reader, name, value)

    return edit


def _chosen(message: Any) -> Any:
    name = message.WhichOneof(message.DESCRIPTOR.oneofs[0].name)
    if name is None:
        raise ValueError(f"the config has no {message.DESCRIPTOR.oneofs[0].name}")
    return getattr(message, name)


def _learning_rate(configs: Configs, rate: float) -> None:
    """The rates of the warm-up and of manual steps keep their proportion to the main one."""
    schedule = _chosen(_chosen(configs["train_config"].optimizer).learning_rate)
    main = schedule.DESCRIPTOR.fields[0].name
    factor = rate / (getattr(schedule, main) or rate or 1)
    setattr(schedule, main, rate)
    for step in getattr(schedule, "schedule", ()):
        step.learning_rate *= factor
    if hasattr(schedule, "warmup_learning_rate"):
        schedule.warmup_learning_rate *= factor


def _momentum(configs: Configs, momentum: float) -> None:
    _chosen(configs["train_config"].optimizer).momentum_optimizer_value = min(max(momentum, 0.0), 1.0)


def _family(configs: Configs) -> str:
    return "faster_rcnn" if configs["model"].HasField("faster_rcnn") else "ssd"


def _loss_ratio(configs: Configs, ratio: float) -> None:
    family = _family(configs)
    for localization, classification in _LOSS_WEIGHTS[family]:
        _set_dotted(configs, f"model.{family}.{localization}", 1.0)
        _set_dotted(configs, f"model.{family}.{classification}", ratio)


def _in_focal_loss(name: str) -> Callable[[Configs, Any], None]:
    def edit(configs: Configs, value: Any) -> None:
        family = _family(configs)
        _set_dotted(configs, f"model.{family}.{_CLASS_LOSS[family]}.weighted_sigmoid_focal.{name}", value)

    return edit


_LOSS_WEIGHTS = {
    "ssd": [("loss.localization_weight", "loss.classification_weight")],
    "faster_rcnn": [
        ("first_stage_localization_loss_weight", "first_stage_objectness_loss_weight"),
        ("second_stage_localization_loss_weight", "second_stage_classification_loss_weight"),
    ],
}
_CLASS_LOSS = {"ssd": "loss.classification_loss", "faster_rcnn": "second_stage_classification_loss"}
_SHORT_FOR = {
    "eval_with_moving_averages": "eval_config.use_moving_averages",
    "retain_original_images_in_eval": "eval_config.retain_original_images",
    "use_bfloat16": "train_config.use_bfloat16",
}
_NAMED: dict[str, Callable[[Configs, Any], None]] = {
    # Tuning services give these two as floats.
    "batch_size": lambda configs, size: _set(configs["train_config"], "batch_size", max(1, round(size))),
    "train_steps": lambda configs, steps: _set(configs["train_config"], "num_steps", int(steps)),
    "num_classes": lambda configs, count: _set(_chosen(configs["model"]), "num_classes", count),
    "learning_rate": _learning_rate,
    "momentum_optimizer_value": _momentum,
    "classification_localization_weight_ratio": _loss_ratio,
    "focal_loss_alpha": _in_focal_loss("alpha"),
    "focal_loss_gamma": _in_focal_loss("gamma"),
    "label_map_path": _in_readers("label_map_path", train=True, evaluation=True),
    "mask_type": _in_readers("mask_type", train=True, evaluation=True),
    "train_input_path": _in_readers("input_path", train=True),
    "train_shuffle": _in_readers("shuffle", train=True),
    "eval_input_path": _in_readers("input_path", evaluation=True),
    "eval_num_epochs": _in_readers("num_epochs", evaluation=True),
    "sample_1_of_n_eval_examples": _in_readers("sample_1_of_n_examples", evaluation=True),
}
