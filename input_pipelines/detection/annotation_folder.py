"""Reading a folder of annotated images: which files are annotations, and which split each belongs to."""

import collections
import contextlib
import dataclasses
import os
import re
from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from estimators import files
from estimators.console import log, printable
from estimators.errors import UsageError, first_few
from input_pipelines.detection import coco_json, voc_xml
from input_pipelines.detection.annotations import AnnotatedImage
from input_pipelines.detection.image_index import ImageIndex
from input_pipelines.images import folders
from input_pipelines.images.splits import TEST, TRAIN, VALIDATION, split_in
from params.make_records import MakeRecordsParams

_EXTENSIONS = {"coco": ".json", "voc": ".xml"}
_MARKS = {
    "coco": re.compile(rb'"(images|annotations|categories)"\s*:\s*\[\s*\{'),
    "voc": re.compile(rb"<annotation[\s>]"),
}
_SNIFFED_BYTES = 1 << 16
# The lists in ImageSets/Main for (training, validation), in order of preference.
_IMAGE_SETS = (("train", "val"), ("trainval", "test"), ("train", "test"))


@dataclasses.dataclass(frozen=True)
class AnnotatedImages:
    splits: dict[str, list[AnnotatedImage]]
    category_ids: dict[str, Any]  # Name -> the id that the annotations give it, if they do.


def guess_format(location: str) -> str | None:
    """Returns "coco" or "voc" if a file or folder has such annotations."""
    found: dict[str, str] = {}
    for path in _files_at(location):
        for name, extension in _EXTENSIONS.items():
            if name not in found and path.lower().endswith(extension) and _is_marked(path, name):
                found[name] = path
    if len(found) > 1:
        raise UsageError(
            f"{location} has both COCO and VOC annotations ({printable(' and '.join(found.values()))}). "
            "Choose with --input_format=coco or --input_format=voc."
        )
    return next(iter(found), None)


def read(input_format: str, settings: MakeRecordsParams) -> AnnotatedImages:
    root = settings.input_dir
    paths = list(folders.walk(root))
    index = ImageIndex(root, (_within(root, path) for path in paths if folders.is_image_name(path)))
    if settings.annotations:
        given = {TRAIN: settings.annotations, VALIDATION: settings.validation_annotations}
        sources = {
            split: _annotations_in(at, _files_at(at), input_format) for split, at in given.items() if at
        }
    else:
        found = _annotations_in(root, paths, input_format)
        sources = _by_image_sets(found, paths) or _by_names(found, root, input_format)

    result = AnnotatedImages({split: [] for split in sources}, {})
    for split, annotation_paths in sources.items():
        listed = printable(first_few(annotation_paths, 2))
        log.info("Reading the %s annotations for %s: %s.", input_format.upper(), split, listed)
        for path in annotation_paths:
            for image in _read_file(path, input_format, result.category_ids):
                try:
                    if not image.problem:
                        image.path = index.find(_within(root, path), image.file_name, input_format == "voc")
                except ValueError as error:
                    image.problem = str(error)
                result.splits[split].append(image)
    _check_coverage(result.splits, filter(folders.is_image_name, paths))
    return result


def _read_file(path: str, input_format: str, category_ids: dict[str, Any]) -> list[AnnotatedImage]:
    try:
        if input_format == "coco":
            images, categories = coco_json.read(path)
            category_ids.update(categories | category_ids)  # The first file's ids stand.
            return images
        if image := voc_xml.read(path):
            return [image]
    except tf.errors.OpError as error:
        raise UsageError(f"Cannot read {printable(path)}: {files.reason(error)}.") from None
    log.warning("Ignoring %s, which is not a VOC <annotation>.", printable(path))
    return []


def _files_at(location: str) -> Iterable[str]:
    if not files.gfile.exists(location):
        raise UsageError(
            f"There are no annotations at {location}. Give a COCO file or a folder of VOC files."
        )
    return folders.walk(location) if files.gfile.isdir(location) else [location]


def _within(root: str, path: str) -> str:
    """Returns a path relative to the root, or the bare name of a file that is elsewhere."""
    relative = os.path.relpath(path, root)
    return os.path.basename(path) if relative.startswith(os.pardir + os.sep) else relative


def _is_marked(path: str, input_format: str) -> bool:
    with contextlib.suppress(tf.errors.OpError), files.gfile.GFile(path, "rb") as file:
        # Without its zero bytes, UTF-16 reads as ASCII.
        return bool(_MARKS[input_format].search(file.read(_SNIFFED_BYTES).replace(b"\0", b"")))
    return False


