"""The Inception v4 `model_fn`, for a TPUEstimator on or off a TPU."""

import contextlib
import functools
from collections.abc import Mapping
from typing import Any

import tensorflow.compat.v1 as tf
import tf_slim as slim

import estimators
from estimators.console import log
from estimators.distributed.transpose import tensor_transform_fn
from model_fns import classification
from model_fns.nets.inception_v4 import EndPoints, inception_v4, inception_v4_arg_scope
from params.fields import from_params
from params.inception import InceptionParams

__all__ = ["inception_model_fn", "inception_v4", "inception_v4_arg_scope", "tensor_transform_fn"]

_LABEL_SMOOTHING = 0.1
_AUXILIARY_WEIGHT = 0.4
_LOWEST_SHARE_OF_PEAK_RATE = 1e-4

_OPTIMIZERS = {
    "RMS": functools.partial(tf.train.RMSPropOptimizer, decay=0.9, momentum=0.9, epsilon=1.0),
    "momentum": functools.partial(tf.train.MomentumOptimizer, momentum=0.9),
    "sgd": tf.train.GradientDescentOptimizer,
    "adam": tf.train.AdamOptimizer,
}

Modes = tf.estimator.ModeKeys


def inception_model_fn(
    features: tf.Tensor | Mapping[str, tf.Tensor],
    labels: tf.Tensor | None,
    mode: str,
    params: Mapping[str, Any],
    config: Any = None,
) -> tf.estimator.tpu.TPUEstimatorSpec:
    """Classifies images.

    Args:
        features: Preprocessed images [batch, height, width, 3], bare or under the key `feature`. With
            `transpose_enabled`, their axes are in the input pipeline's order.
        labels: Integers [batch] below `num_classes`. In evaluation, a negative one marks padding.
        mode: One of `tf.estimator.ModeKeys`.
        params: Any of the fields of `InceptionParams`.
        config: The RunConfig, which an Estimator passes. Summaries go to its `model_dir`.
    """
    settings = from_params(InceptionParams, params)
    images = features["feature"] if isinstance(features, Mapping) else features
    end_points = _network(tensor_transform_fn(images, settings.model_order), settings, mode == Modes.TRAIN)
    logits = end_points["Logits"]
    outputs = {"classes": tf.argmax(logits, 1), "probabilities": tf.nn.softmax(logits, name="softmax_tensor")}
    use_averages = settings.moving_average and mode != Modes.TRAIN
    spec = functools.partial(
        tf.estimator.tpu.TPUEstimatorSpec,
        mode,
        predictions={**end_points, **outputs},
        scaffold_fn=estimators.moving_average_scaffold if use_averages else None,
    )
    if mode == Modes.PREDICT:
        return spec(export_outputs={"classify": tf.estimator.export.PredictOutput(outputs)})

    if mode == Modes.EVAL and settings.display_tensors and not settings.use_tpu:
        shown = tf.print("prediction:", outputs["classes"], "\nlabel:", labels, summarize=-1)
        with tf.control_dependencies([shown]):
            labels = tf.identity(labels)

    terms = _loss_terms(end_points, labels, settings)
    mean_terms = {name: tf.reduce_mean(term) for name, term in terms.items()}
    loss = tf.add_n(list(mean_terms.values()))
    if mode == Modes.EVAL:
        scores = logits if settings.use_logits else end_points["Predictions"]
        ranks = {"accuracy": 1, "accuracy@5": min(5, settings.num_classes)}
        return spec(
            loss=loss, eval_metrics=classification.top_k_metrics(labels, scores, sum(terms.values()), ranks)
        )

    estimators.name_loss_terms(mean_terms)
    # One read of the step. The update depends on it, so it is the value before the increment.
    step = tf.identity(tf.train.get_or_create_global_step())
    rate = learning_rate(step, settings)
    host_call = None
    if (model_dir := config.model_dir if config else settings.model_dir) and not settings.skip_host_call:
        scalars = {"loss": loss, "learning_rate": rate, "current_epoch": _epoch(step, settings)}
        host_call = estimators.scalar_host_call(model_dir, step + 1, scalars)
    return spec(loss=loss, train_op=_train_op(loss, rate, settings), host_call=host_call)


