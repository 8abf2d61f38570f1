"""Reading a whole `pipeline.config`.

`configs`, as `model_lib`'s callers know it, is a dict of protobuf messages that they may edit. `Pipeline`
is the typed form, which everything else works with.
"""

import contextlib
import copy
import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from estimators.errors import UsageError
from params import text_proto
from params.detection import config_text, edits, paths, typed
from params.detection.data import EvalConfig, InputReader
from params.detection.edits import Configs
from params.detection.model import FixedShapeResizer, KeepAspectRatioResizer
from params.detection.quantization import GraphRewriter
from params.detection.rcnn import FasterRcnn
from params.detection.schema import MESSAGES
from params.detection.ssd import Ssd
from params.detection.training import TrainConfig

FILE_NAME = "pipeline.config"

# Every family has num_classes, image_resizer, post_processing, predicts_masks and
# least_training_bytes_per_pixel. Code that serves all families reads nothing else.
Model = Ssd | FasterRcnn

_BLOCKS = {
    "model": "model",
    "train_config": "train_config",
    "train_input_config": "train_input_reader",
    "eval_config": "eval_config",
}
TRAINING_BLOCKS = ("train_config", "train_input_reader")
EVALUATION_BLOCKS = ("eval_config", "eval_input_reader")
# The fields that are read even by a mode that has no other use for their block.
_ALWAYS_READ = {
    "train_config": (
        "batch_size",
        "num_steps",
        "optimizer",
        "add_regularization_loss",
        "keep_checkpoint_every_n_hours",
    ),
    "train_input_reader": ("label_map_path",),
    "eval_config": ("use_moving_averages",),
    "eval_input_reader": ("label_map_path",),
}

_TF2_MODEL = re.compile(
    r"""^[^#\n]*\b(?:(center_net)\s*:?\s*\{|type\s*:\s*["']([\w-]+_keras)\b)""", re.MULTILINE
)
_TF2_ADVICE = (
    "Run it with model_main_tf2.py of the TF2 Object Detection API (tensorflow/models), "
    "or start from a config of the TF1 detection model zoo."
)


def get_configs_from_pipeline_file(pipeline_config_path: str, config_override: str | None = None) -> Configs:
    """Returns the blocks of a config file, with the text `config_override` merged over it."""
    if not pipeline_config_path:
        raise UsageError("pipeline_config_path must be given.")
    path = os.path.expanduser(os.fspath(pipeline_config_path))
    message = _read(path)
    config_text.apply_override(config_override or "", message)
    paths.resolve_all(message, path)
    return create_configs_from_pipeline_proto(message)


def create_configs_from_pipeline_proto(pipeline_config: Any) -> Configs:
    configs = {key: getattr(pipeline_config, block) for key, block in _BLOCKS.items()}
    configs["eval_input_configs"] = pipeline_config.eval_input_reader
    if pipeline_config.eval_input_reader:
        configs["eval_input_config"] = pipeline_config.eval_input_reader[0]
    if pipeline_config.HasField("graph_rewriter"):
        configs["graph_rewriter_config"] = pipeline_config.graph_rewriter
    return configs


def _read(path: str) -> Any:
    text = text_proto.read_text(path)
    try:
        message = text_proto.merge(text, MESSAGES["Pipeline"](), path)
    except UsageError:
        with errors_in(path):
            _refuse_tf2_model(text)
        raise
    config_text.warn_of_dropped_values(text, message, path)
    return message


def _refuse_tf2_model(text: str) -> None:
    if found := _TF2_MODEL.search(text):
        raise UsageError(
            f"this is a TF2 config: {found[1] or found[2]} exists only in TensorFlow 2. {_TF2_ADVICE}"
        )


def merge_external_params_with_configs(
    configs: Configs, hparams: Any = None, kwargs_dict: Mapping[str, Any] | None = None
) -> Configs:
    """Edits `configs` in place, and returns it. Keywords win over hparams."""
    edits.apply(configs, {**(hparams.values() if hparams else {}), **(kwargs_dict or {})})
    return configs


def create_pipeline_proto_from_configs(configs: Configs) -> Any:
    return MESSAGES["Pipeline"](
        **{block: configs[key] for key, block in _BLOCKS.items()},
        eval_input_reader=list(configs["eval_input_configs"]),
        graph_rewriter=configs.get("graph_rewriter_config"),
    )


def to_text(configs: Configs) -> str:
    return text_proto.to_text(create_pipeline_proto_from_configs(configs))


def is_generated(path: str) -> bool:
    """Whether a file is just as `to_text` writes it, and so has no comments or layout to lose."""
    with contextlib.suppress(UsageError):
        text = text_proto.read_text(path)
        return text_proto.to_text(text_proto.merge(text, MESSAGES["Pipeline"](), path)) == text
    return False


def flattened(configs: Configs) -> dict[str, Any]:
    """Returns dotted path -> value, so that a change between two runs can be named."""
    flat = typed.flattened(create_pipeline_proto_from_configs(configs), "")
    return {path.removeprefix("."): value for path, value in flat.items()}


def typed_model(message: Any) -> Model:
    _refuse_tf2_model(text_proto.to_text(message))
    families: Any = Model
    return typed.convert(families, message, "model")


def model_of(configs: Configs) -> Model:
    """The typed model, which is all that an export needs."""
    return typed_model(configs["model"])


def graph_rewriter_of(configs: Configs) -> GraphRewriter | None:
    if "graph_rewriter_config" not in configs:
        return None
    if configs["model"].HasField("faster_rcnn"):
        raise UsageError(
            "graph_rewriter (training with quantization) is supported only for SSD, as is the export to "
            "TFLite. Remove the block to train this model in float."
        )
    return typed.convert(GraphRewriter, configs["graph_rewriter_config"], "graph_rewriter")


