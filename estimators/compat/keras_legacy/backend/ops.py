"""The backend's computations that later releases of Keras changed or dropped."""

from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat.keras_legacy.backend import session, tensors

_K = tf.keras.backend


def dot(x: Any, y: Any) -> Any:
    """Multiplies over the last axis of `x` and the last but one of `y`."""
    if isinstance(x, tf.SparseTensor):
        return tf.sparse_tensor_dense_matmul(x, y)
    x, y = _with_declared_shape(x), _with_declared_shape(y)
    return tf.matmul(x, y) if x.shape.rank is None else _K.dot(x, y)


def _with_declared_shape(x: Any) -> Any:
    """Tells TensorFlow the sizes that only Keras knows, such as those of a `Lambda`'s `output_shape`."""
    declared, x = getattr(x, "_keras_shape", None), tf.convert_to_tensor(x)
    if declared is not None and x.shape.is_compatible_with(declared) and not x.shape[1:].is_fully_defined():
        x = tf.identity(x)
        x.set_shape([None, *declared[1:]])
    return x


def batch_dot(x: Any, y: Any, axes: Any = None) -> Any:
    """Multiplies each pair of samples. All axes but the last two are batch axes, as in `tf.matmul`."""
    x_rank, y_rank = _K.ndim(x), _K.ndim(y)
    if axes is None:
        axes = x_rank - 1, y_rank - 2
    x_axis, y_axis = (axes, axes) if isinstance(axes, int) else axes
    rank, added = max(x_rank, y_rank), abs(x_rank - y_rank)
    if rank == 2 and not added:
        return tf.reduce_sum((x if x_axis == y_axis else tf.transpose(x)) * y, y_axis)[:, None]
    for _ in range(added):
        x, y = (x[..., None], y) if x_rank < y_rank else (x, y[..., None])
    # A negative axis never counts as the last one here. Programs were trained with that.
    product = tf.matmul(x, y, adjoint_a=x_axis != rank - 1, adjoint_b=y_axis == rank - 1)
    if added:
        first = x_rank + y_rank - 3 if x_rank > y_rank else x_rank - 1
        product = tf.squeeze(product, list(range(first, first + added)))
    return product[:, None] if product.shape.rank == 1 else product


def slice(x: Any, start: Any, size: Any) -> Any:
    return tf.slice(x, start, size)


def print_tensor(x: Any, message: str = "") -> Any:
    return tf.Print(x, [x], message)


def gradients(loss: Any, variables: Any) -> list[Any]:
    return tf.gradients(loss, variables, colocate_gradients_with_ops=True)


def resize_images(
    x: Any, height_factor: int, width_factor: int, data_format: str, interpolation: str = "nearest"
) -> Any:
    """Enlarges images with TF1's kernels, which do not centre the pixels as TF2's do."""
    methods = {"nearest": tf.image.resize_nearest_neighbor, "bilinear": tf.image.resize_bilinear}
    if interpolation not in methods:
        raise ValueError(f"interpolation must be 'nearest' or 'bilinear', not {interpolation!r}.")
    x, channels_first = _with_declared_shape(x), data_format == "channels_first"
    images = tf.transpose(x, [0, 2, 3, 1]) if channels_first else x
    resized = methods[interpolation](images, tf.shape(images)[1:3] * [height_factor, width_factor])
    _, height, width, _ = images.shape.with_rank(4).as_list()
    resized.set_shape([None, height and height * height_factor, width and width * width_factor, None])
    return tf.transpose(resized, [0, 3, 1, 2]) if channels_first else resized


def separable_conv1d(
    x: Any,
    depthwise_kernel: Any,
    pointwise_kernel: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: Any = None,
    dilation_rate: Any = 1,
) -> Any:
    data_format = tensors.normalize_data_format(data_format)
    axis = 1 if data_format == "channels_last" else 2
    (stride,), (rate,) = tf.nest.flatten(strides), tf.nest.flatten(dilation_rate)
    kernels = depthwise_kernel[None], pointwise_kernel[None]
    images = _K.separable_conv2d(
        tf.expand_dims(x, axis), *kernels, (stride, stride), padding, data_format, (1, rate)
    )
    return tf.squeeze(images, axis)


