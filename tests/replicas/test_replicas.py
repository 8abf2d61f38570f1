"""Replicas off a TPU, against a reference that takes each shard's gradient apart."""

import pathlib

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tf_slim as slim
from tensorflow.python.distribute import collective_util
from tensorflow.python.distribute.cross_device_ops import CollectiveAllReduce

import estimators
from estimators import Training, UsageError, WarmStart
from tests.replicas import reference_model as reference
from tests.replicas.reference_model import BATCH, STEPS, input_fn, make_estimator
from tests.support.model_dirs import write_checkpoint

Pipeline = tf.estimator.tpu.InputPipelineConfig


@pytest.fixture(autouse=True, params=["one device", "collective ops"])
def all_reduce(request, monkeypatch):
    """On GPUs, MirroredStrategy chooses collective ops, which hang unless every replica's op runs."""
    mirrored = tf.distribute.MirroredStrategy

    def as_on_gpus(devices, cross_device_ops):
        ring = collective_util.Options(implementation=collective_util.CommunicationImplementation.RING)
        return mirrored(devices, CollectiveAllReduce(devices, len(devices), ring))

    if request.param == "collective ops":
        monkeypatch.setattr(tf.distribute, "MirroredStrategy", as_on_gpus)


def stored(model_dir):
    reader = tf.train.load_checkpoint(str(model_dir))
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


def train(model_dir, shards, steps=STEPS, inputs=input_fn, warm_start=None, **options):
    estimator = make_estimator(model_dir, **options)
    estimators.shard(estimator, shards)
    estimators.train(estimator, Training(inputs, steps, warm_start=warm_start))
    return estimator


def assert_stored(model_dir, expected):
    actual = stored(model_dir)
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(actual[name], value, 1e-5, 1e-6, err_msg=name)


@pytest.mark.parametrize("shards", [2, 4])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cross_shard": True, "in_place": True},
        {"use_tpu": True, "transposed": True},
        {"use_tpu": True, "self_assigning": True, "pipeline": Pipeline.PER_HOST_V2},
        {"cross_shard": True, "self_assigning": True, "own_gradients": True},
    ],
    ids=lambda options: "+".join(options) or "plain",
)
def test_three_steps_equal_the_mean_of_each_shards_gradient(model_dir, shards, options):
    train(model_dir, shards, **options)
    assert_stored(model_dir, reference.expected(shards))


def test_the_fixture_selects_the_all_reduce(model_dir, request):
    train(model_dir, 2, steps=1)
    meta_graph = pathlib.Path(model_dir, "model.ckpt-1.meta").read_bytes()
    assert (b"CollectiveReduce" in meta_graph) == ("collective" in request.node.name)


def test_gradients_that_skip_the_wrappers_scaling_are_summed_as_on_a_tpu(model_dir):
    train(model_dir, 2, use_tpu=True, self_assigning=True, own_gradients=True)
    assert_stored(model_dir, reference.expected(2, np.sum))


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"self_assigning": True}, "Pass use_tpu"),
        ({"use_tpu": True, "cross_shard": False}, "CrossShardOptimizer"),
    ],
)
def test_it_never_trains_on_one_shards_gradient(model_dir, options, advice):
    with pytest.raises(UsageError, match=f"update a/BatchNorm/beta, a/weights, b/kernel .*{advice}"):
        train(model_dir, 2, **options)


def test_a_gradient_that_goes_through_an_accumulator_is_found_too(model_dir):
    def model_fn(features, labels, mode, params):
        weight = tf.get_variable("w", [3])
        total = tf.get_variable("total", [3], trainable=False)
        loss = tf.reduce_sum(features * weight)
        updates = [total.assign_add(*tf.gradients(loss, weight)), weight.assign_sub(total)]
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=tf.group(updates))

    with pytest.raises(UsageError, match="update w from its own data"):
        train(model_dir, 2, model=model_fn)


