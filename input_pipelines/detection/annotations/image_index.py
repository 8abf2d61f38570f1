"""Finding the image that an annotation means, in the many layouts that labelling tools export."""

import collections
import os
import re
import unicodedata
from collections.abc import Iterable

from estimators import files
from estimators.errors import first_few
from input_pipelines.images import folders
from input_pipelines.images.splits import TEST, TRAIN, VALIDATION, split_in

_MAX_FOLDERS = 16
# Folders that sort files by kind, and so differ between an annotation's path and its image's.
_KIND_FOLDER = re.compile(r"annotations?|(jpeg)?images?|imgs?|labels?|xmls?|\.{0,2}")


class ImageIndex:
    """The images in a folder, by every tail of their paths. An annotation can reach no other file."""

    def __init__(self, root: str, relative_paths: Iterable[str]) -> None:
        self._root = root
        self._by_tail: dict[str, list[str]] = collections.defaultdict(list)
        for path in relative_paths:
            for tail in _tails(path):
                self._by_tail[tail].append(path)

    def find(self, annotation: str, file_name: str, is_named_alike: bool) -> str:
        """Returns the image's path. The ValueError's message fits `AnnotatedImage.problem`.

        Args:
            annotation: The path of the annotation's file within the root, or its bare name.
            file_name: What it calls the image: perhaps a path on another machine.
            is_named_alike: Whether the annotation's own name comes first. Renaming leaves `file_name` stale.
        """
        folder = os.path.dirname(annotation)
        guesses = [os.path.splitext(annotation)[0] + ".jpg"] * is_named_alike + [f"{folder}/{file_name}"]
        # An annotation in train/ does not mean an image of the same name in test/.
        splits = (split_in(folder), None) if split_in(folder) else (TRAIN, VALIDATION, TEST, None)
        for tail in (tail for guess in guesses for tail in _tails(guess)):
            if found := [path for path in self._by_tail.get(tail, ()) if _folder_split(path) in splits]:
                return files.gfile.join(self._root, _best(found, annotation, file_name))
        named = f" {file_name!r}" if file_name else ""
        raise ValueError(f"is for an image{named} that is not in {self._root}")


def _best(found: list[str], annotation: str, file_name: str) -> str:
    name = file_name.replace("\\", "/").rpartition("/")[2]
    for is_preferred in (
        lambda path: os.path.basename(path) == name,
        lambda path: os.path.dirname(path) == os.path.dirname(annotation),
        lambda path: _folder_split(path) == split_in(annotation),
        lambda path: "images" in os.path.dirname(path).lower(),  # Rather than masks.
    ):
        found = list(filter(is_preferred, found)) or found
    if len(found) > 1:
        raise ValueError(f"could be for any of {first_few(found, 3)}")
    return found[0]


def _folder_split(path: str) -> str | None:
    return split_in(os.path.dirname(path))


def _tails(path: str) -> list[str]:
    """Returns a path's tails, longest first, without case, the extension or folders such as `images`."""
    *parents, name = re.split(r"[/\\]", unicodedata.normalize("NFC", path).lower())
    parts = [folder for folder in parents if not _KIND_FOLDER.fullmatch(folder)][-_MAX_FOLDERS:]
    parts.append(os.path.splitext(name)[0] if folders.is_image_name(name) else name)
    return ["/".join(parts[start:]) for start in range(len(parts))]
