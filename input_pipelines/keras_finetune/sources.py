"""Finding a data set: TFRecords, MURA's layout or class folders."""

import dataclasses
import fnmatch
import hashlib
import json
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence

from estimators import files
from estimators.console import log, printable
from estimators.errors import UsageError, did_you_mean, first_few
from estimators.hooks import bad_records
from input_pipelines.images import class_folders, file_patterns, folders
from input_pipelines.images.labelled_images import Item
from input_pipelines.images.splits import PHASES, TRAIN, VALIDATION, hold_out_by_name
from input_pipelines.keras_finetune.examples import Records
from input_pipelines.tfrecord import shards

_PLACEHOLDER = "phase_name"
_OUR_SHARDS = f"{_PLACEHOLDER}-*-of-*[0-9]"  # What bin.make_records writes.
_STUDY_FOLDER = re.compile(r"study\d+_.+")

Split = Records | list[Item]  # An item's key is its image's path.
Names = Mapping[str, int]


@dataclasses.dataclass(frozen=True)
class Data:
    splits: Mapping[str, Split]
    names_to_labels: Names | None  # None for records that came without names.


def find(
    dataset_dir: str,
    file_pattern: str | None,
    names_to_labels: Names | None = None,
    num_classes: int | None = None,
    *,
    splits: Sequence[str] = (TRAIN, VALIDATION),
    skip_bad_records: bool = False,
) -> Data:
    """Lists the files, and checks the class of each image. Nothing is decoded."""
    if dataset_dir and not files.is_directory(dataset_dir):
        raise UsageError(
            f"dataset_dir is {dataset_dir}, which is not a directory. "
            "A relative path starts from the working directory."
        )
    labeller = _Labeller(dataset_dir, names_to_labels, num_classes, skip_bad_records)
    if not file_pattern and not file_patterns.matches(dataset_dir, _OUR_SHARDS.replace(_PLACEHOLDER, TRAIN)):
        classes = _in_class_folders(dataset_dir, names_to_labels)
        return labeller.data(classes, hold_out=VALIDATION not in classes)
    pattern = file_pattern or _OUR_SHARDS
    if shards.RECORD_SUFFIX.search(pattern) and _PLACEHOLDER not in pattern:
        pattern = _with_placeholder(pattern, has_own_dir=bool(dataset_dir))
    if _PLACEHOLDER not in pattern:
        everything = _by_folder(_paths(dataset_dir, pattern, TRAIN), names_to_labels)
        return labeller.data({TRAIN: everything}, hold_out=True)

    paths = {split: _paths(dataset_dir, pattern, split) for split in splits}
    if not any(folders.is_image_name(path) for found in paths.values() for path in found):
        return _in_records(paths, names_to_labels)
    if not names_to_labels and TRAIN not in paths:  # The training folders number the classes.
        paths[TRAIN] = _paths(dataset_dir, pattern, TRAIN)
    classes = {split: _by_folder(found, names_to_labels) for split, found in paths.items()}
    return labeller.data(classes, hold_out=False)


def digest(split: Split) -> str:
    """Tells one split from another, by its files' paths and their classes or sizes. Nothing is read."""
    if isinstance(split, Records):
        entries = [(shard.path, shard.size) for shard in split.shards]
    else:
        entries = [(item.key, item.class_index) for item in split]
    whole = [(os.path.abspath(path) if files.is_local(path) else path, number) for path, number in entries]
    return hashlib.sha256(json.dumps(whole).encode()).hexdigest()


def _in_records(paths: Mapping[str, Sequence[str]], given_names: Names | None) -> Data:
    directory, name = os.path.split(next(iter(paths.values()))[0])
    # Beside other records, a file named dataset.json may be anything.
    info = (
        shards.read_info(directory) if fnmatch.fnmatch(name, _OUR_SHARDS.replace(_PLACEHOLDER, "*")) else None
    )
    names = {name: index for index, name in enumerate(info.class_names)} if info else None
    if names and given_names and names != given_names:
        raise UsageError(
            f"names_to_labels contradicts the records in {directory}, whose classes are, in order, "
            f"{printable(first_few(names))}. Leave it out."
        )
    splits = {
        split: Records(shards.describe_all(found), info.first_label if info else 0)
        for split, found in paths.items()
    }
    return Data(splits, given_names or names)


