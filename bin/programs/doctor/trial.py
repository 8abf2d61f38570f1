"""A few training steps of a small convolutional network, from fixed weights and on fixed data."""

from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

import estimators
from estimators.checkpoints import variables
from estimators.distributed.replicas import is_in_shard

STEPS = 4
_IMAGE_SHAPE = (16, 16, 3)
_CLASSES = 8
_EXAMPLES = 8
_MOST_TPU_CORES = 256
_SHAPES = {
    "convolution": (3, 3, 3, 16),
    "depthwise": (3, 3, 16, 1),
    "strided": (1, 1, 16, 32),
    "dense": (32, _CLASSES),
}


def train(
    model_dir: str,
    *,
    on: str | None = None,
    num_replicas: int = 1,
    tpu: estimators.Device | None = None,
) -> np.ndarray:
    """Returns how far each weight moved. No layer couples examples, so replicas must get the same result."""
    # Whole copies of the data, so that the mean gradient is the same whatever the number of replicas.
    batch_size = _EXAMPLES * (_MOST_TPU_CORES if tpu else num_replicas)
    config = (tpu or estimators.Device()).run_config(
        model_dir=model_dir,
        device_fn=(lambda op: op.device or on) if on else None,
        tpu_config=tf.estimator.tpu.TPUConfig(STEPS),
    )
    estimator = tf.estimator.tpu.TPUEstimator(
        _model_fn, config=config, use_tpu=tpu is not None, train_batch_size=batch_size
    )
    if num_replicas > 1:
        estimators.shard(estimator, num_replicas)
    estimators.train(estimator, estimators.Training(_input_fn, STEPS))
    trained = variables.read(estimator.latest_checkpoint(), _SHAPES)
    return np.concatenate([(trained[name] - start).ravel() for name, start in _initial_weights().items()])


def _initial_weights() -> dict[str, np.ndarray]:
    random = np.random.RandomState(0)
    return {name: random.normal(0, 0.3, shape).astype(np.float32) for name, shape in _SHAPES.items()}


def _input_fn(params: dict[str, Any]) -> tf.data.Dataset:
    images = np.random.RandomState(1).normal(size=(_EXAMPLES, *_IMAGE_SHAPE)).astype(np.float32)
    labels = np.arange(_EXAMPLES, dtype=np.int32) % _CLASSES
    copies = params["batch_size"] // _EXAMPLES
    # An example's copies are neighbours, so the replicas get different data and must combine their gradients.
    return tf.data.Dataset.from_tensors((images.repeat(copies, axis=0), labels.repeat(copies))).repeat()


def _model_fn(features: tf.Tensor, labels: tf.Tensor, mode: str, params: dict[str, Any]) -> Any:
    weights = {name: tf.get_variable(name, initializer=start) for name, start in _initial_weights().items()}
    # With tanh, a rounding error cannot grow into a different gradient, as it can at a ReLU's kink.
    net = tf.tanh(tf.nn.conv2d(features, weights["convolution"], 1, "SAME"))
    net = tf.tanh(tf.nn.depthwise_conv2d(net, weights["depthwise"], [1, 1, 1, 1], "SAME"))
    net = tf.tanh(tf.nn.conv2d(net, weights["strided"], 2, "VALID"))
    logits = tf.matmul(tf.reduce_mean(net, [1, 2]), weights["dense"])
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    optimizer = tf.train.MomentumOptimizer(0.1, 0.9)
    if is_in_shard():
        optimizer = tf.tpu.CrossShardOptimizer(optimizer)
    train_op = optimizer.minimize(loss, tf.train.get_global_step())
    return tf.estimator.tpu.TPUEstimatorSpec(mode, loss=loss, train_op=train_op)
