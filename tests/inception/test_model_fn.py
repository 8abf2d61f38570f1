"""The `model_fn`'s options, on a short trunk unless the test is about the network."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tf_slim as slim

from estimators import UsageError
from model_fns import classification
from model_fns.inception_v4 import inception_model_fn, inception_v4, inception_v4_arg_scope
from tests.golden import formula
from tests.support.short_inception import short_trunk

IMAGES = formula.images("images", (4, 75, 75, 3))
LABELS = np.int32([0, 1, 2, 1])


def run(mode, fetch, features=IMAGES, **params):
    """Runs `fetch(spec)` on the same weights each time, and returns it with the variables afterwards."""
    with short_trunk(), tf.Session(graph=tf.Graph()) as session:
        tf.train.create_global_step()
        features = tf.nest.map_structure(tf.constant, features)
        spec = inception_model_fn(features, tf.constant(LABELS), mode, {"num_classes": 3, **params})
        fetches = fetch(spec)
        start = {v.initializer.inputs[1]: formula.weight(v.op.name, v.shape) for v in tf.model_variables()}
        session.run([tf.global_variables_initializer(), tf.local_variables_initializer()], start)
        return session.run(fetches), session.run({v.op.name: v for v in tf.global_variables()})


def probabilities(features=IMAGES, **params):
    return run("infer", lambda spec: spec.predictions["probabilities"], features, **params)[0]


def test_features_may_be_a_dict_and_transposed():
    plain = probabilities()
    np.testing.assert_array_equal(probabilities({"feature": IMAGES}), plain)
    hwcn = {"model_transpose_dims": [3, 0, 1, 2], "pipeline_transpose_dims": [1, 2, 3, 0]}
    np.testing.assert_allclose(
        probabilities(IMAGES.transpose(1, 2, 3, 0), transpose_enabled=True, **hwcn), plain
    )
    np.testing.assert_array_equal(probabilities(**hwcn), plain)


def test_bfloat16_is_close_to_float32_and_keeps_float32_variables():
    outputs, variables = run("infer", lambda spec: spec.predictions, precision="bfloat16")
    assert outputs["Mixed_5a"].dtype == tf.bfloat16.as_numpy_dtype
    assert outputs["Logits"].dtype == outputs["AuxLogits"].dtype == np.float32
    assert {value.dtype for name, value in variables.items() if name != "global_step"} == {
        np.dtype("float32")
    }
    np.testing.assert_allclose(outputs["probabilities"], probabilities(), atol=0.02)


def test_batch_norm_statistics_move_alike_with_either_kind_of_update():
    name = "InceptionV4/Conv2d_1a_3x3/BatchNorm/moving_mean"
    in_place, collected = (
        run("train", lambda spec: spec.train_op, clear_update_collections=clear, batch_norm_decay=0.5)[1][
            name
        ]
        for clear in (True, False)
    )
    np.testing.assert_allclose(in_place, collected, atol=1e-6)
    assert np.abs(in_place - formula.weight(name, [32])).max() > 0.01


@pytest.mark.parametrize("use_logits", [True, False])
def test_metrics_work_with_fewer_than_five_classes(use_logits):
    def fetch(spec):
        metric_fn, tensors = spec.eval_metrics
        return (
            spec.loss,
            spec.predictions["classes"],
            {name: pair[1] for name, pair in metric_fn(*tensors).items()},
        )

    (loss, classes, metrics), _ = run("eval", fetch, use_logits=use_logits)
    expected = {"accuracy": np.mean(classes == LABELS), "accuracy@5": 1, "example_mean_loss": loss}
    assert metrics == pytest.approx(expected)


def test_padding_counts_in_no_metric():
    scores = np.float32([[3, 2, 1], [3, 2, 1], [3, 2, 1], [9, 0, 0]])
    with tf.Session(graph=tf.Graph()) as session:
        tensors = map(tf.constant, ([0, 1, 2, -1], scores, [1.0, 2.0, 6.0, np.nan]))
        metric_fn, arguments = classification.top_k_metrics(*tensors, {"top1": 1, "top2": 2})
        updates = {name: pair[1] for name, pair in metric_fn(*arguments).items()}
        session.run(tf.local_variables_initializer())
        assert session.run(updates) == pytest.approx({"top1": 1 / 3, "top2": 2 / 3, "example_mean_loss": 3})


def test_display_tensors_prints_predictions_and_labels(capfd):
    run("eval", lambda spec: spec.loss, display_tensors=True)
    assert "label: [0 1 2 1]" in capfd.readouterr().err


def test_an_unknown_key_is_refused():
    with pytest.raises(UsageError, match="Did you mean num_classes"):
        probabilities(num_class=3)


def test_the_arg_scope_regularizes_convolution_and_dense_weights():
    with short_trunk(), tf.Graph().as_default(), slim.arg_scope(inception_v4_arg_scope()):
        inception_v4(tf.constant(IMAGES), 3)
        weights = [v for v in tf.trainable_variables() if v.op.name.endswith("weights")]
        assert len(tf.losses.get_regularization_losses()) == len(weights) == 7
        count = len(tf.global_variables())
        features, _ = inception_v4(tf.constant(IMAGES), None, reuse=True)
        assert (features.shape.as_list(), len(tf.global_variables())) == ([4, 1, 1, 48], count)


@pytest.mark.slow
@pytest.mark.parametrize(("side", "has_head"), [(75, False), (106, False), (107, True)])
def test_the_stated_sizes_are_right(side, has_head):
    with tf.Graph().as_default():
        logits, end_points = inception_v4(tf.zeros([1, side, side, 3]), 2)
    assert logits.shape == [1, 2]
    assert ("AuxLogits" in end_points) == has_head
