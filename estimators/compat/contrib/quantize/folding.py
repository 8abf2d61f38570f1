"""Folding batch norm into the kernel before it, as an 8-bit runtime does, so that the product is rounded.

In training, the kernel is scaled by the moving variance, which is steady, and the result is then corrected
to the batch's statistics. Those come from the original, unrounded layer, which stays in the graph for them.
"""

import dataclasses
from collections.abc import Callable, Sequence

import tensorflow.compat.v1 as tf

from estimators.compat.contrib.quantize import graph_edits
from estimators.compat.contrib.quantize.graph_edits import ADD_TYPES, LAYER_TYPES

_FUSED_TYPES = ("FusedBatchNorm", "FusedBatchNormV3")


@dataclasses.dataclass(frozen=True)
class Fold:
    original: tf.Operation
    layer: tf.Operation  # Its copy, on the folded kernel.
    output: tf.Operation  # What stands for the batch norm's result.


@dataclasses.dataclass(frozen=True)
class _BatchNorm:
    input: tf.Tensor
    output: tf.Tensor
    gamma: tf.Tensor | float
    beta: tf.Tensor
    epsilon: tf.Tensor | float
    mean: tf.Tensor  # In training, the batch's.
    variance: tf.Tensor
    is_training: bool
    is_fused: bool


def fold_batch_norms(ops: Sequence[tf.Operation], is_frozen: Callable[[], tf.Tensor] | None) -> list[Fold]:
    """Folds each batch norm that directly follows a convolution or a matrix product."""
    folds = []
    for op in ops:
        norm = _fused(op) if op.type in _FUSED_TYPES else _unfused(op)
        if norm and norm.output.consumers() and (layers := _layers_before(norm.input)):
            frozen = is_frozen() if is_frozen and norm.is_training else None
            with tf.name_scope(graph_edits.scope_of(layers[0].name)):
                folds.append(_fold(norm, layers, frozen))
    return folds


def _fused(op: tf.Operation) -> _BatchNorm:
    given, gamma, beta, *moving = op.inputs
    is_training = op.get_attr("is_training")
    mean, variance = op.outputs[1:3] if is_training else moving
    return _BatchNorm(
        given, op.outputs[0], gamma, beta, op.get_attr("epsilon"), mean, variance, is_training, is_fused=True
    )


def _unfused(op: tf.Operation) -> _BatchNorm | None:
    """Matches slim's `x * factor + (beta - mean * factor)`, with `factor = rsqrt(variance + eps) * gamma`."""
    if "BatchNorm/batchnorm" not in op.name or op.type not in ADD_TYPES:
        return None
    if [tensor.op.type for tensor in op.inputs] != ["Mul", "Sub"]:
        return None
    (given, factor), (beta, shift) = (tensor.op.inputs for tensor in op.inputs)
    inverse, gamma = factor.op.inputs if factor.op.type == "Mul" else (factor, 1.0)
    (variance, epsilon), mean = inverse.op.inputs[0].op.inputs, shift.op.inputs[0]
    is_training = _update_from(mean) is not None
    return _BatchNorm(given, op.outputs[0], gamma, beta, epsilon, mean, variance, is_training, is_fused=False)


def _update_from(statistic: tf.Tensor) -> tf.Operation | None:
    """Returns the op `moving average - statistic`, which starts the average's update."""
    if statistic.op.type == "Identity" and statistic.op.control_inputs:  # It forces the updates to run.
        statistic = statistic.op.inputs[0]
    return next((op for op in statistic.consumers() if op.type == "Sub" and op.inputs[1] is statistic), None)


def _layers_before(tensor: tf.Tensor) -> list[tf.Operation]:
    """Returns the layer that gives this tensor, if any, then the op that ends it if it is atrous."""
    op = tensor.op
    if op.type == "Reshape":  # A dense layer's output, made four-dimensional for the fused op.
        op = op.inputs[0].op
        op = op.inputs[0].op if op.type == "Identity" else op
        return [op] if op.type == "MatMul" else []
    op = op.inputs[0].op if op.type == "Identity" else op
    layers = [op.inputs[0].op, op] if op.type == "BatchToSpaceND" else [op]
    return layers if layers[0].type in LAYER_TYPES else []


