"""What joint training and fine-tuning share: the network with a head, its loss, and scoring it."""

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow.compat.v1 as tf

import estimators
from estimators.hooks.summaries import HostCall
from model_fns import classification
from model_fns.nets import layers, resnet
from model_fns.nets.small_convnet import small_convnet
from params.l2tl import SharedParams


def batch_first(features: tf.Tensor, settings: SharedParams) -> tf.Tensor:
    """Undoes `transpose_input`, which sends [height, width, channels, batch], flattened."""
    if settings.transpose_input:
        return tf.transpose(tf.reshape(features, [*settings.image_shape, -1]), [3, 0, 1, 2])
    return tf.ensure_shape(features, [None, *settings.image_shape])


def classify(
    images: tf.Tensor, head: str, num_classes: int, settings: SharedParams, step: tf.Tensor | None = None
) -> tuple[tf.Tensor, resnet.Statistics]:
    """Returns float32 logits and the batch's statistics. Given a `step`, it runs in training mode."""
    pooled, statistics = trunk_features(images, settings, step)
    return head_logits(pooled, head, num_classes, settings), statistics


def trunk_features(
    images: tf.Tensor, settings: SharedParams, step: tf.Tensor | None
) -> tuple[tf.Tensor, resnet.Statistics]:
    images = tf.cast(images, tf.bfloat16 if settings.uses_bfloat16 else tf.float32)
    statistics: resnet.Statistics = ()
    if settings.is_small:
        pooled = small_convnet(images, 0.0 if step is None else settings.dropout_rate)
    else:
        trunk = resnet.resnet_v1(
            images,
            settings.resnet_depth,
            step is not None,
            settings.data_format,
            None if step is None else dropblock_keep_probs(step, settings),
            settings.dropblock_size,
            settings.resnet_style,
        )
        pooled, statistics = trunk.pooled, trunk.statistics
    return pooled, statistics


def head_logits(pooled: tf.Tensor, head: str, num_classes: int, settings: SharedParams) -> tf.Tensor:
    initializer = tf.random_normal_initializer(stddev=settings.variant.head_stddev)
    logits = layers.dense(pooled, f"target_CLS/{head}", num_classes, initializer)
    return tf.cast(logits, tf.float32)


def dropblock_keep_probs(step: tf.Tensor, settings: SharedParams) -> dict[int, tf.Tensor]:
    """More is dropped as training goes on, and four times as much in each later group."""
    progress = tf.minimum(tf.cast(step, tf.float32) / settings.train_steps, 1)
    dropped = progress * (1 - settings.dropblock_keep_prob)
    return {group: 1 - dropped / 4 ** (4 - group) for group in settings.dropblock_group_numbers}


def cross_entropies(logits: tf.Tensor, labels: tf.Tensor, smoothing: float = 0.0) -> tf.Tensor:
    one_hot = tf.one_hot(labels, logits.shape.as_list()[1])
    return tf.losses.softmax_cross_entropy(
        one_hot, logits, label_smoothing=smoothing, loss_collection=None, reduction="none"
    )


def weight_decay(strength: float, kernels_only: bool = False) -> tf.Tensor:
    kinds = ("/kernel",) if kernels_only else ("/kernel", "/bias")
    weights = [variable for variable in tf.trainable_variables() if variable.op.name.endswith(kinds)]
    return strength * tf.add_n([tf.nn.l2_loss(variable) for variable in weights])


def make_optimizer(name: str, rate: tf.Tensor, settings: SharedParams) -> tf.train.Optimizer:
    makers = {
        "momentum": lambda: tf.train.MomentumOptimizer(rate, settings.momentum, use_nesterov=True),
        "rms": lambda: tf.train.RMSPropOptimizer(rate, decay=0.9, momentum=0.9, epsilon=1.0),
        "adam": lambda: tf.train.AdamOptimizer(rate),
    }
    optimizer = makers[name.lower()]()
    return tf.tpu.CrossShardOptimizer(optimizer) if settings.use_tpu else optimizer


def summaries(
    scalars: Mapping[str, tf.Tensor], step: tf.Tensor, settings: SharedParams, config: Any
) -> HostCall | None:
    """`step` is the value before the update."""
    model_dir = config.model_dir if config else settings.model_dir
    if settings.skip_host_call or not model_dir:
        return None
    return estimators.scalar_host_call(model_dir, step + 1, scalars)


def scoring_spec(
    features: tf.Tensor,
    labels: tf.Tensor | None,
    mode: str,
    head: str,
    settings: SharedParams,
    scaffold_fn: Callable[[], tf.train.Scaffold] | None = None,
) -> tf.estimator.tpu.TPUEstimatorSpec:
    """For EVAL and PREDICT. It builds one head only, so it fits the checkpoints of both programs."""
    num_classes = settings.target_classes
    logits, _ = classify(
        batch_first(features, settings), settings.cls_dense_name or head, num_classes, settings
    )
    predictions = {"classes": tf.argmax(logits, 1), "probabilities": tf.nn.softmax(logits), "logits": logits}
    if mode == tf.estimator.ModeKeys.PREDICT:
        return tf.estimator.tpu.TPUEstimatorSpec(mode, predictions, scaffold_fn=scaffold_fn)
    losses = cross_entropies(logits, labels)
    ranks = {"top_1_accuracy": 1, "top_5_accuracy": min(5, num_classes)}
    return tf.estimator.tpu.TPUEstimatorSpec(
        mode,
        predictions,
        loss=tf.reduce_mean(losses),
        eval_metrics=classification.top_k_metrics(labels, logits, losses, ranks),
        scaffold_fn=scaffold_fn,
    )
