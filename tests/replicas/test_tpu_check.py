import inspect
import os

import pytest
import tensorflow.compat.v1 as tf

import estimators
from estimators import UsageError
from tests.replicas import reference_model as reference
from tests.replicas.reference_model import input_fn, make_estimator


@pytest.mark.parametrize("shards", [None, 16])
def test_a_sound_program_passes_and_nothing_is_written(model_dir, capsys, shards):
    estimators.check_tpu(make_estimator(model_dir, batch_size=32), input_fn, shards, "local")
    assert "found no problem. This does not prove" in capsys.readouterr().err
    assert not os.path.exists(model_dir)


def test_an_op_that_xla_lacks_is_named_with_its_line(model_dir):
    def model_fn(features, labels, mode, params):
        doubled = tf.py_func(lambda x: 2 * x, [features], tf.float32)
        return reference.model_fn(tf.reshape(doubled, features.shape), labels, mode, params)

    line = inspect.getsourcelines(model_fn)[1] + 1
    with pytest.raises(
        UsageError, match=rf"op PyFunc at .*test_tpu_check.py, line {line}, cannot be compiled"
    ):
        estimators.check_tpu(make_estimator(model_dir, model=model_fn), input_fn)


def test_a_dynamic_batch_is_named(model_dir):
    def with_remainder(params):
        return tf.data.Dataset.from_tensor_slices((reference.X, reference.Y)).batch(params["batch_size"])

    with pytest.raises(UsageError, match=r"dynamic shape.*drop_remainder"):
        estimators.check_tpu(make_estimator(model_dir), with_remainder)


def test_a_missing_cross_shard_optimizer_is_named(model_dir):
    with pytest.raises(UsageError, match="CrossShardOptimizer must be used"):
        estimators.check_tpu(make_estimator(model_dir, cross_shard=False), input_fn)


def test_a_local_model_dir_and_a_batch_that_does_not_divide_are_both_listed(model_dir):
    with pytest.raises(
        UsageError, match=r"the TPU remote cannot reach.*\n- .* 12, which 8 shards cannot split evenly"
    ):
        estimators.check_tpu(make_estimator(model_dir, batch_size=12), input_fn, tpu_name="remote")


def test_python_in_the_input_stops_a_remote_tpu():
    def through_python(params):
        same = lambda x: tf.reshape(tf.py_func(lambda value: value, [x], tf.float32), x.shape)  # noqa: E731
        return input_fn(params).map(lambda x, y: (same(x), y))

    with pytest.raises(UsageError, match="a remote TPU's host runs no Python"):
        estimators.check_tpu(make_estimator("ram://bucket/model"), through_python, tpu_name="remote")
