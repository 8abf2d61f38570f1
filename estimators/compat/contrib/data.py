"""`tf.contrib.data`'s transformations that became arguments of others."""

from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

Transformation = Callable[[tf.data.Dataset], tf.data.Dataset]


def batch_and_drop_remainder(batch_size: Any) -> Transformation:
    return lambda dataset: dataset.batch(batch_size, drop_remainder=True)


def padded_batch_and_drop_remainder(
    batch_size: Any, padded_shapes: Any, padding_values: Any = None
) -> Transformation:
    return lambda dataset: dataset.padded_batch(
        batch_size, padded_shapes, padding_values, drop_remainder=True
    )


def sloppy_interleave(
    map_func: Callable[..., Any], cycle_length: int, block_length: int = 1
) -> Transformation:
    return tf.data.experimental.parallel_interleave(map_func, cycle_length, block_length, sloppy=True)


def sliding_window_batch(
    window_size: Any, stride: Any = None, window_shift: Any = None, window_stride: Any = 1
) -> Transformation:
    """Batches each full window. `stride` is the older name of `window_shift`."""
    if stride is not None and window_shift is not None:
        raise ValueError("Pass either stride or window_shift, not both.")
    shift = next(value for value in (stride, window_shift, 1) if value is not None)

    def as_batch(*parts: Any) -> tf.data.Dataset:
        return tf.data.Dataset.zip(parts[0] if len(parts) == 1 else parts).batch(
            window_size, drop_remainder=True
        )

    return lambda dataset: dataset.window(window_size, shift, window_stride, drop_remainder=True).flat_map(
        as_batch
    )
