# ruff: noqa: E501  (a chain of layers is one line)
"""What `tf.keras` computes. TensorFlow 1.15.5 wrote golden/keras/tf_keras.json, and with WRITE set the files."""

import functools
import os
import tempfile

import numpy as np
import tensorflow as tf
import tensorflow.python.keras.backend as K
from recording import digest, record, wave
from tensorflow.keras import layers, losses
from tensorflow.keras.preprocessing import image, text
from tensorflow.keras.wrappers.scikit_learn import KerasRegressor
from tensorflow.python import keras as private
from tensorflow.python.keras.engine.network import Network
from tensorflow.python.keras.layers.recurrent import LSTM
from tensorflow.python.keras.optimizer_v2.adam import Adam
from tensorflow.python.keras.utils import tf_utils

FOLDER = os.path.join(os.path.dirname(__file__), "..", "..", "golden", "keras")
X, Y = wave(10, 4), np.eye(3, dtype="f")[np.arange(10) % 3]
WORDS = np.array([[1, 2, 0, 0], [3, 1, 4, 2], [0, 0, 2, 1]])
CASES = {}


def case(function):
    CASES[function.__name__] = function


def filled(*parts):
    model = tf.keras.Sequential(list(parts))
    model.set_weights(
        [
            0.2 + 0.5 * np.abs(wave(*each.shape)) if "var" in each.name else 0.5 * wave(*each.shape, phase=i)
            for i, each in enumerate(model.weights)
        ]
    )
    return model


def names():
    return " ".join(sorted(each.op.name for each in tf.global_variables()))


def chain(shape, source):
    first = (
        layers.Embedding(5, 3, mask_zero=True, input_length=4)
        if shape == "words"
        else layers.PReLU(input_shape=shape)
    )
    model = filled(
        first,
        *eval("[" + source + "]", {**globals(), **{name: getattr(layers, name) for name in dir(layers)}}),
    )
    model.compile(tf.train.GradientDescentOptimizer(0.1), "mse", ["mae"])
    x = WORDS if shape == "words" else wave(3, *shape)
    y = wave(3, *model.output_shape[1:], phase=1)
    return [
        [model.train_on_batch(x, y) for _ in range(2)],
        names(),
        digest(model.predict(x)),
        digest(model.get_weights()),
    ]


CHAINS = {
    (4,): """
        Dense(3, 'selu', kernel_regularizer='l2', activity_regularizer=tf.keras.regularizers.l1(l=0.1)), BatchNormalization(momentum=0.5), LayerNormalization()
        BatchNormalization(trainable=False), Lambda(lambda x: x * tf.Variable(2.0, name='gain')), Softmax()
    """,
    (6, 3): """
        Conv1D(2, 3, 1, 'causal', 'channels_last', 2, 'tanh'), SeparableConv1D(2, 2), LocallyConnected1D(2, 2)
        GRU(2, return_sequences=True), SimpleRNN(2, return_sequences=True), RNN([LSTMCell(3), GRUCell(2)])
    """,
    "words": """
        Bidirectional(LSTM(2, return_sequences=True)), TimeDistributed(Dense(2))
        Dense(2), GlobalAveragePooling1D()
    """,
    (6, 6, 2): """
        Conv2D(3, 2, 1, 'same', None, 1, 'relu'), BatchNormalization(momentum=0.5), UpSampling2D(interpolation='bilinear'), DepthwiseConv2D(2), Conv2DTranspose(1, 3, 2)
    """,
    (3, 4, 4, 2): "ConvLSTM2D(2, 2, return_sequences=True), Conv3D(1, 2)",
}
for shape, lines in CHAINS.items():
    for line in lines.strip().splitlines():
        CASES["layers " + line.strip()] = functools.partial(chain, shape, line.strip())


def classifier(activation, loss, optimizer="sgd", **options):
    model = filled(layers.Dense(3, activation, input_shape=(4,)))
    model.compile(optimizer, loss, **options)
    return model


@case
def losses_behind_activations():
    pairs = [
        *(
            ("softmax", "binary_crossentropy"),
            ("sigmoid", "categorical_crossentropy"),
            ("sigmoid", "binary_crossentropy"),
        ),
        ("softmax", losses.CategoricalCrossentropy(True, 0.1, "sum")),
        ("sigmoid", losses.BinaryCrossentropy(from_logits=True)),
        *(
            (None, "cosine_proximity"),
            (None, "cosine_similarity"),
            (None, losses.CosineSimilarity()),
            (None, "huber_loss"),
        ),
    ]
    return [classifier(*pair).evaluate(X, Y, verbose=0) for pair in pairs]


