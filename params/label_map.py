"""Label maps: the Object Detection API's files of `item { id name display_name }`."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from estimators.errors import UsageError
from params import text_proto

FILE_NAME = "label_map.pbtxt"

_BACKGROUND = "background"
MESSAGES = text_proto.Schema("""
    LabelMap:  item:[Item]
    Item:
        name:string  id:int  display_name:string
        keypoints:[Keypoint]  ancestor_ids,descendant_ids:[int]  frequency:Frequency  instance_count:int
    Keypoint:  id:int  label:string
    Frequency = UNSPECIFIED FREQUENT COMMON RARE
""")


@dataclasses.dataclass(frozen=True)
class LabelMap:
    """What a label map says.

    Attributes:
        ids_by_text: What a record's class text means. Names and display names both count, and the larger
            id wins a text that two items share. It may hold "background", with id 0.
        categories: Id -> the name that metrics and pictures show, in order of id. Ids start at 1 or above,
            and may have gaps.
        path: The file, for messages.
    """

    ids_by_text: Mapping[str, int]
    categories: Mapping[int, str]
    path: str = dataclasses.field(default="the label map", compare=False)

    @property
    def max_id(self) -> int:
        """The `num_classes` that a model needs for this map."""
        return max(self.categories)

    def check_numbered_like(self, ids_by_text: Mapping[str, int], other: str) -> None:
        """Refuses a class that has another id in the map called `other`. Either map may have more classes."""
        for text, id_ in self.ids_by_text.items():
            # Classes may share a name, and `ids_by_text` then holds only one of their ids.
            if (there := ids_by_text.get(text, id_)) != id_ and self.categories.get(there) != text:
                raise UsageError(
                    f"{text!r} has the id {id_} in {self.path}, but {there} in {other}, so the scores "
                    "would mean nothing. Use the same ids in both."
                )


def load(path: str) -> LabelMap:
    """Reads a label map, local or in a bucket. A mistake in it is a UsageError."""
    return _from_items(read_message(path).item, path)


def read_message(path: str) -> Any:
    """As `load`, but returns the file's protobuf message."""
    # Two ids in one item are two items with the braces between them lost.
    message = text_proto.read(path, MESSAGES["LabelMap"](), last_wins=False)
    _check_items(message.item, path)
    return message


def from_names(names: Mapping[int, str]) -> LabelMap:
    """Returns the map that has these names for these ids."""
    items = _proto(names).item
    _check_items(items, "the label map")
    return _from_items(items, "the label map")


def to_text(names: Mapping[int, str]) -> str:
    """Returns the content of a label map file that has these names for these ids."""
    return text_proto.to_text(_proto(names))


def _proto(names: Mapping[int, str]) -> Any:
    return MESSAGES["LabelMap"](item=[{"id": id_, "name": name} for id_, name in sorted(names.items())])


def _texts(item: Any) -> list[str]:
    return [text for text in (item.display_name, item.name) if text]


def _check_items(items: Any, path: str) -> None:
    for number, item in enumerate(items, 1):
        texts = _texts(item)
        if item.id < 0 or (item.id == 0 and _BACKGROUND not in texts):
            which = f"item {number}" + (f" ({texts[0]!r})" if texts else "")
            has = f"the id {item.id}" if item.HasField("id") else "no id"
            raise UsageError(
                f"{path}: {which} has {has}. Number the classes from 1; 0 is only for {_BACKGROUND!r}."
            )
    if not any(item.id for item in items):
        raise UsageError(f'{path} has no classes. Give each a block such as: item {{ id: 1 name: "cat" }}')


def _from_items(items: Any, path: str) -> LabelMap:
    ids_by_text: dict[str, int] = {}
    categories: dict[int, str] = {}
    for item in items:
        texts = _texts(item)
        for text in texts:
            ids_by_text[text] = max(item.id, ids_by_text.get(text, 0))
        if item.id:
            categories.setdefault(item.id, texts[0] if texts else str(item.id))
    return LabelMap(ids_by_text, dict(sorted(categories.items())), path)
