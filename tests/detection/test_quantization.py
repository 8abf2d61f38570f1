"""The corners of the quantization rewrite. Its numbers are in test_golden.py and the contrib goldens."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tf_slim as slim

from estimators.compat.contrib import quantize
from model_fns.object_detection import quantization
from params.detection.quantization import GraphRewriter, Quantization
from tests.support import model_dirs


@pytest.fixture
def images():
    with tf.Graph().as_default():
        yield tf.zeros([1, 4, 4, 2])


@pytest.mark.parametrize("op_type", ["Add", "AddV2"])
def test_the_range_of_a_sum_is_named_as_in_the_checkpoint(images, tmp_path, op_type):
    name = f"add/activation_{op_type}_quant/min"
    checkpoint = model_dirs.write_checkpoint(tmp_path / "model.ckpt", {name: np.float32(0)})
    tf.square(slim.conv2d(images, 2, 1, activation_fn=None) + slim.conv2d(images, 2, 1, activation_fn=None))
    quantization.rewrite(GraphRewriter(Quantization(0, 8, 8)), False, checkpoint)
    assert name in {variable.op.name for variable in tf.global_variables()}


def test_a_graph_that_has_its_optimizer_is_refused(images):
    tf.train.GradientDescentOptimizer(1).minimize(slim.conv2d(images, 2, 1))
    with pytest.raises(ValueError, match="rewrite the graph before calling the optimizer"):
        quantize.create_training_graph()


def test_a_layer_that_stays_in_float_is_named(images, capsys):
    net = slim.conv2d(images, 2, 1, scope="rounded")
    slim.conv2d(net, 2, 1, activation_fn=tf.tanh, biases_initializer=None, scope="bare")
    quantize.create_eval_graph()
    warning = capsys.readouterr().err
    assert "bare/Conv2D" in warning
    assert "rounded" not in warning