def test_a_checkpoint_moves_between_one_shard_and_several(model_dir, tmp_path):
    def from_step(step):
        return lambda params: input_fn(params).skip(step)

    train(model_dir, 2, steps=1)
    train(model_dir, 2, inputs=from_step(1))
    assert_stored(model_dir, reference.expected(2))
    for step, shards in enumerate((1, 4, 1), 1):
        train(tmp_path / "mixed", shards, steps=step)
        assert stored(tmp_path / "mixed").keys() == stored(model_dir).keys()


@pytest.mark.parametrize("through_the_model_fn", [False, True])
def test_a_warm_start_reaches_every_replica(model_dir, tmp_path, monkeypatch, through_the_model_fn):
    start = {name: value + 0.5 for name, value in reference.START.items()}
    path = write_checkpoint(tmp_path / "source", start)

    def model_fn(features, labels, mode, params):
        def initialized_from_the_checkpoint(get, name, **options):
            variable = get(name, **options)
            if name in start:
                tf.train.init_from_checkpoint(path, {name: name})
            return variable

        with tf.variable_scope(tf.get_variable_scope(), custom_getter=initialized_from_the_checkpoint):
            return reference.model_fn(features, labels, mode, params)

    train(model_dir, 2, **({"model": model_fn} if through_the_model_fn else {"warm_start": WarmStart(path)}))
    monkeypatch.setattr(reference, "START", start)
    assert_stored(model_dir, reference.expected(2))


def test_the_host_sees_the_shards_tensors_joined(model_dir):
    seen = []

    def on_host(labels):
        return [tf.py_func(lambda values: seen.append(values.tolist()), [labels], [])]

    estimator = train(model_dir, 4, use_tpu=True, on_host=on_host)
    assert seen == reference.Y[:, 0].reshape(STEPS, BATCH).tolist()
    scores = estimator.evaluate(input_fn, STEPS)
    alone = make_estimator(model_dir).evaluate(input_fn)
    assert (scores["joined"], scores["label"]) == (BATCH, pytest.approx(reference.Y[:, 0].mean()))
    assert scores["loss"] == pytest.approx(alone["loss"], rel=1e-5)


def test_cross_replica_sum_has_groups_and_a_gradient_and_each_core_its_own_input(model_dir):
    seen = []

    def numbered(params):
        _, call, calls, _ = params["context"].current_input_fn_deployment()
        assert (calls, params["batch_size"]) == (4, BATCH // 4)
        return tf.constant([10.0**call]), None

    def model_fn(features, mode, params):
        paired = tf.tpu.cross_replica_sum(features, [[0, 2], [1, 3]])
        (gradient,) = tf.gradients(tf.tpu.cross_replica_sum(features) * features, features)
        show = lambda *values: [tf.py_func(lambda *v: seen.extend(x.tolist() for x in v), values, [])]  # noqa: E731
        step = tf.train.get_global_step().assign_add(1)
        return tf.estimator.tpu.TPUEstimatorSpec(
            mode, None, paired[0], step, host_call=(show, [paired, gradient])
        )

    train(model_dir, 4, steps=1, inputs=numbered, model=model_fn, use_tpu=True, pipeline=False)
    assert seen == [[101, 1010, 101, 1010], [2222] * 4]


def test_a_plain_estimator_with_sparse_gradients_trains_as_on_one_device(tmp_path):
    def model_fn(features, mode):
        table = tf.get_variable("table", initializer=np.float32([[1], [2], [3]]))
        loss = tf.reduce_mean(tf.square(tf.gather(table, features["id"])))
        train_op = tf.train.AdamOptimizer(0.1).minimize(loss, tf.train.get_global_step())
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train_op)

    for shards in (1, 2):
        estimator = tf.estimator.Estimator(model_fn, str(tmp_path / str(shards)))
        estimators.shard(estimator, shards)
        estimator.train(lambda: tf.data.Dataset.from_tensors({"id": [0, 1, 1, 1]}).repeat(), steps=3)
    assert_stored(tmp_path / "2", stored(tmp_path / "1"))


