"""LAG's generator and critic, on NHWC images in [-1, 1]. Scope names are checkpoint keys."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from model_fns.nets.resampling import down, space_to_channels, up

GENERATOR_SCOPE, CRITIC_SCOPE = "sres", "disc"

# Each is the slope of an activation below zero.
_RELU, _LEAKY, _LINEAR = 0.0, 0.2, 1.0


@dataclasses.dataclass(frozen=True)
class Layout:
    """How far the networks have grown. Stage 0 works at the low resolution, stage k at 2**k times that."""

    filters: Sequence[int]  # Of each stage.
    blocks: int
    lod_start: int
    lod_stop: int
    alpha: tf.Tensor | float  # In a fade, the weight of the newest stage.

    @property
    def is_fading(self) -> bool:
        return self.lod_start != self.lod_stop


def generator(
    lores: tf.Tensor, noise: tf.Tensor, layout: Layout, getter: Callable[..., tf.Variable] | None = None
) -> tf.Tensor:
    """Enlarges `lores` by 2**lod_stop. `noise` has its height and width. `getter` is a custom getter."""
    colors = int(lores.shape[-1])
    with tf.variable_scope(GENERATOR_SCOPE, reuse=tf.AUTO_REUSE, custom_getter=getter):
        conv = _convolutions("stage_0")
        features = conv(tf.concat([lores, noise], axis=-1), layout.filters[0], _LINEAR)
        for _ in range(layout.blocks):
            hidden = conv(features, layout.filters[0], _RELU)
            features += conv(hidden, layout.filters[0], _LINEAR) / layout.blocks

        image = None
        for stage in range(1, layout.lod_stop + 1):
            conv = _convolutions(f"stage_{stage}")
            features = conv(up(features), layout.filters[stage], _LEAKY)
            features = conv(features, layout.filters[stage], _LEAKY)
            detail = _convolutions(f"stage_{stage}/to_rgb")(features, colors, _LINEAR)
            if stage > layout.lod_start:
                detail *= layout.alpha
            image = detail if image is None else up(image) + detail
        return image


def critic(image: tf.Tensor, delta: tf.Tensor, layout: Layout) -> tf.Tensor:
    """Returns a feature map at the low resolution. `delta` is how far `image` strays from the input there."""
    with tf.variable_scope(CRITIC_SCOPE, reuse=tf.AUTO_REUSE):
        features = None
        for stage in range(layout.lod_stop, 0, -1):
            reduced = down(image, 1 << (layout.lod_stop - stage))
            seen = _convolutions(f"stage_{stage}/from_rgb")(reduced, layout.filters[stage], _LEAKY)
            if features is not None:
                seen += layout.alpha * features if stage == layout.lod_start else features
            conv = _convolutions(f"stage_{stage}")
            features = conv(seen, layout.filters[stage], _LEAKY)
            features = conv(space_to_channels(features), layout.filters[stage - 1], _LEAKY)

        features = tf.concat([features, delta], axis=-1)
        conv = _convolutions("stage_0")
        for _ in range(layout.blocks):
            features = conv(features, layout.filters[0], _LEAKY)
        return features * np.resize([-1.0, 1.0], layout.filters[0])


def _convolutions(scope: str) -> Callable[[tf.Tensor, int, float], tf.Tensor]:
    """Returns a function that adds the scope's next 3 x 3 convolution, numbered as TF1's layers were."""
    names = itertools.chain(["conv2d_scaled"], (f"conv2d_scaled_{n}" for n in itertools.count(1)))

    def conv(inputs: tf.Tensor, filters: int, slope: float) -> tf.Tensor:
        shape = [3, 3, int(inputs.shape[-1]), filters]
        with tf.variable_scope(f"{scope}/{next(names)}", use_resource=True):
            kernel = tf.get_variable("kernel", shape, initializer=tf.random_normal_initializer())
            bias = tf.get_variable("bias", [filters], initializer=tf.zeros_initializer())
            # He's factor is applied here, not to the initial values, so that Adam moves all layers alike.
            scaled = kernel * math.sqrt(2 / ((1 + slope**2) * math.prod(shape[:-1])))
            outputs = tf.nn.bias_add(tf.nn.conv2d(inputs, scaled, 1, "SAME"), bias)
            if slope == _LINEAR:
                return outputs
            return tf.nn.relu(outputs) if slope == _RELU else tf.nn.leaky_relu(outputs, slope)

    return conv
