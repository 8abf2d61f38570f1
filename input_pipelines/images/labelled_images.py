"""What every source of labelled images gives the record writer."""

import collections
import dataclasses
import random
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from estimators.console import printable
from estimators.errors import UsageError, did_you_mean, first_few
from input_pipelines.images.image_files import Jpeg

TRAIN, VALIDATION = "train", "validation"
L2L_TRAIN, L2L_VALID = "l2l_train", "l2l_valid"


class Item(NamedTuple):
    key: Any  # Whatever the source needs to load the image. As text, it says where the image came from.
    class_index: int


@dataclasses.dataclass(frozen=True)
class LabelledImages:
    """Only the list of items is in memory, never the pixels."""

    class_names: list[str]
    splits: dict[str, list[Item]]
    load: Callable[[Any], Jpeg]


def hold_out(items: list[Item], fraction: float, rng: random.Random) -> tuple[list[Item], list[Item]]:
    """Returns (kept, held out). Each class of two or more is on both sides, unless `fraction` is 0."""
    return split_classes(
        items, lambda size: min(max(round(fraction * size), 1), size - 1) if fraction else 0, rng
    )


def split_classes(
    items: list[Item], count: Callable[[int], int], rng: random.Random
) -> tuple[list[Item], list[Item]]:
    """Returns (the rest, those drawn). `count` says how many to draw from a class of a given size."""
    by_class = collections.defaultdict(list)
    for item in items:
        by_class[item.class_index].append(item)
    rest, drawn = [], []
    for members in by_class.values():
        rng.shuffle(members)
        drawn += members[: count(len(members))]
        rest += members[count(len(members)) :]
    return rest, drawn


def only_classes(source: LabelledImages, listed: Sequence[str]) -> LabelledImages:
    """Keeps the listed classes, numbered in that order. An entry may list several, with commas."""
    known = {name: index for index, name in enumerate(source.class_names)}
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
