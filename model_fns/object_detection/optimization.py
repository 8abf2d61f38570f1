"""Learning-rate schedules, optimizers and the training step."""

import math
import re
from collections.abc import Sequence

import tensorflow.compat.v1 as tf

from estimators.checkpoints import moving_averages
from estimators.errors import UsageError, first_few
from params.detection.training import (
    Adam,
    ConstantRate,
    CosineDecay,
    ExponentialDecay,
    ManualSteps,
    Momentum,
    RmsProp,
    Schedule,
    TrainConfig,
)


def learning_rate(global_step: tf.Tensor, schedule: Schedule) -> tf.Tensor:
    step = tf.cast(global_step, tf.float32)
    match schedule:
        case ConstantRate():
            return tf.constant(schedule.learning_rate)
        case ExponentialDecay():
            return _exponential(step, schedule)
        case ManualSteps():
            return _manual(step, schedule)
        case CosineDecay():
            return _cosine(step, schedule)


def _exponential(step: tf.Tensor, config: ExponentialDecay) -> tf.Tensor:
    periods = (step - config.burnin_steps) / config.decay_steps
    rate = config.initial_learning_rate * config.decay_factor ** (
        tf.floor(periods) if config.staircase else periods
    )
    rate = tf.where(
        step < config.burnin_steps, config.burnin_learning_rate or config.initial_learning_rate, rate
    )
    return tf.maximum(rate, config.min_learning_rate)


def _manual(step: tf.Tensor, config: ManualSteps) -> tf.Tensor:
    """A change at step 0, which the zoo's configs have, replaces the initial rate."""
    rate = tf.constant(config.initial_learning_rate)
    if config.warmup and config.schedule and (first := config.schedule[0]).step:
        rate += (first.learning_rate - config.initial_learning_rate) * step / first.step
    for change in config.schedule:
        rate = tf.where(step >= change.step, change.learning_rate, rate)
    return rate


def _cosine(step: tf.Tensor, config: CosineDecay) -> tf.Tensor:
    peak, start = config.learning_rate_base, config.warmup_steps + config.hold_base_rate_steps
    progress = tf.clip_by_value((step - start) / max(config.total_steps - start, 1), 0, 1)
    rate = peak * (1 + tf.cos(math.pi * progress)) / 2
    rise = (peak - config.warmup_learning_rate) / max(config.warmup_steps, 1)
    rate = tf.where(step < config.warmup_steps, config.warmup_learning_rate + rise * step, rate)
    return tf.where(step > config.total_steps, 0.0, rate)


def train_op(
    loss: tf.Tensor, rate: tf.Tensor, updates: Sequence[tf.Operation], config: TrainConfig, use_tpu: bool
) -> tf.Operation:
    optimizer = _optimizer(config.optimizer.optimizer, rate)
    if use_tpu:
        optimizer = tf.tpu.CrossShardOptimizer(optimizer)
    pairs = [
        pair for pair in optimizer.compute_gradients(loss, _trained_variables(config)) if pair[0] is not None
    ]
    gradients, variables = zip(*pairs, strict=True)
    if config.summarize_gradients and not use_tpu:
        _summarize(gradients, variables)
    if config.gradient_clipping_by_norm > 0:
        gradients, _ = tf.clip_by_global_norm(gradients, config.gradient_clipping_by_norm)
    # The loss, too, so that the value which is reported is the one from before the update.
    with tf.control_dependencies([loss, rate, *updates]):
        step = optimizer.apply_gradients(
            list(zip(gradients, variables, strict=True)), tf.train.get_global_step()
        )
    if not config.optimizer.use_moving_average:
        return step
    # Unlike `estimators.update_moving_averages`, the original keeps its full decay from the first step.
    with tf.control_dependencies([step]):
        averages = tf.train.ExponentialMovingAverage(config.optimizer.moving_average_decay)
        return moving_averages.apply(averages, list(variables))


def _optimizer(config: RmsProp | Momentum | Adam, rate: tf.Tensor) -> tf.train.Optimizer:
    match config:
        case RmsProp():
            return tf.train.RMSPropOptimizer(
                rate, config.decay, config.momentum_optimizer_value, config.epsilon
            )
        case Momentum():
            return tf.train.MomentumOptimizer(rate, config.momentum_optimizer_value)
        case Adam():
            return tf.train.AdamOptimizer(rate, epsilon=config.epsilon)


def _trained_variables(config: TrainConfig) -> list[tf.Variable]:
    everything = tf.trainable_variables()

    def matching(field: str) -> set[str]:
        names: set[str] = set()
        for pattern in filter(None, getattr(config, field)):
            if not (found := {v.name for v in everything if re.search(pattern, v.name)}):
                raise UsageError(
                    f"train_config.{field} has {pattern!r}, which matches no variable. "
                    f"They have names like {first_few(v.op.name for v in (everything[0], everything[-1]))}."
                )
            names |= found
        return names

    wanted = (matching("update_trainable_variables") or {v.name for v in everything}) - matching(
        "freeze_variables"
    )
    if not wanted:
        raise UsageError("train_config.freeze_variables leaves nothing to train. Freeze less.")
    return [variable for variable in everything if variable.name in wanted]


def _summarize(gradients: Sequence[tf.Tensor], variables: Sequence[tf.Variable]) -> None:
    tf.summary.scalar("global_norm/gradient_norm", tf.linalg.global_norm(gradients))
    for gradient, variable in zip(gradients, variables, strict=True):
        tf.summary.histogram(f"gradients/{variable.op.name}", gradient)
        tf.summary.scalar(f"gradient_norm/{variable.op.name}", tf.norm(gradient))
