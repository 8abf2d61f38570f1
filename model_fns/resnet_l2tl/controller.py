"""The policy that weighs the source, and its training by REINFORCE."""

import dataclasses
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from estimators.distributed.replicas import is_in_shard
from model_fns.nets.layers import variable
from model_fns.resnet_l2tl import classifier, schedules
from params.l2tl import LEARNT_SCALE, JointParams

SCOPE = "rl_controller"
CLASS_LOGITS = f"{SCOPE}/logits_rl_w"  # [source classes, num_choices]; choice a weighs a / num_choices.
GAIN_SUMS = f"{SCOPE}/gain_sums"  # [2, source classes]: of gains, and of their squares. With our reward only.
STEP = "train_rl_global_step"
_SCALE_LOGITS = f"{SCOPE}/loss_logits_rl_w"
_RESNET_SCALE_CHOICES = 100
_NUDGE_CHOICES = 10


@dataclasses.dataclass(frozen=True)
class Decision:
    """One draw from the policy. The drawn weights and scale have no gradient."""

    class_weights: tf.Tensor  # [source classes]
    mean_weights: tf.Tensor  # [source classes]: what the policy draws on average.
    loss_scale: tf.Tensor | None  # None unless the loss type learns it.
    class_log_prob: tf.Tensor
    scale_log_prob: tf.Tensor
    entropy: tf.Tensor


class _Draw(NamedTuple):
    actions: tf.Tensor  # float32 [rows]
    mean_actions: tf.Tensor  # [rows]
    mean_log_prob: tf.Tensor
    total_entropy: tf.Tensor


def decide(settings: JointParams) -> Decision:
    classes = _draw(CLASS_LOGITS, [settings.src_num_classes, settings.num_choices])
    weights = classes.actions / settings.num_choices, classes.mean_actions / settings.num_choices
    if settings.loss_type != LEARNT_SCALE:
        return Decision(*weights, None, classes.mean_log_prob, tf.zeros([]), classes.total_entropy)
    if settings.use_smooth_update:
        scale = _draw(_SCALE_LOGITS, [_NUDGE_CHOICES])
        loss_scale = _nudged_scale(scale.actions / 100 - 0.05, settings)
    else:
        scale = _draw(_SCALE_LOGITS, [settings.num_choices if settings.is_small else _RESNET_SCALE_CHOICES])
        loss_scale = scale.actions / settings.loss_weight_scale
    return Decision(
        *weights,
        loss_scale[0],
        classes.mean_log_prob,
        scale.mean_log_prob,
        classes.total_entropy + scale.total_entropy,
    )


def reinforce(
    decision: Decision, reward: tf.Tensor, settings: JointParams, class_rewards: tf.Tensor | None = None
) -> tuple[tf.Operation, dict[str, tf.Tensor]]:
    """Returns the update that makes a decision likelier if its reward beat the baseline, and summaries.

    With `class_rewards`, a class gains weight if its own reward beats the classes' mean, and `reward` judges
    only the scale of the source's loss.
    """
    step_baseline = _mean_over_cores(reward, settings)
    momentum = settings.variant.baseline_momentum
    numerator = _updated_average("numerator", step_baseline, momentum)
    denominator = _updated_average("denominator", tf.constant(1.0), momentum)
    # Unlike `reward - baseline`, this is exactly 0 at first. Adam would blow a rounding error up.
    advantage = (reward * denominator - numerator) / denominator
    log_prob = decision.class_log_prob + decision.scale_log_prob
    if class_rewards is None:
        loss = -tf.stop_gradient(advantage) * log_prob
    else:
        # These rewards do not depend on the draw, so the expected reward has an exact gradient.
        gains = _tallied(class_rewards - tf.reduce_mean(class_rewards), settings)
        loss = -tf.reduce_sum(tf.stop_gradient(gains) * decision.mean_weights)
        loss -= tf.stop_gradient(advantage) * decision.scale_log_prob

    step = variable(STEP, [], trainable=False, dtype=tf.int64)
    rate = schedules.controller_rate(tf.identity(step), settings)
    update = classifier.make_optimizer("adam", rate, settings).minimize(
        loss, step, tf.trainable_variables(SCOPE)
    )
    return update, {
        "rl_learning_rate": rate,
        "empirical_loss": loss,
        "entropy_loss": -settings.variant.entropy_weight * decision.entropy,
        "reward": reward,
        "step_baseline": step_baseline,
        "baseline": numerator / denominator,
        "advantage": advantage,
        "log_prob": log_prob,
    }


def _draw(name: str, shape: list[int]) -> _Draw:
    """Draws an action for each row of the logits that are stored under `name`."""
    logits = tf.reshape(variable(name, shape), [-1, shape[-1]])
    actions = tf.random.categorical(logits, 1, tf.int32)[:, 0]
    log_probs = tf.nn.log_softmax(logits)
    return _Draw(
        tf.cast(actions, tf.float32),
        tf.reduce_sum(tf.exp(log_probs) * tf.range(shape[-1], dtype=tf.float32), 1),
        tf.reduce_mean(tf.reduce_sum(log_probs * tf.one_hot(actions, shape[-1]), 1)),
        -tf.reduce_sum(tf.exp(log_probs) * log_probs),
    )


def _nudged_scale(nudge: tf.Tensor, settings: JointParams) -> tf.Tensor:
    scale = variable(f"{SCOPE}/init_weight", [1], tf.ones_initializer(), trainable=False)
    # The cores' copies of a variable have to stay equal.
    return _stored(scale, tf.clip_by_value(scale + _mean_over_cores(nudge, settings), 0, 1))


def _tallied(gains: tf.Tensor, settings: JointParams) -> tf.Tensor:
    """Returns `gains`, after adding them to the sums that tell a lasting gain from noise."""
    sums = variable(GAIN_SUMS, [2, settings.src_num_classes], trainable=False)
    step_gains = _mean_over_cores(gains, settings)
    with tf.control_dependencies([sums.assign_add([step_gains, step_gains**2], read_value=False)]):
        return tf.identity(gains)


def _updated_average(name: str, value: tf.Tensor, momentum: float) -> tf.Tensor:
    average = variable(f"update_exponential_moving_average/{name}", [], trainable=False)
    return _stored(average, momentum * average + (1 - momentum) * value)


def _stored(destination: tf.Variable, value: tf.Tensor) -> tf.Tensor:
    with tf.control_dependencies([destination.assign(value, read_value=False)]):
        return tf.identity(value)


def _mean_over_cores(value: tf.Tensor, settings: JointParams) -> tf.Tensor:
    if not settings.use_tpu and not is_in_shard():
        return value
    return tf.tpu.cross_replica_sum(value) / tf.tpu.cross_replica_sum(tf.ones_like(value))
