"""What every source of labelled images gives the record writer."""

import dataclasses
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from estimators.console import printable
from estimators.errors import UsageError, did_you_mean, first_few
from input_pipelines.images.image_files import Jpeg


class Item(NamedTuple):
    key: Any  # Whatever the source needs to load the image. As text, it says where the image came from.
    class_index: int


@dataclasses.dataclass(frozen=True)
class LabelledImages:
    """A classification data set. Only the list of items is in memory, never the pixels."""

    class_names: list[str]
    splits: dict[str, list[Item]]
    load: Callable[[Any], Jpeg]


def only_classes(source: LabelledImages, listed: Sequence[str]) -> LabelledImages:
    """Keeps the listed classes, numbered in that order. An entry may list several, with commas."""
    known = {unicodedata.normalize("NFC", name): index for index, name in enumerate(source.class_names)}
    listed = [unicodedata.normalize("NFC", entry) for entry in listed]
    names = [name.strip() for entry in listed for name in ([entry] if entry in known else entry.split(","))]
    for name in names:
        if name not in known:
            hint = did_you_mean(name, known) or f" It has {printable(first_few(known, 10))}."
            raise UsageError(f"classes has {name!r}, but the input has no such class.{hint}")
    if len(set(names)) < len(names):
        raise UsageError(f"classes is {','.join(names)}, which has a name twice. Give each once.")
    renumbered = {known[name]: index for index, name in enumerate(names)}
    splits = {
        split: [
            Item(item.key, renumbered[item.class_index]) for item in items if item.class_index in renumbered
        ]
        for split, items in source.splits.items()
    }
    return LabelledImages(names, splits, source.load) if names else source
