"""The settings of `bin.check_data`."""

import dataclasses

from estimators.errors import UsageError
from params.fields import setting


@dataclasses.dataclass(frozen=True)
class CheckDataParams:
    pipeline_config_path: str = setting(
        "", "Check the records of every input reader in this pipeline config.", is_path=True
    )
    records: tuple[str, ...] = setting(
        (), "The TFRecord files, patterns or folders to check, if there is no config.", is_path=True
    )
    label_map_path: str = setting(
        "", "The label map of --records. By default it is the label_map.pbtxt beside them.", is_path=True
    )
    num_classes: int | None = setting(
        None, "The model's num_classes, to compare with the labels and the label map.", minimum=1
    )
    max_shown: int = setting(10, "How many problems of each kind to list. All are counted.", minimum=0)

    def __post_init__(self) -> None:
        if not (self.pipeline_config_path or self.records):
            raise UsageError("--pipeline_config_path or --records must be given. See --help.")
        if self.pipeline_config_path and (self.records or self.label_map_path or self.num_classes):
            raise UsageError(
                "Pass either --pipeline_config_path, or --records with --label_map_path and --num_classes, "
                "not both."
            )
