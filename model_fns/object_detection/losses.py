"""The box loss and the class loss of each anchor or proposal."""

import tensorflow.compat.v1 as tf

from params.detection.model import ClassificationLoss, FocalLoss, L2Loss, SmoothL1Loss, SoftmaxLoss


def localization(
    codes: tf.Tensor, targets: tf.Tensor, weights: tf.Tensor, config: SmoothL1Loss | L2Loss
) -> tf.Tensor:
    """Returns [batch, anchors], weighted."""
    errors = tf.abs(codes - targets)
    if isinstance(config, L2Loss):  # The weight is squared too, as in the original.
        return tf.reduce_sum(tf.square(errors * weights[..., None]), axis=-1) / 2
    near = tf.minimum(errors, config.delta)
    return weights * tf.reduce_sum(tf.square(near) / 2 + config.delta * (errors - near), axis=-1)


def classification(
    logits: tf.Tensor, targets: tf.Tensor, weights: tf.Tensor, config: ClassificationLoss
) -> tf.Tensor:
    """Returns [batch, anchors], weighted. The background's column counts like any other."""
    if isinstance(config, SoftmaxLoss):
        return -weights * tf.reduce_sum(targets * tf.nn.log_softmax(logits / config.logit_scale), axis=-1)
    losses = tf.nn.sigmoid_cross_entropy_with_logits(labels=targets, logits=logits)
    if isinstance(config, FocalLoss):
        if config.gamma:
            errors = targets + (1 - 2 * targets) * tf.sigmoid(logits)
            # Below a gamma of 1, the power's slope at 0 is infinite.
            losses *= tf.square(errors) if config.gamma == 2 else tf.maximum(errors, 1e-12) ** config.gamma
        if config.alpha is not None:
            losses *= (1 - config.alpha) + (2 * config.alpha - 1) * targets
    return weights * tf.reduce_sum(losses, axis=-1)
