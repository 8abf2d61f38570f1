"""One step of joint training, against NumPy and invariants."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimators import UsageError
from model_fns import resnet_l2tl
from model_fns.nets import resnet
from params import resnet_params
from tests.l2tl import graphs, numpy_reference
from tests.l2tl.graphs import RESNET, SMALL, JointStep, batch


@pytest.fixture
def session():
    with tf.Session(graph=tf.Graph()) as session, graphs.short_resnet():
        yield session


@pytest.mark.parametrize("transpose_input", [False, True])
def test_steps_equal_numpy_for_fixed_draws(session, transpose_input):
    rates = {"learning_rate": 0.05, "rl_learning_rate": 0.1, "dst_weight_decay": 0.01, "loss_weight_scale": 4}
    step = JointStep(session, {**SMALL, **rates, "transpose_input": transpose_input})
    step.load_formula()
    advantages = []
    # The second draw keeps two images of weight 0, which the source's loss does not count.
    for salt, actions, scale_action in (
        ("a", [1, 4, 0, 2], 3),
        ("b", [0, 0, 3, 0], 2),
        ("c", [2, 1, 1, 4], 4),
    ):
        images, labels = batch(SMALL, salt)
        expected, figures = numpy_reference.joint_step(
            step.values(),
            images,
            labels,
            actions,
            scale_action,
            rate=0.05,
            rl_rate=0.1,
            decay=0.01,
            scale_divisor=4,
        )
        scalars = step.run(actions, [scale_action], images=images, labels=labels)
        assert {name: scalars[name] for name in figures} == pytest.approx(figures, rel=1e-4, abs=1e-6)
        actual = step.values()
        assert actual.keys() == expected.keys()
        for name, value in expected.items():
            np.testing.assert_allclose(actual[name], value, rtol=1e-4, atol=1e-5, err_msg=name)
        advantages.append(scalars["advantage"])
    assert advantages[0] == 0
    assert all(advantages[1:])


def test_the_three_passes_share_one_trunk(session):
    step = JointStep(session, {**RESNET, "loss_type": 1})
    kernels = [name for name in step.variables if name.startswith("conv2d")]
    assert kernels == ["conv2d/kernel", *(f"conv2d_{n}/kernel" for n in range(1, 7))]
    assert len([op for op in session.graph.get_operations() if op.type == "Conv2D"]) == 3 * len(kernels)
    # Each stream's pixels meet the first kernel.
    first = step.variables["conv2d/kernel"].handle
    users = [
        op
        for read in first.consumers()
        if read.type == "ReadVariableOp"
        for op in read.outputs[0].consumers()
    ]
    streams = [
        [key for key, images in step.images.items() if tf.gradients(op.outputs[0], images) != [None]]
        for op in users
        if op.type == "Conv2D"
    ]
    assert sorted(streams) == [["finetune"], ["src"], ["target"]]


def test_the_reward_uses_the_updated_weights_and_leaves_the_statistics_alone(session):
    params = {**RESNET, "model_optimizer": "momentum", "base_learning_rate_scale": 0.02, "loss_type": 1}
    step = JointStep(session, params)
    step.load_formula()
    start, (images, _) = step.values(), batch(RESNET)
    pooled = resnet.resnet_v1(tf.constant(images["target"]), 18, is_training=True).pooled
    head = [step.variables[f"target_CLS/final_dense_dst/{part}"] for part in ("kernel", "bias")]
    guesses = tf.argmax(tf.matmul(pooled, head[0]) + head[1], 1)

    before = session.run(guesses)
    step.run([1, 4, 0, 2])
    after, first = session.run(guesses), step.values()
    assert np.mean(before == after) < 0.9
    step.load(start)
    assert step.run([1, 4, 0, 2], labels={"target": after})["reward"] == 1

    step.load(start)
    step.run([1, 4, 0, 2], images={"target": 100 + 9 * images["target"]})
    second = step.values()
    for name in (name for name in start if "/moving_" in name and name.startswith("batch")):
        np.testing.assert_allclose(second[name], first[name], rtol=1e-5, atol=1e-6)
        assert not np.allclose(first[name], start[name])


@pytest.mark.parametrize("harmful", [2, pytest.param(3, marks=pytest.mark.slow)])
def test_a_class_whose_images_spoil_the_real_reward_is_weighted_down(session, harmful):
    """Only the controller lasts from step to step, and the reward's batch is fixed, so there is no noise."""
    tf.set_random_seed(0)
    params = {**SMALL, "loss_type": 1, "learning_rate": 1e-5, "rl_learning_rate": 0.1}
    step = JointStep(session, params, fixed_draws=False)
    step.load_formula()
    images, labels = batch(params)
    images["src"] = images["src"] * np.where(labels["src"] == harmful, 1e7, 0)[:, None, None, None]
    start = {name: v for name, v in step.values().items() if not name.startswith(("rl_", "beta", "update_"))}
    logits = numpy_reference.forward(start, images["target"], numpy_reference.TARGET_HEAD)[0]
    labels["target"] = logits.argmax(1)
    # Huge images do harm only if misclassified; otherwise they have no gradient.
    logits = numpy_reference.forward(start, images["src"], numpy_reference.SOURCE_HEAD)[0]
    assert np.any(logits[labels["src"] == harmful].argmax(1) != harmful)
    for _ in range(150):
        step.load(start)
        step.run(images=images, labels=labels)
    weights = numpy_reference.softmax(step.values()["rl_controller/logits_rl_w"]) @ (np.arange(5) / 5)
    assert weights[harmful] < 0.15  # They start at 0.4.
    assert np.delete(weights, harmful).min() > 0.3


