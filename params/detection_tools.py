"""The settings of `bin.draw_detections`."""

import dataclasses

from params.common import TuningParams
from params.fields import setting


@dataclasses.dataclass(frozen=True)
class DrawDetectionsParams(TuningParams):
    export_dir: str = setting(
        "", "The model: a SavedModel, a .tflite file, or a folder that an export wrote.", is_path=True
    )
    images: tuple[str, ...] = setting((), "Image files, folders or patterns.", is_path=True)
    output_dir: str = setting("", "Where the pictures and detections.jsonl go.", is_path=True)
    label_map_path: str = setting("", "Names the classes. By default the export's own, if any.", is_path=True)
    min_score_threshold: float = setting(0.5, "Draw the detections that score more.", minimum=0, maximum=1)
    max_num_boxes_to_visualize: int = setting(20, "At most this many on an image. 0: all.", minimum=0)
    skip_bad_records: bool = setting(False, "Leave unreadable images out, and report how many there were.")
