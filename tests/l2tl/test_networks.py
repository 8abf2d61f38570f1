"""The networks, the fine-tuning `model_fn` and the schedules. The golden file states its own method."""

import json
import pathlib

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest
import scipy.ndimage
import tensorflow.compat.v1 as tf

from model_fns import resnet_l2tl
from model_fns.nets import resnet
from model_fns.resnet_l2tl import classifier, schedules
from params.l2tl import FinetuneParams, JointParams, settings_of
from tests.golden import formula
from tests.l2tl import graphs, numpy_reference

GOLDEN = json.loads((pathlib.Path(formula.__file__).parent / "l2tl_resnet50.json").read_text())


@pytest.fixture
def session():
    with tf.Session(graph=tf.Graph()) as session:
        yield session


def load_formula(session):
    network = {name: v for name, v in graphs.variables().items() if v.trainable or "/moving_" in name}
    values = {name: formula.weight(name, variable.shape) for name, variable in network.items()}
    session.run(
        tf.global_variables_initializer(), {network[n].initializer.inputs[1]: values[n] for n in values}
    )
    return values


def test_resnet50_gives_the_originals_numbers(session):
    images = tf.placeholder_with_default(formula.images("l2tl/images", (2, 224, 224, 3)), [2, 224, 224, 3])
    trunk = resnet.resnet_v1(images, 50, is_training=False)
    outputs = {"pooled": trunk.pooled, **trunk.end_points}
    for name, params in (
        ("source_logits", {"cls_dense_name": "dense", "target_num_classes": 1001}),
        ("target_logits", {"target_dataset": "pets"}),
    ):
        flattened = tf.reshape(tf.transpose(images, [1, 2, 3, 0]), [-1])
        outputs[name] = resnet_l2tl.train_model_fn({"target": flattened}, None, "infer", params).predictions[
            "logits"
        ]
    shapes = [(name, variable.shape.as_list()) for name, variable in graphs.variables().items()]
    assert shapes == list(GOLDEN["variables"].items())
    load_formula(session)
    for name, value in session.run(outputs).items():
        expected = GOLDEN.get(name) or GOLDEN["intermediate"][name]
        assert list(value.shape) == expected["shape"], name
        tolerances = {"rtol": 1e-4, "atol": 1e-4 * expected["std"], "err_msg": name}
        np.testing.assert_allclose(value.ravel()[:: expected["stride"]], expected["values"], **tolerances)
        moments = [value.mean(dtype=np.float64), value.std(dtype=np.float64)]
        np.testing.assert_allclose(moments, [expected["mean"], expected["std"]], **tolerances)


@pytest.mark.parametrize(
    "depth", [18, *(pytest.param(depth, marks=pytest.mark.slow) for depth in (34, 101, 152, 200))]
)
def test_each_depth_has_as_many_layers_as_its_name(session, depth):
    trunk = resnet.resnet_v1(tf.zeros([1, 40, 40, 3]), depth, is_training=False)
    assert (
        len([name for name in graphs.variables() if "kernel" in name]) == depth - 1 + 4
    )  # No head; 4 shortcuts.
    assert trunk.pooled.shape == [1, 512 if depth < 50 else 2048]


def test_a_new_block_ends_in_a_gamma_of_zero(session):
    with graphs.short_resnet():
        resnet.resnet_v1(tf.zeros([1, 8, 8, 3]), 50, is_training=True)
    session.run(tf.global_variables_initializer())
    gammas = [
        session.run(variable).mean() for name, variable in graphs.variables().items() if "gamma" in name
    ]
    assert gammas == [1, 1, 1, 1, 0, 1, 1, 1, 0]


