"""Rates and factors as functions of the step."""

import math

import tensorflow.compat.v1 as tf

from params.l2tl import FinetuneParams, JointParams, SharedParams

_LAST_RATE = 1e-6


def joint_rate(step: tf.Tensor, settings: JointParams) -> tf.Tensor:
    if settings.is_small:
        return stairs(step, settings.learning_rate, settings)
    peak = 0.1 * settings.train_batch_size / 256 * settings.base_learning_rate_scale
    return multi_stage(step, settings.decay_steps, peak, settings)


def finetune_rate(step: tf.Tensor, settings: FinetuneParams) -> tf.Tensor:
    if settings.is_small:
        return stairs(step, settings.target_base_learning_rate, settings)
    peak = settings.target_base_learning_rate * settings.target_batch_size / 256
    return multi_stage(
        tf.maximum(step - settings.start_finetune_step, 0), settings.train_steps, peak, settings
    )


def controller_rate(step: tf.Tensor, settings: JointParams) -> tf.Tensor:
    rate = (
        stairs(step, settings.rl_learning_rate, settings) if settings.is_small else settings.rl_learning_rate
    )
    return rate * is_past_pretraining(step, settings)


def is_past_pretraining(step: tf.Tensor, settings: JointParams) -> tf.Tensor:
    return tf.cast(step >= settings.first_pretrain_steps, tf.float32)


def source_decay(step: tf.Tensor, settings: JointParams) -> tf.Tensor:
    """A cosine from 1 to `cosine_alpha`, which restarts with twice the period."""
    # Counted in whole steps: a float32 logarithm can put a restart on the wrong side of a step.
    step = tf.cast(step, tf.int32)
    periods = [settings.decay_steps << n for n in range(31) if settings.decay_steps << n < 1 << 31]
    period = tf.reduce_max(tf.where_v2(step >= [p - periods[0] for p in periods], periods, 0))
    fraction = tf.cast(step - (period - periods[0]), tf.float32) / tf.cast(period, tf.float32)
    return settings.cosine_alpha + (1 - settings.cosine_alpha) * (1 + tf.cos(math.pi * fraction)) / 2


def multi_stage(step: tf.Tensor, length: int, peak: float, settings: SharedParams) -> tf.Tensor:
    """A ramp, a plateau, a cosine down to almost nothing, and then that for ever."""
    shares = (settings.ramp_prop, settings.constant_prop, settings.epsilon_prop)
    ramp, plateau, tail = (int(length * share) for share in shares)
    step = tf.cast(step, tf.float32)
    decayed = tf.minimum((step - ramp - plateau) / (length - ramp - plateau - tail), 1)
    falling = _LAST_RATE + (peak - _LAST_RATE) * (1 + tf.cos(math.pi * decayed)) / 2
    rising = peak * tf.minimum(step / ramp, 1) if ramp else peak
    return tf.where(step <= ramp + plateau, rising, falling)


def stairs(step: tf.Tensor, first: float, settings: SharedParams) -> tf.Tensor:
    drops = tf.reduce_sum(tf.cast(step > tf.constant(settings.lr_drop_steps, step.dtype), tf.float32))
    return first * 0.1**drops
