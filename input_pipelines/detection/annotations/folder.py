"""Reading a folder of annotated images: which files are annotations, and which split each belongs to."""

import collections
import contextlib
import dataclasses
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import tensorflow as tf

from estimators import files
from estimators.console import log, printable
from estimators.errors import UsageError, first_few
from input_pipelines.detection.annotations import boxes, coco_json, csv_table, masks, voc_xml, yolo_text
from input_pipelines.detection.annotations.boxes import AnnotatedImage
from input_pipelines.detection.annotations.image_index import ImageIndex
from input_pipelines.images import folders
from input_pipelines.images.splits import TEST, TRAIN, VALIDATION, split_in
from params import text_files
from params.make_records import MakeRecordsParams


class _Format(NamedTuple):
    extensions: tuple[str, ...]
    has_boxes: Callable[[str], object]  # Judges a file by its start.
    is_one_file_an_image: bool


_FORMATS = {
    "coco": _Format((".json",), re.compile(r'"(images|annotations|categories)"\s*:\s*\[\s*\{').search, False),
    "voc": _Format((".xml",), re.compile(r"<annotation[\s>]").search, True),
    "csv": _Format((".csv", ".tsv"), csv_table.has_boxes, False),
    "yolo": _Format((".txt",), yolo_text.has_boxes, True),
}
_SNIFFED_BYTES = 1 << 16
# A file with such a name is read even if it does not look like annotations, so that damage is reported.
_TELLING_NAME = re.compile(
    r"(instances|annotation|coco).*\.json$|(label|annotation).*\.[ct]sv$", re.IGNORECASE
)
# The lists in ImageSets/Main for (training, validation), in order of preference.
_IMAGE_SETS = (("train", "val"), ("trainval", "test"), ("train", "test"))


@dataclasses.dataclass(frozen=True)
class AnnotatedImages:
    splits: dict[str, list[AnnotatedImage]]
    category_ids: dict[str, str]  # Name -> the id that the annotations give it, if they do.


def guess_format(location: str) -> str | None:
    """Returns the format of the annotations in a file or a folder, if it has any."""
    found: dict[str, str] = {}
    for path in _files_at(location):
        for name, form in _FORMATS.items():
            is_candidate = name not in found and path.lower().endswith(form.extensions)
            if is_candidate and (path == location or _has_boxes(path, name)):
                found[name] = path
    if not found:
        return None
    # CSV and YOLO files are often made from the others, and left beside them.
    first, *others = (name for name in _FORMATS if name in found)
    if others and {first, others[0]} in ({"coco", "voc"}, {"csv", "yolo"}):
        raise UsageError(
            f"{location} has both {first.upper()} and {others[0].upper()} annotations "
            f"({printable(f'{found[first]} and {found[others[0]]}')}). "
            f"Choose with --input_format={first} or --input_format={others[0]}."
        )
    for other in others:
        log.warning(
            "Ignoring %s. Pass --input_format=%s to read that instead.", printable(found[other]), other
        )
    return first


def read(input_format: str, settings: MakeRecordsParams) -> AnnotatedImages:
    """Reads the annotations, and finds each one's image. What is wrong with one becomes its `problem`."""
    root = settings.input_dir
    paths = list(folders.walk(root))
    image_paths = list(filter(folders.is_image_name, paths))
    if settings.annotations:
        given = {TRAIN: settings.annotations, VALIDATION: settings.validation_annotations}
        listings = {split: list(_files_at(at)) for split, at in given.items() if at}
        sources = {
            split: _annotations_in(given[split], listing, input_format, image_paths)
            for split, listing in listings.items()
        }
        paths = list(dict.fromkeys(sum(listings.values(), paths)))
    else:
        sources = _by_split(
            _annotations_in(root, paths, input_format, image_paths), paths, root, input_format
        )

    reader = _Reader(input_format, settings, paths, [folders.relative(path, root) for path in image_paths])
    splits = collections.defaultdict(list)
    for split, annotation_paths in sources.items():
        listed = printable(first_few(annotation_paths, 2))
        log.info("Reading the %s annotations for %s: %s.", input_format.upper(), split, listed)
        for path in annotation_paths:
            for image in reader.images(path):
                splits[image.split or split].append(image)
    result = AnnotatedImages(_two_splits(splits, lambda image: image.where.rstrip(",")), reader.category_ids)
    _check_coverage(result.splits, image_paths)
    return result


