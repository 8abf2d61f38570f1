"""The order of a batch's axes on its way to a TPU."""

from collections.abc import Sequence

import tensorflow as tf


def tensor_transform_fn(data: tf.Tensor, perm: Sequence[int] | None) -> tf.Tensor:
    """Transposes `data`, unless `perm` is None or leaves it as it is.

    The host transposes a batch into the TPU's own layout, and the model transposes it back. The compiler
    drops the second transposition, so the TPU spends no time on layout.
    """
    if perm is None or list(perm) == sorted(perm):
        return data
    return tf.transpose(data, list(perm))
