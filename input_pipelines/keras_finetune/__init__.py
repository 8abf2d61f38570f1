"""The inputs of Keras fine-tuning, under the original's names.

Each function returns batches of (images in [0, 1], one-hot labels). `image_size` is (height, width,
channels). `file_pattern` is taken within `dataset_dir`, whose own name is never a pattern.
"""

from collections.abc import Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.errors import UsageError
from input_pipelines.images.splits import PHASES, TRAIN, VALIDATION
from input_pipelines.keras_finetune import sources
from input_pipelines.keras_finetune.batches import Reader, serving_input_fn
from input_pipelines.tfrecord.records import Dataset
from params import keras_config

__all__ = ["get_Mura", "get_tfrecord", "input_fn", "serving_input_fn"]


def input_fn(
    mode: str,
    file_pattern: str | None,
    image_size: Sequence[int],
    names_to_labels: Any,
    num_classes: int,
    batch_size: int,
    num_epochs: int | None,
    shuffle_buffer_size: int,
    *,
    dataset_dir: str = "",
) -> Dataset:
    """Reads the training split in TRAIN mode, and otherwise each validation example once."""
    is_training = mode == tf.estimator.ModeKeys.TRAIN
    return get_Mura(
        "train" if is_training else "valid",
        file_pattern,
        image_size,
        names_to_labels,
        num_classes,
        batch_size,
        num_epochs,
        shuffle_buffer_size,
        is_training,
        dataset_dir=dataset_dir,
    )


def get_Mura(
    phase_name: str,
    file_pattern: str | None,
    image_size: Sequence[int],
    names_to_labels: Any,
    num_classes: int,
    batch_size: int = 32,
    num_epochs: int | None = -1,
    shuffle_buffer_size: int = 1024,
    is_training: bool = False,
    *,
    dataset_dir: str = "",
) -> Dataset:
    """Reads one split. In training, image files repeat `num_epochs` times, and TFRecords for ever."""
    split = TRAIN if phase_name == TRAIN else VALIDATION
    if phase_name not in PHASES[split]:
        raise UsageError(f"phase_name is {phase_name!r}; it must be train, valid or eval.")
    names = None if names_to_labels is None else keras_config.class_indices(names_to_labels)
    data = sources.find(dataset_dir, file_pattern, names, num_classes, splits=[split])
    reader = Reader(image_size, num_classes, batch_size, shuffle_buffer_size)
    return reader.batches(data.splits[split], is_training, num_epochs)


get_tfrecord = get_Mura  # The pattern tells which kind of files it names.
