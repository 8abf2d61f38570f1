"""Labelled images from folders: `[<split>/]<class>/**/<image>`."""

import unicodedata

from estimators import files
from estimators.console import log, printable
from estimators.errors import UsageError, did_you_mean, first_few
from input_pipelines.images import folders, image_files
from input_pipelines.images.labelled_images import Item, LabelledImages
from input_pipelines.images.splits import (
    SPELLINGS,
    TEST,
    TRAIN,
    TRAIN_FOLDERS,
    VALIDATION,
    VALIDATION_FOLDERS,
)

# In order of preference, in any case.
_SPLIT_FOLDERS = {TRAIN: TRAIN_FOLDERS, VALIDATION: VALIDATION_FOLDERS + SPELLINGS[TEST]}
_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")
_ANNOTATIONS = (".csv", ".tsv", ".json", ".xml", ".txt", *_SPREADSHEETS)


def read(input_dir: str) -> LabelledImages:
    images = {split: _images_by_class(folder) for split, folder in _split_folders(input_dir).items()}
    class_names = sorted(images[TRAIN])
    if len(class_names) < 2:
        raise UsageError(
            f"{input_dir} has images in {len(class_names)} class folder(s), and two or more are needed. "
            "Lay them out as <class>/<image>, or as train/<class>/<image> and validation/<class>/<image>. "
            + _advice_for_detection(input_dir)
        )
    if all(any(name.lower() in names for names in _SPLIT_FOLDERS.values()) for name in class_names):
        raise UsageError(
            f"The images in {input_dir} lie directly in {' and '.join(class_names)}, so they have no class. "
            "Put each in a folder named after its class: train/<class>/<image>. "
            + _advice_for_detection(input_dir)
        )
    indices = {name: index for index, name in enumerate(class_names)}
    for name in images.get(VALIDATION, ()):
        if name not in indices:
            raise UsageError(
                f"In {input_dir}, the class {name!r} has validation images but none for training. "
                f"Add some, or rename or remove the folder.{did_you_mean(name, class_names)}"
            )
    splits = {
        split: [
            Item(folders.relative(path, input_dir), indices[name])
            for name in sorted(paths)
            for path in paths[name]
        ]
        for split, paths in images.items()
    }
    return LabelledImages(
        class_names, splits, lambda key: image_files.read_jpeg(files.gfile.join(input_dir, key))
    )


def _advice_for_detection(input_dir: str) -> str:
    advice = "For detection, add COCO, VOC, CSV or YOLO annotations, or pass --annotations."
    if unread := [path for path in folders.walk(input_dir) if path.lower().endswith(_ANNOTATIONS)]:
        advice += f" Not read: {printable(first_few(unread, 3))}, with no boxes in any of those formats."
    if any(path.lower().endswith(_SPREADSHEETS) for path in unread):
        advice += " Save a spreadsheet as CSV first."
    return advice


def _subfolders(directory: str) -> list[str]:
    return [
        name
        for name in folders.visible_names(directory)
        if files.gfile.isdir(files.gfile.join(directory, name))
    ]


def _split_folders(input_dir: str) -> dict[str, str]:
    names = {name.lower(): name for name in _subfolders(input_dir)}
    found = {}
    for split, spellings in _SPLIT_FOLDERS.items():
        if present := [names[spelling] for spelling in spellings if spelling in names]:
            found[split] = present[0]
    # A folder `train` that holds images and no folders is a class of vehicles.
    if TRAIN not in found or not _subfolders(files.gfile.join(input_dir, found[TRAIN])):
        return {TRAIN: input_dir}
    if unused := sorted(set(names.values()) - set(found.values())):
        log.warning("Using only %s; ignoring %s.", " and ".join(found.values()), printable(first_few(unused)))
    return {split: files.gfile.join(input_dir, name) for split, name in found.items()}


def _images_by_class(directory: str) -> dict[str, list[str]]:
    images: dict[str, list[str]] = {}
    ignored = []
    for path in folders.walk(directory):
        folder, *rest = folders.relative(path, directory).split("/")
        if rest and folders.is_image_name(path):
            # macOS and Linux spell the same accented name differently.
            images.setdefault(unicodedata.normalize("NFC", folder), []).append(path)
        else:
            ignored.append(path)
    if ignored:
        listed = printable(first_few(ignored, 3))
        log.warning("Ignoring %d file(s) that are not images in a class folder: %s.", len(ignored), listed)
    if empty := [name for name in _subfolders(directory) if unicodedata.normalize("NFC", name) not in images]:
        log.warning("Ignoring folders without images in %s: %s.", directory, printable(first_few(empty)))
    return images
