"""The classes of annotated images: numbering them, matching a label map, and reporting on them."""

import collections
import contextlib
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping

from estimators.console import log, printable
from estimators.errors import did_you_mean, first_few
from input_pipelines.detection.annotations import boxes
from input_pipelines.detection.annotations.boxes import AnnotatedImage
from params.label_map import LabelMap

Counts = collections.Counter[str]

_MAX_UNUSED_IDS = 100  # Each costs the model an output for every anchor. COCO has 10.
_MAX_LISTED = 100
_MIN_TYPO_LENGTH = 5  # Shorter words that are one letter apart, like cat and car, are too common.
_TYPO_RARITY = 5  # A misspelt name has this many times fewer boxes than the right one.


def numbered(images: Iterable[AnnotatedImage], category_ids: Mapping[str, str]) -> dict[int, str]:
    """Returns id -> name. It keeps the annotations' own ids where it can, since checkpoints go by them."""
    if not category_ids:
        usable = (image for image in images if not image.problem)
        return dict(enumerate(sorted({box.class_name for image in usable for box in image.boxes}), 1))
    names = {int(id_): name for name, id_ in category_ids.items() if id_.isdecimal() and len(id_) < 10}
    if len(names) < len(category_ids) or max(names) > len(names) + _MAX_UNUSED_IDS:
        log.info("The category ids clash, are far apart or are not numbers; numbering the classes from 1.")
        return dict(enumerate(category_ids, 1))
    if 0 in names:
        log.info("The category ids start at 0, which a label map keeps for the background; adding 1 to each.")
    return {id_ + (0 in names): name for id_, name in names.items()}


def match_label_map(images: Iterable[AnnotatedImage], labels: LabelMap) -> None:
    """Spells each class as the map does, since training compares the bytes. Any other class is a problem."""
    texts = [text for text, id_ in labels.ids_by_text.items() if id_]
    spellings = {}
    for text in texts:
        with contextlib.suppress(ValueError):
            spellings[boxes.class_name(text)] = text
    spellings |= {text: text for text in texts}
    problems: dict[str, str] = {}
    for image in images:
        for name in (box.class_name for box in image.boxes if box.class_name not in spellings):
            if name not in problems:
                hint = did_you_mean(name, spellings)
                problems[name] = f"has the class {name!r}, which {labels.path} lacks{hint and '.'}{hint}"
            image.problem = image.problem or problems[name]
        image.boxes = [
            box._replace(class_name=spellings.get(box.class_name, box.class_name)) for box in image.boxes
        ]


def report(labels: LabelMap, counts: Mapping[str, Counts]) -> None:
    """Logs how many boxes each class has in each split. `counts` is split -> class name -> boxes."""
    by_id: dict[str, collections.Counter[int]] = {split: collections.Counter() for split in counts}
    for split, by_name in counts.items():
        for name, count in by_name.items():
            by_id[split][labels.ids_by_text[name]] += count
    lines = [f"{'id':>6}{''.join(f'{split:>12}' for split in counts)}  class"]
    for id_, name in itertools.islice(labels.categories.items(), _MAX_LISTED):
        lines.append(f"{id_:>6}{''.join(f'{by_id[split][id_]:>12}' for split in counts)}  {printable(name)}")
    if (unlisted := len(labels.categories) - _MAX_LISTED) > 0:
        lines.append(f"and {unlisted} more classes, which tf1-estimators check_data lists")
    log.info("Boxes of each class:\n%s", "\n".join(lines))


def warn_of_near_twins(counts: Counts) -> None:
    """Warns of names that are probably one class, spelt in two ways."""
    pairs = [
        f"{first!r} ({counts[first]}) and {second!r} ({counts[second]})"
        for first, second in near_twins(counts)
    ]
    if pairs:
        log.warning(
            "These names are nearly the same, but became separate classes: %s. If they mean one class, "
            "fix the annotations and make the records again.",
            printable(first_few(pairs, 10, "; ")),
        )


def near_twins(counts: Counts) -> list[tuple[str, str]]:
    """Returns pairs that differ in case, accents, spacing, a last dot or s, or by one rare typing mistake."""
    by_key = collections.defaultdict(list)
    for name in sorted(counts):
        for key in set(_keys(_skeleton(name))):
            by_key[key].append(name)
    return sorted(
        {
            pair
            for names in by_key.values()
            for pair in itertools.combinations(names, 2)
            if _skeleton(pair[0]) == _skeleton(pair[1])
            or _TYPO_RARITY * min(counts[name] for name in pair) <= max(counts[name] for name in pair)
        }
    )


def _skeleton(name: str) -> str:
    # A spreadsheet may have turned the name 1 into 1.0.
    bare = re.sub(r"\.0$|[.,;:]$", "", unicodedata.normalize("NFKD", name.casefold()))
    return re.sub(r"[\u0300-\u036f\u200b-\u200f\ufeff\s_-]|(?<=\w\w\w)s$", "", bare)


def _keys(skeleton: str) -> Iterator[str]:
    """Yields the name, and the name with each letter left out. Names one mistake apart have one in common."""
    yield skeleton
    if len(skeleton) >= _MIN_TYPO_LENGTH:
        yield from (skeleton[:at] + skeleton[at + 1 :] for at, char in enumerate(skeleton) if char.isalpha())
