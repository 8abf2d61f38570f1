"""What every source of labelled images gives the record writer."""

import collections
import dataclasses
import random
from collections.abc import Callable
from typing import Any, NamedTuple

from input_pipelines.image_files import Jpeg

TRAIN, VALIDATION = "train", "validation"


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
    by_class = collections.defaultdict(list)
    for item in items:
        by_class[item.class_index].append(item)
    kept, held_out = [], []
    for members in by_class.values():
        rng.shuffle(members)
        count = min(max(round(fraction * len(members)), 1), len(members) - 1) if fraction else 0
        held_out += members[:count]
        kept += members[count:]
    return kept, held_out
