"""Softmax regression on pixels."""

from collections.abc import Mapping
from typing import Any

import tensorflow.compat.v1 as tf

from examples.softmax_regression.params import SoftmaxParams
from model_fns.classification import top_k_metrics
from params.fields import from_params


def model_fn(features: tf.Tensor, labels: tf.Tensor, mode: str, params: Mapping[str, Any]) -> Any:
    """Classifies images [batch, height, width, 3] in [-0.5, 0.5]. Labels are [batch] integers."""
    settings = from_params(SoftmaxParams, params)
    logits = tf.layers.dense(tf.layers.flatten(features), settings.num_classes, name="logits")
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    loss = tf.reduce_mean(losses)
    if mode == tf.estimator.ModeKeys.EVAL:
        metric_fn, tensors = top_k_metrics(labels, logits, losses, {"accuracy": 1})
        return tf.estimator.EstimatorSpec(mode, loss=loss, eval_metric_ops=metric_fn(*tensors))
    optimizer = tf.train.GradientDescentOptimizer(settings.learning_rate)
    train_op = optimizer.minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train_op)