def _fold(norm: _BatchNorm, layers: list[tf.Operation], frozen: tf.Tensor | None) -> Fold:
    original, (given, kernel) = layers[0], layers[0].inputs
    channels_first = original.type != "MatMul" and original.get_attr("data_format") == b"NCHW"

    def by_channel(values: tf.Tensor) -> tf.Tensor:
        return tf.reshape(values, [-1, 1, 1]) if channels_first else values

    replaced, updates = _whole_output(norm, original)
    consumers = replaced.consumers()
    with tf.name_scope("BatchNorm_Fold"):
        if norm.is_training:
            moving_inverse, mean, variance = _training_statistics(norm, layers[-1], channels_first, frozen)
            inverse = tf.rsqrt(variance + norm.epsilon)
        else:
            mean, moving_inverse = norm.mean, tf.rsqrt(norm.variance + norm.epsilon)
            inverse = moving_inverse
        factor = moving_inverse * norm.gamma
        bias = by_channel(norm.beta - mean * (inverse * norm.gamma))
        if original.type == "DepthwiseConv2dNative":
            factor = tf.reshape(factor, kernel.shape[2:])
        elif original.type == "MatMul" and original.get_attr("transpose_b"):
            factor = factor[:, None]
    result = folded = graph_edits.clone(original, [given, tf.multiply(kernel, factor, name="mul_fold")])
    for op in layers[1:]:
        result = graph_edits.clone(op, [result, *op.inputs[1:]])
    if norm.is_training:
        result = tf.multiply(result, by_channel(inverse / moving_inverse), name="post_conv_mul")
    with tf.control_dependencies(updates):
        result = tf.add(result, bias, name="add_fold")
    graph_edits.reroute(replaced, result, consumers)
    return Fold(original, folded.op, result.op)


def _whole_output(norm: _BatchNorm, layer: tf.Operation) -> tuple[tf.Tensor, list[tf.Operation]]:
    """Returns the last tensor that is part of the batch norm, and the updates that it forces, if any."""
    tensor, updates = norm.output, []
    following = tensor.consumers()[0]
    if following.type == "Identity" and following.control_inputs and norm.is_training and norm.is_fused:
        tensor, updates = following.outputs[0], following.control_inputs
    if layer.type == "MatMul" and norm.is_fused:
        tensor = next(op.outputs[0] for op in tensor.consumers() if op.type == "Reshape")
    return tensor, updates


def _training_statistics(
    norm: _BatchNorm, layer: tf.Operation, channels_first: bool, frozen: tf.Tensor | None
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns 1 / the moving standard deviation, and the mean and variance to normalize with."""
    mean_update, variance_update = _update_from(norm.mean), _update_from(norm.variance)
    if mean_update is None or variance_update is None:
        raise ValueError(
            f"Cannot fold {norm.output.op.name}: it is in training mode, but keeps no moving averages. "
            "Use slim.batch_norm or tf.layers.batch_normalization."
        )
    used, averaged = [norm.mean, norm.variance], [mean_update.inputs[1], variance_update.inputs[1]]
    if norm.is_fused:  # Its statistics have no gradient, so they are computed anew, and it never runs.
        values = layer.outputs[0]
        axes = [0, 2, 3] if channels_first else list(range(values.shape.rank - 1))
        used = list(tf.nn.moments(values, axes))
        count = tf.cast(tf.size(values) // tf.size(used[0]), tf.float32)
        averaged = [used[0], used[1] * (count / tf.maximum(count - 1, 1))]  # Bessel's correction.

    # A TF1 variable's value is not copied when read, so the copy here must come before the update.
    moving = [tf.add(update.inputs[0], 0.0) for update in (mean_update, variance_update)]
    if frozen is not None:
        used = [tf.where_v2(frozen, *pair) for pair in zip(moving, used, strict=True)]
        averaged = [tf.where_v2(frozen, *pair) for pair in zip(moving, averaged, strict=True)]
    for update, before, value in zip((mean_update, variance_update), moving, averaged, strict=True):
        graph_edits.reroute(update.inputs[1], value, [update])
        graph_edits.run_after(update, before.op)
    return tf.rsqrt(moving[1] + norm.epsilon), used[0], used[1]
