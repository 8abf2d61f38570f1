"""Estimator with distribution strategies, which needs `estimator_training`."""

import contextlib
import json

import pytest
import tensorflow as tf

from tests.support import processes

PROGRAM = """
import sys, estimators
estimators.install()
import tensorflow as tf
v1 = tf.compat.v1
v1.disable_eager_execution()

if sys.argv[2] == "mirrored":
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
else:
    strategy = tf.distribute.experimental.MultiWorkerMirroredStrategy()

def model_fn(features, labels, mode):
    weight = v1.get_variable("w", [], initializer=v1.zeros_initializer())
    loss = tf.square(weight - features[0]) / 2
    train_op = v1.train.GradientDescentOptimizer(0.1).minimize(loss, v1.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train_op)

def input_fn(input_context=None):
    if sys.argv[2] == "mirrored":
        return tf.data.Dataset.from_tensor_slices([2.0, 4.0]).repeat().batch(1)
    return tf.data.Dataset.from_tensors([2.0 + 2 * input_context.input_pipeline_id]).repeat()

estimator = tf.estimator.Estimator(model_fn, sys.argv[1], tf.estimator.RunConfig(train_distribute=strategy))
specs = tf.estimator.TrainSpec(input_fn, 5), tf.estimator.EvalSpec(lambda: input_fn(), 1)
tf.estimator.train_and_evaluate(estimator, *specs)
"""
# One replica sees 2 and the other 4, so the weight heads for their mean.
EXPECTED_WEIGHT = 3 - 3 * 0.9**5


def test_mirrored_replicas_average_their_gradients(model_dir):
    result = processes.python("-c", PROGRAM, model_dir, "mirrored")
    assert result.returncode == 0, result.stderr
    assert tf.train.load_variable(model_dir, "w") == pytest.approx(EXPECTED_WEIGHT)


def test_two_workers_average_their_gradients(model_dir):
    cluster = {"worker": [f"127.0.0.1:{processes.free_port()}" for _ in range(2)]}
    with contextlib.ExitStack() as stack:
        workers = []
        for index in range(2):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            command = processes.started("-c", PROGRAM, model_dir, "workers", env={"TF_CONFIG": config})
            workers.append(stack.enter_context(command))
        for worker in workers:
            log = worker.communicate(timeout=300)[1]
            assert worker.returncode == 0, log
    assert tf.train.load_variable(model_dir, "w") == pytest.approx(EXPECTED_WEIGHT)


def test_a_lone_train_call_on_a_cluster_is_refused(monkeypatch, model_dir):
    cluster = {"chief": ["127.0.0.1:1"], "worker": ["127.0.0.1:2"]}
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster, "task": {"type": "chief", "index": 0}}))
    config = tf.estimator.RunConfig(train_distribute=tf.distribute.OneDeviceStrategy("CPU:0"))
    estimator = tf.estimator.Estimator(lambda features: None, model_dir, config)
    with pytest.raises(ValueError, match=r"train_and_evaluate|STANDALONE_CLIENT"):
        estimator.train(lambda: None, max_steps=1)
