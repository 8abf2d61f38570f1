"""Gives 3-D convolutions and poolings with SAME padding TensorFlow 1.15's results when strides skip inputs.

Where the windows end before the input does, SAME needs no padding. TensorFlow's CPU kernels take that for a
negative padding, and silently shift every window. Cutting the unused end off the input avoids it.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.ops import gen_nn_ops

from estimators.compat import patches

_WHY = "On a CPU, 3-D convolutions and poolings with SAME padding shift their windows if strides skip inputs."
_RANK = 5


def repair() -> None:
    for name in ("conv3d", "avg_pool3d", "max_pool3d"):
        patches.replace(
            gen_nn_ops, name, _on_used_part(getattr(gen_nn_ops, name)), group="required", reason=_WHY
        )


def _on_used_part(op: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
    signature = inspect.signature(op)

    @functools.wraps(op)
    def call(*args: Any, **kwargs: Any) -> tf.Tensor:
        given = signature.bind(*args, **kwargs).arguments
        if (
            given["padding"] in ("SAME", b"SAME")
            and len(given["strides"]) == _RANK
            and max(given["strides"]) > 2
        ):
            given["input"] = _used_part(given)
        return op(**given)

    return call


def _used_part(given: Mapping[str, Any]) -> Any:
    first = 2 if given.get("data_format") in ("NCDHW", b"NCDHW") else 1
    strides, dilations = given["strides"], given.get("dilations") or [1] * _RANK
    if "ksize" in given:
        taps = given["ksize"][first : first + 3]
    else:
        taps = tf.convert_to_tensor(given["filter"]).shape.with_rank(_RANK).as_list()[:3]
    spans = {axis: (tap - 1) * dilations[axis] + 1 for axis, tap in enumerate(taps, first) if tap}
    skipping = {axis: span for axis, span in spans.items() if strides[axis] >= span + 2}
    if not skipping:
        return given["input"]
    images, window = tf.convert_to_tensor(given["input"]), [slice(None)] * _RANK
    for axis, span in skipping.items():
        size = images.shape.with_rank(_RANK).as_list()[axis] or tf.shape(images)[axis]
        window[axis] = slice((size - 1) // strides[axis] * strides[axis] + span)
    return images[tuple(window)]
