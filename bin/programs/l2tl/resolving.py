"""Filling in what the user left out of L2TL's flags, from the data, the checkpoint and the device."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from bin.programs.l2tl import parsing
from estimators import Device, UsageError
from estimators.checkpoints import saved_settings
from estimators.console import log
from input_pipelines.l2tl import datasets
from input_pipelines.l2tl.datasets import DataSet
from params.fields import checked, fields_of
from params.l2tl import LEARNT_SCALE, JointParams, SharedParams, num_classes_map, settings_of

# What a checkpoint's numbers mean depends on these, so they may not change.
FIXED = ("model_type", "resnet_depth", "source_class_names", "target_class_names")
DECIDE_THE_SCORES = ("image_size", "src_hw", "moving_average", "precision")

_INHERITED = (
    *("model_type", "resnet_depth", "image_size", "src_hw", "optimizer", "model_optimizer", "moving_average"),
    *("num_choices", "loss_type", "use_smooth_update"),
)
_INHERITED_BY_EVAL = ("data_dir", "target_dataset", "train_steps")
# An optimizer's slots are of no use without the rate that it had, nor that without the rest.
_INHERITED_BY_TRAINING = (
    *("train_batch_size", "target_batch_size", "train_batch_size_multiplier", "target_batch_multiplier"),
    *("target_train_batch_multiplier", "dataset_split", "subset_example_per_class", "momentum"),
    *("learning_rate", "base_learning_rate_scale", "target_base_learning_rate", "lr_drop_steps"),
    *("decay_steps", "start_finetune_step", "ramp_prop", "constant_prop", "epsilon_prop", "cosine_alpha"),
    *("dst_weight_decay", "weight_decay", "label_smoothing", "dropout_rate"),
    *("dropblock_groups", "dropblock_keep_prob", "dropblock_size"),
    *("rl_learning_rate", "soft_weight", "uniform_weight", "loss_weight_scale", "first_pretrain_steps"),
)
_LOSS_TYPES_WITH_DECAY = (0, 2, 3)
# The published batches were sized for TPUs.
_RESNET_BATCHES_OFF_TPU = {"train_batch_size": 16, "target_batch_size": 16, "eval_batch_size": 32}


@dataclasses.dataclass(frozen=True)
class Resolved:
    settings: SharedParams
    target: DataSet
    source: DataSet | None  # Only for joint training.

    @property
    def params(self) -> dict[str, Any]:
        return dataclasses.asdict(self.settings)

    @property
    def to_save(self) -> dict[str, Any]:
        saved = {name: value for name, value in self.params.items() if value is not None}
        for role, data in (("source", self.source), ("target", self.target)):
            if data and data.class_names:
                saved[f"{role}_class_names"] = data.class_names
            if data:
                saved[f"{role}_first_label"] = data.first_label
        return saved


def resolve(
    cls: type[SharedParams], given: Mapping[str, Any], device: Device, run_dir: str | None
) -> Resolved:
    """Flags win over the data, the data over the run in `run_dir`, and that over the defaults."""
    saved = saved_settings.load_settings(run_dir) if run_dir else {}
    values = {**_for_device(cls, given, saved, device), **_inherited(cls, given, saved), **given}
    values["use_tpu"] = device.use_tpu
    flags = settings_of(cls, values)
    parsing.refuse_other_networks_settings(given, flags)

    target, source = datasets.find(flags, "target_dataset"), None
    listed = num_classes_map.get(flags.target_dataset)
    trained = None if flags.cls_dense_name else saved.get("target_num_classes")
    count = _num_classes(target, "target_num_classes", given, trained)
    count = count or listed or trained or target.count_classes()
    values["target_num_classes"] = count or flags.target_classes
    if listed and listed != count:  # As a path, it no longer stands for the listed data set.
        values["target_dataset"] = os.path.join(".", flags.target_dataset)
    if isinstance(flags, JointParams) and flags.mode.startswith("train"):
        source = datasets.find(flags, "source_dataset")
        trained = saved.get("src_num_classes")
        count = _num_classes(source, "src_num_classes", given, trained)
        values["src_num_classes"] = count or trained or flags.src_num_classes
        if source.folder == target.folder and source.class_names:
            log.warning("The source and the target are the same data set, %s.", source.folder)

    resolved = Resolved(settings_of(cls, values), target, source)
    if run_dir and not flags.cls_dense_name:
        saved_settings.refuse_changes(run_dir, resolved.to_save, FIXED)
    _check(resolved.settings)
    _warn_of_idle_settings(given, resolved.settings)
    return resolved


def _inherited(cls: type, given: Mapping[str, Any], saved: Mapping[str, Any]) -> dict[str, Any]:
    names = (*_INHERITED, *(_INHERITED_BY_EVAL if given.get("mode") == "eval" else _INHERITED_BY_TRAINING))
    values = checked(cls, {name: saved[name] for name in names if name in saved and name in fields_of(cls)})
    defaults: SharedParams = settings_of(cls, {"model_type": values.get("model_type", "resnet")})
    unusual = {k: v for k, v in values.items() if k == "model_type" or v != getattr(defaults, k)}
    if notable := [f"{name}={value}" for name, value in unusual.items() if name not in given]:
        log.info("As the checkpoint was trained: %s.", ", ".join(notable))
    return values


def _for_device(
    cls: type, given: Mapping[str, Any], saved: Mapping[str, Any], device: Device
) -> dict[str, Any]:
    if device.use_tpu:
        return {}
    if given.get("precision") == "bfloat16":
        log.warning("precision=bfloat16 applies on a TPU only; using float32.")
    values: dict[str, Any] = {"transpose_input": False, "precision": "float32"}
    if given.get("model_type", saved.get("model_type")) != "small":
        values.update(
            {name: size for name, size in _RESNET_BATCHES_OFF_TPU.items() if name in fields_of(cls)}
        )
        if given.get("mode") != "eval" and (name := batch_setting(cls)) not in {*given, *saved}:
            log.info("Off a TPU the batch is %d, unless you give --%s.", values[name], name)
    return values


def batch_setting(cls: type) -> str:
    return "train_batch_size" if cls is JointParams else "target_batch_size"


def _num_classes(data: DataSet, setting: str, given: Mapping[str, Any], trained: int | None) -> int | None:
    """A head that was trained wider than the data's list of classes stays so."""
    named = len(data.class_names)
    if (given.get(setting) or named) < named:
        raise UsageError(
            f"{setting} is {given[setting]}, but {data.folder} has {named} classes. Leave it out."
        )
    return given.get(setting) or (max(named, trained or 0) if named else None)


