"""The original program's numbers, from TensorFlow 1.15.5. The file states its method and tolerances."""

import functools
import json
import pathlib

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from input_pipelines import imagenet
from model_fns.inception_v4 import inception_model_fn, learning_rate
from params.inception import InceptionParams
from tests.golden import formula
from tests.support.images import encode

GOLDEN = json.loads((pathlib.Path(formula.__file__).parent / "inception_v4.json").read_text())


@functools.cache
def weights():
    shapes = GOLDEN["variables"].items()
    return {
        name: formula.weight(name, shape) * np.float32(1.25 if len(shape) == 4 else 1)
        for name, shape in shapes
    }


def build(mode, **params):
    tf.train.create_global_step()
    images = tf.placeholder_with_default(
        formula.images("inception/images", (4, 299, 299, 3)), [4, 299, 299, 3]
    )
    spec = inception_model_fn(images, tf.constant(formula.labels("inception/labels", 4, 1001)), mode, params)
    return spec, {variable.op.name: variable for variable in tf.global_variables()}


def initialize(session, variables):
    values = {variables[name].initializer.inputs[1]: value for name, value in weights().items()}
    session.run(tf.global_variables_initializer(), values)


def test_variables_end_points_logits_and_loss():
    with tf.Session(graph=tf.Graph()) as session:
        spec, variables = build("eval")
        del variables["global_step"]
        assert {name: variable.shape.as_list() for name, variable in variables.items()} == GOLDEN["variables"]
        initialize(session, variables)
        loss, outputs = session.run([spec.loss, spec.predictions])

    expected = GOLDEN["eval"]
    assert loss == pytest.approx(expected["loss"], rel=1e-4)
    np.testing.assert_allclose(outputs["Logits"][:, ::25].ravel(), expected["logits"], atol=1e-3, rtol=0)
    np.testing.assert_allclose(
        outputs["AuxLogits"][:, ::25].ravel(), expected["aux_logits"], atol=1e-3, rtol=0
    )
    assert outputs.keys() == {*expected["end_points"], "classes", "probabilities"}
    for name, point in expected["end_points"].items():
        value = outputs[name].astype(np.float64)
        assert list(value.shape) == point["shape"], name
        assert (value.mean(), value.std()) == pytest.approx((point["mean"], point["std"]), rel=1e-4), name


@pytest.mark.slow
@pytest.mark.parametrize("optimizer", ["RMS", "momentum", "sgd"])
def test_first_training_step(optimizer):
    expected = GOLDEN["train"][optimizer]
    with tf.Session(graph=tf.Graph()) as session:
        spec, variables = build("train", optimizer=optimizer, train_batch_size=4, dropout_keep_prob=1.0)
        trainable = [variable.op.name for variable in tf.trainable_variables()]
        slots = {f"{name}/{slot}" for name in trainable for slot in expected["slots_of_each_trainable"]}
        assert variables.keys() == {"global_step", *GOLDEN["variables"], *slots}
        initialize(session, variables)
        loss, _ = session.run([spec.loss, spec.train_op])
        after = session.run({name: variables[name] for name in expected["first_step_change_norm"]})

    assert loss == pytest.approx(expected["loss"], rel=1e-3)
    for name, norm in expected["first_step_change_norm"].items():
        tolerance = 0.15 if after[name].ndim == 4 else 1e-3
        assert np.linalg.norm(after[name] - weights()[name]) == pytest.approx(norm, rel=tolerance), name


@pytest.mark.parametrize("batch_size", GOLDEN["learning_rate"])
def test_learning_rate(batch_size):
    settings = InceptionParams(train_batch_size=int(batch_size))
    expected = GOLDEN["learning_rate"][batch_size]
    rates = {step: float(learning_rate(tf.constant(int(step), tf.int64), settings)) for step in expected}
    assert rates == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("preprocessing", GOLDEN["eval_preprocessing"])
def test_evaluation_preprocessing(preprocessing):
    photo = np.round((formula.images("inception/photo", (1, 375, 500, 3))[0] + 1) * 127.5).astype(np.uint8)
    output = imagenet.preprocess_raw_bytes(encode(photo), params={"preprocessing": preprocessing}).numpy()
    expected = GOLDEN["eval_preprocessing"][preprocessing]
    np.testing.assert_allclose(output[::37, ::37].ravel(), expected, atol=1e-4, rtol=0)
