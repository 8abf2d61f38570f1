"""`install()`, in fresh processes where the order of imports matters."""

import importlib
import pkgutil
import random
import sys

import numpy as np
import pytest
import tensorflow as tf
import tf_slim as slim

import estimators
from estimators import compat
from estimators.compat import internals, patches
from estimators.compat.required import moved_names
from tests.support import processes

v1 = tf.compat.v1
HAS_OWN_ESTIMATOR = tf.__version__.startswith("2.15.")

INSTALL_AND_WATCH_FOR_WRITES = """
import os, sys, estimators
written = []
def watch(event, args):
    if event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR):
        written.append(str(args[0]))
sys.addaudithook(watch)
estimators.install()
estimators.install()
# Keras writes its own settings file the first time that anyone imports it.
assert not [path for path in written if os.path.isfile(path) and not path.endswith("keras.json")], written
"""

EVERY_SPELLING_WORKS = """
import tensorflow as tf
import tensorflow.compat.v1 as v1
import tensorflow.compat.v1.estimator.tpu as tpu
import tf_slim as slim
from tensorflow.compat.v1 import estimator
from tensorflow.estimator import ModeKeys
from tensorflow.keras.layers import Dense

assert tf.executing_eagerly() and tf.TensorShape([2])[0] == 2 and type(tf.TensorShape([2])[0]) is int
assert issubclass(tpu.TPUEstimator, estimator.Estimator)
assert tf.compat.v1.estimator.tpu.TPUEstimator.__name__ == v1.estimator.tpu.TPUEstimator.__name__
assert tf.estimator.Estimator is tf.compat.v2.estimator.Estimator is not estimator.Estimator
assert ModeKeys.TRAIN == "train"
assert Dense is tf.keras.layers.Dense and callable(tf.keras.estimator.model_to_estimator)
with tf.Graph().as_default():
    slim.batch_norm(v1.layers.dense(tf.ones([2, 3]), 4))
    v1.nn.rnn_cell.GRUCell(2)
    print(*[variable.op.name for variable in v1.global_variables()])
"""


