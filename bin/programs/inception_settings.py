"""Filling in what the user left out of Inception's flags, from the data, the checkpoint and the machine."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from estimators import Device, UsageError
from estimators.checkpoints import saved_settings, variables
from estimators.console import log
from input_pipelines.tfrecord import imagenet_records, shards
from params.fields import checked
from params.inception import IMAGENET_TRAIN_IMAGES, InceptionParams

# What a checkpoint's numbers mean depends on these, so they may not change.
FIXED = ("num_classes", "preprocessing", "class_names", "first_label")

DECIDE_THE_SCORES = (
    "data_dir",
    "use_data",
    "eval_total_size",
    "width",
    "height",
    "moving_average",
    "precision",
)

_INHERITED = ("num_classes", "width", "height", "preprocessing", "optimizer", "moving_average")
_INHERITED_BY_EVAL = ("train_steps", "weight_decay")
# An optimizer's slots are of no use without the rate that it had, nor that without the rest.
_INHERITED_BY_TRAINING = (
    *("learning_rate", "learning_rate_decay", "learning_rate_decay_epochs", "cold_learning_rate"),
    *("cold_epochs", "warmup_epochs", "train_batch_size", "weight_decay", "dropout_keep_prob"),
    *("moving_average_decay", "batch_norm_decay", "use_annotated_bbox", "min_crop_area"),
    *("use_fast_color_distort", "cb_distortion_range", "cr_distortion_range"),
)
_LAST_BIASES = "InceptionV4/Logits/Logits/biases"

# Peak memory on a CPU, rounded up: the weights and their slots, and a step's share for each input pixel.
_BASE_BYTES = 2.5e9
_BYTES_PER_PIXEL = {"train_batch_size": 2200, "eval_batch_size": 400}
_USABLE_SHARE_OF_MEMORY = 0.6


@dataclasses.dataclass(frozen=True)
class Resolved:
    settings: InceptionParams
    class_names: tuple[str, ...]  # Empty if the data came without names.
    first_label: int

    @property
    def params(self) -> dict[str, Any]:
        return dataclasses.asdict(self.settings)

    @property
    def to_save(self) -> dict[str, Any]:
        names = {"class_names": self.class_names, "first_label": self.first_label} if self.class_names else {}
        return {**self.params, **names}

    def label_names(self) -> list[str | None]:
        """Returns a name for each logit; None for one that no class uses."""
        if not self.class_names:
            return [str(label) for label in range(self.settings.num_classes)]
        names = dict(enumerate(self.class_names, self.first_label))
        return [names.get(label) for label in range(self.settings.num_classes)]


def resolve(given: Mapping[str, Any], device: Device, run_dir: str, checkpoint_path: str | None) -> Resolved:
    """Flags win over the data, the data over the run in `run_dir`, and that over the defaults."""
    flags = InceptionParams(**given)
    saved = saved_settings.load_settings(run_dir) if checkpoint_path else {}
    inherited: tuple[str, ...] = _INHERITED
    if flags.mode == "eval":
        inherited += _INHERITED_BY_EVAL
    elif flags.mode.startswith("train"):
        inherited += _INHERITED_BY_TRAINING
    values = checked(InceptionParams, {name: saved[name] for name in inherited if name in saved})
    if checkpoint_path and "num_classes" not in values:  # The original program wrote it.
        values["num_classes"] = variables.stored_shapes(checkpoint_path).get(
            _LAST_BIASES, [flags.num_classes]
        )[0]
    if notable := [f"{k}={v}" for k, v in values.items() if k not in given and v != getattr(flags, k)]:
        log.info("As the checkpoint was trained: %s.", ", ".join(notable))
    values.update(given)
    class_names, first_label = tuple(saved.get("class_names", ())), saved.get("first_label", 0)

    if flags.data_dir and flags.use_data == "real" and flags.mode not in ("predict", "export"):
        if info := shards.read_info(flags.data_dir):
            class_names, first_label = info.class_names, info.first_label
            if given.get("num_classes", info.num_labels) < info.num_labels:
                raise UsageError(
                    f"num_classes is {flags.num_classes}, but the labels in {flags.data_dir} go from "
                    f"{first_label} to {info.num_labels - 1}. Make it {info.num_labels}, or leave it out."
                )
            values.setdefault("num_classes", info.num_labels)
            if info.counts.get("train"):
                values.setdefault("num_train_images", info.counts["train"])
        elif flags.mode != "eval" and not values.keys() >= {"num_classes", "num_train_images"}:
            values = {**_surveyed(flags.data_dir), **values}

    settings = dataclasses.replace(InceptionParams(**values), use_tpu=device.use_tpu)
    resolved = Resolved(_fit_batches(settings, given, device), class_names, first_label)
    if checkpoint_path:
        saved_settings.refuse_changes(run_dir, resolved.to_save, FIXED)
    return resolved


def _surveyed(data_dir: str) -> dict[str, int]:
    survey = imagenet_records.survey(shards.find(data_dir, "train"))
    if not survey.is_exact and math.isclose(survey.count, IMAGENET_TRAIN_IMAGES, rel_tol=0.05):
        log.info("That looks like ImageNet, so the defaults of num_train_images and num_classes stand.")
        return {}
    found = {"num_train_images": max(survey.count, 1), "num_classes": max(survey.highest_label + 1, 2)}
    listed = ", ".join(f"{name}={value}" for name, value in found.items())
    if survey.is_exact:
        log.info("The shards give %s.", listed)
    else:
        log.warning("Estimated from a sample: %s. Pass those flags if you know better.", listed)
    return found


def _fit_batches(settings: InceptionParams, given: Mapping[str, Any], device: Device) -> InceptionParams:
    """The default batches were sized for a TPU. On a CPU, halves them until they fit in memory."""
    memory = device.memory_bytes()
    if memory is None:
        return settings
    spare = memory * _USABLE_SHARE_OF_MEMORY - _BASE_BYTES
    sizes: dict[str, Any] = {}
    for name, bytes_per_pixel in _BYTES_PER_PIXEL.items():
        size = getattr(settings, name)
        # Training and evaluation hold their memory side by side, so each gets half.
        while (
            name not in given
            and size > 2
            and size * settings.width * settings.height * bytes_per_pixel > spare / 2
        ):
            size = sizes[name] = size // 2
    if "train_batch_size" in sizes and settings.mode.startswith("train"):
        log.warning(
            "A batch of %d would not fit in %.0f GB of memory; using %d. --train_batch_size overrides that.",
            *(settings.train_batch_size, memory / 1e9, sizes["train_batch_size"]),
        )
    return dataclasses.replace(settings, **sizes)
