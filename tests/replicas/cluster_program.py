"""A member of a cluster. It prints the records that it trains on, which are the numbers from 0."""

import sys
import time

import estimators

estimators.install()

import tensorflow.compat.v1 as tf  # noqa: E402

from input_pipelines.tfrecord import records, shards  # noqa: E402
from params.common import ReaderParams  # noqa: E402
from tests.support.tiny_program import AfterStep  # noqa: E402

BATCH = 4


def model_fn(features, mode, params, config):
    """The weight moves a tenth of the way to 2 or 4, by the record's parity. Each worker has one parity."""
    weight = tf.get_variable("w", [], initializer=tf.zeros_initializer())
    loss = tf.reduce_mean(tf.square(weight - (2 + 2 * (features % 2)))) / 2
    if mode == "eval":
        return tf.estimator.tpu.TPUEstimatorSpec(mode, loss=loss)
    step = tf.train.get_global_step()
    with tf.control_dependencies([tf.py_func(lambda numbers: print(*map(int, numbers)), [features], [])]):
        train_op = tf.train.GradientDescentOptimizer(0.1).minimize(loss, step)
    host_call = estimators.scalar_host_call(f"{config.model_dir}/{config.task_type}", step, {"own": loss})
    return tf.estimator.tpu.TPUEstimatorSpec(mode, loss=loss, train_op=train_op, host_call=host_call)


def main():
    data_dir, model_dir, steps, pause = sys.argv[1:]

    def input_fn(params, mode):
        parse = lambda record: ("", tf.strings.to_number(record))  # noqa: E731
        found = shards.find(data_dir, "train")
        numbers = records.examples(found, parse, ReaderParams(), is_training=mode == "train")
        return numbers.batch(params["batch_size"], drop_remainder=True)

    config = estimators.Device().run_config(model_dir=model_dir, save_checkpoints_steps=5)
    estimator = tf.estimator.tpu.TPUEstimator(
        model_fn, config=config, use_tpu=False, train_batch_size=BATCH, eval_batch_size=BATCH
    )
    training = estimators.Training(input_fn, int(steps), [AfterStep(lambda step: time.sleep(float(pause)))])
    estimators.train_and_evaluate(estimator, training, [estimators.Evaluation(input_fn)], steps_per_eval=10)
