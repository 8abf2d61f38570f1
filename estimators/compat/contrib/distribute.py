"""`tf.contrib.distribute`'s strategies, which took a number of GPUs where today's take devices."""

from collections.abc import Sequence
from typing import Any

import tensorflow.compat.v1 as tf


def MirroredStrategy(
    devices: Sequence[str] | None = None,
    num_gpus: int | None = None,
    num_gpus_per_worker: int | None = None,
    cross_device_ops: Any = None,
    auto_shard_dataset: bool = False,
    cross_tower_ops: Any = None,
) -> tf.distribute.Strategy:
    """By default every GPU, or the CPU if there is none. Under Estimator, the batch is each replica's."""
    if auto_shard_dataset:
        raise ValueError("auto_shard_dataset is not supported. Shard by `input_context` in the input_fn.")
    if sum(choice is not None for choice in (devices, num_gpus, num_gpus_per_worker)) > 1:
        raise ValueError("Give only one of devices, num_gpus and num_gpus_per_worker.")
    count = num_gpus_per_worker if num_gpus is None else num_gpus
    if count is not None:
        devices = [f"/device:GPU:{number}" for number in range(count)] or ["/device:CPU:0"]
    return tf.distribute.MirroredStrategy(devices, cross_device_ops or cross_tower_ops)


def CollectiveAllReduceStrategy(
    num_gpus_per_worker: int = 0, communication: Any = None
) -> tf.distribute.Strategy:
    _require_every_gpu(num_gpus_per_worker)
    automatic = tf.distribute.experimental.CollectiveCommunication.AUTO
    return tf.distribute.experimental.MultiWorkerMirroredStrategy(communication or automatic)


def ParameterServerStrategy(num_gpus_per_worker: int = 0) -> tf.distribute.Strategy:
    _require_every_gpu(num_gpus_per_worker)
    return tf.distribute.experimental.ParameterServerStrategy()


def _require_every_gpu(count: int) -> None:
    visible = len(tf.config.get_visible_devices("GPU"))
    if count != visible:
        raise ValueError(
            f"num_gpus_per_worker is {count}, but this strategy uses all {visible} visible GPUs. "
            "Choose them with CUDA_VISIBLE_DEVICES."
        )
