"""`keras.backend` of Keras 2.2.4.

Its modules hold what has changed since. The functions that still compute the same are tf-keras's own.
"""

from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat.keras_legacy import tf_keras_source
from estimators.compat.keras_legacy.backend import ops, recurrence, session, tensors
from estimators.compat.keras_legacy.generic_utils import defined_in

_TF_KERAS = tf_keras_source.module("backend")
_UNCHANGED = """
    abs all any arange argmax argmin batch_flatten bias_add cast cast_to_floatx clip concatenate conv1d
    conv2d conv2d_transpose conv3d conv3d_transpose cos ctc_batch_cost ctc_label_dense_to_sparse cumprod
    cumsum depthwise_conv2d dtype elu epsilon equal exp expand_dims flatten floatx foldl foldr gather
    greater greater_equal hard_sigmoid identity image_data_format in_top_k is_sparse l2_normalize less
    less_equal local_conv1d local_conv2d log logsumexp map_fn max maximum mean min minimum ndim
    normalize_batch_in_training not_equal one_hot ones_like permute_dimensions pool2d pool3d pow prod relu
    repeat repeat_elements reshape resize_volumes reverse round separable_conv2d set_epsilon set_floatx
    set_image_data_format shape sign sin softmax softplus softsign spatial_2d_padding spatial_3d_padding
    sqrt square squeeze stack std stop_gradient sum tanh temporal_padding tile to_dense transpose var
    zeros_like
"""
_MEMBERS = {
    **{name: getattr(_TF_KERAS, name) for name in _UNCHANGED.split()},
    **{
        name: value
        for module in (ops, recurrence, session, tensors)
        for name, value in defined_in(module).items()
    },
    "name_scope": tf.name_scope,
    "sigmoid": tf.sigmoid,
}
__all__ = sorted(_MEMBERS)


def __getattr__(name: str) -> Any:
    if name in _MEMBERS:
        return _MEMBERS[name]
    if name in ("_SESSION", "_get_available_gpus", "_to_tensor"):  # Private, but programs use them.
        return getattr(tensors if name == "_to_tensor" else session, name)
    if name == "_BACKEND":
        return session.backend()
    raise AttributeError(f"module 'keras.backend' has no attribute {name!r}")
