"""What the tuning does only for our own large networks, and for moving averages."""

import pathlib
import subprocess
import sys
import types

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tf_slim as slim

import estimators
from estimators.checkpoints.moving_averages import SUFFIX
from estimators.tuning import host_memory, huge_pages, memory, sessions
from tests.library.test_tuned_sessions import IMAGES, build_training, traced
from tests.support import processes
from tests.support.model_dirs import write_checkpoint


def three_steps():
    with tf.Session(graph=tf.Graph()) as session:
        tf.train.create_global_step()
        loss, train_op = build_training()
        train_op = estimators.update_moving_averages(train_op, 0.9)
        session.run(tf.global_variables_initializer())
        losses = [session.run([loss, train_op], {"images:0": IMAGES})[0] for _ in range(3)]
        return losses, session.run({variable.op.name: variable for variable in tf.global_variables()})


def test_without_grappler_training_gives_the_weights_and_averages_of_plain_tensorflow(monkeypatch):
    monkeypatch.setattr(sessions, "_NODES_OF_A_LARGE_NETWORK", 50)
    losses, values = three_steps()
    estimators.tune(False)
    expected_losses, expected = three_steps()
    assert losses == pytest.approx(expected_losses, rel=1e-4)
    assert values.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(values[name], value, atol=1e-4, err_msg=name)


@pytest.mark.parametrize(("layout", "is_training"), [("NHWC", True), ("NCHW", True), ("NHWC", False)])
def test_recomputed_activations_change_no_bit(monkeypatch, layout, is_training):
    def train(least_values):
        monkeypatch.setattr(memory, "_LEAST_VALUES_WORTH_RECOMPUTING", least_values)
        with tf.Session(graph=tf.Graph()) as session:
            net = tf.constant(IMAGES if layout == "NHWC" else IMAGES.transpose(0, 3, 1, 2))
            for seed in range(3):
                initializer = tf.glorot_normal_initializer(seed)
                net = slim.conv2d(
                    net, 64, 3, data_format=layout, activation_fn=None, weights_initializer=initializer
                )
                net = tf.nn.relu(
                    slim.batch_norm(net, 0.9, scale=True, is_training=is_training, data_format=layout)
                )
            train_op = tf.train.GradientDescentOptimizer(0.5).minimize(tf.reduce_mean(net**2))
            step = tf.group(train_op, tf.get_collection(tf.GraphKeys.UPDATE_OPS))
            initializer = tf.global_variables_initializer()
            session.graph.finalize()
            session.run(initializer)
            nodes = [traced(session, step)[1] for _ in range(3)][-1]
            return session.run(tf.global_variables()), sum(name.endswith("/tuned_Relu") for name in nodes)

    monkeypatch.setattr(sessions, "_NODES_OF_A_LARGE_NETWORK", 50)
    (found, recomputed), (expected, none) = train(1), train(10**9)
    assert (recomputed, none) == (2, 0)
    np.testing.assert_equal(found, expected)


def test_a_weight_that_has_an_average_is_not_read(tmp_path):
    stored = {f"averaged{SUFFIX}": np.float32([1, 2, 3, 4]), "raw": np.float32(5)}
    path = write_checkpoint(tmp_path / "model.ckpt", stored)
    with tf.Session(graph=tf.Graph()) as session:
        averaged = tf.get_variable("averaged", [4], partitioner=tf.fixed_size_partitioner(2))
        fetches = [tf.convert_to_tensor(averaged), tf.get_variable("raw", [])]
        estimators.moving_average_scaffold().saver.restore(session, path)
        assert [value.tolist() for value in session.run(fetches)] == [[1, 2, 3, 4], 5]


def test_averages_of_another_shape_are_refused(tmp_path):
    path = write_checkpoint(
        tmp_path / "model.ckpt", dict.fromkeys(["w", f"w{SUFFIX}"], np.float32([1, 2, 3]))
    )
    with tf.Session(graph=tf.Graph()) as session:
        tf.get_variable("w", [5])
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"w has shape \[3\] there and \[5\] here"):
            estimators.moving_average_scaffold().saver.restore(session, path)


@pytest.mark.parametrize("is_tuned", [True, False])
def test_a_reference_variable_gets_an_average(is_tuned):
    estimators.tune(is_tuned)
    with tf.Session(graph=tf.Graph()) as session:
        weight = tf.get_variable("w", initializer=2.0, use_resource=False)
        update = estimators.update_moving_averages(weight.assign(4.0), 0.75)
        session.run(tf.global_variables_initializer())
        session.run(update)
        assert session.run(f"w{SUFFIX}:0") == 2.5


@pytest.mark.parametrize(
    ("container", "pool_megabytes", "expected"),
    [("max", 1 << 24, 16 << 30), (3 << 30, 1 << 24, 256 << 20), ("max", 1024, 128 << 20)],
)
def test_the_region_is_at_most_an_eighth_of_any_limit(
    monkeypatch, tmp_path, container, pool_megabytes, expected
):
    (tmp_path / "memory.max").write_text(f"{container}\n")
    monkeypatch.setattr(host_memory, "_CONTAINER_LIMITS", [tmp_path / "memory.max"])
    monkeypatch.setattr("psutil.virtual_memory", lambda: types.SimpleNamespace(total=256 << 30))
    monkeypatch.setenv("TF_CPU_BFC_MEM_LIMIT_IN_MB", str(pool_megabytes))
    assert huge_pages._region_bytes() == expected


HUGE_PAGES = """
import pathlib, estimators
estimators.tune()
estimators.install()
import tensorflow.compat.v1 as tf
from estimators.tuning import huge_pages

huge_pages.ask_for_the_pool()
with tf.Session(graph=tf.Graph()) as session:
    size = tf.placeholder(tf.int32, [1])
    address = session.run(tf.zeros(size), {size: [1 << 24]}).ctypes.data
is_inside = False
for line in pathlib.Path("/proc/self/smaps").read_text().splitlines():
    first, *others = line.split()
    if not first.endswith(":"):
        is_inside = address in range(*(int(end, 16) for end in first.split("-")))
    elif is_inside and first == "VmFlags:":
        print("hg" in others)
"""


@pytest.mark.slow
@pytest.mark.skipif(
    not (pathlib.Path(huge_pages._POLICY).exists() and huge_pages._is_useful()),
    reason="This system gives huge pages always or never.",
)
def test_a_tensor_lies_in_memory_that_has_asked_for_huge_pages():
    run = subprocess.run(
        [sys.executable, "-c", HUGE_PAGES], cwd=processes.ROOT, capture_output=True, text=True, check=True
    )
    assert run.stdout == "True\n"
