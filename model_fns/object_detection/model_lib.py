"""The Object Detection API's `model_lib`: from a `pipeline.config` to an Estimator and its inputs."""

import copy
import functools
import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

import estimators
from estimators import files
from estimators.console import log
from estimators.loops import continuous_evaluation
from input_pipelines.detection import inputs
from model_fns.object_detection.detector import Detector, Tensors
from model_fns.object_detection.model_fn import ModelFn, provide_groundtruth
from model_fns.object_detection.rcnn.detector import RcnnDetector
from model_fns.object_detection.ssd.detector import SsdDetector
from params.detection import pipeline, typed
from params.detection.data import EvalConfig, InputReader
from params.detection.edits import Configs
from params.detection.pipeline import Pipeline
from params.detection.ssd import Ssd
from params.detection.training import TrainConfig

__all__ = [
    "MODEL_BUILD_UTIL_MAP",
    "continuous_eval",
    "continuous_eval_generator",
    "create_estimator_and_inputs",
    "create_model_fn",
    "create_train_and_eval_specs",
    "provide_groundtruth",
    "unstack_batch",
]

InputFn = Callable[..., Any]

_MIN_EVAL_INTERVAL_SECS = 180
_EVERY_BLOCK = (*pipeline.TRAINING_BLOCKS, *pipeline.EVALUATION_BLOCKS)
# By the model_fn. A reader is judged by its input_fn, which the caller may have replaced.
_UNUSED_BLOCKS = {
    tf.estimator.ModeKeys.TRAIN: (*pipeline.EVALUATION_BLOCKS, "train_input_reader"),
    tf.estimator.ModeKeys.EVAL: (*pipeline.TRAINING_BLOCKS, "eval_input_reader"),
    tf.estimator.ModeKeys.PREDICT: _EVERY_BLOCK,
}
_LABELS_WITH_A_ROW_FOR_EACH_BOX = frozenset(
    f"groundtruth_{name}"
    for name in ("boxes", "classes", "confidences", "weights", "area", "is_crowd", "difficult", "group_of")
) | {"groundtruth_instance_masks"}


def build_detector(model_config: Any, is_training: bool, add_summaries: bool = True) -> Detector:
    """Returns the detector that a config's `model` block describes. It writes no summaries of its own."""
    model = pipeline.typed_model(model_config)
    return SsdDetector(model, is_training) if isinstance(model, Ssd) else RcnnDetector(model, is_training)


def create_train_input_fn(train_config: Any, train_input_config: Any, model_config: Any) -> InputFn:
    return _InputFn(*map(copy.deepcopy, (train_config, train_input_config, model_config)), is_training=True)


def create_eval_input_fn(eval_config: Any, eval_input_config: Any, model_config: Any) -> InputFn:
    return _InputFn(*map(copy.deepcopy, (eval_config, eval_input_config, model_config)), is_training=False)


class _InputFn:
    """Judges its blocks of the config at first use, so that a mode which never calls it is not refused."""

    def __init__(self, config: Any, reader: Any, model_config: Any, *, is_training: bool) -> None:
        self._messages, self._model_config, self._is_training = (config, reader), model_config, is_training

    def typed_blocks(self) -> tuple[TrainConfig | EvalConfig, InputReader]:
        config, reader = self._messages
        config_block, reader_block = (
            pipeline.TRAINING_BLOCKS if self._is_training else pipeline.EVALUATION_BLOCKS
        )
        kind: Any = TrainConfig if self._is_training else EvalConfig
        return typed.convert(kind, config, config_block), typed.convert(InputReader, reader, reader_block)

    @property
    def settings(self) -> dict[str, Any]:
        config, reader = self.typed_blocks()
        return {"reader": reader, "config": config, **typed.flattened(self._model_config, "model")}

    def __call__(self, params: Mapping[str, Any] | None = None) -> tf.data.Dataset:
        params = params or {}
        config, reader = self.typed_blocks()
        detector = build_detector(self._model_config, is_training=False)
        source = inputs.InputPipeline(
            reader,
            detector.preprocess,
            detector.num_classes,
            is_training=self._is_training,
            augmentations=config.data_augmentation_options if isinstance(config, TrainConfig) else (),
            retain_original_images=config.retain_original_images,
            merge_equal_boxes=isinstance(config, TrainConfig) and config.merge_multiple_label_boxes,
            skip_bad_records=params.get("skip_bad_records", False),
            on_tpu=self._is_training and params.get("use_tpu", False),
        )
        return source.dataset(params.get("batch_size", config.batch_size))


