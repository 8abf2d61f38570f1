"""A legacy pipeline with a `model_fn` of its own, run by the shared loops. Also a command.

The weight `w` descends towards 3 by a tenth of the distance each step, so its path is known exactly.
"""

import json
import sys
import time

import estimators

estimators.install()

import tensorflow.compat.v1 as tf  # noqa: E402

AVERAGE_DECAY = 0.5


def weight_after(steps):
    return 3 - 3 * 0.9**steps


def average_after(steps):
    average = 0.0
    for step in range(1, steps + 1):
        decay = min(AVERAGE_DECAY, (1 + step) / (10 + step))
        average = decay * average + (1 - decay) * weight_after(step)
    return average


def model_fn(features, labels, mode, params):
    weight = tf.get_variable("w", [params.get("width", 1)], initializer=tf.zeros_initializer())
    step = tf.train.get_global_step()
    terms = {"distance": tf.reduce_sum(tf.square(weight - 3)) / 2, "input": 0 * tf.reduce_sum(features)}
    if "bad_loss_at" in params:
        terms["input"] += tf.where(step >= params["bad_loss_at"] - 1, float(params["bad_loss"]), 0.0)
    loss = sum(terms.values())
    if mode != tf.estimator.ModeKeys.TRAIN:
        return tf.estimator.EstimatorSpec(
            mode,
            loss=loss,
            predictions={"w": weight[0] + 0 * features},
            eval_metric_ops={"w": tf.metrics.mean(weight), "input": tf.metrics.mean(features)},
            scaffold=estimators.moving_average_scaffold() if params.get("use_averages") else None,
        )
    estimators.name_loss_terms(terms)
    rate = tf.where(step >= params.get("bad_update_at", 10**9) - 1, float("inf"), 0.1)
    optimizer = (
        tf.train.MomentumOptimizer(rate, 0.0)
        if params.get("slots")
        else tf.train.GradientDescentOptimizer(rate)
    )
    with tf.control_dependencies([loss]):
        train_op = optimizer.minimize(loss, step)
    if params.get("keep_averages"):
        train_op = estimators.update_moving_averages(train_op, AVERAGE_DECAY)
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train_op)


def train_input():
    return tf.data.Dataset.range(1000).map(tf.to_float).shuffle(1000).repeat().batch(4)


def eval_input():
    return tf.data.Dataset.range(4).map(tf.to_float).batch(2)


def serving_input():
    values = tf.placeholder(tf.float32, [None])
    return tf.estimator.export.TensorServingInputReceiver(values, values)


def make_estimator(model_dir, save_steps=None, seed=None, keep=5, **params):
    config = tf.estimator.RunConfig(
        model_dir, seed, save_summary_steps=1, save_checkpoints_steps=save_steps, keep_checkpoint_max=keep
    )
    return tf.estimator.Estimator(model_fn, config=config, params=params)


def train(model_dir, steps, hooks=(), warm_start=None, **options):
    training = estimators.Training(train_input, steps, hooks, warm_start, batch_size=4)
    return estimators.train(make_estimator(model_dir, **options), training)


class AfterStep(tf.train.SessionRunHook):
    def __init__(self, action):
        self._action = action

    def after_run(self, run_context, run_values):
        self._action(int(run_context.session.run(tf.train.get_global_step())))


def main():
    options = json.loads(sys.argv[1])
    pause = options.pop("pause", 0)
    train(hooks=[AfterStep(lambda step: time.sleep(pause))], **options)


def command(**options):
    """The arguments for Python that run this file as users run a main."""
    start = (
        "import estimators; estimators.run_command(lambda: __import__('importlib').import_module(%r).main())"
    )
    return "-c", start % __name__, json.dumps(options)
