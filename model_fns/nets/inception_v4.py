"""The Inception v4 network (Szegedy et al., arXiv 1602.07261), with slim's variable names.

The trunk is a table. Scope names are checkpoint keys, so none of them may change.
"""

from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf
import tf_slim as slim

from model_fns.nets.inception_blocks import Conv, Layer, halving_conv, halving_pool, mixed, pooled_conv

EndPoints = dict[str, tf.Tensor]

_AUX_POOL_SIZE = 5


def _fork(*layers: Layer) -> Layer:
    return lambda net: tf.concat([layer(net) for layer in layers], axis=3)


def _plain(layer: Layer) -> Callable[[tf.Tensor, str], tf.Tensor]:
    return lambda net, name: layer(net)


_BLOCK_A = mixed(
    [Conv("0a_1x1", 96)],
    [Conv("0a_1x1", 64), Conv("0b_3x3", 96)],
    [Conv("0a_1x1", 64), Conv("0b_3x3", 96), Conv("0c_3x3", 96)],
    [pooled_conv(96)],
)
_BLOCK_B = mixed(
    [Conv("0a_1x1", 384)],
    [Conv("0a_1x1", 192), Conv("0b_1x7", 224), Conv("0c_7x1", 256)],
    [
        Conv("0a_1x1", 192),
        Conv("0b_7x1", 192),
        Conv("0c_1x7", 224),
        Conv("0d_7x1", 224),
        Conv("0e_1x7", 256),
    ],
    [pooled_conv(128)],
)
_BLOCK_C = mixed(
    [Conv("0a_1x1", 256)],
    [Conv("0a_1x1", 384), _fork(Conv("0b_1x3", 256), Conv("0c_3x1", 256))],
    [
        Conv("0a_1x1", 384),
        Conv("0b_3x1", 448),
        Conv("0c_1x3", 512),
        _fork(Conv("0d_1x3", 256), Conv("0e_3x1", 256)),
    ],
    [pooled_conv(256)],
)

# End point -> how it is made. The comments give the output for a 299 x 299 image.
_TRUNK = {
    "Conv2d_1a_3x3": _plain(halving_conv(32)),  # 149 x 149 x 32
    "Conv2d_2a_3x3": _plain(Conv("2a_3x3", 32, padding="VALID")),
    "Conv2d_2b_3x3": _plain(Conv("2b_3x3", 64)),
    "Mixed_3a": mixed([halving_pool], [Conv("0a_3x3", 96, stride=2, padding="VALID")]),  # 73 x 73 x 160
    "Mixed_4a": mixed(
        [Conv("0a_1x1", 64), Conv("1a_3x3", 96, padding="VALID")],
        [Conv("0a_1x1", 64), Conv("0b_1x7", 64), Conv("0c_7x1", 64), Conv("1a_3x3", 96, padding="VALID")],
    ),
    "Mixed_5a": mixed([halving_conv(192)], [halving_pool]),  # 35 x 35 x 384
    **{f"Mixed_5{letter}": _BLOCK_A for letter in "bcde"},
    "Mixed_6a": mixed(  # 17 x 17 x 1024
        [halving_conv(384)],
        [Conv("0a_1x1", 192), Conv("0b_3x3", 224), halving_conv(256)],
        [halving_pool],
    ),
    **{f"Mixed_6{letter}": _BLOCK_B for letter in "bcdefgh"},
    "Mixed_7a": mixed(  # 8 x 8 x 1536
        [Conv("0a_1x1", 192), halving_conv(192)],
        [Conv("0a_1x1", 256), Conv("0b_1x7", 256), Conv("0c_7x1", 320), halving_conv(320)],
        [halving_pool],
    ),
    **{f"Mixed_7{letter}": _BLOCK_C for letter in "bcd"},
}


