"""The default tuning gives the results of TensorFlow's own kernels: zeros, ties, shapes and errors too."""

import collections
import json

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import estimators
from benchmarks import random_graphs
from estimators.compat import onednn
from estimators.tuning import kernels, processor
from tests.support import known_faults, processes

needs_onednn = pytest.mark.skipif(not processor.is_x86() or onednn.is_refused_by_user(), reason="No oneDNN.")


@pytest.mark.parametrize("tune", [True, False])
@pytest.mark.parametrize("name", known_faults.EXPECTED)
def test_a_known_fault_is_avoided(name, tune):
    estimators.tune(tune)
    assert known_faults.result_of(name) == known_faults.EXPECTED[name]


@pytest.mark.slow
@pytest.mark.parametrize("instructions", ["ALL", "AVX2"])
def test_a_tuned_session_avoids_them_even_with_onednn_switched_on(instructions):
    env = {"TF_ENABLE_ONEDNN_OPTS": "1", "ONEDNN_MAX_CPU_ISA": instructions}
    result = processes.python("-m", "tests.support.known_faults", env=env)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == known_faults.EXPECTED
    assert "loaded with its oneDNN optimizations on" in result.stderr or not processor.is_x86()


def test_random_graphs_agree(monkeypatch):
    monkeypatch.setattr(kernels, "least_multiplications", 0)
    verdicts = collections.Counter(map(random_graphs.compare, range(40)))
    assert verdicts.keys() <= {"same", "same error", "not built"}
    assert verdicts["same"] > 30


@pytest.mark.slow
def test_random_graphs_agree_on_the_kernels_of_older_processors():
    result = processes.python("-m", "benchmarks.random_graphs", 150, 40, env={"ONEDNN_MAX_CPU_ISA": "AVX2"})
    assert result.returncode == 0, result.stdout


@needs_onednn
def test_the_random_graphs_notice_a_fault(monkeypatch):
    """Without its guard, oneDNN gives an empty batch the wrong shape."""
    monkeypatch.setattr(kernels, "least_multiplications", 0)
    monkeypatch.setattr(kernels, "_least_input", lambda window: [0] * len(window.images))
    assert any(random_graphs.compare(seed).startswith("Seed") for seed in range(40))


def kernels_that_ran(images, kernel, stride=1, padding="SAME", batch=None):
    """Returns which of a convolution and its two gradients ran on oneDNN."""
    estimators.tune()
    with tf.Session(graph=tf.Graph()) as session:
        inputs = [tf.placeholder(tf.float32, [batch, *images[1:]]), tf.placeholder(tf.float32, kernel)]
        output = tf.nn.conv2d(*inputs, stride, padding)
        metadata, feeds = tf.RunMetadata(), dict(zip(inputs, map(np.ones, (images, kernel)), strict=True))
        options = tf.RunOptions(trace_level=tf.RunOptions.SOFTWARE_TRACE)
        session.run(tf.gradients(output, inputs, output), feeds, options, metadata)
    ran = [node for device in metadata.step_stats.dev_stats for node in device.node_stats if node.output]
    labels = (node.timeline_label.partition(" = ")[2].partition("(")[0] for node in ran)
    return {label.removeprefix("_MklNative") for label in labels if label.startswith("_Mkl")}


@needs_onednn
def test_onednn_gets_the_shapes_that_suit_it_and_no_others(monkeypatch):
    everything = {"Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"}
    monkeypatch.setattr(processor, "lacks_avx512", lambda: False)
    assert kernels_that_ran([8, 16, 16, 32], [3, 3, 32, 32], batch=8) == everything
    assert kernels_that_ran([8, 16, 16, 32], [3, 3, 32, 32]) == everything
    assert not kernels_that_ran([0, 16, 16, 32], [3, 3, 32, 32])
    assert not kernels_that_ran([8, 56, 128, 1], [3, 128, 1, 128], padding="VALID") - {
        "_MklMatMul"
    }  # A text CNN.
    assert "Conv2DBackpropFilter" not in kernels_that_ran([8, 64, 64, 3], [1, 1, 3, 256], stride=2)
    monkeypatch.setattr(processor, "lacks_avx512", lambda: True)
    assert "Conv2D" not in kernels_that_ran([1, 32, 32, 32], [3, 3, 32, 32])


@needs_onednn
@pytest.mark.parametrize(("side", "taps"), [(1, (1, 3)), (1, (3, 3)), (2, (3, 1)), (2, (3, 3))])
def test_a_deep_input_gradient_on_tiny_images_is_exact_on_onednn(side, taps):
    images, kernel = [32, side, side, 256], [*taps, 256, 264]
    assert "Conv2DBackpropInput" in kernels_that_ran(images, kernel)
    assert not kernels_that_ran([0, *images[1:]], kernel)

    random = np.random.default_rng(0)
    weights, arriving = (random.integers(-3, 4, shape).astype("f") for shape in (kernel, [*images[:3], 264]))
    top, left = taps[0] // 2, taps[1] // 2
    padded = np.zeros([32, side + 2 * top, side + 2 * left, 256])
    for row, column in np.ndindex(taps):
        padded[:, row : row + side, column : column + side] += arriving @ weights[row, column].T
    with tf.Session(graph=tf.Graph()) as session:
        fed = tf.placeholder(tf.float32, arriving.shape)
        gradient = tf.nn.conv2d_backprop_input(images, weights, fed, [1, 1, 1, 1], "SAME")
        result = session.run(gradient, {fed: arriving})
    np.testing.assert_array_equal(result, padded[:, top : top + side, left : left + side])
