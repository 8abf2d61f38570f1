"""Inception's default sizes: the classes and the epoch from the shards, the batches from memory."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from estimators import Device, devices
from estimators.console import log
from input_pipelines.tfrecord import imagenet_records, shards
from params.common import TRAINING
from params.inception import IMAGENET_TRAIN_IMAGES, InceptionParams

# Peak memory on a CPU, rounded up: the weights and their slots, and a step's part for each input pixel.
# They also serve as the estimate for a GPU.
_BASE_BYTES = 2.5e9
_BYTES_PER_PIXEL = {"train_batch_size": 2200, "eval_batch_size": 400}
_USABLE_FRACTION_OF_MEMORY = 0.6
_USABLE_FRACTION_OF_GPU_MEMORY = 0.9


def surveyed(data_dir: str) -> dict[str, Any]:
    """Reads `num_train_images` and `num_classes` off shards that have no `dataset.json`."""
    survey = imagenet_records.survey(shards.find(data_dir, "train"))
    if not survey.is_exact and math.isclose(survey.count, IMAGENET_TRAIN_IMAGES, rel_tol=0.05):
        log.info("That looks like ImageNet, so the defaults of num_train_images and num_classes stand.")
        return {}
    found = {"num_train_images": max(survey.count, 1), "num_classes": max(survey.highest_label + 1, 2)}
    listed = ", ".join(f"{name}={value}" for name, value in found.items())
    if survey.is_exact:
        log.info("The shards give %s.", listed)
    else:
        log.warning("Estimated from a sample: %s. Pass those flags if you know better.", listed)
    return found


def with_fitting_batches(
    settings: InceptionParams, given: Mapping[str, Any], device: Device
) -> InceptionParams:
    """Halves the default batches, which were sized for a TPU, until they fit in memory."""
    if device.use_tpu:
        return settings
    replicas = 1
    if gpus := devices.gpu_memory_bytes()[: settings.num_replicas]:
        # Training and evaluation take turns with one pool of memory. Only training is split between GPUs.
        memory, replicas = min(gpus), len(gpus)
        spare = memory * _USABLE_FRACTION_OF_GPU_MEMORY - _BASE_BYTES
    else:
        # Training and evaluation hold their memory side by side, so each gets half.
        memory = device.memory_bytes() or 0
        spare = (memory * _USABLE_FRACTION_OF_MEMORY - _BASE_BYTES) / 2
    sizes: dict[str, Any] = {}
    for name, bytes_per_pixel in _BYTES_PER_PIXEL.items():
        parts = replicas if name == "train_batch_size" else 1
        size = fitting = getattr(settings, name) // parts
        while fitting > 2 and fitting * settings.width * settings.height * bytes_per_pixel > spare:
            fitting //= 2
        if name not in given and fitting != size:
            sizes[name] = fitting * parts
    if "train_batch_size" in sizes and settings.mode in TRAINING:
        log.warning(
            "A batch of %d would not fit in %.0f GB of memory; using %d. --train_batch_size overrides that.",
            settings.train_batch_size,
            memory / 1e9,
            sizes["train_batch_size"],
        )
    return dataclasses.replace(settings, **sizes)
