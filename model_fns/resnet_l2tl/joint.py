"""Joint training: a step of the network on both data sets, then a step of the controller."""

from collections.abc import Mapping
from typing import Any

import tensorflow.compat.v1 as tf

import estimators
from model_fns.nets import resnet
from model_fns.resnet_l2tl import classifier, controller, information, schedules
from params.l2tl import MUTUAL_INFORMATION, JointParams, settings_of


def get_src_num_classes(params: Mapping[str, Any] | None = None) -> int:
    """Returns the width of the source's head: ImageNet's 1001, unless `params` say otherwise."""
    return settings_of(JointParams, params).src_num_classes


def train_model_fn(
    features: Mapping[str, tf.Tensor],
    labels: Mapping[str, tf.Tensor] | None,
    mode: str,
    params: Mapping[str, Any],
    config: Any = None,
) -> tf.estimator.tpu.TPUEstimatorSpec:
    """Learns the target's classes, and how much each source class helps.

    Args:
        features: Preprocessed images, transposed if `transpose_input` says so. Training takes `src` (source
            candidates), `finetune` (target images to learn from) and `target` (target images for the
            reward). The other modes take `target` alone.
        labels: Integers from 0, under the same keys. In evaluation, a negative one marks padding.
        mode: One of `tf.estimator.ModeKeys`.
        params: Any of the fields of `JointParams`, which include the keys of `resnet_params`.
        config: The RunConfig, which an Estimator passes. Summaries go to its `model_dir`.
    """
    settings = settings_of(JointParams, params)
    variant, labels = settings.variant, labels or {}
    if mode != tf.estimator.ModeKeys.TRAIN:
        return classifier.scoring_spec(
            features["target"], labels.get("target"), mode, variant.target_head, settings
        )

    # One read of the step. The update depends on it, so it is the value before the increment.
    step = tf.identity(tf.train.get_or_create_global_step())
    images = {key: classifier.batch_first(features[key], settings) for key in ("src", "finetune", "target")}

    decision = controller.decide(settings)
    source_loss, source_statistics = _source_loss(images["src"], labels["src"], decision, step, settings)
    logits, target_statistics = classifier.classify(
        images["finetune"], variant.target_head, settings.target_classes, settings, step
    )
    target_loss = tf.reduce_mean(classifier.cross_entropies(logits, labels["finetune"]))
    terms = {
        "target": target_loss,
        "source": _source_term(source_loss, target_loss, decision, step, settings),
        "weight_decay": classifier.weight_decay(settings.dst_weight_decay),
    }
    estimators.name_loss_terms(terms)
    loss = tf.add_n(list(terms.values()))

    rate = schedules.joint_rate(step, settings)
    optimizer = classifier.make_optimizer(settings.model_optimizer, rate, settings)
    weights = [v for v in tf.trainable_variables() if not v.op.name.startswith(controller.SCOPE)]
    # Some loss types leave the source's loss out, but its summary must still precede the update.
    before = [resnet.update_statistics(source_statistics, target_statistics), source_loss]
    with tf.control_dependencies(before), tf.variable_scope("src"):
        model_update = optimizer.minimize(loss, tf.train.get_global_step(), weights)
    with tf.control_dependencies([model_update]):
        pooled, _ = classifier.trunk_features(images["target"], settings, step)
        logits = classifier.head_logits(pooled, variant.target_head, settings.target_classes, settings)
        class_rewards = None
        if settings.reward == MUTUAL_INFORMATION:
            class_rewards = _class_rewards(pooled, labels["target"], decision, settings)
    is_right = tf.equal(tf.argmax(logits, 1, output_type=tf.int32), tf.cast(labels["target"], tf.int32))
    train_op, learning = controller.reinforce(
        decision, tf.reduce_mean(tf.cast(is_right, tf.float32)), settings, class_rewards
    )

    scalars = {
        "classifier/src_loss": source_loss,
        "classifier/finetune_loss": target_loss,
        "classifier/src_learning_rate": rate,
        **{f"rlcontroller/{name}": value for name, value in learning.items()},
    }
    if decision.loss_scale is not None:
        scalars["rlcontroller/loss_scale"] = decision.loss_scale
    host_call = classifier.summaries(scalars, step, settings, config)
    return tf.estimator.tpu.TPUEstimatorSpec(mode, loss=loss, train_op=train_op, host_call=host_call)


def _source_loss(
    images: tf.Tensor,
    labels: tf.Tensor,
    decision: controller.Decision,
    step: tf.Tensor,
    settings: JointParams,
) -> tuple[tf.Tensor, resnet.Statistics]:
    """Keeps the candidates of the heaviest classes, and returns their weighted cross-entropy."""
    weights = tf.gather(decision.class_weights, labels)
    if settings.soft_weight != 1:
        candidates = labels.shape.as_list()[0] or tf.shape(labels)[0]
        weights, kept = tf.nn.top_k(weights, candidates // settings.train_batch_size_multiplier)
        images, labels = tf.gather(images, kept), tf.gather(labels, kept)
        if settings.soft_weight == 2:
            weights = tf.nn.softmax(weights)
        weights = tf.math.divide_no_nan(weights, tf.reduce_mean(weights))
    if settings.uniform_weight:
        weights = tf.ones_like(weights)
    head = settings.variant.source_head
    logits, statistics = classifier.classify(images, head, settings.src_num_classes, settings, step)
    # As in the original, this divides by the number of weights that are not zero.
    losses = classifier.cross_entropies(logits, labels)
    return tf.losses.compute_weighted_loss(losses, weights, loss_collection=None), statistics


def _class_rewards(
    pooled: tf.Tensor, labels: tf.Tensor, decision: controller.Decision, settings: JointParams
) -> tf.Tensor:
    logits = classifier.head_logits(pooled, settings.variant.source_head, settings.src_num_classes, settings)
    # The head has learnt to expect the heavy classes. Uncorrected, a lead would keep itself up.
    logits -= tf.log(decision.mean_weights + 1 / settings.num_choices)
    return information.above_chance(logits, labels, settings.target_classes)


def _source_term(
    source: tf.Tensor,
    target: tf.Tensor,
    decision: controller.Decision,
    step: tf.Tensor,
    settings: JointParams,
) -> tf.Tensor:
    if decision.loss_scale is not None:
        return decision.loss_scale * schedules.is_past_pretraining(step, settings) * source
    decay = schedules.source_decay(step, settings)
    # Type 2 has no source in it, which is how it was published.
    by_type = {
        0: decay * source,
        1: source,
        2: decay,
        3: decay * (source - target),
        5: 0.1 * source,
        6: tf.zeros([]),
    }
    return by_type[settings.loss_type]