def test_what_cannot_be_shared_is_refused(model_dir):
    with pytest.raises(UsageError, match="16, which 3 shards cannot split evenly"):
        train(model_dir, 3)
    with pytest.raises(UsageError, match="num_replicas is 0"):
        train(model_dir, 0)
    with pytest.raises(UsageError, match="cannot be split between replicas"):
        train(model_dir, 2, inputs=lambda params: (tf.constant(1.0), None))


def descending(loss, **spec):
    train_op = tf.train.GradientDescentOptimizer(0.5).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec("train", loss=loss, train_op=train_op, **spec)


def test_each_replica_has_its_own_arg_scopes_and_tables(model_dir):
    def model_fn(features, params):
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1], [2.0]), 0.0)
        in_place = {"normalizer_fn": slim.batch_norm, "normalizer_params": {"updates_collections": None}}
        net = slim.fully_connected(features, 2, **in_place)
        with slim.arg_scope([slim.fully_connected], activation_fn=tf.tanh):
            net = slim.fully_connected(net, 2, **in_place)
        net = slim.fully_connected(net, 2)
        assert net.op.type == "Relu"
        return descending(tf.reduce_mean(net) * table.lookup(tf.constant(1)))

    train(model_dir, 2, inputs=lambda params: input_fn(params).map(lambda x, y: x), model=model_fn)
    assert stored(model_dir)["global_step"] == STEPS


def test_what_a_hook_writes_and_feeds_reaches_every_replica(model_dir):
    class Meddling(tf.train.SessionRunHook):
        def __init__(self, weight, target):
            self._reset, self._target = weight.assign(5.0), target

        def before_run(self, run_context):
            return tf.train.SessionRunArgs(None, {self._target: 3.0})

        def after_run(self, run_context, run_values):
            if run_context.session.run(tf.train.get_global_step()) == 1:
                run_context.session.run(self._reset)

    def model_fn(features, labels, params):
        weight, target = tf.get_variable("w", initializer=0.0), tf.placeholder_with_default(0.0, [])
        return descending(tf.square(weight - target) / 2, training_hooks=[Meddling(weight, target)])

    train(model_dir, 2, steps=2, model=model_fn)
    assert stored(model_dir)["w"] == 4


@pytest.mark.parametrize(
    "factor",
    [lambda x: np.random.uniform(), lambda x: tf.identity(x, "x").graph.get_tensor_by_name("x:0")],
    ids=["numpy", "by name"],
)
def test_replicas_that_global_state_sets_apart_are_refused(model_dir, factor):
    def model_fn(features, labels, params):
        return descending(tf.reduce_mean(tf.get_variable("w", []) * factor(features)))

    with pytest.raises(UsageError, match="built different models"):
        train(model_dir, 2, model=model_fn)


def test_a_self_assigned_weight_that_learns_from_noise_or_a_step_in_a_cond_is_refused(model_dir):
    def from_noise(features, labels, params):
        update = tf.get_variable("w", []).assign_sub(tf.random.normal([]))
        return tf.estimator.EstimatorSpec("train", loss=tf.zeros([]), train_op=update.op)

    def in_a_cond(features, labels, params):
        loss = tf.get_variable("w", []) ** 2
        train_op = tf.cond(loss > 0, lambda: descending(loss).train_op, tf.no_op)
        return tf.estimator.EstimatorSpec("train", loss=loss, train_op=train_op)

    for model_fn, message in (
        (from_noise, "update w from its own"),
        (in_a_cond, "not supported inside tf.cond"),
    ):
        with pytest.raises(UsageError, match=message):
            train(model_dir, 2, model=model_fn)


def test_a_short_last_batch_is_filled_from_itself(model_dir):
    def model_fn(features):
        return descending(tf.reduce_mean(tf.square(tf.get_variable("w", initializer=0.0) - features)))

    estimator = tf.estimator.Estimator(model_fn, model_dir)
    estimators.shard(estimator, 2)
    estimator.train(lambda: tf.data.Dataset.from_tensor_slices([0.0] * 4 + [1, 2, 4]).batch(4))
    assert stored(model_dir) == {"global_step": 2, "w": (1 + 2 + 4 + 1) / 4}
