"""LAG's losses, and the update that one step makes. Images are NHWC."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from estimators.checkpoints import moving_averages
from model_fns.nets import lag as net
from model_fns.nets.resampling import down, up

_DELTA_LEVELS = 127.5 / 4  # The critic is not told of a difference below 2 of 255.
_PENALTY_WEIGHT = 10


class Losses(NamedTuple):
    """In the order in which they are reported."""

    dreal: tf.Tensor
    dfake: tf.Tensor
    gp: tf.Tensor
    gfake: tf.Tensor
    gmse: tf.Tensor


def target(images: tf.Tensor, layout: net.Layout, lod_max: int) -> tf.Tensor:
    """Returns full-size images as the generator should draw them at its present lod."""
    real = down(images, 1 << (lod_max - layout.lod_stop))
    if not layout.is_fading:
        return real
    coarse = up(down(real))
    return coarse + layout.alpha * (real - coarse)


def losses(
    real: tf.Tensor,
    lores: tf.Tensor,
    *,
    noise: tf.Tensor,
    mix: tf.Tensor,
    layout: net.Layout,
    lod_max: int,
    downscale: Callable[[tf.Tensor], tf.Tensor],
    wass_target: float,
) -> Losses:
    """`real` comes from `target`. `mix` [batch] places the penalty between each real image and its fake."""
    to_full_size = 1 << (lod_max - layout.lod_stop)

    def delta(full_size: tf.Tensor) -> tf.Tensor:
        exact = tf.abs(lores - downscale(full_size))
        return exact + tf.stop_gradient(tf.round(exact * _DELTA_LEVELS) / _DELTA_LEVELS - exact)

    fake = net.generator(lores, noise, layout)
    centre = net.generator(lores, tf.zeros_like(noise), layout)
    of_real = net.critic(real, tf.zeros_like(lores), layout)
    of_fake, of_centre = (
        net.critic(image, delta(up(image, to_full_size)), layout) for image in (fake, centre)
    )

    mixed = up(real + tf.reshape(mix, [-1, 1, 1, 1]) * (fake - real), to_full_size)
    of_mixed = net.critic(down(mixed, to_full_size), delta(mixed), layout)
    (slope,) = tf.gradients(tf.reduce_mean(of_mixed, axis=-1), mixed, colocate_gradients_with_ops=True)
    norm = tf.sqrt(tf.reduce_mean(tf.square(slope), axis=[1, 2, 3]) + 1e-8)  # The original's mean, not a sum.
    return Losses(
        dreal=-tf.reduce_mean(of_real),
        dfake=tf.reduce_mean(of_fake),
        gp=_PENALTY_WEIGHT * tf.reduce_mean(tf.square(norm - wass_target)) / wass_target**2,
        gfake=-tf.reduce_mean(of_fake),
        gmse=tf.reduce_mean(tf.square(of_real - of_centre)),
    )


def averaged(getter: Callable[..., tf.Variable], name: str, **options: object) -> tf.Variable:
    """A custom getter that gives a variable's moving average, which starts at the variable's own value."""
    variable = getter(name, **options)
    start = {"shape": None, "initializer": variable.initial_value, "trainable": False}
    return getter(name + moving_averages.SUFFIX, **{**options, **start})


def update(
    losses_by_scope: Mapping[str, tf.Tensor],
    stages: int,
    lr: float,
    weight_avg: float,
    after: Sequence[tf.Tensor],
) -> tf.Operation:
    """Computes every gradient and `after`, then applies the gradients, then moves the averages."""
    gradients = {}
    for scope, loss in losses_by_scope.items():
        weights = tf.trainable_variables(f"{scope}/")
        slopes = tf.gradients(loss, weights, colocate_gradients_with_ops=True)
        gradients.update({weight.name: slope for weight, slope in zip(weights, slopes, strict=True)})
    with tf.control_dependencies([*gradients.values(), *after]):
        ready = tf.no_op("gradients_ready")

    updates = []
    for stage in range(stages):
        # Each stage has its own optimizers, so that a new one starts with Adam's bias correction.
        with tf.variable_scope(f"opt_{stage}"), tf.control_dependencies([ready]):
            for scope in losses_by_scope:
                weights = tf.trainable_variables(f"{scope}/stage_{stage}/")
                optimizer = tf.train.AdamOptimizer(lr, beta1=0, beta2=0.99)
                updates.append(
                    optimizer.apply_gradients([(gradients[weight.name], weight) for weight in weights])
                )

    by_name = {variable.op.name: variable for variable in tf.global_variables()}
    with tf.control_dependencies(updates):
        last = [tf.assign_add(tf.train.get_global_step(), 1)]
        for weight in tf.trainable_variables(f"{net.GENERATOR_SCOPE}/") if weight_avg else ():
            average = by_name[weight.op.name + moving_averages.SUFFIX]
            last.append(average.assign_sub((average - weight) * (1 - weight_avg), read_value=False))
    return tf.group(last, name="train_op")