def test_both_training_passes_move_the_statistics_in_turn(session):
    step = JointStep(session, RESNET)
    images, _ = batch(RESNET)
    kernel = step.values()["conv2d/kernel"]
    step.run([1, 4, 0, 2])

    def stem_mean(pixels):
        padded = np.pad(pixels, [(0, 0), (3, 3), (3, 3), (0, 0)])
        patches = np.lib.stride_tricks.sliding_window_view(padded, (7, 7), (1, 2))[:, ::2, ::2]
        return np.einsum("cij,ijcf->f", patches.mean((0, 1, 2)), kernel)

    expected = 0.9 * 0.1 * stem_mean(images["src"][[1, 6, 3, 4]]) + 0.1 * stem_mean(images["finetune"])
    np.testing.assert_allclose(step.values()["batch_normalization/moving_mean"], expected, atol=1e-6)


@pytest.mark.parametrize("loss_type", range(7))
def test_each_loss_type(session, loss_type):
    params = {"loss_type": loss_type, "decay_steps": 30, "cosine_alpha": 0.2, "dst_weight_decay": 0}
    step = JointStep(session, {**SMALL, **params, "loss_weight_scale": 10})
    step.load({"global_step": 50})  # A third of the way through the second period.
    scalars = step.run([1, 4, 0, 2], [3])
    source, target, d = scalars["src_loss"], scalars["finetune_loss"], 0.2 + 0.8 * 0.75
    added = [d * source, source, d, d * (source - target), 0.3 * source, 0.1 * source, 0][loss_type]
    assert scalars["loss"] == pytest.approx(target + added, rel=1e-5)
    assert ("rl_controller/loss_logits_rl_w" in step.variables) == (loss_type == 4)


@pytest.mark.parametrize(
    ("params", "actions", "shares"),
    [
        ({}, [0, 0, 0, 0], [0] * 8),
        ({"uniform_weight": 1}, [1, 4, 0, 2], np.array([0, 1, 0, 1, 1, 0, 1, 0]) / 4),
        ({"soft_weight": 1}, [1, 4, 0, 2], np.array([0.2, 0.8, 0, 0.4, 0.4, 0, 0.8, 0.2]) / 6),
        (
            {"soft_weight": 2},
            [1, 4, 0, 2],
            numpy_reference.softmax(np.array([-99, 0.8, -99, 0.4, 0.4, -99, 0.8, -99])),
        ),
    ],
)
def test_the_ways_to_weigh_the_source(session, params, actions, shares):
    step = JointStep(session, {**SMALL, **params})
    step.load_formula()
    images, labels = batch(SMALL)
    expected, _ = numpy_reference.cross_entropy(
        step.values(), images["src"], labels["src"], numpy_reference.SOURCE_HEAD, np.array(shares)
    )
    assert step.run(actions, [3])["src_loss"] == pytest.approx(expected, rel=1e-4)
    assert all(np.isfinite(value).all() for value in step.values().values())


def test_the_smooth_scale_is_nudged_within_0_and_1(session):
    step = JointStep(session, {**SMALL, "use_smooth_update": 1})
    assert step.variables["rl_controller/loss_logits_rl_w"].shape == [10]
    assert [step.run([1] * 4, [action])["loss_scale"] for action in (9, 0, 2, 7)] == pytest.approx(
        [1, 0.95, 0.92, 0.94]
    )
    step.load({"rl_controller/init_weight": [0.03]})
    assert step.run([1] * 4, [0])["loss_scale"] == 0


def test_the_first_pretrain_steps_use_neither_the_source_nor_the_controller(session):
    step = JointStep(
        session, {**SMALL, "first_pretrain_steps": 2, "dst_weight_decay": 0, "loss_weight_scale": 1}
    )
    runs = [step.run([1, 4, 0, 2], [3]) for _ in range(3)]
    assert [run["loss"] > run["finetune_loss"] for run in runs] == [False, False, True]
    assert [run["rl_learning_rate"] for run in runs] == pytest.approx([0, 0, 0.001])


def test_the_original_dictionary_serves_as_params_and_gives_the_original_names(session):
    params = {**resnet_params.from_file(None), "use_tpu": False, "image_size": 16, "target_dataset": "pets"}
    step = JointStep(
        session, {**params, "model_type": "resnet", "loss_type": 4, "train_batch_size_multiplier": 2}
    )
    shapes = {name: variable.shape.as_list() for name, variable in step.variables.items()}
    expected = {
        "target_CLS/dense/bias": [resnet_l2tl.get_src_num_classes()],
        "src/target_CLS/dense/bias/RMSProp_1": [1001],
        "src/target_CLS/final_dense_dst/bias/RMSProp": [37],
        "rl_controller/logits_rl_w/Adam_1": [1001, 10],
        "rl_controller/loss_logits_rl_w/Adam": [100],
    }
    assert expected.items() <= shapes.items()
    assert step.run([1] * 1001, [5])["src_learning_rate"] == pytest.approx(0.1 * 4 * 0.001)


@pytest.mark.parametrize(
    ("params", "message"),
    [({"los_type": 1}, "Did you mean loss_type"), ({"target_dataset": "birds"}, "Give target_num_classes")],
)
def test_bad_params_are_named(session, params, message):
    with pytest.raises(UsageError, match=message):
        resnet_l2tl.train_model_fn({"target": tf.zeros([224 * 224 * 3])}, None, "infer", params)
