"""The YAML file of Keras fine-tuning. A setting goes by its dotted key, such as `train.batch_size`."""

import dataclasses
import reprlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from estimators.errors import UsageError, did_you_mean
from params import config_files
from params.fields import checked, fields_of, setting
from params.keras_finetune import BACKBONES, CHANNELS, IMAGENET, NO_WEIGHTS, OPTIMIZERS

MAX_CLASSES = 100_000
MAX_SIDE = 4096

NAMES_KEY = "dataset.names_to_labels"
_REQUIRED = ("dataset.dataset_dir", "model.name", "train.num_epochs")


@dataclasses.dataclass(frozen=True)
class DatasetSection:
    dataset_dir: str = setting("", "The folder that holds the images or records.", is_path=True)
    file_pattern: str | None = setting(None, "A pattern for the data files within dataset_dir.")
    names_to_labels: Mapping[str, int] | None = setting(None, "The index of each class name.", resume="fixed")
    num_samples: int | None = setting(None, "The size of the training set.", minimum=1)
    num_classes: int | None = setting(
        None, "The number of classes that the model predicts.", minimum=2, maximum=MAX_CLASSES, resume="fixed"
    )
    image_type: str | None = setting(None, "Ignored, as in the original: a file's content tells its format.")


@dataclasses.dataclass(frozen=True)
class ModelSection:
    name: str = setting(
        "", "The name of the Keras application to fine-tune.", choices=tuple(BACKBONES), resume="fixed"
    )
    # Fixed, so that a directory never passes off a run from the old weights as a run from the new.
    weights: str = setting(
        IMAGENET, "The initial weights: imagenet, none, or a path.", is_path=True, resume="fixed"
    )
    input_shape: tuple[int, ...] | None = setting(
        None, "The input's height, width and channels.", minimum=1, maximum=MAX_SIDE, resume="fixed"
    )
    preprocess_input: bool = setting(
        True, "Scale the pixels as the backbone's preprocess_input does.", resume="fixed"
    )
    batch_norm_momentum: float | None = setting(
        None, "The batch-norm momentum, in place of Keras's.", minimum=0, maximum=1
    )


@dataclasses.dataclass(frozen=True)
class TrainSection:
    batch_size: int = setting(32, "The batch size of training and evaluation.", minimum=1)
    num_epochs: int = setting(1, "The length of the run in epochs.", minimum=1, maximum=1_000_000)
    optimizer_noun: str = setting("adam", "The optimizer.", choices=OPTIMIZERS)
    shuffle_buffer_size: int = setting(
        1024, "The size of the buffer that shuffles records; 0 for none.", minimum=0
    )


@dataclasses.dataclass(frozen=True)
class LearningRateSection:
    initial: float = setting(1e-4, "The initial learning rate.", above=0)
    decay_factor: float = setting(0.95, "The factor by which the learning rate decays.", above=0, maximum=1)
    before_decay: float = setting(
        2.0, "Epochs between two decays of the learning rate.", above=0, maximum=1_000_000
    )


@dataclasses.dataclass(frozen=True)
class ClassificationSection:
    classification_layers: tuple[int, ...] = setting(
        (), "The widths of the classifier's hidden layers.", minimum=1, resume="fixed"
    )
    classification_type: str = setting(
        "multiclass",
        "The classifier's output: softmax for multiclass, sigmoid for multilabel.",
        choices=("multiclass", "binary", "multilabel"),
        resume="fixed",
    )


_SECTIONS: dict[str, type] = {
    "dataset": DatasetSection,
    "model": ModelSection,
    "train": TrainSection,
    "train.learning_rate": LearningRateSection,
    "train.classification": ClassificationSection,
}
KEYS = tuple(f"{section}.{name}" for section, cls in _SECTIONS.items() for name in fields_of(cls))
FIXED_KEYS = tuple(
    f"{section}.{name}"
    for section, cls in _SECTIONS.items()
    for name, field in fields_of(cls).items()
    if field.rules.resume == "fixed"
)


@dataclasses.dataclass(frozen=True)
class Config:
    """Its fields are in the order of `_SECTIONS`."""

    dataset: DatasetSection
    model: ModelSection
    train: TrainSection
    learning_rate: LearningRateSection
    classification: ClassificationSection

    @classmethod
    def from_keys(cls, values: Mapping[str, Any]) -> "Config":
        """Takes what `read` or `checked_keys` returned. Missing keys get their defaults."""
        sections: dict[str, dict[str, Any]] = {section: {} for section in _SECTIONS}
        for key, value in values.items():
            section, _, name = key.rpartition(".")
            sections[section][name] = value
        return cls(*(_SECTIONS[section](**given) for section, given in sections.items()))

    def to_keys(self) -> dict[str, Any]:
        sections = zip(_SECTIONS, dataclasses.asdict(self).values(), strict=True)
        return {f"{section}.{name}": value for section, values in sections for name, value in values.items()}


