"""SSD's feature maps: the backbone that a config names, then one of the `pyramids`.

Scope names are checkpoint keys, so none of them may change.
"""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf
import tf_slim as slim
from tf_slim.nets import inception_v2, inception_v3

from model_fns.nets import mobiledet, mobilenet, mobilenet_v3, slim_resnet
from model_fns.nets.layers import EndPoints
from model_fns.object_detection import hyperparams, resizing
from model_fns.object_detection.shapes import shape_of
from model_fns.object_detection.ssd import pyramids
from params.detection.ssd import FINEST_BACKBONE_LEVEL, FeatureExtractor

_BACKBONE_WEIGHT_DECAY, _MNASFPN_WEIGHT_DECAY = 4e-5, 1e-4

_Build = Callable[[tf.Tensor, FeatureExtractor], EndPoints]


@dataclasses.dataclass(frozen=True)
class _Backbone:
    scope: str
    build: _Build
    arg_scope: Callable[[], dict[str, Any]] | None  # None if it has no settings but the config's.
    ssd_taps: Sequence[str] = ()  # The outputs that the extra layers follow.
    fpn_taps: Sequence[str] = ()  # For an FPN, the outputs at strides 4 to 32.
    fpn_extra_name: tuple[str, int] = ("", 0)  # Of the first level above the backbone: a prefix and a number.
    extra_layers: Sequence[tuple[int, int]] = ((512, 3), (256, 3), (256, 3), (128, 3))  # Depth and kernel.
    may_be_overridden: bool = True  # By the config's conv_hyperparams.
    repeats_scope: bool = False  # In the names of its ops, and so of its quantization ranges.


def _mobilenet(net: Any, lite_ending: dict[str, Any]) -> _Build:
    """Under a depthwise FPN, the trunk ends in narrower layers."""
    return lambda images, config: net(
        images,
        explicit_padding=config.use_explicit_padding,
        **_depths(config),
        **(lite_ending if config.pyramid == "fpn" and config.use_depthwise else {}),
    )


def _depths(config: FeatureExtractor) -> dict[str, Any]:
    return {"depth_multiplier": config.depth_multiplier, "min_depth": config.min_depth}


def _inception(base: Any) -> _Build:
    return lambda images, config: base(images, scope=tf.get_variable_scope(), **_depths(config))[1]


def _mobilenet_v3(
    scope: str, architecture: mobilenet_v3.Architecture, expansion: int, last: int
) -> _Backbone:
    return _Backbone(
        scope,
        lambda images, config: mobilenet_v3.mobilenet_v3(images, architecture, **_depths(config)),
        functools.partial(mobilenet.mobilenet_arg_scope, regularize_depthwise=False),
        ssd_taps=(f"layer_{expansion}/expansion_output", f"layer_{last}"),
    )


def _mobiledet(processor: str) -> _Backbone:
    return _Backbone(
        f"MobileDet{processor}",
        lambda images, config: mobiledet.mobiledet(
            images, mobiledet.ARCHITECTURES[processor], depth_multiplier=config.depth_multiplier
        ),
        functools.partial(mobiledet.he_arg_scope, _BACKBONE_WEIGHT_DECAY),
        ssd_taps=("C4", "C5"),
        may_be_overridden=False,
    )


def _resnet(layers: int) -> _Backbone:
    return _Backbone(
        f"resnet_v1_{layers}",
        lambda images, config: slim_resnet.resnet_v1_blocks(images, layers, **_depths(config)),
        # It hands batch norm its own settings, which beat the config's. The original's numbers rest on that.
        slim_resnet.resnet_arg_scope,
        fpn_taps=("block1", "block2", "block3", "block4"),
        fpn_extra_name=("bottom_up_block", 5),
        repeats_scope=True,
    )