@case
def loss_functions():
    target, predicted = tf.constant(Y), tf.constant(np.abs(wave(10, 3)))
    functions = [
        "cosine",
        "cosine_similarity",
        "hinge",
        "squared_hinge",
        "categorical_hinge",
        "logcosh",
        "kld",
        "poisson",
        "mape",
        "msle",
    ]
    values = [getattr(losses, name)(target, predicted) for name in functions]
    values += [
        tf.keras.metrics.cosine_proximity(target, predicted),
        losses.Huber(0.3)(target, predicted, X[:, :1]),
    ]
    masked = layers.Masking()(tf.constant(WORDS[..., None], "float32"))
    values.append(losses.MeanSquaredError()(tf.ones_like(masked), masked))
    return digest(K.get_session().run(values))


@case
def weighted_metrics():
    metrics = [
        "accuracy",
        "mae",
        "cosine_proximity",
        "kullback_leibler_divergence",
        "logcosh",
        tf.keras.metrics.AUC(),
    ]
    model = classifier("softmax", "categorical_crossentropy", metrics=metrics, weighted_metrics=["acc"])
    history = model.fit(
        X, Y, 4, 2, 0, shuffle=False, validation_split=0.2, class_weight={0: 1, 1: 2, 2: 0.5}
    ).history
    return [history, model.predict_classes(X), digest(model.predict_proba(X))]


def optimized(name):
    optimizer = private.optimizers.Adadelta() if name == "private" else name
    model = classifier("softmax", "categorical_crossentropy", optimizer)
    return [[model.train_on_batch(X, Y) for _ in range(3)], names()]


for name in ("sgd", "rmsprop", "adagrad", "adadelta", "adam", "adamax", "nadam", "private"):
    CASES["optimizer " + name] = functools.partial(optimized, name)


class Counting(layers.Layer):
    def call(self, x):
        self.add_update(tf.identity(x), inputs=x)
        return x


@case
def members_and_arguments():
    def c(*shape):
        return tf.constant(wave(*shape))

    counting, x = Counting(), tf.keras.Input((2,))
    counting.apply(x)
    values = [K.batch_dot(c(2, 3, 4, 5), c(2, 3, 5, 6)), K.switch(c(2) > 0, c(2, 3), -c(2, 3))]
    model = classifier(None, "mse")
    regressor = KerasRegressor(lambda: classifier(None, "mse"), verbose=0, shuffle=False)
    regressor.fit(X, Y)
    return [
        digest([*K.get_session().run(values), image.apply_affine_transform(wave(4, 5, 3), theta=30, tx=1)]),
        [len(counting.get_updates_for(x)), text.text_to_word_sequence(text="A b"), regressor.score(X, Y)],
        type(tf.keras.experimental.LinearModel().kernel_initializer).__name__,
        [LSTM is layers.LSTM, Adam is tf.keras.optimizers.Adam, private.layers.core.Dense is layers.Dense],
        [
            isinstance(model, Network),
            tf_utils.constant_value(tf.constant(True)),
            K.int_shape is tf.keras.backend.int_shape,
        ],
    ]


@case
def augmentation():
    generator = image.ImageDataGenerator(
        rotation_range=20, width_shift_range=0.3, shear_range=9, zoom_range=0.2
    )
    return digest(generator.flow(wave(2, 6, 8, 3), seed=1)[0])


def recurrent_model(scale=0.5):
    halved = layers.Lambda(lambda x: tf.keras.backend.tanh(x) * scale)
    model = filled(
        layers.Embedding(5, 2, input_length=4),
        layers.Bidirectional(layers.GRU(2)),
        layers.BatchNormalization(),
        halved,
    )
    model.compile(tf.keras.optimizers.Adam(0.1), "mse")
    return model


def write():
    model = recurrent_model()
    model.fit(WORDS, wave(3, 4), epochs=2, verbose=0)
    model.save(FOLDER + "/tf_model.h5")
    model.save_weights(FOLDER + "/tf_weights")
    tf.train.Saver().save(
        K.get_session(), FOLDER + "/tf_model.ckpt", write_meta_graph=False, write_state=False
    )
    os.remove(FOLDER + "/checkpoint")


def resumed(model):
    return [digest(model.predict(WORDS)), [model.train_on_batch(WORDS, wave(3, 4)) for _ in range(2)]]


@case
def file_h5():
    return resumed(tf.keras.models.load_model(FOLDER + "/tf_model.h5"))


@case
def file_of_objects():
    model = recurrent_model()
    model.load_weights(FOLDER + "/tf_weights")
    return digest(model.predict(WORDS))


@case
def file_of_names():
    model = recurrent_model()
    model._make_train_function()
    tf.train.Saver().restore(K.get_session(), FOLDER + "/tf_model.ckpt")
    return resumed(model)


@case
def exported_and_loaded():
    folder = tempfile.mkdtemp()
    tf.keras.experimental.export_saved_model(classifier("softmax", "mse"), folder)
    K.clear_session()
    return digest(tf.keras.experimental.load_from_saved_model(folder).predict(X))


if "WRITE" in os.environ:
    write()
record(CASES, K)
