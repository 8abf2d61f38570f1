"""What the runner's `keras` does where Keras 2.2.4 gives no value to record: errors, files and devices."""

import base64
import contextlib
import importlib
import os
import sys
import tempfile
import traceback
from unittest import mock

import h5py
import keras
import keras.backend.tensorflow_backend as K
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from keras.utils.generic_utils import func_dump, func_load
from recording import wave

os.chdir(tempfile.mkdtemp())
X = wave(5, 4)
# Nearly all are what Keras's own files imported.
NOT_SUPPLIED = """
    ConvRecurrent2D StrictVersion backend cntk_backend f h5dict image importlib inspect keras_applications
    keras_modules_injection keras_preprocessing layers models namedtuple object_list_uid py_all py_any
    py_slice py_sum python_types requests standardize_input_data sys test_utils theano_backend
    training_arrays training_generator transpose_shape utils warnings zip
"""


def small(package=keras):
    model = package.Sequential([package.layers.Dense(2, input_shape=(4,))])
    model.compile("sgd", "mse")
    return model


def test_only_what_is_used_is_loaded():
    assert "keras_applications" not in sys.modules
    assert "estimators.compat.keras_legacy.api.images" not in sys.modules


def test_the_old_classes_and_functions_are_where_they_were():
    old_names = os.path.join(
        os.path.dirname(sys.modules["estimators"].__file__), "legacy/check/old_names.txt"
    )
    with open(old_names) as file:
        lines = dict(line.split(":") for line in file if line.startswith("keras"))
    paths = [path for path in lines if path.count(".") < 2 and path != "keras.legacy"]
    paths += ["keras.utils.np_utils", "keras.preprocessing.image"]
    modules = {path: importlib.import_module(path) for path in paths}
    missing = {name for path in paths for name in lines[path].split() if not hasattr(modules[path], name)}
    assert missing <= set(NOT_SUPPLIED.split()), sorted(missing)


def test_an_architecture_comes_back_from_yaml():
    for package in (keras, tf.keras):
        assert package.models.model_from_yaml(small(package).to_yaml()).output_shape == (None, 2)


def test_a_module_that_keras_never_had_is_named_as_it_was_written():
    for name in ("keras.layers.nothing", "tensorflow.keras.nothing", "tensorflow.python.keras.nothing"):
        with pytest.raises(ModuleNotFoundError, match=f"'{name}'"):
            importlib.import_module(name)


def test_a_failed_save_keeps_the_file_that_was_there():
    model = small()
    model.save("kept.h5")
    with mock.patch.object(h5py.Group, "create_group", side_effect=OSError), contextlib.suppress(OSError):
        small().save("kept.h5")
    np.testing.assert_array_equal(keras.models.load_model("kept.h5").predict(X), model.predict(X))
    assert [name for name in os.listdir() if name.startswith("kept")] == ["kept.h5"]


def test_weights_that_do_not_fit_are_refused_with_both_shapes():
    small().save_weights("small.h5")
    with pytest.raises(ValueError, match=r"\(4, 3\).*\(4, 2\)"):
        keras.Sequential([layers.Dense(3, input_dim=4)]).load_weights("small.h5")
    with pytest.raises(ValueError, match="call load_weights"):
        keras.models.load_model("small.h5")


def test_the_two_packages_read_each_others_files():
    for writer, reader in ((keras, tf.keras), (tf.keras, keras)):
        model = small(writer)
        model.save("other.h5")
        np.testing.assert_allclose(reader.models.load_model("other.h5").predict(X), model.predict(X), 1e-5)


def test_bytecode_of_another_python_is_refused():
    code, _, _ = func_dump(lambda x: x + 1)
    assert func_load(code)(1) == 2
    of_python_2 = b"c\1\0\0\0\1\0\0\0\1\0\0\0C\0\0\0s\4\0\0\0|\0\0S(\1\0\0\0N(\0\0\0\0"
    for data in (base64.b64decode(code) + b"0", of_python_2):
        with pytest.raises(ValueError, match="load_weights"):
            func_load(base64.b64encode(data).decode())


def test_replicas_share_a_batch_and_give_the_models_output():
    for package in (keras, tf.keras):
        model = small(package)
        with pytest.raises(ValueError, match="gpus=99"):
            package.utils.multi_gpu_model(model, 99)
        with mock.patch(
            "estimators.compat.keras_legacy.backend.session._get_available_gpus", return_value="01"
        ):
            parallel = package.utils.multi_gpu_model(model, 2)
        np.testing.assert_allclose(parallel.predict(X), model.predict(X), 1e-5)


def test_a_model_trains_on_a_part_of_an_hdf5_file():
    with h5py.File("data.h5", "w") as file:
        file["x"] = X
    rows = keras.utils.HDF5Matrix("data.h5", "x", 1, 4, lambda x: 2 * x)
    np.testing.assert_array_equal(rows[[2, 0]], 2 * X[[3, 1]])
    model = small()
    expected = model.evaluate(2 * X[1:4], X[:3, :2], verbose=0)
    assert model.fit(rows, X[:3, :2], shuffle="batch", verbose=0).history["loss"] == [pytest.approx(expected)]


def test_code_for_keras_2_3_finds_its_names():
    model = keras.Sequential([layers.Dense(1, activation="sigmoid", input_dim=4)])
    model.compile(
        keras.optimizers.Adam(learning_rate=0.0),
        keras.losses.BinaryCrossentropy(),
        ["accuracy", keras.metrics.Recall()],
    )
    history = model.fit(X, np.ones(5), batch_size=2, verbose=0).history
    assert history["accuracy"] == history["acc"] == pytest.approx(history["recall"])
    assert history["loss"] == [pytest.approx(-np.log(model.predict(X)).mean(), 1e-4)]


def test_layers_mix_with_plain_tensorflow_in_the_programs_session():
    with tf.Session() as session:
        x = tf.placeholder(tf.float32, [None, 4])
        dense = layers.Dense(2)
        hidden = layers.Lambda(lambda x: tf.layers.flatten(x))(keras.Input(tensor=x))
        y = layers.Dropout(0.5)(dense(hidden))
        session.run(tf.global_variables_initializer())
        assert K.get_session() is session
        np.testing.assert_allclose(y.eval({x: X}), X @ dense.get_weights()[0], 1e-5)
        assert (y.eval({x: np.ones((50, 4)), K.learning_phase(): 1}) == 0).any()


def test_batches_can_be_indexed_by_blocks_of_grids():
    grids = [np.meshgrid(index, np.arange(2)) for index in (7, 8)]
    assert np.block(grids).tolist() == [[7, 0], [7, 1], [8, 0], [8, 1]]


def test_an_ambiguous_kernel_size_is_refused():
    with pytest.raises(TypeError, match="by name"):
        layers.Conv2D(8, 3, 1, "same")


for name, test in list(globals().items()):
    if name.startswith("test_"):
        K.clear_session()
        tf.keras.backend.clear_session()
        try:
            test()
        except Exception:
            sys.stdout.write(traceback.format_exc())
