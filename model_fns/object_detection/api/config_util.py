"""Reading, editing and saving a `pipeline.config`."""

import os
from typing import Any

from estimators import files
from params import text_proto
from params.detection.pipeline import (
    FILE_NAME,
    create_configs_from_pipeline_proto,
    create_pipeline_proto_from_configs,
    get_configs_from_pipeline_file,
    merge_external_params_with_configs,
)

__all__ = [
    "create_configs_from_pipeline_proto",
    "create_pipeline_proto_from_configs",
    "get_configs_from_pipeline_file",
    "get_image_resizer_config",
    "get_number_of_classes",
    "get_spatial_image_size",
    "merge_external_params_with_configs",
    "save_pipeline_config",
]


def save_pipeline_config(pipeline_config: Any, directory: str) -> None:
    """Writes a `TrainEvalPipelineConfig` to `pipeline.config` in a directory, which it creates."""
    directory = os.fspath(directory)
    files.gfile.makedirs(directory)
    files.write_atomically(
        files.gfile.join(directory, FILE_NAME), text_proto.to_text(pipeline_config).encode()
    )


def get_number_of_classes(model_config: Any) -> int:
    return _family(model_config).num_classes


def get_image_resizer_config(model_config: Any) -> Any:
    return _family(model_config).image_resizer


def get_spatial_image_size(image_resizer_config: Any) -> list[int]:
    """Returns [height, width], which are -1 if they vary from image to image."""
    if image_resizer_config.HasField("fixed_shape_resizer"):
        fixed = image_resizer_config.fixed_shape_resizer
        return [fixed.height, fixed.width]
    keeping = image_resizer_config.keep_aspect_ratio_resizer
    return [keeping.max_dimension if keeping.pad_to_max_dimension else -1] * 2


def _family(model_config: Any) -> Any:
    return getattr(model_config, model_config.WhichOneof("model"))