@dataclass(frozen=True)
class Pipeline:
    model: Model
    train_config: TrainConfig
    train_input_reader: InputReader
    eval_config: EvalConfig
    eval_input_readers: tuple[InputReader, ...]
    graph_rewriter: GraphRewriter | None

    @classmethod
    def of(cls, configs: Configs, unused: Collection[str] = ()) -> "Pipeline":
        """Raises a UsageError that names the first field which is wrong, or needs something we lack.

        Args:
            configs: The blocks of a config.
            unused: The blocks that the caller's mode does not run. They are not judged, and have their
                default values apart from the few fields that every mode reads.
        """

        def converted(kind: Any, message: Any, block: str, suffix: str = "") -> Any:
            if block in unused:
                message = copy.deepcopy(message)
                for name in set(message.DESCRIPTOR.fields_by_name).difference(_ALWAYS_READ[block]):
                    message.ClearField(name)
            return typed.convert(kind, message, block + suffix)

        model, train_config = model_of(configs), configs["train_config"]
        is_v2 = text_proto.enum_name(train_config, "fine_tune_checkpoint_version") == "V2"
        if "train_config" not in unused and train_config.fine_tune_checkpoint and is_v2:
            raise UsageError(f"this is a TF2 config: its fine_tune_checkpoint_version is V2. {_TF2_ADVICE}")
        if "train_config" not in unused and isinstance(model, FasterRcnn):
            model.check_can_train()
        _check_masks(model, configs, unused)
        return cls(
            model,
            converted(TrainConfig, train_config, "train_config"),
            converted(InputReader, configs["train_input_config"], "train_input_reader"),
            converted(EvalConfig, configs["eval_config"], "eval_config"),
            tuple(
                converted(InputReader, reader, "eval_input_reader", f"[{i}]" if i else "")
                for i, reader in enumerate(configs["eval_input_configs"])
            ),
            graph_rewriter_of(configs),
        )

    @property
    def least_training_bytes(self) -> float:
        """A lower bound on the memory that a training step needs."""
        resizer = self.model.image_resizer
        pixels = (
            resizer.height * resizer.width
            if isinstance(resizer, FixedShapeResizer)
            else resizer.min_dimension**2
        )
        return self.train_config.batch_size * pixels * self.model.least_training_bytes_per_pixel

    @property
    def is_class_agnostic(self) -> bool:
        """Whether the detections are proposals, which have no classes."""
        return isinstance(self.model, FasterRcnn) and self.model.number_of_stages == 1

    @property
    def first_eval_reader(self) -> InputReader:
        if not self.eval_input_readers:
            raise UsageError("eval_input_reader is missing. Add one to the config.")
        return self.eval_input_readers[0]


def _check_masks(model: Model, configs: Configs, unused: Collection[str]) -> None:
    if "eval_config" not in unused and not model.predicts_masks:
        for name in configs["eval_config"].metrics_set:
            typed.require(
                "mask" not in name and "segmentation" not in name,
                f"eval_config.metrics_set has {name}, but the model predicts no masks. Remove it, or use a "
                "faster_rcnn model with number_of_stages: 3 and predict_instance_masks: true.",
            )
    readers = [("train_input_reader", configs["train_input_config"])]
    if not configs["eval_config"].use_dummy_loss_in_eval:
        readers += [("eval_input_reader", reader) for reader in configs["eval_input_configs"]]
    for block, reader in readers:
        typed.require(
            block in unused or reader.load_instance_masks or not model.predicts_masks,
            f"the model predicts masks, and its loss needs the true ones. Add load_instance_masks: true and "
            f"the records' mask_type, such as PNG_MASKS, to {block}.",
        )


def check_paths(reader: InputReader) -> None:
    """Refuses a reader whose files are not there."""
    for pattern in reader.tf_record_input_reader.input_path or ("",):
        paths.check(pattern, f"{reader.where}.tf_record_input_reader.input_path")
    if reader.label_map_path:
        paths.check(reader.label_map_path, f"{reader.where}.label_map_path")


def eval_label_map_path(pipeline: Pipeline) -> str:
    """The classes that are scored are those of the first eval reader's map."""
    reader = pipeline.first_eval_reader
    paths.check(reader.label_map_path, f"{reader.where}.label_map_path")
    return reader.label_map_path


def check_fits_tpu(pipeline: Pipeline, num_shards: int) -> None:
    resizer, batch_size = pipeline.model.image_resizer, pipeline.train_config.batch_size
    if isinstance(resizer, KeepAspectRatioResizer) and not resizer.pad_to_max_dimension:
        raise UsageError("A TPU needs images of one size. Set the resizer's pad_to_max_dimension to true.")
    model = pipeline.model
    if isinstance(model, FasterRcnn) and model.crops_features and not model.use_matmul_crop_and_resize:
        raise UsageError(
            "A TPU cannot run crop_and_resize. Set model.faster_rcnn.use_matmul_crop_and_resize to true."
        )
    if pipeline.graph_rewriter and pipeline.train_config.use_bfloat16:
        raise UsageError("graph_rewriter rounds float32 values. Set train_config.use_bfloat16 to false.")
    if batch_size % num_shards:
        raise UsageError(
            f"The batch size is {batch_size}, which {num_shards} shards cannot split evenly. "
            "Make it a multiple of num_shards."
        )


@contextlib.contextmanager
def errors_in(path: str) -> Iterator[None]:
    """Puts the config's path in front of a UsageError."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
