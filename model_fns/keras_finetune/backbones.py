"""The Keras applications, each behind its own pixel convention."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from estimators.console import log
from estimators.errors import UsageError, did_you_mean
from model_fns.keras_finetune import weight_files
from params import keras_config
from params.keras_finetune import BACKBONES, CHANNELS, IMAGENET, NO_WEIGHTS, Backbone


def get_model(name: str) -> Callable[..., Any]:
    """Returns the Keras application of that name."""
    return getattr(tf.keras.applications, _backbone(name).application)


def get_input_shape(name: str, image_type: str = "rgb") -> tuple[int, int, int]:
    """Returns the (height, width, channels) that the backbone was designed for."""
    if image_type not in CHANNELS:
        raise UsageError(f"image_type is {image_type!r}; it must be one of {', '.join(CHANNELS)}.")
    side = _backbone(name).side
    return side, side, CHANNELS[image_type]


def _backbone(name: str) -> Backbone:
    if name not in BACKBONES:
        hint = did_you_mean(str(name), BACKBONES) or f" Choose from {', '.join(BACKBONES)}."
        raise UsageError(f"There is no backbone {name!r}.{hint}")
    return BACKBONES[name]


@tf.keras.utils.register_keras_serializable("tf1_estimators")
class PixelConvention(tf.keras.layers.Layer):
    """Turns RGB in [0, 1] into what a backbone's ImageNet weights expect.

    As part of the model, it cannot differ between training, evaluation and serving.
    """

    def __init__(self, backbone: str, **options: Any) -> None:
        super().__init__(**options)
        self.backbone = backbone

    def call(self, images: tf.Tensor) -> tf.Tensor:
        if images.shape[-1] != CHANNELS["rgb"]:  # The conventions' means are for three channels.
            return images * 2 - 1
        module = getattr(tf.keras.applications, BACKBONES[self.backbone].module)
        return module.preprocess_input(images * 255)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "backbone": self.backbone}


class ModelConstructor:
    """Builds a backbone that takes images in [0, 1].

    Args:
        name: A key of `params.keras_finetune.BACKBONES`.
        input_shape: (height, width, channels). By default, the backbone's own size.
        image_type: `gray`, `rgb` or `rgba`: the channels, unless `input_shape` gives them.
        weights: `imagenet`, None, a Keras weights file, or a checkpoint of an earlier run.
        preprocess_input: Whether to apply the backbone's pixel convention.
        batch_norm_momentum: Replaces Keras's values, which are too slow for a short run.
    """

    def __init__(
        self,
        name: str,
        input_shape: Sequence[int] | None = None,
        image_type: str = "rgb",
        *,
        weights: str | os.PathLike[str] | None = IMAGENET,
        preprocess_input: bool = True,
        batch_norm_momentum: float | None = None,
    ) -> None:
        self.name = name
        self.image_type = image_type
        self.architecture = get_model(name)
        own_shape = get_input_shape(name, image_type)
        self.input_shape = keras_config.full_shape(input_shape or own_shape, name, "input_shape")
        self.weights = NO_WEIGHTS if weights is None else os.fspath(weights)
        if self.weights == IMAGENET and self.input_shape[2] != CHANNELS["rgb"]:
            raise UsageError(
                f"The input shape is {list(self.input_shape)}, but the ImageNet weights need 3 channels. "
                f"Use 3, to which grey images are converted, or set weights to {NO_WEIGHTS} or a file."
            )
        self.input_placeholder = tf.keras.Input(self.input_shape)
        self._preprocess_input = preprocess_input
        self._batch_norm_momentum = batch_norm_momentum
        self.backbone: Any = None  # The Keras model that `construct` last built.

    def construct(self) -> Any:
        """Returns the last feature map, built on `input_placeholder`. Every layer is trainable."""
        pixels = self.input_placeholder
        if self._preprocess_input:
            pixels = PixelConvention(self.name)(pixels)

        def build(weights: str | None) -> Any:
            return self.architecture(
                include_top=False, weights=weights, input_tensor=pixels, input_shape=self.input_shape
            )

        if self.weights == IMAGENET:
            with weight_files.imagenet_download(self.name):
                self.backbone = build(IMAGENET)
        else:
            self.backbone = build(None)
            if self.weights != NO_WEIGHTS:
                weight_files.load(self.backbone, self.weights, self.name)
        if self.weights != NO_WEIGHTS:
            log.info("Loaded %d tensors of %s from %s.", len(self.backbone.weights), self.name, self.weights)
        if self._batch_norm_momentum is not None:
            for layer in self.backbone.layers:
                if hasattr(layer, "moving_mean"):
                    layer.momentum = self._batch_norm_momentum
        return self.backbone.output
