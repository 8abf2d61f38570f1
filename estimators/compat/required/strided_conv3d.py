"""Gives `conv3d` with SAME padding TensorFlow 1.15's results when its strides skip inputs.

Where the windows end before the input does, SAME needs no padding. TensorFlow's CPU kernel takes that for a
negative padding, and silently shifts every window. Cutting the unused end off the input avoids it.
"""

import functools
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.ops import gen_nn_ops

from estimators.compat import patches

_WHY = "On a CPU, `conv3d` with SAME padding shifts its windows if a stride exceeds the kernel by 2 or more."


def repair() -> None:
    convolve = gen_nn_ops.conv3d

    @functools.wraps(convolve)
    def convolve_used_part(
        input: Any,
        filter: Any,
        strides: Any,
        padding: Any,
        data_format: Any = "NDHWC",
        *args: Any,
        **kwargs: Any,
    ) -> tf.Tensor:
        if padding == "SAME" and len(strides) == 5 and max(strides) > 2:
            input = _used_part(input, filter, strides, first_axis=2 if data_format == "NCDHW" else 1)
        return convolve(input, filter, strides, padding, data_format, *args, **kwargs)

    patches.replace(gen_nn_ops, "conv3d", convolve_used_part, group="required", reason=_WHY)


def _used_part(images: Any, kernel: Any, strides: Any, first_axis: int) -> Any:
    taps = tf.convert_to_tensor(kernel).shape.with_rank(5).as_list()[:3]
    skipping = {
        axis: tap for axis, tap in enumerate(taps, first_axis) if tap is not None and strides[axis] >= tap + 2
    }
    if not skipping:
        return images
    images, window = tf.convert_to_tensor(images), [slice(None)] * 5
    for axis, tap in skipping.items():
        size = images.shape.with_rank(5).as_list()[axis] or tf.shape(images)[axis]
        window[axis] = slice((size - 1) // strides[axis] * strides[axis] + tap)
    return images[tuple(window)]
