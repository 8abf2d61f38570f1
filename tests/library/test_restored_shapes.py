"""A checkpoint of other shapes is refused where TensorFlow 1.15 refused it, and only there."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from tests.support.model_dirs import write_checkpoint

MISMATCH = r"w has shape \[6\] there and \[2, 3\] here"


@pytest.fixture
def path(tmp_path):
    stored = {"w": np.arange(6, dtype=np.float32), "global_step": np.int64(1)}
    return write_checkpoint(tmp_path / "model.ckpt", stored)


def test_a_plain_estimator_does_not_score_a_changed_model(path, model_dir):
    def model_fn(features, mode):
        return tf.estimator.EstimatorSpec(mode, loss=tf.reduce_sum(tf.get_variable("w", [2, 3])))

    with pytest.raises(tf.errors.InvalidArgumentError, match=MISMATCH):
        tf.estimator.Estimator(model_fn, model_dir).evaluate(lambda: tf.zeros([]), 1, checkpoint_path=path)


def test_a_renamed_variable_is_compared_with_its_source(path):
    with tf.Session(graph=tf.Graph()) as session:
        source_of_the_name, renamed = tf.get_variable("w", [2, 3]), tf.get_variable("other", [6])
        tf.train.Saver({"w": renamed}).restore(session, path)
        assert session.run(renamed).tolist() == list(range(6))
        with pytest.raises(tf.errors.InvalidArgumentError, match=MISMATCH):
            tf.train.Saver({"w": source_of_the_name}).restore(session, path)


@pytest.mark.parametrize(("reshape", "validate_shape"), [(True, True), (False, False)])
def test_a_program_may_allow_another_shape(path, reshape, validate_shape):
    with tf.Session(graph=tf.Graph()) as session:
        weight = tf.get_variable("w", [2, 3], validate_shape=validate_shape)
        tf.train.Saver(reshape=reshape).restore(session, path)
        assert session.run(weight).ravel().tolist() == list(range(6))
