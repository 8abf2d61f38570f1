"""The layers that turn second-stage features into box codes, class logits and masks.

Scope names are checkpoint keys, so none of them may change.
"""

import functools
import math

import tensorflow.compat.v1 as tf
import tf_slim as slim

from estimators.errors import UsageError
from model_fns.object_detection import hyperparams
from model_fns.object_detection.rcnn import crops
from model_fns.object_detection.shapes import shape_of
from params.detection.rcnn import MaskRcnnPredictor, RfcnPredictor

_SCOPE = "SecondStageBoxPredictor"


def fully_connected(
    features: tf.Tensor, num_classes: int, config: MaskRcnnPredictor, is_training: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """From each crop's features, to codes [crops, classes or 1, 4] and logits [crops, 1 + classes]."""
    pooled = tf.reduce_mean(features, axis=[1, 2])

    def head(units: int, name: str) -> tf.Tensor:
        net = slim.dropout(
            pooled, config.dropout_keep_probability, is_training=is_training and config.use_dropout
        )
        return slim.fully_connected(net, units, activation_fn=None, scope=name)

    box_count = 1 if config.share_box_across_classes else num_classes
    with tf.variable_scope(_SCOPE), hyperparams.applied(config.fc_hyperparams, is_training):
        codes = head(4 * box_count, "BoxEncodingPredictor")
        return tf.reshape(codes, [shape_of(codes)[0], box_count, 4]), head(1 + num_classes, "ClassPredictor")


def position_sensitive(
    features: tf.Tensor, boxes: tf.Tensor, num_classes: int, config: RfcnPredictor, is_training: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """R-FCN's form of `fully_connected`. It takes the whole image's features, and normalized boxes."""
    bins = (config.num_spatial_bins_height, config.num_spatial_bins_width)

    def head(net: tf.Tensor, units: int, name: str) -> tf.Tensor:
        maps = slim.conv2d(net, math.prod(bins) * units, 1, activation_fn=None, scope=name)
        return crops.position_sensitive_means(maps, boxes, bins, (config.crop_height, config.crop_width))

    with tf.variable_scope(_SCOPE), hyperparams.applied(config.conv_hyperparams, is_training):
        reduced = slim.conv2d(features, config.depth, 1, scope="reduce_depth")
        codes = head(reduced, 4 * num_classes, "refined_locations")
        logits = head(reduced, 1 + num_classes, "class_predictions")
    return tf.reshape(codes, [shape_of(codes)[0], num_classes, 4]), logits


def masks(features: tf.Tensor, num_classes: int, config: MaskRcnnPredictor, is_training: bool) -> tf.Tensor:
    """From each crop's features, to logits [crops, classes or 1, height, width]."""
    size = (config.mask_height, config.mask_width)
    channels = features.shape.as_list()[3]
    depth = config.mask_prediction_conv_depth or 2 ** round(
        (2 * math.log2(channels) + 3 * math.log2(num_classes)) / 5
    )
    conv = functools.partial(slim.conv2d, kernel_size=3)  # Named Conv, Conv_1 and so on, in order.
    with tf.variable_scope(_SCOPE), hyperparams.applied(config.conv_hyperparams, is_training):
        net = features
        if not config.convolve_then_upsample_masks:
            net = tf.cast(tf.image.resize_bilinear(net, size, align_corners=True), features.dtype)
        for _ in range(config.mask_prediction_num_conv_layers - 1):
            net = conv(net, depth)
        if config.convolve_then_upsample_masks:
            net = conv(_with_repeated_pixels(net, size), depth)
        count = 1 if config.masks_are_class_agnostic else num_classes
        logits = conv(net, count, activation_fn=None, normalizer_fn=None)
    return tf.cast(tf.transpose(logits, [0, 3, 1, 2]), tf.float32)


def _with_repeated_pixels(net: tf.Tensor, size: tuple[int, int]) -> tf.Tensor:
    """Enlarges by the largest whole factors that stay within `size`."""
    count, height, width, depth = shape_of(net)
    down, across = size[0] // height, size[1] // width
    if not down or not across:
        raise UsageError(
            f"With convolve_then_upsample_masks, mask_height and mask_width must be at least {height} and "
            f"{width}, the size of the second stage's features. Raise them."
        )
    repeated = tf.tile(net[:, :, None, :, None], [1, 1, down, 1, across, 1])
    return tf.reshape(repeated, [count, height * down, width * across, depth])


def of_class(outputs: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
    """From [batch, boxes, classes or 1, ...] to each box's output for its class. Class -1 gets zeros."""
    count = outputs.shape.as_list()[2]
    if count == 1:
        return outputs[:, :, 0]
    is_class = tf.one_hot(classes, count)
    return tf.reduce_sum(outputs * is_class[(..., *[None] * (outputs.shape.rank - 3))], axis=2)
