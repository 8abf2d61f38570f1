"""Joins Inception's model to its inputs, and hands both to the shared loops."""

import functools
import math
import os
from collections.abc import Iterator, Mapping
from typing import Any

import tensorflow.compat.v1 as tf

import estimators
from bin.common import device_flags, modes, predictions
from bin.programs import inception_settings
from bin.programs.inception_settings import Resolved
from estimators import Device, checkpoints, files
from estimators.console import printable
from input_pipelines import imagenet
from input_pipelines.images import image_files
from input_pipelines.tfrecord import shards
from model_fns.inception_v4 import inception_model_fn
from params.inception import IMAGENET_EVAL_IMAGES, InceptionParams

_PREDICT_BATCH_SIZE = 16


def run(given: Mapping[str, Any], device: Device) -> None:
    """Runs the mode that the flags in `given` ask for, then the export."""
    flags = InceptionParams(**given)
    if flags.export_dir:
        files.check_can_create(flags.export_dir, "export_dir")
    checkpoint_path = _checkpoint_to_start_from(flags)
    run_dir = (os.path.dirname(checkpoint_path) or ".") if checkpoint_path else str(flags.model_dir)
    if flags.mode == "eval":
        files.check_can_create(flags.model_dir or run_dir, "model_dir")
    resolved = inception_settings.resolve(given, device, run_dir, checkpoint_path)
    estimator = make_estimator(resolved.settings, device, flags.model_dir or run_dir)

    if flags.mode == "predict":
        _predict(estimator, resolved, checkpoint_path)
    elif flags.mode == "eval":
        last_step, was_named = resolved.settings.train_steps, bool(flags.checkpoint_path)
        modes.evaluate(estimator, _evaluation(resolved), flags, last_step, checkpoint_path, was_named)
    elif flags.mode != "export":
        _train(estimator, resolved, device)
    if flags.export_dir and estimator.config.is_chief and not flags.check_tpu:
        _export(estimator, resolved, flags.export_dir)


def make_estimator(settings: InceptionParams, device: Device, model_dir: str) -> Any:
    config = device.run_config(
        model_dir=model_dir,
        tf_random_seed=settings.random_seed,
        save_checkpoints_secs=settings.save_checkpoints_secs,
        save_summary_steps=settings.save_summary_steps,
        session_config=tf.ConfigProto(
            allow_soft_placement=True, log_device_placement=settings.log_device_placement
        ),
        tpu_config=tf.estimator.tpu.TPUConfig(
            iterations_per_loop=settings.iterations,
            num_shards=settings.num_shards,
            per_host_input_for_training=settings.per_host_input_for_training,
        ),
    )
    return tf.estimator.tpu.TPUEstimator(
        inception_model_fn,
        config=config,
        params=vars(settings).copy(),
        use_tpu=device.use_tpu,
        train_batch_size=settings.train_batch_size,
        eval_batch_size=settings.eval_batch_size,
        predict_batch_size=_PREDICT_BATCH_SIZE,
        batch_axis=settings.batch_axis,
        export_to_tpu=False,
    )


def _checkpoint_to_start_from(flags: InceptionParams) -> str | None:
    if flags.checkpoint_path:
        return checkpoints.resolve(flags.checkpoint_path, "checkpoint_path").path
    if flags.mode == "eval" and not flags.run_once and flags.use_data == "real":
        shards.find(str(flags.data_dir), "validation")  # Before the wait.
    path = modes.checkpoint_to_start_from(str(flags.model_dir), flags.mode, flags)
    if flags.warm_start_from and not path:
        checkpoints.resolve(flags.warm_start_from, "warm_start_from")
    return path


def _train(estimator: Any, resolved: Resolved, device: Device) -> None:
    settings = resolved.settings
    pipeline = imagenet.InputPipeline(is_training=True, data_dir=settings.data_dir)
    pipeline.check(resolved.params)
    training = estimators.Training(
        pipeline.input_fn,
        settings.train_steps,
        warm_start=estimators.WarmStart(settings.warm_start_from) if settings.warm_start_from else None,
        settings=resolved.to_save,
        fixed_settings=inception_settings.FIXED,
    )
    evaluations = [] if settings.mode == "train" else [_evaluation(resolved)]
    device_flags.train(estimator, device, settings, training, evaluations, settings.train_steps_per_eval)


def _evaluation(resolved: Resolved) -> estimators.Evaluation:
    settings = resolved.settings
    pipeline = imagenet.InputPipeline(is_training=False, data_dir=settings.data_dir)
    pipeline.check(resolved.params)
    decisive = {name: getattr(settings, name) for name in inception_settings.DECIDE_THE_SCORES}
    if not settings.use_tpu:
        return estimators.Evaluation(pipeline.input_fn, settings=decisive)
    size = settings.eval_total_size or (
        shards.count(pipeline.shards) if settings.use_data == "real" else IMAGENET_EVAL_IMAGES
    )
    steps = math.ceil(size / settings.eval_batch_size)
    return estimators.Evaluation(pipeline.input_fn, steps, settings=decisive)


def _predict(estimator: Any, resolved: Resolved, checkpoint_path: str | None) -> None:
    settings = resolved.settings
    paths = image_files.readable(image_files.expand(settings.images), settings.skip_bad_records)

    def encoded_images() -> Iterator[bytes]:
        return (image_files.read_jpeg(path).data for path in paths)

    input_fn = imagenet.encoded_images_input_fn(encoded_images)
    results = estimators.predict(estimator, input_fn, keys=["probabilities"], checkpoint_path=checkpoint_path)
    predictions.print_likeliest(paths, results, resolved.label_names(), settings.top_k)


def _export(estimator: Any, resolved: Resolved, export_dir: str) -> None:
    names = "".join(f"{printable(name or '(unused)')}\n" for name in resolved.label_names())
    estimators.export(
        estimator,
        export_dir,
        functools.partial(imagenet.image_serving_input_fn, resolved.params),
        checkpoint_path=resolved.settings.checkpoint_path,
        extra_files={"labels.txt": names} if resolved.class_names else None,
    )
