"""The arithmetic that the recurrent cells and the decoders share."""

from typing import Any

import tensorflow.compat.v1 as tf


def size_of(tensor: tf.Tensor, axis: int) -> Any:
    """Returns the size of an axis: an int if it is known now, and otherwise a tensor."""
    return tf.dimension_value(tensor.shape[axis]) or tf.shape(tensor)[axis]


def depth_of(shape: Any) -> int:
    """Returns the last dimension of a shape, which decides the size of a variable."""
    depth = tf.dimension_value(tf.TensorShape(shape)[-1])
    if depth is None:
        raise ValueError(f"The inputs' last dimension must be known, but their shape is {shape}.")
    return depth


def require_rank(value: Any, name: str, *ranks: int, dtype: Any = None) -> tf.Tensor:
    """Returns `value` as a tensor, which must have one of the ranks."""
    tensor = tf.convert_to_tensor(value, dtype, name=name)
    if tensor.shape.rank not in ranks:
        wanted = " or ".join(map(str, ranks))
        raise ValueError(f"{name} must have rank {wanted}, but its shape is {tensor.shape}.")
    return tensor


class Linear:
    """A dense layer over one matrix or several, with a `kernel` and a `bias` in the current scope."""

    def __init__(
        self,
        args: Any,
        output_size: int,
        build_bias: bool,
        bias_initializer: Any = None,
        kernel_initializer: Any = None,
    ) -> None:
        parts = tf.nest.flatten(args)
        depth = sum(depth_of(part.shape.with_rank(2)) for part in parts)
        dtype = parts[0].dtype.base_dtype
        self._weights = tf.get_variable("kernel", [depth, output_size], dtype, kernel_initializer)
        self._biases = None
        if build_bias:
            with tf.variable_scope(tf.get_variable_scope()) as scope:
                scope.set_partitioner(None)
                initializer = tf.zeros_initializer() if bias_initializer is None else bias_initializer
                self._biases = tf.get_variable("bias", [output_size], dtype, initializer)

    def __call__(self, args: Any) -> tf.Tensor:
        product = tf.matmul(tf.concat(tf.nest.flatten(args), 1), self._weights)
        return product if self._biases is None else tf.nn.bias_add(product, self._biases)


def linear(
    args: Any, output_size: int, bias: bool, bias_initializer: Any = None, kernel_initializer: Any = None
) -> tf.Tensor:
    """Applies a `Linear` layer, whose variables it makes or reuses."""
    return Linear(args, output_size, bias, bias_initializer, kernel_initializer)(args)


def additive_scores(
    processed_query: tf.Tensor,
    keys: tf.Tensor,
    attention_v: Any,
    attention_g: Any = None,
    attention_b: Any = None,
) -> tf.Tensor:
    """Returns Bahdanau's scores [batch, time] of a query [batch, units] and keys [batch, time, units].

    With a gain `attention_g` and a bias `attention_b`, the vector `attention_v` is weight-normalized.
    """
    hidden = keys + tf.expand_dims(processed_query, 1)
    if attention_g is not None and attention_b is not None:
        attention_v = attention_g * attention_v * tf.rsqrt(tf.reduce_sum(tf.square(attention_v)))
        hidden += attention_b
    return tf.reduce_sum(attention_v * tf.tanh(hidden), 2)


def weighted_sum(weights: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """Sums values [batch, time, depth] over time, with weights [batch, time]."""
    return tf.squeeze(tf.matmul(tf.expand_dims(weights, 1), values), 1)
