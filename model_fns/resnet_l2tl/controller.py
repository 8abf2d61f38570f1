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
_SCALE_LOGITS = f"{SCOPE}/loss_logits_rl_w"
_RESNET_SCALE_CHOICES = 100
_NUDGE_CHOICES = 10


@dataclasses.dataclass(frozen=True)
class Decision:
    """One draw from the policy. Only `log_prob` and `entropy` have gradients."""

    class_weights: tf.Tensor  # [source classes]
    loss_scale: tf.Tensor | None  # None unless the loss type learns it.
    log_prob: tf.Tensor
    entropy: tf.Tensor


class _Draw(NamedTuple):
    actions: tf.Tensor  # float32 [rows]
    mean_log_prob: tf.Tensor
    total_entropy: tf.Tensor


def decide(settings: JointParams) -> Decision:
    classes = _draw(CLASS_LOGITS, [settings.src_num_classes, settings.num_choices])
    class_weights = classes.actions / settings.num_choices
    if settings.loss_type != LEARNT_SCALE:
        return Decision(class_weights, None, classes.mean_log_prob, classes.total_entropy)
    if settings.use_smooth_update:
        scale = _draw(_SCALE_LOGITS, [_NUDGE_CHOICES])
        loss_scale = _nudged_scale(scale.actions / 100 - 0.05, settings)
    else:
        scale = _draw(_SCALE_LOGITS, [settings.num_choices if settings.is_small else _RESNET_SCALE_CHOICES])
        loss_scale = scale.actions / settings.loss_weight_scale
    return Decision(
        class_weights,
        loss_scale[0],
        classes.mean_log_prob + scale.mean_log_prob,
        classes.total_entropy + scale.total_entropy,
    )


def reinforce(
    decision: Decision, reward: tf.Tensor, settings: JointParams
) -> tuple[tf.Operation, dict[str, tf.Tensor]]:
    """Returns the update that makes a decision likelier if its reward beat the baseline, and summaries."""
    step_baseline = _mean_over_cores(reward, settings)
    momentum = settings.variant.baseline_momentum
    numerator = _updated_average("numerator", step_baseline, momentum)
    denominator = _updated_average("denominator", tf.constant(1.0), momentum)
    # Unlike `reward - baseline`, this is exactly 0 at first. Adam would blow a rounding error up.
    advantage = (reward * denominator - numerator) / denominator
    loss = -tf.stop_gradient(advantage) * decision.log_prob

    step = variable("train_rl_global_step", [], trainable=False, dtype=tf.int64)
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
        "log_prob": decision.log_prob,
    }


def _draw(name: str, shape: list[int]) -> _Draw:
    """Draws an action for each row of the logits that are stored under `name`."""
    logits = tf.reshape(variable(name, shape), [-1, shape[-1]])
    actions = tf.random.categorical(logits, 1, tf.int32)[:, 0]
    log_probs = tf.nn.log_softmax(logits)
    return _Draw(
        tf.cast(actions, tf.float32),
        tf.reduce_mean(tf.reduce_sum(log_probs * tf.one_hot(actions, shape[-1]), 1)),
        -tf.reduce_sum(tf.exp(log_probs) * log_probs),
    )


def _nudged_scale(nudge: tf.Tensor, settings: JointParams) -> tf.Tensor:
    scale = variable(f"{SCOPE}/init_weight", [1], tf.ones_initializer(), trainable=False)
    # The cores' copies of a variable have to stay equal.
    return _stored(scale, tf.clip_by_value(scale + _mean_over_cores(nudge, settings), 0, 1))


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
