"""Exports a trained SSD as a TensorFlow Lite model, for phones and boards.

    tf1-estimators export_tflite_ssd_graph --trained_checkpoint_prefix=run --output_directory=lite --quantize

It writes detect.tflite, its labels.txt, and the frozen tflite_graph.pb that the model was converted from.
The outputs are float32: boxes, classes (from 0), scores, and the number of detections.
"""

from collections.abc import Sequence

import estimators
from bin.common import flags
from params.detection.exports import REQUIRED, TfliteExportParams


def main(argv: Sequence[str] | None = None) -> None:
    settings = TfliteExportParams(**flags.parse(TfliteExportParams, argv, __doc__, required=REQUIRED))
    configs = settings.read_configs()

    estimators.install()
    from bin.programs.detection import tflite_exporting

    tflite_exporting.export(configs, settings)


if __name__ == "__main__":
    estimators.run_command(main)