def batch_normalization(
    x: Any, mean: Any, var: Any, beta: Any, gamma: Any, axis: int = -1, epsilon: float = 1e-3
) -> Any:
    """The statistics and the weights are vectors, or are shaped to broadcast."""
    if x.shape.rank == 4 and axis % 4 in (1, 3):
        mean, var, beta, gamma = (
            None if each is None else tf.reshape(each, [-1]) for each in (mean, var, beta, gamma)
        )
        return _K.batch_normalization(x, mean, var, beta, gamma, axis, epsilon)
    return tf.nn.batch_normalization(x, mean, var, beta, gamma, epsilon)


def switch(condition: Any, then_expression: Any, else_expression: Any) -> Any:
    """A condition of a lower rank selects along the first axes."""
    branches = [
        each if callable(each) else lambda each=each: each for each in (then_expression, else_expression)
    ]
    condition = tf.cast(condition, tf.bool)
    if not condition.shape.rank:
        return tf.cond(condition, *branches)
    chosen, other = (tf.convert_to_tensor(branch()) for branch in branches)
    for _ in range((chosen.shape.rank or 0) - condition.shape.rank):
        condition = condition[..., None]
    return tf.where_v2(condition, chosen, other)


def in_train_phase(x: Any, alt: Any, training: Any = None) -> Any:
    """Returns `x` in training, and otherwise `alt`. Either may be a function that builds the tensor."""
    phase = session.learning_phase() if training is None else training
    if not tf.is_tensor(phase):
        chosen = x if phase else alt
        return chosen() if callable(chosen) else chosen
    result = switch(phase, x, alt)
    if training is None:
        result._uses_learning_phase = True
    return result


def in_test_phase(x: Any, alt: Any, training: Any = None) -> Any:
    return in_train_phase(alt, x, training)


def _clipped(probabilities: Any) -> Any:
    return tf.clip_by_value(
        probabilities, _K.epsilon(), 1 - tensors.constant(_K.epsilon(), probabilities.dtype.base_dtype)
    )


def categorical_crossentropy(target: Any, output: Any, from_logits: bool = False, axis: int = -1) -> Any:
    if from_logits:
        return tf.nn.softmax_cross_entropy_with_logits_v2(tf.stop_gradient(target), output)
    return -tf.reduce_sum(target * tf.log(_clipped(output / tf.reduce_sum(output, axis, True))), axis)


def sparse_categorical_crossentropy(
    target: Any, output: Any, from_logits: bool = False, axis: int = -1
) -> Any:
    if axis != -1:
        output = tf.transpose(output, [*(other for other in range(output.shape.rank) if other != axis), axis])
    logits = output if from_logits else tf.log(_clipped(output))
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(
        labels=tf.cast(tf.reshape(target, [-1]), tf.int64),
        logits=tf.reshape(logits, [-1, tf.shape(logits)[-1]]),
    )
    return tf.reshape(losses, tf.shape(logits)[:-1])


def binary_crossentropy(target: Any, output: Any, from_logits: bool = False) -> Any:
    if not from_logits:
        probabilities = _clipped(output)
        output = tf.log(probabilities / (1 - probabilities))
    return tf.nn.sigmoid_cross_entropy_with_logits(labels=target, logits=output)


def ctc_decode(
    y_pred: Any, input_length: Any, greedy: bool = True, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[Any], Any]:
    """Returns the best label sequences, padded with -1 to the longest one, and their scores."""
    scores = tf.log(tf.transpose(y_pred, [1, 0, 2]) + _K.epsilon())
    lengths = tf.cast(input_length, tf.int32)
    if greedy:
        paths, log_probabilities = tf.nn.ctc_greedy_decoder(scores, lengths)
    else:
        paths, log_probabilities = tf.nn.ctc_beam_search_decoder(scores, lengths, beam_width, top_paths)
    return [tf.sparse.to_dense(path, -1) for path in paths], log_probabilities
