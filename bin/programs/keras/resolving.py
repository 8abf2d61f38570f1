"""Filling in what the YAML file of Keras fine-tuning leaves out, from the data and from the run so far."""

import dataclasses
import fractions
import math
from collections.abc import Mapping
from typing import Any

from estimators import UsageError
from estimators.checkpoints import saved_settings
from estimators.console import log, printable
from input_pipelines.images.splits import TRAIN, VALIDATION
from input_pipelines.keras_finetune import sources
from input_pipelines.keras_finetune.examples import Records
from model_fns.keras_finetune import get_input_shape
from params import keras_config
from params.common import TRAINING
from params.keras_config import FIXED_KEYS, NAMES_KEY, Config
from params.keras_finetune import FinetuneFlags

_NUM_CLASSES, _NUM_SAMPLES = "dataset.num_classes", "dataset.num_samples"

_SPLITS = {"train_and_eval": (TRAIN, VALIDATION), "train": (TRAIN,), "eval": (VALIDATION,)}


@dataclasses.dataclass(frozen=True)
class Resolved:
    config: Config
    splits: Mapping[str, sources.Split]  # Those that the mode reads.

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.config.model.input_shape or ()

    @property
    def num_classes(self) -> int:
        return self.config.dataset.num_classes or 0

    @property
    def steps_per_epoch(self) -> int:
        return (self.config.dataset.num_samples or 0) // self.config.train.batch_size

    @property
    def max_steps(self) -> int:
        return self.config.train.num_epochs * self.steps_per_epoch

    @property
    def decay_steps(self) -> int:
        # In floating point, 0.29 * 100 is just below 29.
        epochs = fractions.Fraction(str(self.config.learning_rate.before_decay))
        return math.floor(epochs * self.steps_per_epoch)

    def label_names(self) -> list[str]:
        """Returns a name for each output: its number, if no class has it."""
        names: dict[int, list[str]] = {}
        for name, index in (self.config.dataset.names_to_labels or {}).items():
            names.setdefault(index, []).append(name)
        return ["/".join(names.get(index, [str(index)])) for index in range(self.num_classes)]


def resolve(flags: FinetuneFlags, given: Mapping[str, Any], trained_dir: str | None) -> Resolved:
    """Merges the settings: the YAML file wins over the data, and that over the run in `trained_dir`."""
    saved = _saved_keys(trained_dir) if trained_dir else {}
    is_training = flags.mode in TRAINING
    if is_training:
        inherited = set(FIXED_KEYS) - {
            NAMES_KEY
        }  # Found afresh, so that a new or renamed class folder shows.
    else:
        inherited = {*FIXED_KEYS, _NUM_SAMPLES}
        # Only training reads the initial weights.
        given = {key: value for key, value in given.items() if key != "model.weights"}
    values = {**{key: saved[key] for key in inherited if key in saved}, **given}
    if "model.name" not in values:
        raise UsageError(f"{trained_dir} has no settings.json from this program. Pass its --config.")
    if trained_dir and "model.preprocess_input" not in values:
        log.warning(
            "The run in %s has no saved settings. If the original program trained it, on pixels in [0, 1], "
            "set model.preprocess_input to false.",
            trained_dir,
        )
    values.setdefault("model.input_shape", get_input_shape(values["model.name"]))

    splits: Mapping[str, sources.Split] = {}
    if flags.mode in _SPLITS:
        data = sources.find(
            values["dataset.dataset_dir"],
            values.get("dataset.file_pattern"),
            values.get(NAMES_KEY),
            given.get(_NUM_CLASSES),
            splits=_SPLITS[flags.mode],
            skip_bad_records=flags.skip_bad_records,
        )
        splits = {split: data.splits[split] for split in _SPLITS[flags.mode]}
        values[NAMES_KEY] = data.names_to_labels or saved.get(NAMES_KEY)
    _add_sizes(values, splits.get(TRAIN), given.get(_NUM_CLASSES))
    resolved = Resolved(Config.from_keys(values), splits)
    if is_training:
        _check_schedule(resolved)
    return resolved


def _saved_keys(trained_dir: str) -> dict[str, Any]:
    saved = saved_settings.load_settings(trained_dir)
    if saved and "model.name" not in saved:
        raise UsageError(f"{trained_dir} holds a run of another program. Use another model_dir.")
    try:
        return keras_config.checked_keys({key: saved[key] for key in keras_config.KEYS if key in saved})
    except UsageError as error:
        raise UsageError(f"settings.json in {trained_dir}: {error}") from None


def _add_sizes(values: dict[str, Any], training: sources.Split | None, given_classes: int | None) -> None:
    names = values.get(NAMES_KEY)
    if names:
        last = max(names, key=names.get)
        if given_classes and names[last] >= given_classes:
            raise UsageError(
                f"{_NUM_CLASSES} is {given_classes}, but the class {printable(last)!r} has the index "
                f"{names[last]}. Make it {names[last] + 1}, or leave it out."
            )
        values.setdefault(_NUM_CLASSES, names[last] + 1)
    if isinstance(training, Records):
        if not values.keys() >= {_NUM_CLASSES, _NUM_SAMPLES}:
            log.info("Counting the training records. Set %s and %s to skip this.", _NUM_SAMPLES, _NUM_CLASSES)
            count, highest = training.survey()
            values.setdefault(_NUM_SAMPLES, count)
            values.setdefault(_NUM_CLASSES, highest + 1)
    elif training is not None and values.setdefault(_NUM_SAMPLES, len(training)) != len(training):
        log.warning(
            "%s is %d, and sets the length of an epoch, but there are %d training images.",
            _NUM_SAMPLES,
            values[_NUM_SAMPLES],
            len(training),
        )
    if _NUM_CLASSES not in values:
        raise UsageError(
            f"The run has no settings.json to take {_NUM_CLASSES} from. Give it in the YAML file."
        )
    if values[_NUM_CLASSES] < 2:
        raise UsageError("The training data has fewer than two classes. Check its files and labels.")


def _check_schedule(resolved: Resolved) -> None:
    config = resolved.config
    if resolved.steps_per_epoch < 1:
        raise UsageError(
            f"train.batch_size is {config.train.batch_size}, but {_NUM_SAMPLES} is only "
            f"{config.dataset.num_samples}, so an epoch would have no steps. Lower the batch size."
        )
    if resolved.decay_steps < 1:
        raise UsageError(
            f"train.learning_rate.before_decay is {config.learning_rate.before_decay:g}, which is less than "
            f"a step in epochs of {resolved.steps_per_epoch} steps. Raise it."
        )
