"""Finding the data sets that the L2TL commands are given, and what their classes are."""

import dataclasses

from estimators import UsageError, files
from estimators.console import log
from input_pipelines.l2tl import streams
from input_pipelines.l2tl.streams import Split
from input_pipelines.tfrecord import imagenet_records, shards
from params.l2tl import NO_DATA, SharedParams, num_classes_map

# The original's names need no folder of their own. Any other without one is more likely a typing mistake.
_ORIGINAL_NAMES = ("", "imagenet", "mnist", "svhn_cropped_small")


@dataclasses.dataclass(frozen=True)
class DataSet:
    folder: str | None  # None for blank images.
    first_label: int = 0
    class_names: tuple[str, ...] = ()  # Empty if the shards came without names.

    def has(self, split: str) -> bool:
        return self.folder is None or any(
            name.startswith(f"{split}-") for name in files.names_in(self.folder)
        )

    def split(self, name: str, num_classes: int, settings: SharedParams, per_class: int = 0) -> Split:
        """Returns a split, once its first records have been checked."""
        split = Split(
            shards.find(self.folder, name) if self.folder else (),
            range(self.first_label, self.first_label + num_classes),
            streams.reader_params(settings.num_parallel_calls, settings.skip_bad_records),
            per_class,
            bool(settings.use_tpu),
        )
        split.check()
        return split

    def joint_split_names(self) -> tuple[str, str]:
        """Returns the target's splits to learn from and to give the reward. Neither is the one scored."""
        if self.has("l2l_train") or self.has("l2l_valid"):
            return "l2l_train", "l2l_valid"
        if self.has("validation") and self.has("test"):
            return "train", "validation"
        raise UsageError(
            f"{self.folder} has no l2l_train-* and l2l_valid-* shards, which joint training needs of its "
            "target. Make it with tf1-estimators make_records --l2l_valid_fraction=0.2."
        )

    def count_classes(self) -> int | None:
        """Reads the labels of shards that have no `dataset.json`."""
        split = next(
            (name for name in ("train", "l2l_train", "test", "validation") if self.has(name)), "train"
        )
        if self.folder is None:
            return None
        survey = imagenet_records.survey(shards.find(self.folder, split))
        count = max(survey.highest_label + 1 - self.first_label, 2)
        log.info("The labels in %s give %d classes.", self.folder, count)
        return count


def find(settings: SharedParams, setting: str) -> DataSet:
    """Returns the data set that a setting names: source_dataset or target_dataset."""
    if settings.data_dir == NO_DATA:
        return DataSet(None)
    name = getattr(settings, setting)
    own = files.gfile.join(settings.data_dir, name)
    if not own:
        raise UsageError(f"--{setting} must be given: a folder from bin.make_records.")
    may_be_in_data_dir = name.lower() in _ORIGINAL_NAMES or name in num_classes_map
    if not files.is_directory(own) and not (
        may_be_in_data_dir and settings.data_dir and files.is_directory(settings.data_dir)
    ):
        raise UsageError(
            f"{setting} is {name!r}, but {own} is not a directory. Give the folder of the shards."
        )
    folder = streams.folder_of(settings.data_dir, name)
    info = shards.read_info(folder)
    first_label = streams.first_label_in(folder, is_source=setting == "source_dataset")
    return DataSet(folder, first_label, info.class_names if info else ())
