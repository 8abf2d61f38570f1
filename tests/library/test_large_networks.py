"""What the tuning does only for our own large networks, and for moving averages."""

import pathlib
import subprocess
import sys

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import estimators
from estimators.checkpoints.moving_averages import SUFFIX
from estimators.tuning import huge_pages, sessions
from tests.library.test_tuned_sessions import IMAGES, build_training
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


def test_a_weight_that_has_an_average_is_not_read(tmp_path):
    stored = {f"averaged{SUFFIX}": np.float32([1, 2, 3, 4]), "raw": np.float32(5)}
    path = write_checkpoint(tmp_path / "model.ckpt", stored)
    with tf.Session(graph=tf.Graph()) as session:
        averaged = tf.get_variable("averaged", [4], partitioner=tf.fixed_size_partitioner(2))
        fetches = [tf.convert_to_tensor(averaged), tf.get_variable("raw", [])]
        estimators.moving_average_scaffold().saver.restore(session, path)
        assert [value.tolist() for value in session.run(fetches)] == [[1, 2, 3, 4], 5]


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