class _Reader:
    def __init__(
        self, input_format: str, settings: MakeRecordsParams, paths: list[str], images: list[str]
    ) -> None:
        self._format, self._root = input_format, settings.input_dir
        self._index = ImageIndex(self._root, images)
        self._masks = masks.MaskFinder(self._root, images) if settings.include_masks else None
        self._classes = yolo_text.find_classes(paths) if input_format == "yolo" else yolo_text.Classes({})
        self.category_ids = {name: str(index + 1) for index, name in self._classes.names.items()}

    def images(self, path: str) -> Iterator[AnnotatedImage]:
        try:
            images = self._parsed(path)
        except tf.errors.OpError as error:
            raise UsageError(f"Cannot read {printable(path)}: {files.reason(error)}.") from None
        relative, is_named_alike = _within(self._root, path), _FORMATS[self._format].is_one_file_an_image
        for image in images:
            try:
                if not image.problem:
                    image.path = self._index.find(relative, image.file_name, is_named_alike)
                    if self._masks:
                        self._masks.attach(image)
            except ValueError as error:
                image.problem = str(error)
            yield image

    def _parsed(self, path: str) -> list[AnnotatedImage]:
        if self._format == "coco":
            images, categories = coco_json.read(path, with_masks=bool(self._masks))
            self.category_ids.update(categories | self.category_ids)  # The first file's ids stand.
            return images
        if self._format == "csv":
            return csv_table.read(path)
        if self._format == "yolo":
            image = yolo_text.read(path, self._classes, with_masks=bool(self._masks))
            if not self._classes.names:
                self.category_ids |= {box.class_name: str(int(box.class_name) + 1) for box in image.boxes}
            return [image]
        if described := voc_xml.read(path):
            return [described]
        log.warning("Ignoring %s, which is not a VOC <annotation>.", printable(path))
        return []


def _files_at(location: str) -> Iterable[str]:
    if not files.gfile.exists(location):
        raise UsageError(
            f"There are no annotations at {location}. "
            "Give a COCO or CSV file, or a folder of VOC or YOLO files."
        )
    return folders.walk(location) if files.is_directory(location) else [location]


def _within(root: str, path: str) -> str:
    """Returns a path relative to the root, or the bare name of a file that is elsewhere."""
    if files.is_local(root):
        root, path = os.path.abspath(root), os.path.abspath(path)
    is_inside = path.startswith(files.gfile.join(root, ""))
    return folders.relative(path, root) if is_inside else os.path.basename(path)


def _has_boxes(path: str, input_format: str) -> bool:
    with contextlib.suppress(tf.errors.OpError), files.gfile.GFile(path, "rb") as file:
        start = file.read(_SNIFFED_BYTES)
        if _TELLING_NAME.search(os.path.basename(path)):
            text_files.refuse_lfs_pointer(start, path)
        text = re.sub(r"\r\n?", "\n", start.decode(text_files.encoding_of(start), "replace"))
        return bool(_FORMATS[input_format].has_boxes(text))
    return False


def _annotations_in(location: str, paths: list[str], input_format: str, image_paths: list[str]) -> list[str]:
    if paths == [location]:
        return paths
    extensions = _FORMATS[input_format].extensions
    found = [path for path in paths if path.lower().endswith(extensions)]
    if input_format == "coco":
        # COCO's own folder also has captions and keypoints, for the same images.
        found = [path for path in found if os.path.basename(path).startswith("instances")] or found
    if input_format == "yolo":
        found = yolo_text.label_files(found, image_paths)
    elif input_format != "voc":
        found = [
            path
            for path in found
            if _TELLING_NAME.search(os.path.basename(path)) or _has_boxes(path, input_format)
        ] or found
    if not found:
        raise UsageError(f"{location} has no {extensions[0]} files with {input_format.upper()} annotations.")
    return found


def _by_split(found: list[str], paths: list[str], root: str, input_format: str) -> dict[str, list[str]]:
    """Returns split -> annotation files, by the data set's own lists, or else by the words in their paths."""
    by_lists = {"voc": _by_image_sets, "yolo": yolo_text.by_image_lists}.get(input_format)
    sources = by_lists(found, paths) if by_lists else {}
    if sources and (unlisted := sorted(set(found).difference(*sources.values()))):
        log.warning(
            "Leaving out what the lists of the splits do not name: %s.", printable(first_few(unlisted, 2))
        )
    if not sources:
        # A file that is named after its image may well show a train, so only its folders count.
        named = os.path.dirname if _FORMATS[input_format].is_one_file_an_image else str
        splits = {path: split_in(named(_within(root, path))) for path in found}
        if input_format == "csv" and TRAIN in splits.values() and None in splits.values():
            whole = [path for path in found if not splits[path]]  # The table from which the splits were cut.
            log.warning("Leaving out %s, whose name has no split.", printable(first_few(whole, 2)))
            found = [path for path in found if splits[path]]
        for path in found:
            sources.setdefault(splits[path] or TRAIN, []).append(path)
    return _two_splits(sources, str)


def _two_splits(by_split: Mapping[str, list], describe: Callable) -> dict[str, list]:
    """Returns the training and validation splits. If one is absent, the next takes its place."""
    groups = [by_split[split] for split in (TRAIN, VALIDATION, TEST) if split in by_split]
    for unused in groups[2:]:
        log.warning("Leaving out the test annotations: %s.", printable(first_few(map(describe, unused), 2)))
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
    return dict(sources)


def _listed_names(path: str) -> Iterable[str]:
    names = filter(None, map(str.strip, boxes.read_text(path).split("\n")))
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
    known = {path for images in splits.values() for image in images for path in image.files()}
    if unused := [path for path in image_paths if path not in known]:
        listed = printable(first_few(unused, 3))
        log.warning("Leaving out %d image(s) that have no usable annotation: %s.", len(unused), listed)
