"""Classification networks cut in two: one part runs on the image, and the other on each proposal's crop.

Scope names are checkpoint keys, so none of them may change.
"""

import abc
import contextlib
from collections.abc import Iterator
from typing import Any

import tensorflow.compat.v1 as tf
import tf_slim as slim
from tf_slim.nets import inception_v2 as slim_inception_v2
from tf_slim.nets import resnet_utils, resnet_v1

from estimators.checkpoints import moving_averages
from model_fns.nets import inception_resnet_v2, inception_v2, nasnet, slim_resnet
from model_fns.object_detection import resizing
from params.detection.rcnn import TwoStageFeatureExtractor

FIRST_SCOPE, SECOND_SCOPE = "FirstStageFeatureExtractor", "SecondStageFeatureExtractor"


class Backbone(abc.ABC):
    _BATCH_NORM_DECAY = 0.9997

    def __init__(self, config: TwoStageFeatureExtractor, is_training: bool) -> None:
        self._config, self._is_training = config, is_training

    def normalize(self, images: tf.Tensor) -> tf.Tensor:
        """From RGB values of 0 to 255, to what the network was trained on."""
        return resizing.to_unit_range(images)

    def first_stage(self, images: tf.Tensor) -> tf.Tensor:
        with self._scopes(FIRST_SCOPE):
            return self._first_stage(images)

    def second_stage(self, features: tf.Tensor) -> tf.Tensor:
        """A second call uses the same variables."""
        with self._scopes(SECOND_SCOPE):
            return self._second_stage(features)

    def name_in_classifier(self, name: str) -> str:
        """Returns what a classification checkpoint calls a variable of either stage."""
        return name.partition("/")[2]

    @contextlib.contextmanager
    def _scopes(self, stage: str) -> Iterator[None]:
        decay = self._config.batch_norm_decay
        update_statistics = self._is_training and self._config.batch_norm_trainable
        with (
            tf.variable_scope(stage, reuse=tf.AUTO_REUSE),
            slim.arg_scope(self._arg_scope()),
            slim.arg_scope(
                [slim.batch_norm],
                is_training=update_statistics,
                decay=self._BATCH_NORM_DECAY if decay is None else decay,
            ),
        ):
            yield

    @abc.abstractmethod
    def _arg_scope(self) -> dict[str, Any]: ...

    @abc.abstractmethod
    def _first_stage(self, images: tf.Tensor) -> tf.Tensor: ...

    @abc.abstractmethod
    def _second_stage(self, features: tf.Tensor) -> tf.Tensor: ...


def _inception_arg_scope(scale: bool) -> dict[str, Any]:
    with (
        slim.arg_scope([slim.batch_norm], epsilon=1e-3, scale=scale),
        slim.arg_scope([slim.conv2d, slim.separable_conv2d], normalizer_fn=slim.batch_norm) as scope,
    ):
        return scope


class _InceptionV2(Backbone):
    """As in the original, its stride is 16 whatever the config says."""

    def _arg_scope(self) -> dict[str, Any]:
        return _inception_arg_scope(scale=True)

    def _first_stage(self, images: tf.Tensor) -> tf.Tensor:
        return slim_inception_v2.inception_v2_base(
            images, "Mixed_4e", inception_v2.MIN_DEPTH, self._config.depth_multiplier, scope="InceptionV2"
        )[0]

    def _second_stage(self, features: tf.Tensor) -> tf.Tensor:
        with tf.variable_scope("InceptionV2"):
            return inception_v2.mixed_5(features, self._config.depth_multiplier)


class _ResNet(Backbone):
    _BATCH_NORM_DECAY = 0.997
    _STEM_STRIDE = 4

    def normalize(self, images: tf.Tensor) -> tf.Tensor:
        return resizing.without_imagenet_mean(images)

    @property
    def _layers(self) -> int:
        return int(self._config.backbone.removeprefix("resnet"))

    def _blocks(self) -> list[resnet_utils.Block]:
        return [
            resnet_v1.resnet_v1_block(f"block{index + 1}", 64 * 2**index, units, stride=2 if index < 3 else 1)
            for index, units in enumerate(slim_resnet.UNITS[self._layers])
        ]

    def _arg_scope(self) -> dict[str, Any]:
        with (
            slim.arg_scope(resnet_utils.resnet_arg_scope(weight_decay=0.0)),
            slim.arg_scope([slim.conv2d], normalizer_params=None) as scope,  # They would beat our decay.
        ):
            return scope

    def _first_stage(self, images: tf.Tensor) -> tf.Tensor:
        *used, unused = self._blocks()
        with tf.variable_scope(f"resnet_v1_{self._layers}"):
            stride = self._config.first_stage_features_stride // self._STEM_STRIDE
            features = resnet_utils.stack_blocks_dense(slim_resnet.stem(images), used, stride)
            # This never runs, but the original's checkpoints hold its variables, and it needs them in ours.
            with slim.arg_scope([slim.batch_norm], is_training=False):  # Or its statistics would be updated.
                resnet_utils.stack_blocks_dense(features, [unused])
        return features

    def _second_stage(self, features: tf.Tensor) -> tf.Tensor:
        with tf.variable_scope(f"resnet_v1_{self._layers}"):
            return resnet_utils.stack_blocks_dense(features, self._blocks()[-1:])


class _InceptionResNetV2(Backbone):
    def name_in_classifier(self, name: str) -> str:
        return super().name_in_classifier(name).replace("/Repeat/block8_", "/Repeat_2/block8_")

    def _arg_scope(self) -> dict[str, Any]:
        return _inception_arg_scope(scale=False)

    def _first_stage(self, images: tf.Tensor) -> tf.Tensor:
        with tf.variable_scope("InceptionResnetV2"):
            return inception_resnet_v2.to_pre_aux_logits(images, self._config.first_stage_features_stride)

    def _second_stage(self, features: tf.Tensor) -> tf.Tensor:
        with tf.variable_scope("InceptionResnetV2"):
            return inception_resnet_v2.from_mixed_7a(features)


class _NasNet(Backbone):
    def name_in_classifier(self, name: str) -> str:
        return super().name_in_classifier(name) + moving_averages.SUFFIX

    def _arg_scope(self) -> dict[str, Any]:
        return nasnet.nasnet_arg_scope()

    def _first_stage(self, images: tf.Tensor) -> tf.Tensor:
        # The original's oddity: this stage trains on batch statistics, whatever batch_norm_trainable says.
        with slim.arg_scope([slim.batch_norm], is_training=self._is_training):
            return tf.concat(nasnet.to_cell_11(images, self._is_training), axis=3)

    def _second_stage(self, features: tf.Tensor) -> tf.Tensor:
        cell_10, cell_11 = tf.split(features, 2, axis=3)
        return nasnet.from_cell_12(cell_10, cell_11, self._is_training)


_BACKBONES: dict[str, type[Backbone]] = {
    "inception_v2": _InceptionV2,
    "inception_resnet_v2": _InceptionResNetV2,
    "nas": _NasNet,
    **{f"resnet{layers}": _ResNet for layers in slim_resnet.UNITS},
}


def build(config: TwoStageFeatureExtractor, is_training: bool) -> Backbone:
    return _BACKBONES[config.backbone](config, is_training)