def evaluation_of(input_fn: InputFn, name: str | None, max_retries: int) -> estimators.Evaluation:
    """With our own `input_fn`, a change to the config makes an evaluated checkpoint count as new."""
    settings = input_fn.settings if isinstance(input_fn, _InputFn) else {}
    return estimators.Evaluation(input_fn, name=name, retries=max_retries, settings=settings)


def create_predict_input_fn(model_config: Any, predict_input_config: Any = None) -> InputFn:
    def input_fn(params: Any = None) -> tf.estimator.export.ServingInputReceiver:
        serialized = tf.placeholder(tf.string, [], name="tf_example")
        detector = build_detector(model_config, is_training=False)
        images, true_shapes = detector.preprocess(inputs.decode_example(serialized)[None])
        return tf.estimator.export.ServingInputReceiver(
            {"image": images, "true_image_shape": true_shapes}, {"serialized_example": serialized}
        )

    return input_fn


# `create_estimator_and_inputs` looks its parts up here, so that callers can replace them.
MODEL_BUILD_UTIL_MAP: dict[str, Callable[..., Any]] = {
    "get_configs_from_pipeline_file": pipeline.get_configs_from_pipeline_file,
    "create_pipeline_proto_from_configs": pipeline.create_pipeline_proto_from_configs,
    "merge_external_params_with_configs": pipeline.merge_external_params_with_configs,
    "create_train_input_fn": create_train_input_fn,
    "create_eval_input_fn": create_eval_input_fn,
    "create_predict_input_fn": create_predict_input_fn,
    "detection_model_fn_base": build_detector,
}


def create_model_fn(
    detection_model_fn: Callable[..., Detector],
    configs: Configs,
    hparams: Any = None,
    use_tpu: bool = False,
    postprocess_on_cpu: bool = False,
) -> Callable[..., Any]:
    """Returns a `model_fn`. Its spec is a TPUEstimatorSpec only with `use_tpu`, outside evaluation.

    Args:
        detection_model_fn: Called with `is_training` and `add_summaries`.
        configs: The blocks of a config, as protobuf messages.
        hparams: If its `load_pretrained` is false, the `fine_tune_checkpoint` is not read.
        use_tpu: Whether training and prediction run on a TPU.
        postprocess_on_cpu: When predicting on a TPU, runs NMS on its host.
    """
    load_pretrained = getattr(hparams, "load_pretrained", True)
    configs = {
        key: copy.deepcopy(list(value) if key == "eval_input_configs" else value)
        for key, value in configs.items()
    }

    def model_fn(features: Tensors, labels: Any, mode: str, params: Any = None, config: Any = None) -> Any:
        settings = Pipeline.of(configs, _UNUSED_BLOCKS[mode])
        build = ModelFn(detection_model_fn, settings, load_pretrained, use_tpu, postprocess_on_cpu)
        return build(features, labels, mode, config)

    return model_fn