@pytest.mark.parametrize(
    "first", ["", "import tensorflow, tensorflow.compat.v1, tf_slim"], ids=["before", "after"]
)
def test_works_on_either_side_of_the_tensorflow_import_and_writes_nothing(first, tmp_path):
    code = f"{first}\n{INSTALL_AND_WATCH_FOR_WRITES}{EVERY_SPELLING_WORKS}"
    output = processes.run_code(code, cwd=tmp_path, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert output.split()[:3] == ["dense/kernel", "dense/bias", "BatchNorm/beta"]
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(HAS_OWN_ESTIMATOR, reason="tf.keras is Keras 2 there")
@pytest.mark.parametrize("use", ["import tensorflow as tf; tf.keras.Model", "import tensorflow.keras"])
def test_says_what_to_move_once_keras_3_is_in_use(use):
    result = processes.python("-c", f"{use}; import estimators; estimators.install()")
    assert "RepairError" in result.stderr
    assert "Move estimators.install() above" in result.stderr


def test_a_newer_tensorflow_gets_a_warning(monkeypatch):
    monkeypatch.setattr(compat, "_done", set())
    monkeypatch.setattr(tf, "__version__", "2.99.0-dev")
    monkeypatch.setattr("numpy.__version__", "2.4.0")
    with pytest.warns(RuntimeWarning, match="2.99.0-dev is newer than those tested"):
        estimators.install()


def test_a_tensorflow_that_cannot_run_on_numpy_1_is_named_with_the_way_out(monkeypatch):
    monkeypatch.setattr(compat, "_done", set())
    monkeypatch.setattr(tf, "__version__", "2.22.1")
    monkeypatch.setattr("numpy.__version__", "1.26.4")
    with pytest.raises(estimators.RepairError, match=r'2\.22\.1 .* NumPy 1\.26\.4.*"tensorflow<2\.22"'):
        estimators.install()


def test_a_repair_that_does_not_fit_is_named(monkeypatch):
    monkeypatch.setattr(compat, "_done", set())
    monkeypatch.setitem(moved_names._PUBLIC, "ops.no_such_module", "cond")
    with pytest.raises(estimators.RepairError, match=r"moved names.*no_such_module"):
        estimators.install()


def test_every_api_root_has_the_estimator_of_its_version():
    for name, root in patches.api_roots().items():
        assert hasattr(root.estimator, "tpu") == name.endswith(".v1"), name


def test_every_slim_module_imports():
    names = [module.name for module in pkgutil.walk_packages(slim.__path__, "tf_slim.")]
    imported = [importlib.import_module(name) for name in names if "test" not in name]
    assert len(imported) > 40


def test_slim_decodes_examples_and_trains(tmp_path):
    pixels = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)
    example = tf.train.Example()
    example.features.feature["image/encoded"].bytes_list.value.append(tf.io.encode_png(pixels).numpy())
    decoder = slim.tfexample_decoder.TFExampleDecoder(
        {
            "image/encoded": tf.io.FixedLenFeature([], tf.string),
            "image/format": tf.io.FixedLenFeature([], tf.string, "png"),
        },
        {"image": slim.tfexample_decoder.Image(shape=[2, 2, 3])},
    )
    with tf.Graph().as_default():
        (image,) = decoder.decode(example.SerializeToString(), ["image"])
        with v1.Session() as session:
            np.testing.assert_array_equal(session.run(image), pixels)
        net = slim.conv2d(tf.cast(image, tf.float32)[None], 2, 1, normalizer_fn=slim.batch_norm)
        net = slim.dropout(slim.flatten(net), 0.99, is_training=v1.placeholder_with_default(False, []))
        loss = tf.reduce_mean(tf.square(slim.fully_connected(net, 1, activation_fn=None) - 5))
        train_op = slim.learning.create_train_op(
            loss, v1.train.MomentumOptimizer(0.01, 0.5), clip_gradient_norm=5
        )
        assert slim.learning.train(train_op, str(tmp_path), number_of_steps=100) < 0.1


def test_a_keras_model_becomes_an_estimator_with_its_weights(model_dir):
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=[2])])
    model.compile(tf.keras.optimizers.legacy.SGD(0.1), "mse")
    inputs = np.float32([[1, 2], [3, 4]])
    expected = model(inputs)
    estimator = tf.keras.estimator.model_to_estimator(model, model_dir=model_dir)
    predictions = estimator.predict(lambda: tf.data.Dataset.from_tensors(inputs))
    np.testing.assert_allclose([next(iter(p.values())) for p in predictions], expected, rtol=1e-5)

    def input_fn():
        return tf.data.Dataset.from_tensors((inputs / 4, np.float32([[1], [1]]))).repeat()

    assert estimators.train(estimator, estimators.Training(input_fn, 100)) == 100
    assert estimators.train(estimator, estimators.Training(input_fn, 300)) == 300
    assert estimators.evaluate(estimator, estimators.Evaluation(input_fn, steps=1))["loss"] < 0.02


@pytest.mark.skipif(HAS_OWN_ESTIMATOR, reason="2.15 has TPU embeddings")
def test_tpu_embeddings_point_to_the_last_release_that_has_them():
    with pytest.raises(NotImplementedError, match=r"AdagradParameters.*TensorFlow 2\.15"):
        v1.tpu.experimental.AdagradParameters(0.1)


@pytest.mark.filterwarnings("error:non-integer arguments")
def test_seeded_keras_may_draw_with_a_float_bound_as_older_releases_do(monkeypatch):
    seeds = sys.modules[tf.keras.backend.clear_session.__module__]._SEED_GENERATOR
    monkeypatch.setattr(seeds, "generator", None, raising=False)
    internals.seed_keras(3)
    tf.random.set_seed(None)
    assert seeds.generator.randint(1, 1e9) == random.Random(3).randint(1, 10**9)
