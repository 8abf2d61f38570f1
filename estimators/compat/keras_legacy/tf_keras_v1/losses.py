"""The losses and the backend functions whose values have changed."""

import functools
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat.keras_legacy import tf_keras_source
from estimators.compat.keras_legacy.tf_keras_v1 import patching

_backend, _losses = tf_keras_source.module("backend"), tf_keras_source.module("losses")


def apply() -> None:
    why = "A cross-entropy took the logits only from behind its own activation, and not with `from_logits`."
    patching.replace(_backend, "_get_logits", _logits_of, reason=why)
    why = "The cosine loss was the similarity, and not its negative."
    patching.replace_function(_losses, "cosine_similarity", cosine_proximity, "losses", "metrics", reason=why)
    patching.supply(_losses, "cosine_proximity", cosine_proximity)
    why = "`batch_dot` multiplied the last two axes, as `tf.matmul` does."
    patching.replace_function(
        _backend, "batch_dot", patching.at_first_use("backend.ops", "batch_dot"), "backend", reason=why
    )
    why = "`switch` took a condition with one value for each sample."
    patching.replace_function(_backend, "switch", _broadcasting(_backend.switch), "backend", reason=why)
    _average_over_masked_steps_too()
    for old_name in ("cosine_proximity", "kullback_leibler_divergence", "logcosh"):
        function = getattr(tf_keras_source.module("metrics"), old_name)
        patching.replace(function, "__name__", old_name, reason="A metric is logged by its function's name.")


def _logits_of(output: Any, from_logits: bool, op_type: str, fn_name: str) -> tuple[Any, bool]:
    if from_logits or not tf.is_symbolic_tensor(output) or output.op.type != op_type:
        return output, from_logits
    if op_type == "Softmax" and hasattr(output, "_keras_logits") and output.shape.rank != 2:
        return output, False  # Beyond two axes the activation was a division, so the loss clipped it.
    return output.op.inputs[0], True


def cosine_proximity(y_true: Any, y_pred: Any, axis: int = -1) -> Any:
    return tf.reduce_sum(tf.nn.l2_normalize(y_true, axis) * tf.nn.l2_normalize(y_pred, axis), axis)


def _broadcasting(original: Any) -> Any:
    def switch(condition: Any, then_expression: Any, else_expression: Any) -> Any:
        select = patching.at_first_use("backend.ops", "switch") if condition.shape.rank else original
        return select(condition, then_expression, else_expression)

    return switch


def _average_over_masked_steps_too() -> None:
    why = "A masked loss was divided by all steps, and a loss object that is called directly saw no mask."
    training, call = tf_keras_source.module("engine.training_v1"), _losses.Loss.__call__

    @functools.wraps(call)
    def without_mask(self: Any, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        if (mask := getattr(y_pred, "_keras_mask", None)) is None:
            return call(self, y_true, y_pred, sample_weight)
        y_pred._keras_mask = None
        try:
            return call(self, y_true, y_pred, sample_weight)
        finally:
            y_pred._keras_mask = mask

    def masked_weights(losses: Any, weights: Any, mask: Any, reduction: Any) -> Any:
        return training.losses_utils.apply_mask(losses, weights, mask)

    patching.replace(_losses.Loss, "__call__", without_mask, reason=why)
    patching.replace_for(training, "losses_utils", "apply_valid_mask", masked_weights, reason=why)