def create_estimator_and_inputs(
    run_config: Any,
    hparams: Any = None,
    pipeline_config_path: str | None = None,
    config_override: str | None = None,
    train_steps: int | None = None,
    sample_1_of_n_eval_examples: int = 1,
    sample_1_of_n_eval_on_train_examples: int = 1,
    model_fn_creator: Callable[..., Any] = create_model_fn,
    use_tpu_estimator: bool = False,
    use_tpu: bool = False,
    num_shards: int = 1,
    params: Mapping[str, Any] | None = None,
    override_eval_num_epochs: bool = True,
    save_final_config: bool = False,
    postprocess_on_cpu: bool = False,
    export_to_tpu: bool | None = None,
    **kwargs: Any,
) -> dict[str, Any]:
    """Returns the `estimator`, its input functions and `train_steps`. docs/detection.md lists the keys.

    `config_override` is merged over the file. Then `hparams` and `kwargs`, such as `batch_size=8`, edit it.
    With `params={"skip_bad_records": True}`, the inputs go on past unreadable records.
    """
    parts = MODEL_BUILD_UTIL_MAP
    configs = parts["get_configs_from_pipeline_file"](pipeline_config_path, config_override=config_override)
    kwargs.update(train_steps=train_steps, eval_num_epochs=1 if override_eval_num_epochs else None)
    if sample_1_of_n_eval_examples >= 1:
        kwargs["sample_1_of_n_eval_examples"] = sample_1_of_n_eval_examples
    configs = parts["merge_external_params_with_configs"](configs, hparams, kwargs_dict=kwargs)
    model, train_config, eval_config = configs["model"], configs["train_config"], configs["eval_config"]
    if train_config.use_bfloat16 and not use_tpu:
        train_config.use_bfloat16 = False
    with pipeline.errors_in(str(pipeline_config_path)):
        settings = Pipeline.of(configs, _EVERY_BLOCK)  # Each mode judges its own blocks when it runs.
        if use_tpu:
            pipeline.check_fits_tpu(settings, num_shards)

    if hours := settings.train_config.keep_checkpoint_every_n_hours:
        run_config = run_config.replace(keep_checkpoint_every_n_hours=hours)
    detection_model_fn = functools.partial(parts["detection_model_fn_base"], model_config=model)
    model_fn = model_fn_creator(detection_model_fn, configs, hparams, use_tpu, postprocess_on_cpu)
    if use_tpu_estimator:
        estimator = tf.estimator.tpu.TPUEstimator(
            model_fn,
            config=run_config,
            params={**(params or {}), "use_tpu": use_tpu},  # TPUEstimator tells only the model_fn.
            use_tpu=use_tpu,
            train_batch_size=train_config.batch_size,
            eval_batch_size=num_shards if use_tpu else 1,
            eval_on_tpu=False,
            export_to_tpu=(params or {}).get("export_to_tpu", False)
            if export_to_tpu is None
            else export_to_tpu,
        )
    else:
        estimator = tf.estimator.Estimator(model_fn, config=run_config, params=params)
    if save_final_config and run_config.is_chief:
        save_config(configs, estimator.model_dir, str(pipeline_config_path))

    train_reader_once = copy.deepcopy(configs["train_input_config"])
    train_reader_once.sample_1_of_n_examples = sample_1_of_n_eval_on_train_examples
    if override_eval_num_epochs:
        train_reader_once.num_epochs = 1
    eval_input_fn = functools.partial(
        parts["create_eval_input_fn"], eval_config=eval_config, model_config=model
    )
    return {
        "estimator": estimator,
        "train_input_fn": parts["create_train_input_fn"](
            train_config=train_config, train_input_config=configs["train_input_config"], model_config=model
        ),
        "eval_input_fns": [
            eval_input_fn(eval_input_config=reader) for reader in configs["eval_input_configs"]
        ],
        "eval_input_names": [reader.name for reader in configs["eval_input_configs"]],
        "eval_on_train_input_fn": eval_input_fn(eval_input_config=train_reader_once),
        "predict_input_fn": parts["create_predict_input_fn"](
            model_config=model, predict_input_config=configs.get("eval_input_config")
        ),
        "train_steps": train_config.num_steps or None,
    }


