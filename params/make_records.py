"""The settings of `bin.make_records`."""

import dataclasses

from params.fields import setting


@dataclasses.dataclass(frozen=True)
class MakeRecordsParams:
    input_dir: str = setting("", "Class folders, or MNIST-style IDX files.", is_path=True)
    output_dir: str = setting("", "Where the shards and dataset.json go.", is_path=True)
    validation_fraction: float = setting(
        0.1,
        "The share of each class to hold out, if the input has no validation split.",
        minimum=0,
        maximum=0.9,
    )
    first_label: int = setting(
        1, "The first class's number. ImageNet's records count from 1.", minimum=0, maximum=1
    )
    images_per_shard: int = setting(1024, "At most this many in each file.", minimum=1)
    random_seed: int = setting(0, "Seeds the split and the order of the records.", minimum=0)
    skip_bad_records: bool = setting(False, "Leave unreadable images out, and report how many there were.")
