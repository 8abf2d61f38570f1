"""Joins the Keras model to its inputs, and hands both to the shared loops."""

import dataclasses
import functools
import os
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

import estimators
from bin.common import device_flags, modes, predictions
from bin.programs import keras_settings
from bin.programs.keras_settings import Resolved
from estimators import Device, UsageError, checkpoints, files
from estimators.console import log, printable
from estimators.distributed import cluster
from input_pipelines.images import image_files
from input_pipelines.images.splits import TRAIN, VALIDATION
from input_pipelines.keras_finetune import sources
from input_pipelines.keras_finetune.batches import Reader, serving_input_fn
from model_fns import keras_finetune
from model_fns.keras_finetune import weight_files
from params.keras_finetune import FinetuneFlags

_SUMMARY_STEPS = 100


def run(flags: FinetuneFlags, keys: Mapping[str, Any]) -> None:
    """Runs the mode, then the exports. `keys` are the YAML file's settings."""
    _check_outputs(flags, keys)
    if flags.checkpoint_path:
        checkpoint: str | None = checkpoints.resolve(flags.checkpoint_path, "checkpoint_path").path
        run_dir = os.path.dirname(str(checkpoint)) or "."
    else:
        run_dir = flags.model_dir or f"train_{keys['model.name']}"
        if flags.mode.startswith("train"):
            files.check_can_create(run_dir, "model_dir")
        checkpoint = modes.checkpoint_to_start_from(run_dir, flags.mode, flags)
    resolved = keras_settings.resolve(flags, keys, run_dir if checkpoint else None)
    train = resolved.config.train
    reader = Reader(
        resolved.input_shape,
        resolved.num_classes,
        train.batch_size,
        train.shuffle_buffer_size,
        flags.skip_bad_records,
    )
    for split in resolved.splits.values():
        reader.check(split)
    # A checkpoint replaces the first weights, so they need not be fetched again.
    weights = None if checkpoint else resolved.config.model.weights
    estimator = make_estimator(resolved, weights, flags.model_dir or run_dir, flags.random_seed)

    if flags.mode == "predict":
        _predict(estimator, resolved, reader, flags, checkpoint)
    elif flags.mode == "eval":
        evaluation, was_named = _evaluation(resolved, reader), bool(flags.checkpoint_path)
        modes.evaluate(estimator, evaluation, flags, resolved.max_steps or None, checkpoint, was_named)
    elif flags.mode != "export":
        _train(estimator, resolved, reader, flags)
    if estimator.config.is_chief:
        _export(estimator, resolved, flags)


def make_estimator(resolved: Resolved, weights: str | None, model_dir: str, random_seed: int | None) -> Any:
    config = resolved.config
    run_config = Device().run_config(
        model_dir=model_dir,
        tf_random_seed=random_seed,
        save_checkpoints_steps=max(resolved.steps_per_epoch, 1),
        keep_checkpoint_max=config.train.num_epochs,
        save_summary_steps=min(max(resolved.steps_per_epoch, 1), _SUMMARY_STEPS),
    )
    if random_seed is not None:
        tf.keras.utils.set_random_seed(random_seed)
    rate, head = config.learning_rate, config.classification
    model = keras_finetune.assemble_gpus(
        _constructor(resolved, weights),
        keras_finetune.Classifier(resolved.num_classes, head.classification_layers, head.classification_type),
        config.train.optimizer_noun,
        keras_finetune.StaircaseDecay(rate.initial, max(resolved.decay_steps, 1), rate.decay_factor),
    )
    return keras_finetune.model_to_estimator(model, config=run_config)


def _constructor(resolved: Resolved, weights: str | None) -> keras_finetune.ModelConstructor:
    # Keras numbers unnamed layers throughout a process, and their names are the checkpoint's keys.
    tf.keras.backend.reset_uids()
    model = resolved.config.model
    return keras_finetune.ModelConstructor(
        model.name,
        resolved.input_shape,
        weights=weights,
        preprocess_input=model.preprocess_input,
        batch_norm_momentum=model.batch_norm_momentum,
    )


def _check_outputs(flags: FinetuneFlags, keys: Mapping[str, Any]) -> None:
    if flags.export_dir:
        files.check_can_create(flags.export_dir, "export_dir")
    if path := flags.save_backbone:
        files.check_can_create(os.path.dirname(path) or ".", "The folder of save_backbone")
        if files.gfile.isdir(path):
            raise UsageError(f"save_backbone is {path}, which is a directory. Give a file name.")
        if os.path.realpath(path) == os.path.realpath(keys.get("model.weights", "")):
            raise UsageError(f"save_backbone is {path}, the file of the first weights. Give another name.")


def _train(estimator: Any, resolved: Resolved, reader: Reader, flags: FinetuneFlags) -> None:
    config, rate = resolved.config, resolved.config.learning_rate
    log.info(
        "%d examples of %d classes: %d epochs of %d steps. The rate is %g, times %g every %d steps.",
        *(
            config.dataset.num_samples,
            resolved.num_classes,
            config.train.num_epochs,
            resolved.steps_per_epoch,
        ),
        *(rate.initial, rate.decay_factor, resolved.decay_steps),
    )
    own_reader = dataclasses.replace(reader, batch_size=cluster.share_of_batch(reader.batch_size))
    training = estimators.Training(
        lambda: own_reader.batches(resolved.splits[TRAIN], is_training=True),
        resolved.max_steps,
        batch_size=config.train.batch_size,
        settings=config.to_keys(),
    )
    evaluations = [_evaluation(resolved, reader)] if VALIDATION in resolved.splits else []
    device_flags.train(estimator, Device(), flags, training, evaluations, resolved.steps_per_epoch)


def _evaluation(resolved: Resolved, reader: Reader) -> estimators.Evaluation:
    split = resolved.splits[VALIDATION]
    return estimators.Evaluation(
        lambda: reader.batches(split, is_training=False), settings={"data": sources.digest(split)}
    )


def _predict(
    estimator: Any, resolved: Resolved, reader: Reader, flags: FinetuneFlags, checkpoint: str | None
) -> None:
    paths = image_files.readable(image_files.expand(flags.images), flags.skip_bad_records)
    results = estimators.predict(estimator, lambda: reader.images(paths), checkpoint_path=checkpoint)
    predictions.print_likeliest(paths, results, resolved.label_names(), flags.top_k)


def _export(estimator: Any, resolved: Resolved, flags: FinetuneFlags) -> None:
    if flags.export_dir:
        estimators.export(
            estimator,
            flags.export_dir,
            functools.partial(serving_input_fn, resolved.input_shape),
            checkpoint_path=flags.checkpoint_path,
            extra_files={"labels.txt": "".join(f"{printable(name)}\n" for name in resolved.label_names())},
        )
    if flags.save_backbone:
        constructor = _constructor(resolved, weights=flags.checkpoint_path or estimator.model_dir)
        constructor.construct()
        weight_files.save(constructor.backbone, flags.save_backbone)
        log.info("Saved the backbone to %s", flags.save_backbone)
