"""SSD's feature maps: a backbone, then extra layers, a feature pyramid (FPN) or a pooling pyramid (PPN).

Scope names are checkpoint keys, so none of them may change.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf
import tf_slim as slim
from tf_slim.nets import inception_v2

from model_fns.nets import mobilenet, slim_resnet
from model_fns.nets.layers import EndPoints, conv
from model_fns.object_detection import hyperparams, resizing
from model_fns.object_detection.shapes import shape_of
from params.detection.ssd import (
    COARSEST_BACKBONE_LEVEL,
    FINEST_BACKBONE_LEVEL,
    PPN_LAYERS,
    FeatureExtractor,
)

_EXTRA_DEPTHS = (512, 256, 256, 128)


@dataclasses.dataclass(frozen=True)
class _Backbone:
    scope: str
    build: Callable[[tf.Tensor, FeatureExtractor], EndPoints]
    arg_scope: Callable[[], dict[str, Any]] | None  # None if it has no settings but the config's.
    ssd_taps: Sequence[str] = ()  # At strides 16 and 32.
    fpn_taps: Sequence[str] = ()  # At strides 4 to 32.
    fpn_extra_name: tuple[str, int] = ("", 0)  # Of the first level above the backbone: a prefix and a number.


def _mobilenet(net: Any, lite_ending: dict[str, Any]) -> Callable[[tf.Tensor, FeatureExtractor], EndPoints]:
    """Under a depthwise FPN, the trunk ends in narrower layers."""
    return lambda images, config: net(
        images,
        depth_multiplier=config.depth_multiplier,
        min_depth=config.min_depth,
        explicit_padding=config.use_explicit_padding,
        **(lite_ending if config.pyramid == "fpn" and config.use_depthwise else {}),
    )


def _inception_v2(images: tf.Tensor, config: FeatureExtractor) -> EndPoints:
    depths = {"min_depth": config.min_depth, "depth_multiplier": config.depth_multiplier}
    return inception_v2.inception_v2_base(images, scope=tf.get_variable_scope(), **depths)[1]


def _resnet(layers: int) -> _Backbone:
    return _Backbone(
        f"resnet_v1_{layers}",
        lambda images, config: slim_resnet.resnet_v1_blocks(
            images, layers, depth_multiplier=config.depth_multiplier, min_depth=config.min_depth
        ),
        # It hands batch norm its own settings, which beat the config's. The original's numbers rest on that.
        slim_resnet.resnet_arg_scope,
        fpn_taps=("block1", "block2", "block3", "block4"),
        fpn_extra_name=("bottom_up_block", 5),
    )


_BACKBONES = {
    "mobilenet_v1": _Backbone(
        "MobilenetV1",
        _mobilenet(mobilenet.mobilenet_v1, {"last_depths": (512, 256)}),
        functools.partial(mobilenet.mobilenet_arg_scope, regularize_depthwise=True),
        ssd_taps=("Conv2d_11_pointwise", "Conv2d_13_pointwise"),
        fpn_taps=[f"Conv2d_{number}_pointwise" for number in (3, 5, 11, 13)],
        fpn_extra_name=("bottom_up_Conv2d_", 14),
    ),
    "mobilenet_v2": _Backbone(
        "MobilenetV2",
        _mobilenet(mobilenet.mobilenet_v2, {"last_depth": 256}),
        functools.partial(mobilenet.mobilenet_arg_scope, regularize_depthwise=False),
        ssd_taps=("layer_15/expansion_output", "layer_19"),
        fpn_taps=("layer_4", "layer_7", "layer_14", "layer_19"),
        fpn_extra_name=("bottom_up_Conv2d_", 20),
    ),
    "inception_v2": _Backbone("InceptionV2", _inception_v2, None, ssd_taps=("Mixed_4c", "Mixed_5c")),
    **{f"resnet{layers}_v1": _resnet(layers) for layers in slim_resnet.UNITS},
}


def normalize(images: tf.Tensor, config: FeatureExtractor) -> tf.Tensor:
    """From RGB values of 0 to 255, to what the backbone was trained on."""
    return resizing.without_imagenet_mean(images) if config.is_resnet else resizing.to_unit_range(images)


def feature_maps(images: tf.Tensor, config: FeatureExtractor, update_statistics: bool) -> list[tf.Tensor]:
    """Returns the maps that boxes are predicted from, finest first."""
    backbone = _BACKBONES[config.backbone]
    with tf.variable_scope(backbone.scope):
        with contextlib.ExitStack() as scopes:
            is_training = update_statistics and config.batch_norm_trainable
            scopes.enter_context(slim.arg_scope([slim.batch_norm], is_training=is_training))
            if backbone.arg_scope:
                scopes.enter_context(slim.arg_scope(backbone.arg_scope()))
            if config.override_base_feature_extractor_hyperparams or not backbone.arg_scope:
                scopes.enter_context(hyperparams.applied(config.conv_hyperparams, is_training))
            end_points = backbone.build(_padded_to_multiple(images, config.pad_to_multiple), config)
        with hyperparams.applied(config.conv_hyperparams, update_statistics):
            if config.pyramid == "fpn":
                return _feature_pyramid(end_points, backbone, config)
            if config.pyramid == "ppn":
                return _pooling_pyramid(end_points[backbone.ssd_taps[0]])
            return _with_extra_layers(end_points, backbone, config)


def _padded_to_multiple(images: tf.Tensor, multiple: int) -> tf.Tensor:
    if multiple == 1:
        return images
    return tf.pad(images, [[0, 0], *([0, -side % multiple] for side in shape_of(images)[1:3]), [0, 0]])


def _with_extra_layers(
    end_points: EndPoints, backbone: _Backbone, config: FeatureExtractor
) -> list[tf.Tensor]:
    maps = [end_points[tap] for tap in backbone.ssd_taps[: config.num_layers]]
    halve = functools.partial(conv, kernel=3, stride=2, explicit_padding=config.use_explicit_padding)
    base = backbone.ssd_taps[-1]
    for index, full_depth in zip(range(len(maps), config.num_layers), _EXTRA_DEPTHS, strict=False):
        narrow, depth = config.scaled(full_depth // 2), config.scaled(full_depth)
        net = conv(maps[-1], narrow, 1, scope=f"{base}_1_Conv2d_{index}_1x1_{narrow}")
        name = f"{base}_2_Conv2d_{index}_3x3_s2_{depth}"
        if config.use_depthwise:
            maps.append(conv(halve(net, None, scope=f"{name}_depthwise"), depth, 1, scope=name))
        else:
            maps.append(halve(net, depth, scope=name))
    return maps


def _pooling_pyramid(base: tf.Tensor) -> list[tf.Tensor]:
    maps = [base]
    while len(maps) < PPN_LAYERS:
        maps.append(slim.max_pool2d(maps[-1], 2, stride=2, padding="SAME"))
    return maps


def _feature_pyramid(end_points: EndPoints, backbone: _Backbone, config: FeatureExtractor) -> list[tf.Tensor]:
    fpn, depth = config.fpn, config.scaled(config.fpn.additional_layer_depth)
    top_level = min(fpn.max_level, COARSEST_BACKBONE_LEVEL)
    taps = [backbone.fpn_taps[level - FINEST_BACKBONE_LEVEL] for level in range(fpn.min_level, top_level + 1)]
    project = functools.partial(conv, depth=depth, kernel=1, activation_fn=None, normalizer_fn=None)
    mix = functools.partial(
        conv,
        depth=depth,
        kernel=3,
        separable=config.use_depthwise,
        explicit_padding=config.use_explicit_padding,
    )
    with tf.variable_scope("fpn"):
        total = project(end_points[taps[-1]], scope=f"projection_{len(taps)}")
        maps = [total]
        for number in range(len(taps) - 1, 0, -1):
            lateral = project(end_points[taps[number - 1]], scope=f"projection_{number}")
            total = _doubled_to_fit(total, lateral) + lateral
            maps.insert(0, mix(total, scope=f"smoothing_{number}"))
        prefix, first = backbone.fpn_extra_name
        for number in range(first, first + fpn.max_level - top_level):
            maps.append(mix(maps[-1], stride=2, scope=f"{prefix}{number}"))
    return maps


def _doubled_to_fit(coarse: tf.Tensor, fine: tf.Tensor) -> tf.Tensor:
    """Repeats each pixel, by ops that a TPU runs fast. An odd side of `fine` takes one row or column less."""
    batch, height, width, depth = shape_of(coarse)
    doubled = tf.stack([tf.stack([coarse] * 2, axis=3)] * 2, axis=2)
    _, fine_height, fine_width, _ = shape_of(fine)
    return tf.reshape(doubled, [batch, 2 * height, 2 * width, depth])[:, :fine_height, :fine_width]
