"""The shared loops on TPUEstimator's TPU path, run on the CPU, with a model whose path is known exactly."""

import os
import signal

import pytest
import tensorflow.compat.v1 as tf
from tensorflow_estimator.python.estimator.tpu.error_handling import ErrorRendezvous

import estimators
from estimators import Device, Evaluation, Interrupted, NonFiniteLossError, Training
from estimators.distributed import tpu_hosts
from estimators.hooks.progress import Progress
from tests.support import tpu_on_cpu
from tests.support.model_dirs import checkpoint_steps, eval_lines, scalars
from tests.support.tiny_program import weight_after

EXAMPLES, BATCH = 19, 8


def model_fn(features, labels, mode, params, config):
    weight, step = tf.get_variable("w", [], initializer=tf.zeros_initializer()), tf.train.get_global_step()
    loss = tf.square(weight - 3) / 2 + 0 * tf.reduce_sum(features)
    if mode == tf.estimator.ModeKeys.EVAL:

        def metrics(values):
            return {"mean": tf.metrics.mean(values, values >= 0)}

        return tf.estimator.tpu.TPUEstimatorSpec(mode, loss=loss, eval_metrics=(metrics, [features]))
    rate = tf.where(step >= params["diverges_at"], float("nan"), 0.1)
    with tf.control_dependencies([loss]):
        train_op = tf.tpu.CrossShardOptimizer(tf.train.GradientDescentOptimizer(rate)).minimize(loss, step)
    with tf.control_dependencies([train_op]):
        host_call = estimators.scalar_host_call(config.model_dir, step.read_value(), {"distance": loss})
    return tf.estimator.tpu.TPUEstimatorSpec(mode, loss=loss, train_op=train_op, host_call=host_call)


def train_input(params):
    return tf.data.Dataset.from_tensors(0.0).repeat().batch(params["batch_size"], drop_remainder=True)


def eval_input(params):
    examples, padding = tf.data.Dataset.range(EXAMPLES), tf.data.Dataset.range(-1, 0).repeat()
    share = tpu_hosts.padded_share(examples, padding, params)
    return share.map(tf.to_float).batch(params["batch_size"], drop_remainder=True)


def run(flag, model_dir, steps, evaluations=(), diverges_at=10**9):
    per_host = tf.estimator.tpu.InputPipelineConfig.PER_HOST_V2
    config = Device(flag.partition("=")[2]).run_config(
        model_dir=model_dir,
        save_checkpoints_steps=6,
        tpu_config=tf.estimator.tpu.TPUConfig(3, per_host_input_for_training=per_host),
    )
    estimator = tf.estimator.tpu.TPUEstimator(
        model_fn,
        config=config,
        params={"diverges_at": diverges_at},
        train_batch_size=BATCH,
        eval_batch_size=BATCH,
    )
    estimators.train_and_evaluate(estimator, Training(train_input, steps), evaluations, 5)


@pytest.mark.parametrize(("cores", "hosts"), [(4, 1), (8, 2)])
def test_short_loops_host_call_and_every_example_once(monkeypatch, model_dir, cores, hosts):
    run(tpu_on_cpu.simulate(monkeypatch, cores, hosts), model_dir, 7, evaluations=[Evaluation(eval_input, 3)])
    assert tf.train.load_variable(model_dir, "w") == pytest.approx(weight_after(7))
    assert [(line["global_step"], line["mean"]) for line in eval_lines(model_dir)] == [(5, 9), (7, 9)]
    distances = {step + 1: (3 - weight_after(step)) ** 2 / 2 for step in range(7)}
    assert scalars(model_dir)["distance"] == pytest.approx(distances, rel=1e-5)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_loop_and_the_run_resumes(monkeypatch, model_dir, number):
    def stop(*args, **kwargs):
        assert signal.getsignal(number) != signal.SIG_DFL  # The signal would kill this process.
        os.kill(os.getpid(), number)

    flag = tpu_on_cpu.simulate(monkeypatch)
    with monkeypatch.context() as patch:
        patch.setattr(Progress, "show", stop)
        with pytest.raises(Interrupted) as stopped:
            run(flag, model_dir, 5)
    assert (stopped.value.code, checkpoint_steps(model_dir)) == (128 + number, [3])
    run(flag, model_dir, 5)
    assert tf.train.load_variable(model_dir, "w") == pytest.approx(weight_after(5))


def test_divergence_names_the_weight_and_keeps_the_good_checkpoint(monkeypatch, model_dir):
    with pytest.raises(NonFiniteLossError, match=r"w:0 is not finite\. The earlier checkpoints are kept"):
        run(tpu_on_cpu.simulate(monkeypatch), model_dir, 9, diverges_at=6)
    assert checkpoint_steps(model_dir) == [5]


def test_a_thread_that_finds_its_session_closed_does_not_hide_the_cause():
    rendezvous = ErrorRendezvous(num_sources=3)
    with tf.Graph().as_default(), tf.Session() as session:
        dequeue = tf.no_op()
    with rendezvous.catch_errors("outfeed", session):
        session.run(dequeue)
    with rendezvous.catch_errors("training_loop"):
        raise ValueError("The cause.")
    with pytest.raises(ValueError, match="The cause"):
        rendezvous.raise_errors()
