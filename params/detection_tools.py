"""The settings of `bin.make_scenes`, `bin.check_data` and `bin.draw_detections`."""

import dataclasses

from estimators.errors import UsageError
from params.common import TuningParams
from params.fields import setting
from params.make_records import DETECTION_FORMATS


@dataclasses.dataclass(frozen=True)
class MakeScenesParams:
    output_dir: str = setting("", "Where the folders train and validation go.", is_path=True)
    train_scenes: int = setting(2000, "Made from the training items.", minimum=1, maximum=1_000_000)
    validation_scenes: int = setting(200, "Made from the test items.", minimum=1, maximum=1_000_000)
    image_size: int = setting(96, "The side of a scene, in pixels.", minimum=32, maximum=2048)
    max_items: int = setting(3, "A scene has from 1 to this many items.", minimum=1, maximum=10)
    classes: tuple[str, ...] = setting((), "Use only these classes, numbered in this order: Trouser,Bag.")
    annotation_format: str = setting(
        "coco", "One JSON file a split, or XML files.", choices=DETECTION_FORMATS
    )
    input_dir: str = setting(
        "", "MNIST-style IDX files to take the items from, instead of the bundled sample.", is_path=True
    )
    random_seed: int = setting(0, "The same seed gives the same scenes.", minimum=0)


@dataclasses.dataclass(frozen=True)
class CheckDataParams:
    pipeline_config_path: str = setting("", "Check the records of every input reader here.", is_path=True)
    records: tuple[str, ...] = setting((), "Instead: TFRecord files, patterns or folders.", is_path=True)
    label_map_path: str = setting(
        "", "By default the label_map.pbtxt beside the records, if any.", is_path=True
    )
    num_classes: int | None = setting(None, "The model's num_classes, to compare with the map.", minimum=1)
    max_shown: int = setting(10, "How many problems of each kind to list. All are counted.", minimum=0)

    def __post_init__(self) -> None:
        if not (self.pipeline_config_path or self.records):
            raise UsageError("--pipeline_config_path or --records must be given. See --help.")
        if self.pipeline_config_path and (self.records or self.label_map_path or self.num_classes):
            raise UsageError("The config gives the records, label maps and num_classes. Give it or them.")


@dataclasses.dataclass(frozen=True)
class DrawDetectionsParams(TuningParams):
    export_dir: str = setting("", "A SavedModel, or a folder that an export wrote.", is_path=True)
    images: tuple[str, ...] = setting((), "Image files, folders or patterns.", is_path=True)
    output_dir: str = setting("", "Where the pictures and detections.jsonl go.", is_path=True)
    label_map_path: str = setting("", "Names the classes. By default the export's own, if any.", is_path=True)
    min_score_threshold: float = setting(0.5, "Draw the detections that score more.", minimum=0, maximum=1)
    max_num_boxes_to_visualize: int = setting(20, "At most this many on an image. 0: all.", minimum=0)
    skip_bad_records: bool = setting(False, "Leave unreadable images out, and report how many there were.")