def _annotations_in(location: str, paths: Iterable[str], input_format: str) -> list[str]:
    found = [path for path in paths if path == location or path.lower().endswith(_EXTENSIONS[input_format])]
    if input_format == "coco":
        # COCO's own folder also has captions and keypoints, for the same images.
        found = [path for path in found if os.path.basename(path).startswith("instances")] or found
        # One with a telling name is kept even if it is damaged, so that it is reported.
        marked = [path for path in found if _is_marked(path, input_format) or _is_named_as_coco(path)]
        found = marked or found
    if not found:
        raise UsageError(
            f"{location} has no {_EXTENSIONS[input_format]} files, so no {input_format} annotations."
        )
    return found


def _is_named_as_coco(path: str) -> bool:
    name = os.path.basename(path).lower()
    return any(word in name for word in ("instances", "annotation", "coco"))


def _by_names(found: list[str], root: str, input_format: str) -> dict[str, list[str]]:
    """A VOC file is named after its image, which may well show a train, so only its folders count."""
    sources = collections.defaultdict(list)
    for path in found:
        relative = _within(root, path)
        sources[split_in(relative if input_format == "coco" else os.path.dirname(relative)) or TRAIN].append(
            path
        )
    # With no training split, the first of the others takes its place.
    groups = [sources[split] for split in (TRAIN, VALIDATION, TEST) if split in sources]
    for unused in groups[2:]:
        log.warning("Leaving out the test annotations: %s.", printable(first_few(unused, 2)))
    return dict(zip((TRAIN, VALIDATION), groups, strict=False))


def _by_image_sets(found: list[str], paths: list[str]) -> dict[str, list[str]]:
    """Follows VOC's lists of names, in each folder that has Annotations and ImageSets."""
    lists: dict[str, dict[str, str]] = collections.defaultdict(dict)
    for path in paths:
        if match := re.fullmatch(r"(?i)(.*)ImageSets[/\\]Main[/\\](train|val|trainval|test)\.txt", path):
            lists[match[1]][match[2].lower()] = path
    by_stem = {os.path.splitext(path)[0].lower(): path for path in found if path.lower().endswith(".xml")}
    sources = collections.defaultdict(list)
    for folder, named in lists.items() if by_stem else ():
        pair = next((pair for pair in _IMAGE_SETS if named.keys() >= set(pair)), ())
        for split, name in zip((TRAIN, VALIDATION), pair, strict=False):
            for stem in _listed_names(named[name]):
                if not (path := by_stem.get(files.gfile.join(folder, "Annotations", stem).lower(), "")):
                    raise UsageError(
                        f"{named[name]} lists {stem!r}, which has no file in Annotations. Fix it."
                    )
                sources[split].append(path)
    if sources and (unlisted := sorted(set(found).difference(*sources.values()))):
        log.warning("Leaving out what ImageSets/Main does not list: %s.", printable(first_few(unlisted, 2)))
    return dict(sources)


def _listed_names(path: str) -> Iterable[str]:
    data = files.read_bytes(path)
    lines = data.decode("utf-16" if b"\0" in data else "utf-8-sig", "replace").splitlines()
    names = filter(None, map(str.strip, lines))
    return dict.fromkeys(os.path.splitext(name)[0] if folders.is_image_name(name) else name for name in names)


def _check_coverage(splits: dict[str, list[AnnotatedImage]], image_paths: Iterable[str]) -> None:
    used: dict[str, dict[str, AnnotatedImage]] = {TRAIN: {}, VALIDATION: {}}
    for split, images in splits.items():
        for image in (image for image in images if image.path):
            if (first := used[split].setdefault(image.path, image)) is not image:
                # Either may be the wrong one, so skipping bad records must keep neither.
                first.problem = f"is for {image.path}, which {image.where} annotates too"
                image.problem = f"is for {image.path}, which {first.where} annotates too"
    if shared := sorted(used[TRAIN].keys() & used[VALIDATION].keys()):
        log.warning("%d image(s) are in both splits: %s.", len(shared), printable(first_few(shared, 3)))
    if unused := [path for path in image_paths if path not in used[TRAIN] and path not in used[VALIDATION]]:
        listed = printable(first_few(unused, 3))
        log.warning("Leaving out %d image(s) that have no usable annotation: %s.", len(unused), listed)
