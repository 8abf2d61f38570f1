"""The `input_fn`s of the L2TL commands."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from estimators.distributed import tpu_hosts
from input_pipelines.l2tl import preprocessing, streams
from input_pipelines.l2tl.streams import Preprocessing, Split
from input_pipelines.tfrecord.records import Dataset
from params.l2tl import JointParams, SharedParams

InputFn = Callable[[Mapping[str, Any]], Dataset]

BLANK_EVAL_IMAGES = 1024
_PADDING_LABEL = -1
_MAX_BYTES_IN_MEMORY = 512 << 20
_LEAST_RECORD_BYTES = 500  # A JPEG's headers and the record's other features.


def joint(source: Split, target_train: Split, target_valid: Split, settings: JointParams) -> InputFn:
    """Returns an input_fn of three endless streams, keyed alike in the features and the labels."""
    splits = {
        "src": (source, settings.train_batch_size_multiplier),
        "finetune": (target_train, settings.target_train_batch_multiplier),
        "target": (target_valid, settings.target_batch_multiplier),
    }

    def regroup(batch: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        return {key: batch[key][0] for key in splits}, {key: batch[key][1] for key in splits}

    def input_fn(params: Mapping[str, Any]) -> Dataset:
        batches = {
            key: _batches(_for_training(split, settings), multiplier * params["batch_size"], settings)
            for key, (split, multiplier) in splits.items()
        }
        return Dataset.zip(batches).map(regroup)

    return input_fn


def finetuning(split: Split, settings: SharedParams) -> InputFn:
    def input_fn(params: Mapping[str, Any]) -> Dataset:
        batches = _batches(_for_training(split, settings), params["batch_size"], settings)
        return _keyed(batches, settings)

    return input_fn


def evaluation(split: Split, settings: SharedParams) -> InputFn:
    """Returns an input_fn of each example once. On a TPU, whose shapes are static, padding follows."""

    def input_fn(params: Mapping[str, Any]) -> Dataset:
        if split.shards:
            examples = split.once(_preprocessing(settings, is_training=False))
        else:
            examples = streams.blank(settings.image_shape).take(BLANK_EVAL_IMAGES)
        if settings.use_tpu:
            padding = streams.blank(settings.image_shape, _PADDING_LABEL)
            examples = tpu_hosts.padded_share(examples, padding, params)
        return _keyed(_batches(examples, params["batch_size"], settings, bool(settings.use_tpu)), settings)

    return input_fn


def _for_training(split: Split, settings: SharedParams) -> Dataset:
    if not split.shards:
        return streams.blank(settings.image_shape)
    preprocess = _preprocessing(settings, is_training=True)
    # The small network takes less time over an image than reading it does.
    most_images = sum(shard.size for shard in split.shards) / _LEAST_RECORD_BYTES
    if settings.is_small and most_images * 4 * settings.image_size**2 <= _MAX_BYTES_IN_MEMORY:
        return split.endless_from_memory(preprocess)
    return split.endless(preprocess)


def _preprocessing(settings: SharedParams, is_training: bool) -> Preprocessing:
    if settings.is_small:
        return functools.partial(preprocessing.small, size=settings.image_size, padded_side=settings.src_hw)
    crop = preprocessing.resnet_for_training if is_training else preprocessing.resnet_for_evaluation
    return functools.partial(crop, size=settings.image_size)


def _batches(examples: Dataset, size: int, settings: SharedParams, drop_remainder: bool = True) -> Dataset:
    return streams.batches(examples, size, settings.uses_bfloat16, settings.transpose_input, drop_remainder)


def _keyed(batches: Dataset, settings: SharedParams) -> Dataset:
    feature, label = ("target", "target") if isinstance(settings, JointParams) else ("feature", "label")
    return batches.map(lambda images, labels: ({feature: images}, {label: labels}))
