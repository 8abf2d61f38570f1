"""A config's `conv_hyperparams` or `fc_hyperparams` as a slim `arg_scope`."""

import contextlib
from collections.abc import Iterator
from typing import Any

import tensorflow.compat.v1 as tf
import tf_slim as slim

from params.detection.model import (
    Hyperparams,
    L1Regularizer,
    L2Regularizer,
    RandomNormal,
    TruncatedNormal,
    VarianceScaling,
)

_ACTIVATIONS = {"NONE": None, "RELU": tf.nn.relu, "RELU_6": tf.nn.relu6, "SWISH": tf.nn.swish}
_LAYERS = {"CONV": [slim.conv2d, slim.separable_conv2d], "FC": [slim.fully_connected]}


@contextlib.contextmanager
def applied(config: Hyperparams, update_statistics: bool) -> Iterator[None]:
    """Configures the slim layers that are built in the block.

    As in the original, the regularizer also reaches depthwise kernels.
    """
    batch_norm = {}
    if norm := config.batch_norm:
        batch_norm = {
            "decay": norm.decay,
            "epsilon": norm.epsilon,
            "center": norm.center,
            "scale": norm.scale,
        }
        batch_norm["is_training"] = update_statistics and norm.train
    with (
        slim.arg_scope([slim.batch_norm], **batch_norm),
        slim.arg_scope(
            _LAYERS[config.op],
            weights_regularizer=_regularizer(config.regularizer),
            weights_initializer=_initializer(config.initializer),
            activation_fn=_ACTIVATIONS[config.activation],
            normalizer_fn=slim.batch_norm if norm else None,
        ),
    ):
        yield


def _regularizer(config: L1Regularizer | L2Regularizer | None) -> Any:
    if config is None:
        return None
    return (slim.l1_regularizer if isinstance(config, L1Regularizer) else slim.l2_regularizer)(config.weight)


def _initializer(config: TruncatedNormal | RandomNormal | VarianceScaling | None) -> Any:
    match config:
        case TruncatedNormal():
            return tf.truncated_normal_initializer(config.mean, config.stddev)
        case RandomNormal():
            return tf.random_normal_initializer(config.mean, config.stddev)
        case VarianceScaling():
            return slim.variance_scaling_initializer(config.factor, config.mode, config.uniform)
    return tf.glorot_uniform_initializer()
