"""`dataset.json`: what `bin.make_records` notes beside its shards."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from estimators.errors import UsageError

FILE_NAME = "dataset.json"
FORMAT = 1


@dataclasses.dataclass(frozen=True)
class DatasetInfo:
    class_names: tuple[str, ...]  # In the order of their labels.
    first_label: int
    counts: Mapping[str, int]  # Split -> records.

    @property
    def num_labels(self) -> int:
        """The logits that a model needs if it uses the labels as they are stored."""
        return self.first_label + len(self.class_names)

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **dataclasses.asdict(self)}

    @classmethod
    def from_json(cls, content: Mapping[str, Any], path: str) -> "DatasetInfo":
        def refuse(key: str, wanted: str) -> UsageError:
            return UsageError(f'{path}: "{key}" must be {wanted}. Fix it, or run bin.make_records again.')

        names, first_label, counts = (content.get(key) for key in ("class_names", "first_label", "counts"))
        if not (isinstance(names, list) and names and all(isinstance(name, str) for name in names)):
            raise refuse("class_names", "a list of names")
        if not (isinstance(first_label, int) and first_label >= 0):
            raise refuse("first_label", "a whole number")
        if not (isinstance(counts, dict) and all(isinstance(n, int) and n >= 0 for n in counts.values())):
            raise refuse("counts", "an object that gives each split's number of records")
        return cls(tuple(names), first_label, counts)
