"""Label maps as the original's messages, and as lists and dicts of categories."""

import os
from collections.abc import Iterable
from typing import Any

from params import label_map as label_maps
from params import text_proto

Category = dict[str, Any]  # It has "id" and "name".


def load_labelmap(path: str) -> Any:
    """Returns a message whose `item`s have `id`, `name` and `display_name`."""
    return label_maps.read_message(os.fspath(path))


def get_max_label_map_index(label_map: Any) -> int:
    return max(item.id for item in label_map.item)


def convert_label_map_to_categories(
    label_map: Any, max_num_classes: int, use_display_name: bool = True
) -> list[Category]:
    """Returns the first item of each id from 1 to `max_num_classes`. Without a map, it makes up names."""
    if label_map is None:
        return [{"id": id_, "name": f"category_{id_}"} for id_ in range(1, max_num_classes + 1)]
    by_id: dict[int, Category] = {}
    for item in label_map.item:
        if 1 <= item.id <= max_num_classes:
            by_id.setdefault(item.id, _category(item, use_display_name))
    return list(by_id.values())


def _category(item: Any, use_display_name: bool) -> Category:
    name = item.display_name if use_display_name and item.HasField("display_name") else item.name
    category = {"id": item.id, "name": name}
    if item.frequency:
        category["frequency"] = text_proto.enum_name(item, "frequency")[0].lower()
    if item.HasField("instance_count"):
        category["instance_count"] = item.instance_count
    if item.keypoints:
        category["keypoints"] = {keypoint.label: keypoint.id for keypoint in item.keypoints}
    return category


def create_category_index(categories: Iterable[Category]) -> dict[int, Category]:
    return {category["id"]: category for category in categories}


def create_categories_from_labelmap(label_map_path: str, use_display_name: bool = True) -> list[Category]:
    label_map = load_labelmap(label_map_path)
    return convert_label_map_to_categories(label_map, get_max_label_map_index(label_map), use_display_name)


def create_category_index_from_labelmap(
    label_map_path: str, use_display_name: bool = True
) -> dict[int, Category]:
    return create_category_index(create_categories_from_labelmap(label_map_path, use_display_name))


def create_class_agnostic_category_index() -> dict[int, Category]:
    return create_category_index([{"id": 1, "name": "object"}])


def get_label_map_dict(
    label_map_path_or_proto: Any = None,
    use_display_name: bool = False,
    fill_in_gaps_and_background: bool = False,
    *,
    label_map_path: str | None = None,
) -> dict[str, int]:
    """Returns name -> id. `label_map_path` is what the first argument was called until 2019."""
    source = label_map_path or label_map_path_or_proto
    label_map = load_labelmap(os.fspath(source)) if isinstance(source, str | os.PathLike) else source
    ids = {item.display_name if use_display_name else item.name: item.id for item in label_map.item}
    if fill_in_gaps_and_background:
        unused = sorted(set(range(max(ids.values()))).difference(ids.values()))
        ids |= {str(id_) if id_ else "background": id_ for id_ in unused}
    return ids