def inception_v4(
    inputs: tf.Tensor,
    num_classes: int | None = 1001,
    is_training: bool = True,
    dropout_keep_prob: float = 0.8,
    reuse: Any = None,
    scope: Any = "InceptionV4",
    create_aux_logits: bool = True,
) -> tuple[tf.Tensor, EndPoints]:
    """Builds the network on images [batch, height, width, 3], at least 75 pixels a side.

    Call it inside `slim.arg_scope(inception_v4_arg_scope())`.

    Returns:
        The logits [batch, num_classes], or without `num_classes` the pooled features [batch, 1, 1, 1536];
        and the end points. `AuxLogits` is among them only for images of 107 pixels a side or more.
    """
    end_points = {}
    with (
        tf.variable_scope(scope, "InceptionV4", [inputs], reuse=reuse),
        slim.arg_scope([slim.batch_norm, slim.dropout], is_training=is_training),
    ):
        net = inputs
        for name, build in _TRUNK.items():
            net = end_points[name] = build(net, name)

        if create_aux_logits and num_classes and _fits_auxiliary_head(end_points["Mixed_6h"]):
            end_points["AuxLogits"] = _auxiliary_head(end_points["Mixed_6h"], num_classes)

        with tf.variable_scope("Logits"):
            net = end_points["global_pool"] = tf.reduce_mean(net, [1, 2], keepdims=True, name="global_pool")
            if not num_classes:
                return net, end_points
            net = slim.dropout(net, dropout_keep_prob, scope="Dropout_1b")
            net = end_points["PreLogitsFlatten"] = slim.flatten(net, scope="PreLogitsFlatten")
            logits = slim.fully_connected(net, num_classes, activation_fn=None, scope="Logits")
            end_points["Logits"] = logits
            end_points["Predictions"] = tf.nn.softmax(logits, name="Predictions")
    return logits, end_points


def _fits_auxiliary_head(net: tf.Tensor) -> bool:
    return all(side is not None and side >= _AUX_POOL_SIZE for side in net.shape.as_list()[1:3])


def _auxiliary_head(net: tf.Tensor, num_classes: int) -> tf.Tensor:
    with tf.variable_scope("AuxLogits"):
        net = slim.avg_pool2d(net, _AUX_POOL_SIZE, stride=3, padding="VALID", scope="AvgPool_1a_5x5")
        net = Conv("1b_1x1", 128)(net)
        net = slim.conv2d(net, 768, net.shape.as_list()[1:3], stride=1, padding="VALID", scope="Conv2d_2a")
        return slim.fully_connected(slim.flatten(net), num_classes, activation_fn=None, scope="Aux_logits")


def inception_v4_arg_scope(
    weight_decay: float = 4e-5,
    batch_norm_var_collection: str = "moving_vars",
    batch_norm_decay: float = 0.9997,
    batch_norm_epsilon: float = 1e-3,
    updates_collections: str | None = tf.GraphKeys.UPDATE_OPS,
    use_fused_batchnorm: bool = True,
    activation_fn: Layer | None = tf.nn.relu,
) -> dict[str, Any]:
    """Returns the `slim.arg_scope` that gives each convolution its initial values, batch norm and ReLU.

    With `updates_collections` None, the batch-norm statistics are updated by the forward pass itself.
    """
    batch_norm = {
        "decay": batch_norm_decay,
        "epsilon": batch_norm_epsilon,
        "fused": use_fused_batchnorm,
        "updates_collections": updates_collections,
        "variables_collections": {
            statistic: [batch_norm_var_collection] for statistic in ("moving_mean", "moving_variance")
        },
    }
    regularizer = slim.l2_regularizer(float(weight_decay)) if weight_decay else None
    with (
        slim.arg_scope([slim.conv2d, slim.fully_connected], weights_regularizer=regularizer),
        slim.arg_scope(
            [slim.conv2d],
            weights_initializer=slim.variance_scaling_initializer(),
            normalizer_fn=slim.batch_norm,
            normalizer_params=batch_norm,
            activation_fn=activation_fn,
        ) as scope,
    ):
        return scope