def _with_placeholder(pattern: str, has_own_dir: bool) -> str:
    """The first `*` is the phase; in a pattern that includes the data's folder, the file name's first."""
    star = pattern.find("*", 0 if has_own_dir else pattern.rfind("/") + 1)
    if star < 0:
        raise UsageError(
            f"file_pattern is {pattern}, which names one file for both splits. "
            "Put * where the names have `train` and `valid`, as in data_*.tfrecord."
        )
    return pattern[:star] + _PLACEHOLDER + pattern[star + 1 :]


def _paths(dataset_dir: str, pattern: str, split: str) -> list[str]:
    tried = [pattern.replace(_PLACEHOLDER, phase) for phase in PHASES[split]]
    for attempt in tried:
        if found := file_patterns.matches(dataset_dir, attempt):
            return found
    directory = dataset_dir or "."
    holds = printable(first_few(folders.visible_names(directory))) or "nothing"
    raise UsageError(
        f"file_pattern matches no file: tried {', '.join(tried)} in {directory}, which holds {holds}."
    )


def _in_class_folders(dataset_dir: str, names: Names | None) -> dict[str, dict[str, str]]:
    """Returns split -> path -> class name."""
    source = class_folders.read(dataset_dir or ".")
    found = {
        split: {
            files.gfile.join(dataset_dir, item.key): source.class_names[item.class_index] for item in items
        }
        for split, items in source.splits.items()
        if items
    }
    if all(_STUDY_FOLDER.fullmatch(_parent(path)) for path in found[TRAIN]):
        # In MURA, the folders at the top are body parts.
        return {split: _by_folder(list(paths), names) for split, paths in found.items()}
    return found


def _by_folder(paths: Sequence[str], names: Names | None) -> dict[str, str]:
    """A class is named by its folder: by all of `tabby_cat`, or by the end of `study1_positive`."""
    known = {_composed(name) for name in names or ()}

    def class_of(folder: str) -> str:
        ending = folder.rpartition("_")[2]
        is_ending = folder not in known and (ending in known or _STUDY_FOLDER.fullmatch(folder))
        return ending if is_ending else folder

    images = list(filter(folders.is_image_name, paths))
    if not images:
        raise UsageError(
            f"file_pattern matches {printable(first_few(paths, 3))}, but no image. "
            f"For TFRecords with such names, put {_PLACEHOLDER} where they have `train` and `valid`."
        )
    return {path: class_of(_parent(path)) for path in images}


def _parent(path: str) -> str:
    return _composed(os.path.basename(os.path.dirname(path)))


def _composed(name: str) -> str:
    """macOS and Linux spell the same accented name differently."""
    return unicodedata.normalize("NFC", name)


@dataclasses.dataclass(frozen=True)
class _Labeller:
    dataset_dir: str
    names_to_labels: Names | None
    num_classes: int | None
    skip_bad_records: bool

    def data(self, classes: Mapping[str, Mapping[str, str]], hold_out: bool) -> Data:
        """Takes split -> path -> class name."""
        given = {_composed(name): index for name, index in (self.names_to_labels or {}).items()}
        names = given or {name: index for index, name in enumerate(sorted(set(classes[TRAIN].values())))}
        splits = {split: self._items(found, names) for split, found in classes.items()}
        if hold_out:
            kept, held_out = hold_out_by_name(splits[TRAIN], self.dataset_dir)
            if not held_out:
                raise UsageError("The data has no validation split, and one image in each class. Add more.")
            log.info("The data has no validation split; holding out %d images.", len(held_out))
            splits = {TRAIN: kept, VALIDATION: held_out}
        return Data(splits, names)

    def _items(self, classes: Mapping[str, str], names: Names) -> list[Item]:
        items: list[Item] = []
        problems: list[str] = []
        for path, name in classes.items():
            if name not in names:
                source = "names_to_labels" if self.names_to_labels else "the training images"
                hint = "" if problems else did_you_mean(name, names)
                problems.append(
                    f"{path} is of the class {name!r}, which is not in {source}.{hint}".rstrip(".")
                )
            elif self.num_classes and names[name] >= self.num_classes:
                problems.append(
                    f"{path} is of the class {name!r}, with the index {names[name]}, "
                    f"but num_classes allows only 0 to {self.num_classes - 1}"
                )
            else:
                items.append(Item(path, names[name]))
        if problems and not (self.skip_bad_records and items):
            raise bad_records.bad_record_error(problems[0], can_skip=bool(items))
        bad_records.report_skipped(problems)
        return items