def _network(images: tf.Tensor, settings: InceptionParams, is_training: bool) -> EndPoints:
    """Returns the end points, with the heads' outputs in float32."""
    scope = inception_v4_arg_scope(
        weight_decay=0.0,  # `_loss_terms` adds it, from the float32 variables.
        batch_norm_decay=settings.batch_norm_decay,
        updates_collections=None if settings.clear_update_collections else tf.GraphKeys.UPDATE_OPS,
    )
    precision = tf.tpu.bfloat16_scope() if settings.precision == "bfloat16" else contextlib.nullcontext()
    beta = {"beta": tf.constant_initializer(settings.initial_batch_norm_beta)}
    with slim.arg_scope(scope), slim.arg_scope([slim.batch_norm], param_initializers=beta), precision:
        images = tf.cast(images, settings.precision)
        _, end_points = inception_v4(images, settings.num_classes, is_training, settings.dropout_keep_prob)
    if is_training and "AuxLogits" not in end_points:
        log.info("The auxiliary head is left out: it needs images of 107 pixels a side or more.")
    heads = end_points.keys() & {"Logits", "AuxLogits", "Predictions"}
    return {
        name: tf.cast(value, tf.float32) if name in heads else value for name, value in end_points.items()
    }


def _loss_terms(end_points: EndPoints, labels: tf.Tensor, settings: InceptionParams) -> dict[str, tf.Tensor]:
    """The cross-entropies are [batch]; the weight decay is a scalar."""
    one_hot = tf.one_hot(labels, settings.num_classes)

    def cross_entropy(logits: tf.Tensor) -> tf.Tensor:
        return tf.losses.softmax_cross_entropy(
            one_hot, logits, label_smoothing=_LABEL_SMOOTHING, loss_collection=None, reduction="none"
        )

    terms = {"cross_entropy": cross_entropy(end_points["Logits"])}
    if "AuxLogits" in end_points:
        terms["auxiliary"] = _AUXILIARY_WEIGHT * cross_entropy(end_points["AuxLogits"])
    if settings.weight_decay:
        weights = [variable for variable in tf.trainable_variables() if variable.op.name.endswith("/weights")]
        terms["weight_decay"] = settings.weight_decay * tf.add_n([tf.nn.l2_loss(w) for w in weights])
    return terms


def _epoch(step: tf.Tensor, settings: InceptionParams) -> tf.Tensor:
    return tf.floor(tf.cast(step, tf.float32) / (settings.num_train_images / settings.train_batch_size))


def learning_rate(step: tf.Tensor, settings: InceptionParams) -> tf.Tensor:
    """Cold, then rising by the epoch, then decaying in stairs that are counted from step 0."""
    decay, decay_epochs = settings.learning_rate_decay, settings.learning_rate_decay_epochs
    rising_epochs = settings.cold_epochs + settings.warmup_epochs
    # The peak makes up for the stairs that pass during the cold and warm-up epochs.
    peak = settings.learning_rate * settings.train_batch_size / 256 / decay ** (rising_epochs / decay_epochs)
    stair_steps = max(1, int(decay_epochs * (settings.num_train_images / settings.train_batch_size)))

    epoch = _epoch(step, settings)
    rate = peak * decay ** tf.floor(tf.cast(step, tf.float32) / stair_steps)
    rate = tf.where(epoch < rising_epochs, epoch * (peak / max(rising_epochs, 1)), rate)
    rate = tf.where(epoch < settings.cold_epochs, settings.cold_learning_rate, rate)
    return tf.maximum(rate, _LOWEST_SHARE_OF_PEAK_RATE * peak, name="learning_rate")


def _train_op(loss: tf.Tensor, rate: tf.Tensor, settings: InceptionParams) -> tf.Operation:
    optimizer = _OPTIMIZERS[settings.optimizer](rate)
    if settings.use_tpu:
        optimizer = tf.tpu.CrossShardOptimizer(optimizer)
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        train_op = optimizer.minimize(loss, tf.train.get_global_step())
    if settings.moving_average:
        return estimators.update_moving_averages(train_op, settings.moving_average_decay)
    return train_op