@pytest.mark.parametrize(
    "other", [{"data_format": "channels_first"}, {"use_tpu": True, "precision": "bfloat16"}]
)
@pytest.mark.slow
def test_another_layout_or_precision_gives_the_same_logits(session, other):
    images = tf.placeholder_with_default(formula.images("x", (4, 16, 16, 3)), [4, 16, 16, 3])
    with graphs.short_resnet():
        logits = [
            classifier.classify(images, "dense", 3, settings_of(JointParams, params), tf.constant(0))[0]
            for params in ({}, other)
        ]
    config = tf.ConfigProto()  # Without oneDNN, a CPU has no NCHW kernels.
    config.graph_options.rewrite_options.cpu_layout_conversion = "NCHW_TO_NHWC"
    with tf.Session(graph=session.graph, config=config) as converting:
        load_formula(converting)
        plain, changed = converting.run(logits)
    np.testing.assert_allclose(changed, plain, atol=0.05 if "precision" in other else 1e-4)
    assert "precision" not in other or not np.array_equal(changed, plain)


@hypothesis.settings(max_examples=25)
@hypothesis.given(
    st.integers(1, 12), st.integers(1, 12), st.integers(1, 7), st.sampled_from(["NHWC", "NCHW"])
)
def test_dropblock_drops_whole_squares_and_keeps_the_mean(height, width, size, layout):
    shape = [4, height, width, 64] if layout == "NHWC" else [4, 64, height, width]
    with tf.Session(graph=tf.Graph()) as session:
        tf.set_random_seed(0)
        output = session.run(resnet.dropblock(tf.ones(shape), 0.8, size, layout))
    dropped = (output if layout == "NHWC" else output.transpose(0, 2, 3, 1)) == 0
    side = min(size, height, width)
    np.testing.assert_array_equal(scipy.ndimage.binary_opening(dropped, np.ones((1, side, side, 1))), dropped)
    assert 0.1 < dropped.mean() < 0.28  # A little under 0.2, since squares overlap.
    assert output.mean() == pytest.approx(1, rel=1e-4)


def test_dropblock_grows_with_the_step_and_is_only_in_its_groups_in_training(session):
    settings = settings_of(
        JointParams, {"dropblock_groups": "2,4", "dropblock_keep_prob": 0.6, "train_steps": 100}
    )
    assert session.run(classifier.dropblock_keep_probs(tf.constant(50), settings)) == pytest.approx(
        {2: 1 - 0.2 / 16, 4: 0.8}
    )

    def draws_added(step):
        before = len(session.graph.get_operations())
        with graphs.short_resnet():
            classifier.classify(tf.zeros([1, 16, 16, 3]), "dense", 3, settings, step)
        return sum(op.type == "RandomUniform" for op in session.graph.get_operations()[before:])

    assert (draws_added(None), draws_added(tf.constant(0))) == (0, 4)


def test_the_small_network_has_the_originals_variables_and_dropout_only_on_request(session):
    def varies(step, **params):
        settings = settings_of(JointParams, {"model_type": "small", **params})
        logits, _ = classifier.classify(tf.ones([1, 32, 32, 1]), "final_dense_dst", 10, settings, step)
        session.run(tf.global_variables_initializer())
        return not np.array_equal(session.run(logits), session.run(logits))

    step = tf.constant(0)
    assert [varies(step), varies(None, dropout_rate=0.2), varies(step, dropout_rate=0.2)] == [
        False,
        False,
        True,
    ]
    assert {name: v.shape.as_list() for name, v in graphs.variables().items() if "kernel" in name} == {
        "conv1/kernel": [5, 5, 1, 32],
        "conv2/kernel": [5, 5, 32, 32],
        "dense1/kernel": [2048, 512],
        "dense2/kernel": [512, 128],
        "target_CLS/final_dense_dst/kernel": [128, 10],
    }


