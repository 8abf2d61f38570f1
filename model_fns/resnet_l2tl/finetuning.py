"""Training on one data set: from scratch, to pre-train, or to fine-tune."""

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow.compat.v1 as tf

import estimators
from model_fns.nets import resnet
from model_fns.resnet_l2tl import classifier, schedules
from params.l2tl import FINETUNE_HEAD, FinetuneParams, settings_of

_MOVING_AVERAGE_DECAY = 0.9


def get_model_fn(run_config: Any = None) -> Callable[..., tf.estimator.tpu.TPUEstimatorSpec]:
    """Returns a `model_fn` for `{'feature': images}` and `{'label': integers from 0}`.

    Its params are any of the fields of `FinetuneParams`, which include the keys of `resnet_params`.
    Summaries go to the `model_dir` of the Estimator's config, or without one to that of `run_config`.
    """

    def model_fn(
        features: Mapping[str, tf.Tensor],
        labels: Mapping[str, tf.Tensor] | None,
        mode: str,
        params: Mapping[str, Any],
        config: Any = None,
    ) -> tf.estimator.tpu.TPUEstimatorSpec:
        settings = settings_of(FinetuneParams, params)
        images, label = features["feature"], (labels or {}).get("label")
        if mode == tf.estimator.ModeKeys.TRAIN:
            return _training_spec(images, label, settings, config or run_config)
        scaffold_fn = estimators.moving_average_scaffold if settings.moving_average else None
        return classifier.scoring_spec(images, label, mode, FINETUNE_HEAD, settings, scaffold_fn)

    return model_fn


def _training_spec(
    features: tf.Tensor, labels: tf.Tensor, settings: FinetuneParams, config: Any
) -> tf.estimator.tpu.TPUEstimatorSpec:
    step = tf.identity(tf.train.get_or_create_global_step())
    images = classifier.batch_first(features, settings)
    logits, statistics = classifier.classify(images, FINETUNE_HEAD, settings.target_classes, settings, step)
    terms = {
        "cross_entropy": tf.reduce_mean(classifier.cross_entropies(logits, labels, settings.label_smoothing)),
        "weight_decay": classifier.weight_decay(settings.weight_decay, kernels_only=settings.is_small),
    }
    estimators.name_loss_terms(terms)
    loss = tf.add_n(list(terms.values()))

    rate = schedules.finetune_rate(step, settings)
    optimizer = classifier.make_optimizer(settings.optimizer, rate, settings)
    with tf.control_dependencies([resnet.update_statistics(statistics)]):
        train_op = optimizer.minimize(loss, tf.train.get_global_step())
    if settings.moving_average:
        train_op = estimators.update_moving_averages(train_op, _MOVING_AVERAGE_DECAY)
    scalars = {"classifier/finetune_loss": loss, "classifier/finetune_lr": rate}
    return tf.estimator.tpu.TPUEstimatorSpec(
        tf.estimator.ModeKeys.TRAIN,
        loss=loss,
        train_op=train_op,
        host_call=classifier.summaries(scalars, step, settings, config),
    )
