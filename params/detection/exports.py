"""The flags of `export_inference_graph` and `export_tflite_ssd_graph`."""

import dataclasses
import os
import re

from estimators.errors import UsageError
from params.detection import pipeline, typed
from params.detection.data import InputReader
from params.detection.edits import Configs
from params.detection.model import FixedShapeResizer
from params.detection.ssd import Ssd
from params.fields import setting

REQUIRED = ("trained_checkpoint_prefix", "output_directory")

_DEFAULT_CALIBRATION_IMAGES = 100


@dataclasses.dataclass(frozen=True)
class CommonExportParams:
    trained_checkpoint_prefix: str = setting(
        "",
        "The weights: a checkpoint's prefix or one of its files, a directory for its newest checkpoint, or a "
        "frozen graph (.pb).",
        is_path=True,
    )
    output_directory: str = setting("", "The directory that the export is written to.", is_path=True)
    pipeline_config_path: str = setting(
        "", "The model's config. By default, the pipeline.config beside the checkpoint.", is_path=True
    )
    config_override: str = setting("", "Text in the config's format, which is merged over the config.")

    def read_configs(self) -> Configs:
        """Returns the config, once the parts that this export needs have been checked."""
        path = self.pipeline_config_path or _config_beside(self.trained_checkpoint_prefix)
        configs = pipeline.get_configs_from_pipeline_file(path, self.config_override)
        with pipeline.errors_in(path):
            self._check(configs)
        return configs

    def _check(self, configs: Configs) -> None:
        pipeline.model_of(configs)
        pipeline.graph_rewriter_of(configs)


def _config_beside(weights: str) -> str:
    name = os.path.basename(weights)
    is_file = (".ckpt" in name or name.endswith(".pb")) and not os.path.isdir(weights)
    return os.path.join(os.path.dirname(weights) if is_file else weights, pipeline.FILE_NAME)


@dataclasses.dataclass(frozen=True)
class ExportParams(CommonExportParams):
    input_type: str = setting(
        "image_tensor",
        "What the export takes: pixels, the bytes of image files, or serialized tf.Examples.",
        choices=("image_tensor", "encoded_image_string_tensor", "tf_example"),
    )
    input_shape: str = setting("", "The shape of image_tensor: batch,height,width,3, with -1 for any size.")
    additional_output_tensor_names: str = setting(
        "", "More nodes to keep in the frozen graph, with commas between."
    )
    write_inference_graph: bool = setting(False, "Also write the graph before freezing, as text.")

    def __post_init__(self) -> None:
        if self.input_shape and self.input_type != "image_tensor":
            raise UsageError(f"--input_shape does nothing for {self.input_type}. Leave it out.")
        if not re.fullmatch(r"((-1|[1-9]\d{0,5}),){3}(3|-1)", self._shape_text):
            raise UsageError(
                f"input_shape is {self.input_shape!r}; it must be like 1,300,300,3 or -1,-1,-1,3."
            )

    @property
    def _shape_text(self) -> str:
        return re.sub(r"[\s\[\]()]", "", self.input_shape).replace("None", "-1") or "-1,-1,-1,3"

    @property
    def image_shape(self) -> list[int | None]:
        return [*(None if size == "-1" else int(size) for size in self._shape_text.split(",")[:3]), 3]


@dataclasses.dataclass(frozen=True)
class TfliteExportParams(CommonExportParams):
    add_postprocessing_op: bool = setting(
        True,
        "End the model in TFLite's op for decoding and NMS. Without it, the outputs are for each anchor.",
    )
    max_detections: int = setting(
        10, "The number of boxes that the model returns.", minimum=1, maximum=100_000
    )
    max_classes_per_detection: int = setting(
        1, "The number of classes that the fast NMS reports for each box.", minimum=1, maximum=1000
    )
    use_regular_nms: bool = setting(
        False, "Run NMS for each class, as evaluation does. The default is one faster NMS over all classes."
    )
    detections_per_class: int = setting(
        100, "The number of boxes that the regular NMS keeps for each class.", minimum=1, maximum=100_000
    )
    quantize: bool = setting(
        False,
        "Quantize a float model to 8 bits, with ranges measured on training images. A model that was trained "
        "with a graph_rewriter is always quantized, with the ranges that it learned.",
    )
    calibration_records: tuple[str, ...] = setting(
        (), "TFRecord files or patterns for --quantize. By default, the config's training data.", is_path=True
    )
    num_calibration_images: int = setting(
        _DEFAULT_CALIBRATION_IMAGES,
        "The number of images that --quantize measures ranges on.",
        minimum=1,
        maximum=2000,
    )

    def __post_init__(self) -> None:
        if self.use_regular_nms and self.max_classes_per_detection > 1:
            raise UsageError(
                "--max_classes_per_detection applies only to the fast NMS, not to --use_regular_nms."
            )

    def calibration_reader(self, configs: Configs) -> InputReader | None:
        """Returns what to measure ranges on, or None if none are to be measured."""
        if not self.quantize or "graph_rewriter_config" in configs:
            return None
        reader = type(configs["train_input_config"])(num_epochs=1)
        reader.tf_record_input_reader.input_path.extend(
            self.calibration_records or configs["train_input_config"].tf_record_input_reader.input_path
        )
        return typed.convert(InputReader, reader, "train_input_reader")

    def _check(self, configs: Configs) -> None:
        super()._check(configs)
        model = pipeline.model_of(configs)
        if not isinstance(model, Ssd):
            raise UsageError("only SSD models have this export. For any other, use export_inference_graph.")
        if not isinstance(model.image_resizer, FixedShapeResizer):
            raise UsageError(
                "a TFLite model takes images of one size. Choose it with --config_override='model { ssd { "
                "image_resizer { fixed_shape_resizer { height: 320 width: 320 } } } }'."
            )
        if self.add_postprocessing_op and not model.post_processing.batch_non_max_suppression.iou_threshold:
            raise UsageError("TFLite's NMS needs an iou_threshold above 0. Set one with --config_override.")
        self._check_calibration(self.calibration_reader(configs))

    def _check_calibration(self, reader: InputReader | None) -> None:
        if reader is None:
            if self.calibration_records or self.num_calibration_images != _DEFAULT_CALIBRATION_IMAGES:
                raise UsageError(
                    "--calibration_records and --num_calibration_images apply only to --quantize, for a "
                    "model without a graph_rewriter."
                )
        elif not self.calibration_records:
            try:
                pipeline.check_paths(reader)
            except UsageError as error:
                raise UsageError(f"{error} --quantize needs images: pass --calibration_records.") from None
