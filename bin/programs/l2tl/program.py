"""Joins L2TL's models to their inputs, and hands both to the shared loops."""

import math
import os
from collections.abc import Mapping
from typing import Any

import tensorflow.compat.v1 as tf

import estimators
from bin.common import device_flags, modes
from bin.programs.l2tl import class_weights, resolving, warm_starting
from bin.programs.l2tl.resolving import Resolved
from estimators import Device, UsageError, checkpoints, files
from input_pipelines.l2tl import inputs
from input_pipelines.tfrecord import shards
from model_fns import resnet_l2tl
from params import resnet_params
from params.l2tl import FinetuneParams, JointParams, SharedParams, settings_of


def run(cls: type[SharedParams], given: Mapping[str, Any], device: Device) -> None:
    flags = settings_of(cls, given)
    checkpoint_path = _checkpoint_to_start_from(flags)
    run_dir = (os.path.dirname(checkpoint_path) or ".") if checkpoint_path else None
    model_dir = str(flags.model_dir or run_dir)
    if flags.mode == "weights":
        print(class_weights.as_text(class_weights.write(str(checkpoint_path), model_dir)))
        return
    resolved = resolving.resolve(cls, given, device, run_dir)
    if flags.mode == "eval":
        _evaluate(resolved, device, model_dir, checkpoint_path)
    else:
        _train(resolved, device, model_dir, is_resuming=checkpoint_path is not None)


def _checkpoint_to_start_from(flags: SharedParams) -> str | None:
    if flags.ckpt_path:
        return checkpoints.resolve(flags.ckpt_path, "ckpt_path").path
    return modes.checkpoint_to_start_from(str(flags.model_dir), flags.mode, flags)


def _make_estimator(resolved: Resolved, device: Device, model_dir: str) -> Any:
    settings = resolved.settings
    config = device.run_config(
        model_dir=model_dir,
        master=settings.master or None,
        tf_random_seed=settings.random_seed,
        save_checkpoints_steps=settings.save_checkpoints_steps,
        keep_checkpoint_max=settings.keep_checkpoint_max,
        log_step_count_steps=settings.log_step_count_steps,
        tpu_config=tf.estimator.tpu.TPUConfig(
            # TPUEstimator divides log_step_count_steps by this, even where a run is one step.
            iterations_per_loop=settings.iterations_per_loop if device.use_tpu else 1,
            num_shards=settings.num_cores,
            # Each core gets batches of its own; a flattened one could not be cut up.
            per_host_input_for_training=tf.estimator.tpu.InputPipelineConfig.PER_HOST_V2,
        ),
    )
    return tf.estimator.tpu.TPUEstimator(
        resnet_l2tl.train_model_fn if isinstance(settings, JointParams) else resnet_l2tl.get_model_fn(config),
        config=config,
        params=resolved.params,
        use_tpu=device.use_tpu,
        train_batch_size=getattr(settings, resolving.batch_setting(type(settings))),
        eval_batch_size=settings.eval_batch_size,
        export_to_tpu=False,
    )


def _train(resolved: Resolved, device: Device, model_dir: str, is_resuming: bool) -> None:
    settings = resolved.settings
    warm_start = None if is_resuming else warm_starting.plan(resolved)
    input_fn = _training_input(resolved)
    evaluations = [] if settings.mode == "train" else [_evaluation(resolved)]
    estimator = _make_estimator(resolved, device, model_dir)
    training = estimators.Training(
        input_fn,
        settings.train_steps,
        hooks=[_ParamsFileHook(resolved.to_save, model_dir)] if estimator.config.is_chief else [],
        warm_start=warm_start,
        settings=resolved.to_save,
        fixed_settings=resolving.FIXED,
        save_in_background=settings.use_async_checkpointing,
    )
    device_flags.train(estimator, device, settings, training, evaluations, settings.steps_per_eval)
    if resolved.source and estimator.config.is_chief and not settings.check_tpu:
        class_weights.announce(checkpoints.resolve(model_dir, "model_dir").path, model_dir)


def _training_input(resolved: Resolved) -> inputs.InputFn:
    settings, source, target = resolved.settings, resolved.source, resolved.target
    classes, subset = settings.target_classes, settings.subset_example_per_class
    if isinstance(settings, FinetuneParams):
        return inputs.finetuning(target.split(settings.dataset_split, classes, settings, subset), settings)
    assert source
    assert isinstance(settings, JointParams)
    to_learn, to_reward = target.joint_split_names()
    return inputs.joint(
        source.split("train", settings.src_num_classes, settings),
        target.split(to_learn, classes, settings, subset),
        target.split(to_reward, classes, settings),
        settings,
    )


def _evaluate(resolved: Resolved, device: Device, model_dir: str, checkpoint_path: str | None) -> None:
    settings = resolved.settings
    files.check_can_create(model_dir, "model_dir")
    evaluation = _evaluation(resolved)
    estimator = _make_estimator(resolved, device, model_dir)
    was_named = bool(settings.ckpt_path)
    modes.evaluate(estimator, evaluation, settings, settings.train_steps, checkpoint_path, was_named)


def _evaluation(resolved: Resolved) -> estimators.Evaluation:
    settings, target = resolved.settings, resolved.target
    split_name = settings.eval_split or next(filter(target.has, ("test", "validation")), None)
    if split_name is None:
        raise UsageError(
            f"{target.folder} has no test-* or validation-* shards to score. "
            "Give --eval_split, or use --mode=train."
        )
    split = target.split(split_name, settings.target_classes, settings)
    steps = None
    if settings.use_tpu:
        size = shards.count(list(split.shards)) if split.shards else inputs.BLANK_EVAL_IMAGES
        steps = math.ceil(size / settings.eval_batch_size)
    # Anything but the usual score is recorded under a name, so that the two are never confused.
    name = "_".join(filter(None, (settings.eval_split, settings.cls_dense_name))) or None
    decisive = {key: value for key, value in resolved.params.items() if key in resolving.DECIDE_THE_SCORES}
    decisive.update(folder=target.folder, split=split_name)
    return estimators.Evaluation(inputs.evaluation(split, settings), steps, name, settings=decisive)


class _ParamsFileHook(tf.train.SessionRunHook):
    """Writes the original's `params.yaml`, once every check has passed."""

    def __init__(self, settings: Mapping[str, Any], model_dir: str) -> None:
        self._params = {name: settings[name] for name in resnet_params.DEFAULTS if name in settings}
        self._model_dir = model_dir

    def after_create_session(self, session: tf.Session, coord: Any) -> None:
        resnet_params.log_hparams_to_model_dir(self._params, self._model_dir)