def save_config(configs: Configs, model_dir: str, source: str) -> None:
    """Never writes over `source`, and keeps a copy of any other config that a person laid out."""
    path = os.path.join(model_dir, pipeline.FILE_NAME)
    if os.path.realpath(path) != os.path.realpath(os.path.expanduser(source)):
        with files.output_directory(model_dir, "model_dir"):
            if files.gfile.exists(path) and not pipeline.is_generated(path):
                copies = (f"{path}.{number}" for number in itertools.count(1))
                kept = next(name for name in copies if not files.gfile.exists(name))
                files.write_atomically(kept, files.read_bytes(path))
                log.warning("%s now holds this run's config. What it held is in %s.", path, kept)
            files.write_atomically(path, pipeline.to_text(configs).encode())


def create_train_and_eval_specs(
    train_input_fn: InputFn,
    eval_input_fns: Sequence[InputFn],
    eval_on_train_input_fn: InputFn,
    predict_input_fn: InputFn,
    train_steps: int | None,
    eval_on_train_data: bool = False,
    final_exporter_name: str = "Servo",
    eval_spec_names: Sequence[str] | None = None,
) -> tuple[tf.estimator.TrainSpec, list[tf.estimator.EvalSpec]]:
    """Returns the specs for `tf.estimator.train_and_evaluate`. Each eval input has a final exporter."""
    names = (
        [str(index) for index in range(len(eval_input_fns))] if eval_spec_names is None else eval_spec_names
    )
    for input_fn in eval_input_fns:
        if isinstance(input_fn, _InputFn):
            input_fn.typed_blocks()  # A mistake there must not wait for the first evaluation.
    eval_specs = []
    for index, (name, input_fn) in enumerate(zip(names, eval_input_fns, strict=False)):
        exporter_name = f"{final_exporter_name}_{name}" if index else final_exporter_name
        exporter = tf.estimator.FinalExporter(exporter_name, predict_input_fn)
        eval_specs.append(tf.estimator.EvalSpec(input_fn, steps=None, name=name, exporters=exporter))
    if eval_on_train_data:
        eval_specs.append(tf.estimator.EvalSpec(eval_on_train_input_fn, steps=None, name="eval_on_train"))
    return tf.estimator.TrainSpec(train_input_fn, max_steps=train_steps), eval_specs


def continuous_eval_generator(
    estimator: Any,
    model_dir: str,
    input_fn: InputFn,
    train_steps: int | None,
    name: str,
    max_retries: int = 0,
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields (step, metrics) for each new checkpoint in `model_dir`, up to `train_steps`.

    It skips checkpoints that the estimator's directory already has these results for.
    """
    evaluations = [evaluation_of(input_fn, name, max_retries)]
    for line in continuous_evaluation.continuous_results(
        estimator, evaluations, train_steps, None, _MIN_EVAL_INTERVAL_SECS, model_dir
    ):
        yield (
            line["global_step"],
            {key: value for key, value in line.items() if key not in ("name", "fingerprint")},
        )


def continuous_eval(
    estimator: Any,
    model_dir: str,
    input_fn: InputFn,
    train_steps: int | None,
    name: str,
    max_retries: int = 0,
) -> None:
    """Runs `continuous_eval_generator` to its end."""
    for _ in continuous_eval_generator(estimator, model_dir, input_fn, train_steps, name, max_retries):
        pass


def unstack_batch(tensor_dict: Tensors, unpad_groundtruth_tensors: bool = True) -> dict[str, list[tf.Tensor]]:
    """Splits each tensor into one for each image, by default without the rows that are padding."""
    unstacked = {key: tf.unstack(tensor) for key, tensor in tensor_dict.items()}
    if unpad_groundtruth_tensors:
        if "num_groundtruth_boxes" not in unstacked:
            raise ValueError(
                f"Unpadding needs the key num_groundtruth_boxes. There are: {', '.join(unstacked)}."
            )
        for key in _LABELS_WITH_A_ROW_FOR_EACH_BOX & unstacked.keys():
            pairs = zip(unstacked[key], unstacked["num_groundtruth_boxes"], strict=True)
            unstacked[key] = [rows[:count] for rows, count in pairs]
    return unstacked
