"""Loads the files in tests/golden/keras. With WRITE set, Keras 2.2.4 on TensorFlow 1.15.5 first made them."""

import os
import pickle
import sys
import tempfile

import keras
import keras.backend as K
import numpy as np
import tensorflow as tf
from keras import layers
from recording import digest, record, wave

FOLDER = os.path.join(os.path.dirname(__file__), "..", "..", "golden", "keras")
X, Y = [np.array([[1, 2, 0], [3, 1, 4]]), wave(2, 4, 4, 1)], wave(2, 2)


def mixed(x, scale=2.0, **options):
    import tensorflow as tf

    parts = [x[:, i : i + 1] * scale for i in range(K.int_shape(x)[1]) if i != 7]
    total, sign = 0, {"up": 1, "down": -1}
    for index, part in enumerate(parts):
        if index > 2 and not options.get("all"):
            break
        total += part * sign["up" if index % 2 else "down"]
    return tf.concat([total, -(x[:, :1] ** 2)], axis=-1)


def build(offset=0.5):
    words, picture = keras.Input((3,)), keras.Input((4, 4, 1))
    read = layers.Bidirectional(layers.LSTM(2))(layers.Embedding(5, 2, mask_zero=True)(words))
    inner = keras.Sequential(
        [layers.Conv2D(2, 3, input_shape=(4, 4, 1)), layers.BatchNormalization(), layers.ReLU(6.0)]
    )
    seen = layers.Lambda(lambda x: K.mean(x, axis=(1, 2)) / 255 - offset)(inner(picture))
    joined = layers.Lambda(mixed, lambda shape: (shape[0], 2), arguments={"scale": 0.5})(
        layers.concatenate([read, seen])
    )
    return keras.Model([words, picture], layers.Dense(2)(joined))


def write():
    model = build()
    model.compile(keras.optimizers.RMSprop(0.05), "mse", ["mae"])
    model.fit(X, Y, epochs=3, verbose=0)
    model.save(FOLDER + "/model.h5")
    tf.train.Saver().save(K.get_session(), FOLDER + "/model.ckpt", write_meta_graph=False, write_state=False)


def resumed(model):
    return [digest(model.predict(X)), model.train_on_batch(X, Y), digest(model.optimizer.get_weights()[-1])]


def whole_model():
    return resumed(keras.models.load_model(FOLDER + "/model.h5"))


def saved_again():
    path = tempfile.mkdtemp() + "/again.h5"
    keras.models.load_model(FOLDER + "/model.h5", compile=False).save(path)
    return digest(keras.models.load_model(path, compile=False).predict(X))


def weights(**options):
    model = build()
    model.load_weights(FOLDER + "/model.h5", **options)
    return digest(pickle.loads(pickle.dumps(model)).predict(X))


def checkpoint():
    model = build()
    model.compile("rmsprop", "mse")
    model._make_train_function()
    tf.train.Saver().restore(K.get_session(), FOLDER + "/model.ckpt")
    return resumed(model)


def cudnn_weights():
    """On a CPU, Keras 2.2.4 could run the weights of a cuDNN layer only in a plain layer."""
    results = []
    for kind, width, options in (("LSTM", 8, {}), ("GRU", 6, {"reset_after": True})):
        stored = [wave(3, width), wave(2, width), wave(2 * width)]
        plain = getattr(layers, kind)(2, recurrent_activation="sigmoid", input_shape=(4, 3), **options)
        model = keras.Sequential([plain])
        model.set_weights(keras.engine.saving.preprocess_weights_for_loading(plain, stored))
        results.append(model.predict(wave(2, 4, 3)))
        if sys.version_info >= (3, 8):
            model = keras.Sequential([getattr(layers, "CuDNN" + kind)(2, input_shape=(4, 3), weights=stored)])
        results.append(model.predict(wave(2, 4, 3)))
    return digest(results)


def older_formats():
    """What Keras 1 and Theano stored."""
    lstm, conv = layers.LSTM(2), layers.Conv2D(2, (2, 3), data_format="channels_first")
    lstm.build((None, 4, 3))
    conv.build((None, 3, 5, 5))
    by_gate = [wave(*shape, phase=gate) for gate in range(4) for shape in ((3, 2), (2, 2), (2,))]
    convert = keras.engine.saving.preprocess_weights_for_loading
    return digest([convert(lstm, by_gate, "1"), convert(conv, [wave(2, 3, 2, 3), wave(2)], "1", "theano")])


if "WRITE" in os.environ:
    write()
cases = {
    each.__name__: each
    for each in (whole_model, saved_again, weights, checkpoint, cudnn_weights, older_formats)
}
record({**cases, "weights_by_name": lambda: weights(by_name=True)}, K)