def _warn_of_idle_settings(given: Mapping[str, Any], settings: SharedParams) -> None:
    """Not refused, since the original takes them, and its sweeps vary loss_type alone."""
    if not isinstance(settings, JointParams) or not settings.mode.startswith("train"):
        return
    idle = [] if settings.loss_type in _LOSS_TYPES_WITH_DECAY else ["cosine_alpha"]
    if idle and settings.is_small:
        idle.append("decay_steps")
    if settings.loss_type != LEARNT_SCALE:
        idle += ["loss_weight_scale", "use_smooth_update"]
    elif settings.use_smooth_update and "loss_weight_scale" in given:
        log.warning("loss_weight_scale has no effect with use_smooth_update=1.")
    if names := [name for name in idle if name in given]:
        log.warning(
            "These settings have no effect with loss_type=%d: %s.", settings.loss_type, ", ".join(names)
        )


def _check(settings: SharedParams) -> None:
    is_training = settings.mode.startswith("train")
    used = {batch_setting(type(settings)): is_training, "eval_batch_size": settings.mode != "train"}
    for name, is_used in used.items():
        if settings.use_tpu and is_used and getattr(settings, name) % settings.num_cores:
            raise UsageError(
                f"{name} is {getattr(settings, name)}, which {settings.num_cores} cores cannot share. "
                "Make it a multiple of num_cores."
            )
    has_cosine_rate = is_training and not settings.is_small
    if has_cosine_rate and isinstance(settings, JointParams) and settings.decay_steps < settings.train_steps:
        log.warning(
            "decay_steps is %d and train_steps %d, so the rest of the run has a learning rate of only 1e-6.",
            *(settings.decay_steps, settings.train_steps),
        )
