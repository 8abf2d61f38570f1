"""Making variables, placeholders and random tensors, and asking about them."""

from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.training import moving_averages

_config = tf.keras.backend
_DIM_ORDERINGS = {"tf": "channels_last", "th": "channels_first"}


def normalize_data_format(value: str | None) -> str:
    data_format = _config.image_data_format() if value is None else value.lower()
    if data_format not in _DIM_ORDERINGS.values():
        raise ValueError(f"data_format must be 'channels_first' or 'channels_last', not {value!r}.")
    return data_format


def image_dim_ordering() -> str:
    return "th" if _config.image_data_format() == "channels_first" else "tf"


def set_image_dim_ordering(dim_ordering: str) -> None:
    if dim_ordering not in _DIM_ORDERINGS:
        raise ValueError(f"dim_ordering must be 'tf' or 'th', not {dim_ordering!r}.")
    _config.set_image_data_format(_DIM_ORDERINGS[dim_ordering])


def _to_tensor(x: Any, dtype: Any) -> Any:
    return tf.convert_to_tensor(x, dtype)


def _with_shape(tensor: Any, shape: Any) -> Any:
    tensor._keras_shape, tensor._uses_learning_phase = shape, False
    return tensor


def variable(value: Any, dtype: Any = None, name: str | None = None, constraint: Any = None) -> Any:
    if hasattr(value, "tocoo"):
        matrix = value.tocoo()
        sparse = tf.SparseTensor(np.stack([matrix.row, matrix.col], axis=1), matrix.data, matrix.shape)
        return _with_shape(sparse, matrix.shape)
    result = tf.Variable(
        value, dtype=tf.as_dtype(dtype or _config.floatx()), name=name, constraint=constraint
    )
    return _with_shape(result, int_shape(result))


def constant(value: Any, dtype: Any = None, shape: Any = None, name: str | None = None) -> Any:
    return tf.constant(value, dtype or _config.floatx(), shape, name)


def placeholder(
    shape: Any = None,
    ndim: int | None = None,
    dtype: Any = None,
    sparse: bool = False,
    name: str | None = None,
) -> Any:
    if ndim and not shape:
        shape = (None,) * ndim
    make = tf.sparse_placeholder if sparse else tf.placeholder
    return _with_shape(make(dtype or _config.floatx(), shape, name), shape)


def _variable_if_static(value: Any, name: str | None) -> Any:
    return variable(value, value.dtype, name) if all(value.shape.as_list()) else value


def zeros(shape: Any, dtype: Any = None, name: str | None = None) -> Any:
    return _variable_if_static(tf.zeros(shape, dtype or _config.floatx(), name), name)


def ones(shape: Any, dtype: Any = None, name: str | None = None) -> Any:
    return _variable_if_static(tf.ones(shape, dtype or _config.floatx(), name), name)


def eye(size: Any, dtype: Any = None, name: str | None = None) -> Any:
    return variable(tf.eye(size, dtype=dtype or _config.floatx()), dtype, name)


def is_tensor(x: Any) -> bool:
    return tf.is_tensor(x)


def is_keras_tensor(x: Any) -> bool:
    """Whether a tensor came from `Input` or from a layer."""
    if not is_tensor(x):
        raise ValueError(f"Expected a symbolic tensor, but got a value of type {type(x).__name__}.")
    return hasattr(x, "_keras_history")


def is_placeholder(x: Any) -> bool:
    return getattr(getattr(x, "op", None), "type", None) == "Placeholder"


def int_shape(x: Any) -> Any:
    """Returns the shape that a layer declared for the tensor, or else the one that TensorFlow inferred."""
    if hasattr(x, "_keras_shape"):
        return x._keras_shape
    return None if x.get_shape().rank is None else tuple(x.get_shape().as_list())


get_variable_shape = int_shape


def count_params(x: Any) -> int:
    return int(np.prod(int_shape(x)))


def update(x: Any, new_x: Any) -> Any:
    return tf.assign(x, new_x)


def update_add(x: Any, increment: Any) -> Any:
    return tf.assign_add(x, increment)


def update_sub(x: Any, decrement: Any) -> Any:
    return tf.assign_sub(x, decrement)


def moving_average_update(x: Any, value: Any, momentum: float) -> Any:
    """Updates a debiased average: after its first step it equals `value`, whatever `x` held."""
    return moving_averages.assign_moving_average(x, value, momentum, zero_debias=True)


def _seed(seed: int | None, limit: int = 10**7) -> int:
    """Draws from NumPy just as Keras did, so that `np.random.seed` gives the weights that it gave then."""
    return np.random.randint(limit) if seed is None else seed


def random_normal(shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None) -> Any:
    return tf.random_normal(shape, mean, stddev, dtype or _config.floatx(), _seed(seed))


def truncated_normal(
    shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Any:
    return tf.truncated_normal(shape, mean, stddev, dtype or _config.floatx(), _seed(seed))


def random_uniform(
    shape: Any, minval: Any = 0.0, maxval: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Any:
    return tf.random_uniform(shape, minval, maxval, dtype or _config.floatx(), _seed(seed))


def random_binomial(shape: Any, p: Any = 0.0, dtype: Any = None, seed: Any = None) -> Any:
    draws = random_uniform(shape, dtype=dtype, seed=seed)
    return tf.cast(draws <= p, draws.dtype)


def random_uniform_variable(
    shape: Any, low: float, high: float, dtype: Any = None, name: str | None = None, seed: Any = None
) -> Any:
    return variable(random_uniform(shape, low, high, dtype, _seed(seed, 10**9)), dtype, name)


def random_normal_variable(
    shape: Any, mean: float, scale: float, dtype: Any = None, name: str | None = None, seed: Any = None
) -> Any:
    return variable(random_normal(shape, mean, scale, dtype, _seed(seed, 10**9)), dtype, name)


def dropout(x: Any, level: Any, noise_shape: Any = None, seed: Any = None) -> Any:
    return tf.nn.dropout(x * 1.0, rate=level, noise_shape=noise_shape, seed=_seed(seed))
