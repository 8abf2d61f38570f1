"""The names of a data set's splits, and the three ways to hold out a validation split.

Stored records and resumed runs depend on which image lands in which split, so no way can replace another.
"""

import collections
import hashlib
import random
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Sequence

from input_pipelines.images import folders
from input_pipelines.images.labelled_images import Item

TRAIN, VALIDATION, TEST = "train", "validation", "test"
L2L_TRAIN, L2L_VALID = "l2l_train", "l2l_valid"

# How a folder or a file may spell each split, in order of preference.
SPELLINGS = {
    TRAIN: ("train", "training", "trainval"),
    VALIDATION: ("validation", "valid", "val", "minival", "eval"),
    TEST: ("test", "testing"),
}
# What Keras's `file_pattern` tries for `phase_name`: the original's own spellings first.
PHASES = {TRAIN: ("train",), VALIDATION: ("valid", "eval", "validation", "val")}
# Folders of classification and LAG data. A stored run has trained on any others, such as `eval/`.
TRAIN_FOLDERS, VALIDATION_FOLDERS = SPELLINGS[TRAIN][:2], SPELLINGS[VALIDATION][:3]

_SPLIT_BY_SPELLING = {spelling: split for split, spellings in SPELLINGS.items() for spelling in spellings}
_ONE_HELD_OUT_IN = 10


def split_in(relative_path: str) -> str | None:
    """Returns the last split that a path names, as in `annotations/instances_val2017.json`."""
    words = reversed(re.findall("[a-z]+", relative_path.lower()))
    return next((_SPLIT_BY_SPELLING[word] for word in words if word in _SPLIT_BY_SPELLING), None)


def hold_out(items: list[Item], fraction: float, rng: random.Random) -> tuple[list[Item], list[Item]]:
    """Returns (kept, held out), drawn at random from each class. `bin.make_records` splits this way."""
    return draw_from_each_class(items, lambda size: _held_out_count(size, fraction) if fraction else 0, rng)


def hold_out_by_name(items: Sequence[Item], folder: str) -> tuple[list[Item], list[Item]]:
    """Returns (kept, held out): a tenth of each class. Keras fine-tuning splits image files this way.

    Names decide, not a shuffle: after one new image, that would score a run on what it has trained on.
    """

    def rank(item: Item) -> bytes:
        return hashlib.sha256(portable_name(item.key, folder).encode(errors="replace")).digest()

    held: set[Item] = set()
    for members in _by_class(items):
        held.update(sorted(members, key=rank)[: _held_out_count(len(members), 1 / _ONE_HELD_OUT_IN)])
    return [item for item in items if item not in held], [item for item in items if item in held]


def hold_out_unlabelled(paths: Sequence[str], folder: str) -> tuple[list[str], list[str]]:
    """Returns (kept, held out): about a tenth, each by its own name alone. LAG splits this way."""
    hashes = {path: zlib.crc32(portable_name(path, folder).encode(errors="replace")) for path in paths}
    held = {path for path in paths if hashes[path] % _ONE_HELD_OUT_IN == 0}
    if len(held) in (0, len(paths)):
        held = {min(paths, key=hashes.__getitem__)}
    return [path for path in paths if path not in held], [path for path in paths if path in held]


def draw_from_each_class(
    items: list[Item], count: Callable[[int], int], rng: random.Random
) -> tuple[list[Item], list[Item]]:
    """Returns (the rest, those drawn). `count` says how many to draw from a class of a given size."""
    rest, drawn = [], []
    for members in _by_class(items):
        rng.shuffle(members)
        drawn += members[: count(len(members))]
        rest += members[count(len(members)) :]
    return rest, drawn


def portable_name(path: str, folder: str) -> str:
    """Returns a path within a folder, spelt the same on every operating system."""
    return unicodedata.normalize("NFC", folders.relative(path, folder))


def _held_out_count(size: int, fraction: float) -> int:
    """Returns how many to hold out, so that a class of two or more is in both splits."""
    return min(max(round(fraction * size), 1), size - 1)


def _by_class(items: Iterable[Item]) -> Iterable[list[Item]]:
    by_class = collections.defaultdict(list)
    for item in items:
        by_class[item.class_index].append(item)
    return by_class.values()
