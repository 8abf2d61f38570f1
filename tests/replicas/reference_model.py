"""A small TPU program, and the same training in plain TensorFlow with each shard's gradient taken apart."""

import numpy as np
import tensorflow as tf2
import tensorflow.compat.v1 as tf
import tf_slim as slim

BATCH, STEPS, RATE, MOMENTUM, DECAY, L2, EPSILON = 16, 3, 0.1, 0.5, 0.6, 0.1, 1e-3

_random = np.random.RandomState(0)
X = (_random.normal(size=(STEPS * BATCH, 3)) + np.arange(STEPS * BATCH)[:, None] % 5).astype(np.float32)
Y = _random.normal(size=(STEPS * BATCH, 2)).astype(np.float32)
START = {
    "a/weights": _random.normal(size=(3, 4)).astype(np.float32),
    "a/BatchNorm/beta": np.zeros(4, np.float32),
    "b/kernel": _random.normal(size=(4, 2)).astype(np.float32),
}


class SelfAssigning(tf.train.Optimizer):
    """Momentum, written as BERT's optimizer is: it makes and assigns its variables itself."""

    def __init__(self):
        super().__init__(False, "SelfAssigning")

    def apply_gradients(self, grads_and_vars, global_step=None, name=None):
        updates = []
        for gradient, variable in grads_and_vars:
            name = variable.name.split(":")[0] + "/Momentum"
            velocity = tf.get_variable(
                name, variable.shape, initializer=tf.zeros_initializer(), trainable=False
            )
            moved = MOMENTUM * velocity + gradient
            updates += [velocity.assign(moved), variable.assign(variable - RATE * moved)]
        with tf.control_dependencies(updates):
            return tf.group(global_step.assign(global_step + 1))


def model_fn(features, labels, mode, params):
    """It reads collections, by scope too, and picks variables by name, as real programs do."""
    if params.get("transposed"):
        features = tf.transpose(features)
    assert features.shape.as_list() == [params["batch_size"], 3]
    in_place = {"updates_collections": None} if params.get("in_place") else {}
    hidden = slim.fully_connected(
        features,
        4,
        tf.tanh,
        slim.batch_norm,
        {"decay": DECAY, "is_training": mode == "train", **in_place},
        weights_initializer=tf.constant_initializer(START["a/weights"]),
        scope="a",
    )
    start = tf.constant_initializer(START["b/kernel"])
    output = tf.layers.dense(
        hidden, 2, None, False, start, kernel_regularizer=slim.l2_regularizer(L2), name="b"
    )
    tf.losses.mean_squared_error(labels, output)
    (weights,) = (v for v in tf.trainable_variables() if v.op.name.endswith("/weights"))
    loss = tf.losses.get_total_loss() + L2 * tf.nn.l2_loss(weights)
    if mode == "eval":
        metrics = lambda y: {"joined": tf.metrics.mean(tf.size(y)), "label": tf.metrics.mean(y)}  # noqa: E731
        return tf.estimator.tpu.TPUEstimatorSpec(mode, loss=loss, eval_metrics=(metrics, [labels[:, 0]]))

    optimizer = (
        SelfAssigning() if params.get("self_assigning") else tf.train.MomentumOptimizer(RATE, MOMENTUM)
    )
    if params.get("cross_shard", params["use_tpu"]):
        optimizer = tf.tpu.CrossShardOptimizer(optimizer)
    step, variables = tf.train.get_global_step(), tf.trainable_variables()
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS, "a/")):
        if params.get("own_gradients"):
            train_op = optimizer.apply_gradients(
                zip(tf.gradients(loss, variables), variables, strict=True), step
            )
        else:
            train_op = optimizer.minimize(loss, step)
    with tf.control_dependencies([train_op]):
        train_op = tf.train.ExponentialMovingAverage(DECAY).apply(variables)
    host_call = (params["on_host"], [labels[:, 0]]) if "on_host" in params else None
    return tf.estimator.tpu.TPUEstimatorSpec(mode, loss=loss, train_op=train_op, host_call=host_call)


def input_fn(params):
    batches = tf.data.Dataset.from_tensor_slices((X, Y)).batch(params["batch_size"], drop_remainder=True)
    return batches.map(lambda x, y: (tf.transpose(x) if params.get("transposed") else x, y))


def make_estimator(model_dir, use_tpu=False, pipeline=True, model=model_fn, batch_size=BATCH, **params):
    config = tf.estimator.tpu.RunConfig(
        tf.estimator.tpu.TPUConfig(per_host_input_for_training=pipeline), model_dir=str(model_dir)
    )
    axes = (1, 0) if params.get("transposed") else None
    sizes = {"train_batch_size": batch_size, "eval_batch_size": batch_size}
    return tf.estimator.tpu.TPUEstimator(model, None, config, params, use_tpu, batch_axis=axes, **sizes)


def expected(shards, combine=np.mean):
    """Returns every variable after STEPS steps."""
    weights = dict(START)
    velocities, averages = dict.fromkeys(weights, 0), dict(weights)
    mean, variance = np.zeros(4), np.ones(4)
    for xs, ys in zip(X.reshape(STEPS, shards, -1, 3), Y.reshape(STEPS, shards, -1, 2), strict=True):
        first = xs[0] @ weights["a/weights"]
        mean, variance = (
            DECAY * mean + (1 - DECAY) * first.mean(0),
            DECAY * variance + (1 - DECAY) * first.var(0, ddof=1),
        )
        gradients = [_gradients(weights, x, y) for x, y in zip(xs, ys, strict=True)]
        for name in weights:
            velocities[name] = MOMENTUM * velocities[name] + combine([g[name] for g in gradients], axis=0)
            weights[name] = weights[name] - RATE * velocities[name]
            averages[name] = DECAY * averages[name] + (1 - DECAY) * weights[name]
    return {
        **weights,
        **{f"{name}/Momentum": value for name, value in velocities.items()},
        **{f"{name}/ExponentialMovingAverage": value for name, value in averages.items()},
        **{"a/BatchNorm/moving_mean": mean, "a/BatchNorm/moving_variance": variance, "global_step": STEPS},
    }


def _gradients(weights, x, y):
    tensors = {name: tf2.constant(value, tf2.float64) for name, value in weights.items()}
    with tf2.GradientTape() as tape:
        tape.watch(tensors)
        a, beta, b = tensors.values()
        hidden = x.astype(float) @ a
        mean, variance = tf2.nn.moments(hidden, 0)
        output = tf2.tanh((hidden - mean) / tf2.sqrt(variance + EPSILON) + beta) @ b
        loss = tf2.reduce_mean((output - y) ** 2) + L2 * (tf2.nn.l2_loss(a) + tf2.nn.l2_loss(b))
    return tape.gradient(loss, tensors)
