import os
import re

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import estimators
from estimators import UsageError, WarmStart
from tests.support import tiny_program as tiny
from tests.support.model_dirs import write_checkpoint

SOURCE = {
    "global_step": np.int64(500),
    "beta1_power": np.float32(0.001),
    "body/kernel": np.full([1, 2], 5, np.float32),
    "body/kernel/Adam": np.full([1, 2], 6, np.float32),
    "body/kernel/ExponentialMovingAverage": np.full([1, 2], 7, np.float32),
    "norm/moving_mean": np.float32([8, 9]),
    "frozen/kernel": np.full([2, 2], 3, np.float32),
    "table": np.arange(8, dtype=np.float32).reshape(4, 2),
    "head/kernel": np.ones([2, 1000], np.float32),
}


def model_fn(features, labels, mode):
    net = tf.layers.dense(features[:, None], 2, use_bias=False, name="body")
    net = tf.layers.batch_normalization(net, center=False, scale=False, name="norm")
    net = tf.layers.dense(net, 2, use_bias=False, trainable=False, name="frozen")
    net += tf.get_variable("table", [4, 2], partitioner=tf.fixed_size_partitioner(2))
    loss = tf.reduce_sum(tf.layers.dense(net, 3, use_bias=False, name="head"))
    train_op = tf.train.AdamOptimizer(0.1).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(
        mode, loss=loss, train_op=estimators.update_moving_averages(train_op, 0.9)
    )


def first_values(model_dir, warm_start):
    class Read(tf.train.SessionRunHook):
        def after_create_session(self, session, coord):
            values.update(session.run({variable.op.name: variable for variable in tf.global_variables()}))

    values = {}
    training = estimators.Training(tiny.train_input, 1, [Read()], warm_start)
    estimators.train(tf.estimator.Estimator(model_fn, model_dir), training)
    return values


def test_it_loads_weights_and_statistics_but_no_slots_or_counters(model_dir, tmp_path, capsys):
    values = first_values(model_dir, WarmStart(write_checkpoint(tmp_path / "source.ckpt", SOURCE)))
    for name in ("body/kernel", "norm/moving_mean", "frozen/kernel"):
        np.testing.assert_array_equal(values[name], SOURCE[name])
    np.testing.assert_array_equal(values["table/part_1"], SOURCE["table"][2:])
    np.testing.assert_array_equal(values["body/kernel/ExponentialMovingAverage"], SOURCE["body/kernel"])
    assert not values["body/kernel/Adam"].any()
    assert (values["global_step"], values["beta1_power"]) == (0, pytest.approx(0.9))
    log = capsys.readouterr().err
    assert "4 loaded, 1 missing, 1 reshaped" in log
    assert "head/kernel [2, 1000] -> [2, 3]" in log


def test_excluded_variables_keep_their_initial_values(model_dir, tmp_path):
    values = first_values(
        model_dir, WarmStart(write_checkpoint(tmp_path / "s.ckpt", SOURCE), exclude=["^norm/"])
    )
    assert not values["norm/moving_mean"].any()


@pytest.mark.parametrize("spelling", ["", "/s.ckpt", "/s.ckpt.index", "/s.ckpt.data-00000-of-00001"])
def test_a_checkpoint_can_be_named_in_every_usual_way(model_dir, tmp_path, monkeypatch, spelling):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "source").mkdir()
    write_checkpoint(tmp_path / "source" / "s.ckpt", {"w": np.float32([13])})
    tiny.train(model_dir, 1, warm_start=WarmStart(f"~/source{spelling}"))
    assert tf.train.load_variable(model_dir, "w") == pytest.approx([12])


def test_it_applies_only_until_there_is_a_checkpoint(model_dir):
    tiny.train(model_dir, 1)
    tiny.train(model_dir, 2, warm_start=WarmStart("gone"))
    assert tf.train.load_variable(model_dir, "w") == pytest.approx([tiny.weight_after(2)])


def test_loading_nothing_is_an_error_that_leaves_no_model_dir(model_dir, tmp_path):
    source = write_checkpoint(tmp_path / "source.ckpt", {"scope/w": np.float32([1])})
    with pytest.raises(UsageError, match=r"none of its variables fits.*It has scope/w; the model has w"):
        tiny.train(model_dir, 1, warm_start=WarmStart(source))
    assert not os.path.exists(model_dir)


def test_a_wrong_prefix_lists_what_is_there(model_dir, tmp_path):
    write_checkpoint(tmp_path / "model.ckpt-7", {"w": np.float32([1])})
    with pytest.raises(UsageError, match=r"Beside it: \S+model.ckpt-7"):
        tiny.train(model_dir, 1, warm_start=WarmStart(str(tmp_path / "model.ckpt")))


def test_variables_that_share_an_initial_tensor_each_get_their_own_value(tmp_path):
    path = write_checkpoint(tmp_path / "source", {"a": np.float32([1]), "b": np.float32([2])})
    with tf.Graph().as_default():
        zeros = tf.zeros([1])
        pair = [tf.Variable(zeros, name=name) for name in "ab"]
        creator = tf.train.ChiefSessionCreator(WarmStart(path).scaffold())
        with tf.train.MonitoredSession(creator) as session:
            assert np.concatenate(session.run(pair)).tolist() == [1, 2]


def test_estimators_own_warm_start_warns_of_lost_statistics_and_its_advice_works(tmp_path, capsys):
    def model_fn(features, mode):
        loss = tf.reduce_mean(tf.layers.batch_normalization(features, training=True, momentum=0.5))
        step = tf.group(tf.train.get_global_step().assign_add(1), tf.get_collection(tf.GraphKeys.UPDATE_OPS))
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)

    def first_mean(name, warm_start_from):
        estimator = tf.estimator.Estimator(model_fn, str(tmp_path / name), warm_start_from=warm_start_from)
        estimator.train(lambda: tf.data.Dataset.from_tensors([[1.0], [3.0]]), steps=1)
        return tf.train.load_variable(f"{tmp_path}/{name}/model.ckpt-0", "batch_normalization/moving_mean")

    first_mean("old", None)
    assert first_mean("default", str(tmp_path / "old")) == 0
    (pattern,) = re.findall(r'moving_mean.* vars_to_warm_start=\["(.*)"\]', capsys.readouterr().err)
    assert first_mean("advised", tf.estimator.WarmStartSettings(str(tmp_path / "old"), [pattern])) == 1
    assert "batch-norm statistics" not in capsys.readouterr().err
