"""Runs an exported detector on images, and draws what it finds.

    tf1-estimators draw_detections --export_dir=exported --images=photos --output_dir=drawn
    tf1-estimators draw_detections --export_dir=lite/detect.tflite --images=photos --output_dir=drawn

photos/a.jpg becomes drawn/a_detections.png, and a line of drawn/detections.jsonl.
"""

from collections.abc import Sequence

import estimators
from bin.common import device_flags, flags
from params import label_map
from params.detection_tools import DrawDetectionsParams


def main(argv: Sequence[str] | None = None) -> None:
    required = ("export_dir", "images", "output_dir")
    settings = DrawDetectionsParams(
        **flags.parse(DrawDetectionsParams, argv, __doc__, required=required, rest="images")
    )
    labels = label_map.load(settings.label_map_path) if settings.label_map_path else None
    device_flags.load_tensorflow(settings)

    from bin.programs.detection.pictures import draw_all

    draw_all(settings, labels)


if __name__ == "__main__":
    estimators.run_command(main)