def read(path: str) -> dict[str, Any]:
    """Returns the settings that a file gives, by their dotted keys."""
    content = config_files.read_yaml(path)
    try:
        values = checked_keys(dict(_flattened(content, "")))
        if missing := [key for key in _REQUIRED if not values.get(key)]:
            raise UsageError(f"{', '.join(missing)} must be given.")
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return values


def _flattened(content: Mapping[Any, Any], section: str) -> Iterator[tuple[str, Any]]:
    for name, value in content.items():
        key = f"{section}.{name}" if section else str(name)
        if "." in str(name) or (key not in KEYS and key not in _SECTIONS):
            raise UsageError(f"There is no key {reprlib.repr(key)}.{_hint(key)}")
        if key in KEYS:
            yield key, value
        elif isinstance(value, dict):
            yield from _flattened(value, key)
        elif value is not None:
            names = ", ".join(fields_of(_SECTIONS[key]))
            raise UsageError(f"{key} is {reprlib.repr(value)}; it must be a block with the keys {names}.")


def _hint(key: str) -> str:
    known = (*KEYS, *_SECTIONS)
    if misplaced := [other for other in known if other.rpartition(".")[2] == key.rpartition(".")[2]]:
        section, _, name = misplaced[0].rpartition(".")
        return f" Put {name} {f'under {section}' if section else 'at the top level'}; check the indentation."
    return did_you_mean(key, known)


def checked_keys(given: Mapping[str, Any]) -> dict[str, Any]:
    """Converts each value to its type, and gives each setting one spelling. A null counts as absent."""
    values: dict[str, Any] = {}
    for key, raw in given.items():
        section, _, name = key.rpartition(".")
        if key == "model.weights" and str(raw).lower() in (NO_WEIGHTS, IMAGENET):
            values[key] = str(raw).lower()  # Here a null is Keras's `weights=None`.
        elif raw is not None and key == NAMES_KEY:
            values[key] = class_indices(raw, key)
        elif raw is not None:
            try:
                values[key] = checked(_SECTIONS[section], {name: raw})[name]
            except UsageError as error:
                raise UsageError(f"{section}.{error}") from None
    if values.get("model.weights") == "":
        raise UsageError(f"model.weights is empty; it must be {IMAGENET}, {NO_WEIGHTS} or a path.")
    if "model.input_shape" in values and "model.name" in values:
        values["model.input_shape"] = full_shape(
            values["model.input_shape"], values["model.name"], "model.input_shape"
        )
    if values.get("train.classification.classification_type") == "binary":
        # The original's file says `binary`, and its program built a softmax head from it.
        values["train.classification.classification_type"] = "multiclass"
    return values


def full_shape(shape: Sequence[int], backbone: str, setting_name: str) -> tuple[int, int, int]:
    """Returns (height, width, channels) for a side, for a height and a width, or for all three."""
    sizes = [*shape, *shape] if len(shape) == 1 else list(shape)
    if len(sizes) == 2:
        sizes.append(CHANNELS["rgb"])
    least = BACKBONES[backbone].min_side
    if len(sizes) != 3 or min(sizes[:2]) < least or sizes[2] not in CHANNELS.values():
        raise UsageError(
            f"{setting_name} is {list(shape)}; for {backbone} it must be [height, width, channels], "
            f"with sides of at least {least} and 1, 3 or 4 channels."
        )
    return sizes[0], sizes[1], sizes[2]


def class_indices(raw: Any, setting_name: str = "names_to_labels") -> dict[str, int]:
    """Takes a list of names, or a mapping from names to indices, in which several may share an index."""
    if isinstance(raw, str) or not isinstance(raw, Collection) or not raw:
        raise UsageError(
            f"{setting_name} is {reprlib.repr(raw)}; it must be a list of names, or `name: index` pairs."
        )
    indices: dict[str, int] = {}
    pairs = raw.items() if isinstance(raw, Mapping) else ((name, index) for index, name in enumerate(raw))
    for name, index in pairs:
        if isinstance(name, bool) or not isinstance(name, str | int):
            raise UsageError(f"{setting_name} has the name {reprlib.repr(name)}. Put it in quotes.")
        if str(name) in indices:
            raise UsageError(f"{setting_name} has the name {name!r} twice. Keep one.")
        digits = str(index).strip()
        if not (digits.isdecimal() and len(digits) < 10 and int(digits) < MAX_CLASSES):
            raise UsageError(
                f"{setting_name} gives {name!r} the index {reprlib.repr(index)}; "
                f"it must be a whole number from 0 to {MAX_CLASSES - 1}."
            )
        indices[str(name)] = int(digits)
    return indices