@pytest.mark.parametrize(
    ("optimizer", "slots", "first_change"),
    [
        ("momentum", ["Momentum"], lambda g: 1.9 * g),
        ("RMS", ["RMSProp", "RMSProp_1"], lambda g: g / np.sqrt(0.9 + 0.1 * g**2 + 1)),
        ("adam", ["Adam", "Adam_1"], np.sign),
    ],
)
def test_a_fine_tuning_step_equals_numpy(session, optimizer, slots, first_change):
    images, labels = (part["target"] for part in graphs.batch(graphs.SMALL))
    params = {"model_type": "small", "target_hw": 8, "src_num_classes": 3, "optimizer": optimizer}
    params.update(moving_average=True, target_base_learning_rate=0.1, label_smoothing=0.3, weight_decay=0.01)
    spec = resnet_l2tl.get_model_fn()(
        {"feature": tf.constant(images)}, {"label": tf.constant(labels)}, "train", params
    )
    weights = load_formula(session)
    loss, _ = session.run([spec.loss, spec.train_op])
    after = session.run(graphs.variables())

    logits, backward = numpy_reference.forward(weights, images, "target_CLS/final_dense_dst")
    chances, wanted = numpy_reference.softmax(logits), 0.7 * np.eye(3)[labels] + 0.1
    decay = 0.01 * sum((value**2).sum() / 2 for name, value in weights.items() if "kernel" in name)
    assert loss == pytest.approx(-(wanted * np.log(chances)).sum(1).mean() + decay, rel=1e-5)
    name = "target_CLS/final_dense_dst/bias"
    expected = weights[name] - 0.1 * first_change(backward((chances - wanted) / len(labels))[name])
    np.testing.assert_allclose(after.pop(name), expected, atol=1e-5)
    average = after.pop(f"{name}/ExponentialMovingAverage")
    np.testing.assert_allclose(average, (2 * weights[name] + 9 * expected) / 11, atol=1e-5)
    assert [key.removeprefix(f"{name}/") for key in after if key.startswith(name)] == slots


def rates(schedule, cls, params, steps):
    return [float(schedule(tf.constant(step, tf.int64), settings_of(cls, params))) for step in steps]


def test_the_resnets_schedule_has_the_check_values():
    stages = {"ramp_prop": 0.1, "constant_prop": 0.2, "epsilon_prop": 0.1}
    expected = pytest.approx([0, 0.05, 0.1, 0.0750002, 1e-6, 1e-6], rel=2e-6)
    joint = {**stages, "decay_steps": 100, "train_batch_size": 512, "base_learning_rate_scale": 0.5}
    assert rates(schedules.joint_rate, JointParams, joint, [0, 5, 30, 50, 90, 500]) == expected
    tuning = {**stages, "train_steps": 100, "target_base_learning_rate": 0.025, "start_finetune_step": 1000}
    assert (
        rates(schedules.finetune_rate, FinetuneParams, tuning, [3, 1005, 1030, 1050, 1090, 1500]) == expected
    )


def test_the_small_networks_rates_drop_in_stairs():
    small, steps = {"model_type": "small"}, [500, 501, 800, 801, 1501]
    usual = pytest.approx([1e-3, 1e-3, 1e-3, 1e-4, 1e-4])
    assert rates(schedules.joint_rate, JointParams, small, steps) == usual
    assert rates(schedules.controller_rate, JointParams, small, steps) == usual
    assert rates(schedules.finetune_rate, FinetuneParams, small, steps) == usual
    on_mnist = rates(
        schedules.finetune_rate, FinetuneParams, {**small, "target_dataset": "data/mnist/"}, steps
    )
    assert on_mnist == pytest.approx([1e-3, 1e-4, 1e-4, 1e-4, 1e-5])


@hypothesis.given(st.integers(1, 50_000), st.integers(0, 8), st.floats(0, 1, exclude_max=True))
def test_the_sources_factor_restarts_with_twice_the_period(first, restarts, share):
    period = first * 2**restarts
    into = min(int(share * period), period - 1)
    (factor,) = rates(schedules.source_decay, JointParams, {"decay_steps": first}, [period - first + into])
    assert factor == pytest.approx(0.01 + 0.99 * (1 + np.cos(np.pi * into / period)) / 2, abs=1e-6)
