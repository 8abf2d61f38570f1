"""Exports a trained detector as a frozen graph and a SavedModel.

    python -m bin.export_inference_graph --trained_checkpoint_prefix=run --output_directory=exported

The outputs are float32: detection_boxes, detection_scores, detection_classes (from 1) and num_detections.
"""

import os
from collections.abc import Sequence

import estimators
from bin.common import flags
from params.detection import pipeline
from params.detection.flags import ExportParams


def main(argv: Sequence[str] | None = None) -> None:
    required = ("trained_checkpoint_prefix", "output_directory")
    settings = ExportParams(**flags.parse(ExportParams, argv, __doc__, required=required))
    path = settings.pipeline_config_path or _config_beside(settings.trained_checkpoint_prefix)
    configs = pipeline.get_configs_from_pipeline_file(path, settings.config_override)
    with pipeline.errors_in(path):
        pipeline.model_of(configs)

    estimators.install()
    from bin.programs.detection import exporting

    exporting.export(configs, settings)


def _config_beside(checkpoint: str) -> str:
    is_file = ".ckpt" in os.path.basename(checkpoint) and not os.path.isdir(checkpoint)
    return os.path.join(os.path.dirname(checkpoint) if is_file else checkpoint, pipeline.FILE_NAME)


if __name__ == "__main__":
    estimators.run_command(main)
