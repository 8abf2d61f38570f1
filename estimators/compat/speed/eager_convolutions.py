"""Keeps eager code, which no session rewrites, off oneDNN's slow path for a batch of one."""

import functools
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.ops import gen_nn_ops

from estimators import tuning
from estimators.compat.speed.tuned_sessions import uses_onednn
from estimators.tuning import processor


def repair() -> None:
    convolve = gen_nn_ops.conv2d

    @functools.wraps(convolve)
    def convolve_in_twos(input: Any, filter: Any, *args: Any, **kwargs: Any) -> tf.Tensor:
        if not _would_crawl(input):
            return convolve(input, filter, *args, **kwargs)
        image = tf.convert_to_tensor(input, dtype_hint=filter.dtype if tf.is_tensor(filter) else None)
        return convolve(tf.concat([image, image], axis=0), filter, *args, **kwargs)[:1]

    gen_nn_ops.conv2d = convolve_in_twos


def _would_crawl(images: Any) -> bool:
    return (
        tuning.chosen.enabled
        and tf.executing_eagerly()
        and _batch_size(images) == 1
        and processor.lacks_avx512()
        and uses_onednn()
        and not tf.config.get_visible_devices("GPU")
    )


def _batch_size(images: Any) -> int | None:
    shape = tf.TensorShape(getattr(images, "shape", None))
    return shape.as_list()[0] if shape.rank == 4 else None
