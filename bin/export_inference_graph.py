"""Exports a trained detector as a frozen graph and a SavedModel.

    tf1-estimators export_inference_graph --trained_checkpoint_prefix=run --output_directory=exported

The outputs are float32: detection_boxes, detection_scores, detection_classes (from 1) and num_detections.
"""

from collections.abc import Sequence

import estimators
from bin.common import flags
from params.detection.exports import REQUIRED, ExportParams


def main(argv: Sequence[str] | None = None) -> None:
    settings = ExportParams(**flags.parse(ExportParams, argv, __doc__, required=REQUIRED))
    configs = settings.read_configs()

    estimators.install()
    from bin.programs.detection import exporting

    exporting.export(configs, settings)


if __name__ == "__main__":
    estimators.run_command(main)