_BACKBONES = {
    "mobilenet_v1": _Backbone(
        "MobilenetV1",
        _mobilenet(mobilenet.mobilenet_v1, {"last_depths": (512, 256)}),
        functools.partial(mobilenet.mobilenet_arg_scope, regularize_depthwise=True),
        ssd_taps=("Conv2d_11_pointwise", "Conv2d_13_pointwise"),
        fpn_taps=[f"Conv2d_{number}_pointwise" for number in (3, 5, 11, 13)],
        fpn_extra_name=("bottom_up_Conv2d_", 14),
        repeats_scope=True,
    ),
    "mobilenet_v2": _Backbone(
        "MobilenetV2",
        _mobilenet(mobilenet.mobilenet_v2, {"last_depth": 256}),
        functools.partial(mobilenet.mobilenet_arg_scope, regularize_depthwise=False),
        ssd_taps=("layer_15/expansion_output", "layer_19"),
        fpn_taps=("layer_4", "layer_7", "layer_14", "layer_19"),
        fpn_extra_name=("bottom_up_Conv2d_", 20),
    ),
    "mobilenet_v3_large": _mobilenet_v3("MobilenetV3", mobilenet_v3.LARGE, 14, 17),
    "mobilenet_v3_small": _mobilenet_v3("MobilenetV3", mobilenet_v3.SMALL, 10, 13),
    "mobilenet_edgetpu": _mobilenet_v3("MobilenetEdgeTPU", mobilenet_v3.EDGE_TPU, 18, 23),
    **{f"mobiledet_{processor.lower()}": _mobiledet(processor) for processor in mobiledet.ARCHITECTURES},
    "inception_v2": _Backbone(
        "InceptionV2", _inception(inception_v2.inception_v2_base), None, ssd_taps=("Mixed_4c", "Mixed_5c")
    ),
    "inception_v3": _Backbone(
        "InceptionV3",
        _inception(inception_v3.inception_v3_base),
        None,
        ssd_taps=("Mixed_5d", "Mixed_6e", "Mixed_7c"),
        extra_layers=((512, 3), (256, 3), (128, 3)),
    ),
    **{f"resnet{layers}_v1": _resnet(layers) for layers in slim_resnet.UNITS},
}
_BACKBONES["embedded_ssd_mobilenet_v1"] = dataclasses.replace(
    _BACKBONES["mobilenet_v1"],
    arg_scope=functools.partial(mobilenet.mobilenet_arg_scope, regularize_depthwise=False),
    extra_layers=((512, 3), (256, 3), (256, 2)),
)
_MNASFPN_BACKBONE = _Backbone(
    "MobilenetV2",
    _mobilenet(functools.partial(mobilenet.mobilenet_v2, last_depth=None), {}),
    functools.partial(mobiledet.he_arg_scope, _BACKBONE_WEIGHT_DECAY),
    fpn_taps=("layer_7", "layer_14", "layer_18"),
    may_be_overridden=False,
)


def normalize(images: tf.Tensor, config: FeatureExtractor) -> tf.Tensor:
    """From RGB values of 0 to 255, to what the backbone was trained on."""
    return resizing.without_imagenet_mean(images) if config.is_resnet else resizing.to_unit_range(images)


def feature_maps(
    images: tf.Tensor, config: FeatureExtractor, is_training: bool, update_statistics: bool
) -> pyramids.Maps:
    """Returns the maps that boxes are predicted from, finest first."""
    backbone = _MNASFPN_BACKBONE if config.pyramid == "mnasfpn" else _BACKBONES[config.backbone]
    with tf.variable_scope(backbone.scope):
        end_points = _end_points(images, backbone, config, update_statistics and config.batch_norm_trainable)
        if config.pyramid != "mnasfpn":
            with hyperparams.applied(config.conv_hyperparams, update_statistics):
                return _pyramid(end_points, backbone, config, is_training)
    with (
        tf.variable_scope("MnasFPN"),
        slim.arg_scope([slim.batch_norm], is_training=update_statistics),
        slim.arg_scope(mobiledet.he_arg_scope(_MNASFPN_WEIGHT_DECAY)),
    ):
        return pyramids.mnas_pyramid([end_points[tap] for tap in backbone.fpn_taps], config, is_training)


def _end_points(
    images: tf.Tensor, backbone: _Backbone, config: FeatureExtractor, update_statistics: bool
) -> EndPoints:
    images = _padded_to_multiple(images, config.pad_to_multiple)
    with contextlib.ExitStack() as scopes:
        scopes.enter_context(slim.arg_scope([slim.batch_norm], is_training=update_statistics))
        if backbone.arg_scope:
            scopes.enter_context(slim.arg_scope(backbone.arg_scope()))
        is_overridden = config.override_base_feature_extractor_hyperparams and backbone.may_be_overridden
        if is_overridden or not backbone.arg_scope:
            scopes.enter_context(hyperparams.applied(config.conv_hyperparams, update_statistics))
        if backbone.repeats_scope:
            scopes.enter_context(tf.name_scope(backbone.scope))
        return backbone.build(images, config)


def _pyramid(
    end_points: EndPoints, backbone: _Backbone, config: FeatureExtractor, is_training: bool
) -> pyramids.Maps:
    if config.pyramid == "fpn":
        first, last = (
            level - FINEST_BACKBONE_LEVEL for level in (config.fpn.min_level, config.fpn.max_level)
        )
        levels = [end_points[tap] for tap in backbone.fpn_taps[first : last + 1]]
        prefix, start = backbone.fpn_extra_name
        extra_names = (f"{prefix}{number}" for number in itertools.count(start))
        return pyramids.feature_pyramid(levels, extra_names, config, is_training)
    maps = [end_points[tap] for tap in backbone.ssd_taps]
    if config.pyramid == "ppn":
        return pyramids.pooling_pyramid(maps[0])
    return pyramids.with_extra_layers(maps, backbone.ssd_taps[-1], backbone.extra_layers, config)


def _padded_to_multiple(images: tf.Tensor, multiple: int) -> tf.Tensor:
    if multiple == 1:
        return images
    return tf.pad(images, [[0, 0], *([0, -side % multiple] for side in shape_of(images)[1:3]), [0, 0]])
