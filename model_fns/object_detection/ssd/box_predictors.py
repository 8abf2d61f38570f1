"""The heads that turn feature maps into box codes and class logits.

Scope names are checkpoint keys, so none of them may change.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tensorflow.compat.v1 as tf
import tf_slim as slim

from model_fns.nets.layers import conv
from model_fns.object_detection.shapes import shape_of
from params.detection.ssd import ConvolutionalPredictor, WeightSharedPredictor

Predictor = ConvolutionalPredictor | WeightSharedPredictor
_Outputs = Iterator[tuple[tf.Tensor, tf.Tensor]]  # For each map, its box and class outputs.
_Dropout = Callable[[tf.Tensor], tf.Tensor]

_CODE_SIZE = 4
_linear = functools.partial(conv, activation_fn=None, normalizer_fn=None)


def predict(
    maps: Sequence[tf.Tensor],
    anchors_per_cell: Sequence[int],
    columns: int,
    config: Predictor,
    is_training: bool,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns box codes [batch, anchors, 4] and logits [batch, anchors, columns]. Call it in an arg_scope."""
    dropout = functools.partial(
        slim.dropout,
        keep_prob=config.dropout_keep_probability,
        is_training=is_training and config.use_dropout,
    )
    if isinstance(config, ConvolutionalPredictor):
        outputs = _separate_heads(maps, anchors_per_cell, columns, config, dropout)
    else:
        outputs = _shared_heads(maps, anchors_per_cell[0], columns, config, dropout)
    box_maps, class_maps = zip(*outputs, strict=True)
    codes = _by_anchor(box_maps, _CODE_SIZE)
    if limits := config.box_encodings_clip_range:
        codes = tf.clip_by_value(codes, limits.min, limits.max)
    return codes, _by_anchor(class_maps, columns)


def _by_anchor(outputs: Sequence[tf.Tensor], columns: int) -> tf.Tensor:
    def flat(output: tf.Tensor) -> tf.Tensor:
        batch, height, width, depth = shape_of(output)
        return tf.reshape(output, [batch, height * width * (depth // columns), columns])

    return tf.concat([flat(output) for output in outputs], axis=1)


def _separate_heads(
    maps: Sequence[tf.Tensor],
    anchors_per_cell: Sequence[int],
    columns: int,
    config: ConvolutionalPredictor,
    dropout: _Dropout,
) -> _Outputs:
    def head(net: tf.Tensor, depth: int, name: str, bias: float = 0.0) -> tf.Tensor:
        if config.use_depthwise:
            net = conv(net, None, config.kernel_size, scope=f"{name}_depthwise")
        kernel = 1 if config.use_depthwise else config.kernel_size
        return _linear(net, depth, kernel, biases_initializer=tf.constant_initializer(bias), scope=name)

    for index, (net, anchors) in enumerate(zip(maps, anchors_per_cell, strict=True)):
        with tf.variable_scope(f"BoxPredictor_{index}") if len(maps) > 1 else contextlib.nullcontext():
            depth = max(min(shape_of(net)[-1], config.max_depth), config.min_depth)
            for layer in range(config.num_layers_before_predictor if depth else 0):
                net = conv(net, depth, 1, scope=f"Conv2d_{layer}_1x1_{depth}")
            codes = head(net, anchors * _CODE_SIZE, "BoxEncodingPredictor")
            logits = head(
                dropout(net), anchors * columns, "ClassPredictor", config.class_prediction_bias_init
            )
        yield codes, logits


def _shared_heads(
    maps: Sequence[tf.Tensor], anchors: int, columns: int, config: WeightSharedPredictor, dropout: _Dropout
) -> _Outputs:
    """The kernels are shared between the maps. Batch norm is not, since their statistics differ."""
    wide: dict[str, Any] = {"kernel": config.kernel_size, "separable": config.use_depthwise}

    def normalized(net: tf.Tensor, depth: int, name: str, suffix: str = "", **shape: Any) -> tf.Tensor:
        if not config.conv_hyperparams.batch_norm:
            return _linear(net, depth, scope=name, **shape)
        net = _linear(net, depth, biases_initializer=None, scope=name, **shape)
        return slim.batch_norm(net, scope=f"{name}/BatchNorm{suffix}")

    def tower(net: tf.Tensor, name: str, index: int) -> tf.Tensor:
        for layer in range(config.num_layers_before_predictor):
            # The original ignores the config's activation here, and its checkpoints were trained so.
            net = tf.nn.relu6(
                normalized(net, config.depth, f"{name}/conv2d_{layer}", f"/feature_{index}", **wide)
            )
        return net

    depths = [shape_of(net)[-1] for net in maps]
    commonest = max(set(depths), key=depths.count)
    class_bias = tf.constant_initializer(config.class_prediction_bias_init)

    def heads(net: tf.Tensor, index: int) -> tuple[tf.Tensor, tf.Tensor]:
        if config.share_prediction_tower:
            for_boxes = for_classes = tower(net, "PredictionTower", index)
        else:
            for_boxes = tower(net, "BoxPredictionTower", index)
            for_classes = tower(net, "ClassPredictionTower", index)
        codes = _linear(for_boxes, anchors * _CODE_SIZE, scope="BoxPredictor", **wide)
        logits = _linear(
            dropout(for_classes),
            anchors * columns,
            biases_initializer=class_bias,
            scope="ClassPredictor",
            **wide,
        )
        return codes, logits

    for index, net in enumerate(maps):
        with tf.variable_scope("WeightSharedConvolutionalBoxPredictor", reuse=tf.AUTO_REUSE):
            if len(set(depths)) > 1:
                net = normalized(net, commonest, f"ProjectionLayer/conv2d_{index}", kernel=1)
            # In bfloat16, slim would regularize a shared kernel again at each use.
            once = {"weights_regularizer": None} if index else {}
            with slim.arg_scope([slim.conv2d, slim.separable_conv2d], **once):
                outputs = heads(net, index)
        yield outputs
