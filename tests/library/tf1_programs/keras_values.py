# ruff: noqa: E501  (a chain of layers is one line)
"""What standalone Keras computes. Keras 2.2.4 on TensorFlow 1.15.5 wrote golden/keras/keras.json with it.

Each case starts from `np.random.seed`, so the initial weights and the dropout masks are compared too.
"""

import functools
import hashlib
import json
import os
import sys
import tempfile

import keras
import keras.backend as K
import numpy as np
import tensorflow as tf
from keras import callbacks, layers, optimizers
from keras.engine.topology import Layer
from keras.layers.merge import _Merge
from keras.legacy.layers import Recurrent
from keras.preprocessing import image, sequence, text
from keras.wrappers.scikit_learn import KerasClassifier
from recording import digest, record, wave

X, Y = wave(10, 4), np.eye(3, dtype="f")[np.arange(10) % 3]
WORDS = np.array([[1, 2, 0, 0], [3, 1, 4, 2], [0, 0, 2, 1]])
CASES = {}
IS_ORIGINAL = sys.version_info < (3, 8)


def remove_chance():
    """Makes the results the same on every machine, and Keras 2.2.4's the same in every run."""
    svd = np.linalg.svd

    def svd_with_fixed_signs(matrix, **options):  # The signs depend on the LAPACK in NumPy.
        left, values, right = svd(matrix, **options)
        return left * np.sign(right[:, 0]), values, right * np.sign(right[:, :1])

    np.linalg.svd = svd_with_fixed_signs
    if IS_ORIGINAL:  # Its writes to the weights and to the step count raced with the reads.
        gradients = optimizers.Optimizer.get_gradients
        optimizers.Optimizer.get_gradients = lambda *args: tf.tuple(tf.nest.flatten(gradients(*args)))
        K.update_add = lambda *args: tf.no_op()


def case(function):
    CASES[function.__name__] = function


def names(weights):
    return " ".join(weight.name for weight in weights)


def config_hash(model):
    text = json.dumps(
        json.loads(model.to_json(), parse_float=lambda x: round(float(x), 5))["config"], sort_keys=True
    )
    return text if os.environ.get("SHOW_CONFIGS") else hashlib.sha1(text.encode()).hexdigest()[:8]


def trained(model, x, with_config=True):
    """The change of the weights in two steps checks the gradients, the input's included."""
    model.compile(optimizers.SGD(0.1), "mse")
    before = model.predict(x)
    y = [wave(*each.shape, phase=1) for each in (before if isinstance(before, list) else [before])]
    losses = [model.train_on_batch(x, y) for _ in range(2)]
    result = [
        str(model.output_shape),
        names(model.weights),
        digest(before),
        losses,
        digest(model.get_weights()),
    ]
    return [*result, digest(model.predict(x)), with_config and config_hash(model)]


def chain(shape, source):
    parts = eval("[" + source + "]", {**globals(), **vars_of(layers)})
    first = layers.Embedding(5, 3, mask_zero=True) if shape == "words" else layers.PReLU(input_shape=shape)
    has_config = not any(word in source for word in ("Lambda", "Highway", "Maxout", "Own"))
    return trained(
        keras.Sequential([first, *parts]), WORDS if shape == "words" else wave(3, *shape), has_config
    )


def vars_of(module):
    return {name: getattr(module, name) for name in dir(module)}


class OwnScale(Layer):
    def build(self, input_shape):
        assert (type(input_shape), type(input_shape[-1])) == (tuple, int)
        self.scale = K.variable(np.random.rand(input_shape[-1]), name="scale")
        self.trainable_weights = [self.scale]

    def call(self, x, mask=None):
        return x * self.scale / x._keras_shape[-1]


class OwnRecurrent(Recurrent):
    units = 2

    def build(self, input_shape):
        self.states = [None]
        self.kernel = self.add_weight((input_shape[-1], 2), name="kernel", initializer="uniform")

    def step(self, x, states):
        output = K.tanh(K.dot(x, self.kernel) + states[0])
        return output, [output]


FIRST = "data_format='channels_first'"
CHAINS = {
    (4,): """
        Dense(3, activation='selu', kernel_regularizer='l2', activity_regularizer=keras.regularizers.l1(0.1))
        Dense(output_dim=3, init='he_normal', W_constraint=keras.constraints.maxnorm(0.5), bias=False)
        Dense(5, kernel_initializer='orthogonal'), BatchNormalization(momentum=0.9), Dropout(0.4)
        BatchNormalization(trainable=False), ActivityRegularization(0.1, 0.2)
        GaussianNoise(0.2), GaussianDropout(0.3), AlphaDropout(0.3), RepeatVector(2), Permute((2, 1)), Flatten()
        LeakyReLU(0.2), ELU(0.5), ReLU(0.7, 0.1, -0.2), ThresholdedReLU(0.1), Softmax(), Activation('softsign')
        Lambda(lambda x: K.dropout(x, 0.5)), Dense(4), Reshape((-1, 2)), OwnScale()
        Highway(activation='tanh'), MaxoutDense(3, 2)
    """,
    (6, 3): """
        Conv1D(2, 3, padding='causal', dilation_rate=2), MaxPooling1D(), UpSampling1D(), Cropping1D((1, 0))
        Convolution1D(nb_filter=2, filter_length=2, border_mode='same'), AveragePooling1D(3, 2, 'same')
        SeparableConv1D(2, 2, depth_multiplier=2), ZeroPadding1D((1, 2)), LocallyConnected1D(2, 2), GlobalMaxPool1D()
        Dense(4), BatchNormalization(axis=1), SpatialDropout1D(0.3), PReLU(shared_axes=[1]), GlobalAvgPool1D()
        LSTM(2, kernel_regularizer='l2')
        LSTM(2, dropout=0.3, recurrent_dropout=0.3, return_sequences=True, go_backwards=True)
        LSTM(2, dropout=0.3, recurrent_dropout=0.3, implementation=2, unroll=True)
        GRU(2, dropout=0.3, recurrent_dropout=0.3)
        GRU(2, reset_after=True, return_sequences=True), GRU(output_dim=2, inner_activation='sigmoid')
        GRU(2, recurrent_dropout=0.3, implementation=2, use_bias=False)
        SimpleRNN(2, dropout=0.3, return_sequences=True), OwnRecurrent()
        RNN([LSTMCell(3), GRUCell(2)])
        TimeDistributed(BatchNormalization()), TimeDistributed(Dense(2, activity_regularizer='l2'))
    """,
    "words": """
        LSTM(2, return_sequences=True), TimeDistributed(Dense(2))
        Bidirectional(GRU(2, return_sequences=True), merge_mode='sum'), Bidirectional(SimpleRNN(2))
        SimpleRNN(2, return_sequences=True), Masking(), Dense(2)
    """,
    (6, 6, 2): """
        Convolution2D(3, 3, 3, border_mode='same', subsample=(2, 2)), BatchNormalization(), Flatten()
        Conv2D(3, 2, dilation_rate=2), MaxPooling2D(), UpSampling2D(interpolation='bilinear'), GlobalAvgPool2D()
        Conv2DTranspose(3, 3, strides=2, padding='same'), Conv2DTranspose(1, 2, strides=3, output_padding=1)
        SeparableConv2D(3, 2, depth_multiplier=2), DepthwiseConv2D(2, depth_multiplier=2), SpatialDropout2D(0.3)
        ZeroPadding2D(((1, 0), (0, 2))), Cropping2D(1), AveragePooling2D(3, padding='same'), UpSampling2D((1, 2))
        LocallyConnected2D(2, (2, 3), strides=2), GlobalMaxPooling2D()
        Conv2D(3, (2, 1), FIRST), BatchNormalization(axis=1), MaxPooling2D(FIRST), Flatten(FIRST)
        Conv2DTranspose(2, 2, FIRST), ZeroPadding2D(FIRST), UpSampling2D(FIRST), GlobalAvgPool2D(FIRST)
    """,
    (3, 4, 4, 2): """
        Conv3D(2, 2), UpSampling3D(), MaxPooling3D(3), ZeroPadding3D(), Cropping3D((1, 0, 1)), SpatialDropout3D(0.3)
        Conv3DTranspose(2, 2, strides=2), AveragePooling3D(), GlobalMaxPooling3D()
        ConvLSTM2D(2, 2, strides=2, dropout=0.2, return_sequences=True), ConvLSTM2D(1, 2, padding='same')
    """,
}
for shape, lines in CHAINS.items():
    for line in lines.strip().splitlines():
        CASES["layers " + line.strip()] = functools.partial(chain, shape, line.replace("FIRST", FIRST))


class OwnMix(_Merge):
    def _merge_function(self, inputs):
        return 0.3 * inputs[0] + 0.7 * inputs[1]


@case
def merges():
    x = keras.Input((2, 3))
    a, b, flat = layers.Dense(3)(x), layers.Dense(3)(x), layers.Dense(3)(layers.Flatten()(x))
    kinds = (layers.add, layers.subtract, layers.multiply, layers.average, layers.maximum, layers.minimum)
    outputs = [kind([a, b]) for kind in kinds] + [layers.add([a, flat]), layers.concatenate([a, b], 1)]
    outputs += [layers.dot([a, b], -1), layers.dot([a, flat], (2, 1), normalize=True), OwnMix()([a, b])]
    return trained(keras.Model(input=x, output=outputs), wave(4, 2, 3))


@case
def shared_and_nested_models():
    inner = keras.Sequential(
        [layers.Dense(4, input_dim=4, kernel_regularizer="l1"), layers.BatchNormalization()]
    )
    left, right, shared = keras.Input((4,)), keras.Input((4,)), layers.Dense(4, activity_regularizer="l2")
    model = keras.Model([left, right], layers.add([inner(shared(left)), shared(shared(right))]))
    lines = []
    model.summary(print_fn=lines.append)
    clone = keras.models.clone_model(model)
    return [trained(model, [X, X[::-1]]), lines, digest(clone.predict([X, X]))]


@case
def encoder_and_decoder():
    source, target, embed = keras.Input((None,)), keras.Input((None,)), layers.Embedding(5, 3, mask_zero=True)
    _, *states = layers.Bidirectional(layers.GRU(2, return_state=True))(embed(source))
    output = layers.LSTM(2, return_sequences=True)(embed(target), initial_state=states)
    model = keras.Model([source, target], output)
    result = trained(model, [WORDS, WORDS[::-1]], with_config=False)
    return [result, digest(keras.models.model_from_json(model.to_json()).predict([WORDS, WORDS]))]


@case
def stateful():
    model = keras.Sequential([layers.LSTM(2, stateful=True, batch_input_shape=(3, 2, 2))])
    model.compile(optimizers.SGD(0.0), "mse")
    x = wave(3, 2, 2)
    results = [model.predict(x), model.train_on_batch(x, wave(3, 2)), model.predict(x)]
    model.reset_states()
    return [digest([*results, model.predict(x)]), config_hash(model)]


@case
def frozen_discriminator():
    critic = keras.Sequential(
        [layers.Dense(3, input_dim=4), layers.BatchNormalization(), layers.Dense(1, activation="sigmoid")]
    )
    critic.compile("sgd", "binary_crossentropy", ["accuracy"])
    critic.trainable = False
    noise = keras.Input((4,))
    both = keras.Model(noise, critic(layers.Dense(4)(noise)))
    both.compile("sgd", "binary_crossentropy")
    losses = [[critic.train_on_batch(X, Y[:, 0]), both.train_on_batch(X, Y[:, 1])] for _ in range(2)]
    return [losses, digest(both.get_weights()), names(tf.global_variables())]


def classifier(optimizer="sgd", loss="categorical_crossentropy", **options):
    model = keras.Sequential([layers.Dense(3, activation="softmax", input_shape=(4,))])
    model.compile(optimizer, loss, **options)
    return model


def optimized(source):
    model = classifier(eval(source, {**vars_of(optimizers), "tf": tf}))
    losses = []
    for step in range(1, 5):
        losses.append(model.train_on_batch(X, Y))
        if IS_ORIGINAL:
            K.set_value(model.optimizer.iterations, step)
    is_native = "tf." in source
    return [
        losses,
        sorted(names(tf.global_variables()).split()),
        is_native or [model.optimizer.get_config(), len(model.optimizer.weights)],
    ]


for source in (
    *("'sgd'", "'rmsprop'", "'adagrad'", "'adadelta'", "'adam'", "'adamax'", "'nadam'"),
    *("SGD(lr=0.5, momentum=0.9, nesterov=True, clipnorm=0.1)", "SGD(0.5, decay=0.5, clipvalue=0.05)"),
    *("Adam(0.1, amsgrad=True)", "tf.train.MomentumOptimizer(0.1, 0.9)"),
):
    CASES["optimizer " + source] = functools.partial(optimized, source)


@case
def losses_and_metrics():
    losses = [
        "mse",
        "mae",
        "mape",
        "msle",
        "hinge",
        "squared_hinge",
        "categorical_hinge",
        "logcosh",
        "kld",
        "poisson",
        "cosine",
    ]
    functions = [
        keras.losses.get(name) for name in [*losses, "categorical_crossentropy", "binary_crossentropy"]
    ]
    functions += [keras.metrics.binary_accuracy, keras.metrics.categorical_accuracy]
    predicted = K.constant(np.abs(wave(10, 3)))
    values = [function(K.constant(Y), predicted) for function in functions]
    for function in (keras.losses.sparse_categorical_crossentropy, keras.metrics.sparse_categorical_accuracy):
        values.append(function(K.constant(Y.argmax(1)[:, None]), predicted))
    values.append(keras.metrics.top_k_categorical_accuracy(K.constant(Y), predicted, 2))
    return digest(K.batch_get_value(values))


@case
def initializers():
    kinds = [
        "uniform",
        "normal",
        "truncated_normal",
        "glorot_normal",
        "he_uniform",
        "lecun_normal",
        "orthogonal",
        "identity",
    ]
    made = [keras.initializers.get(kind) for kind in kinds]
    return digest(K.batch_get_value([K.variable(each((4, 4))) for each in made + made[:2]]))


@case
def backend():
    def c(*shape):
        return K.constant(wave(*shape))

    values = [
        *(K.batch_dot(c(2, 3, 4, 5), c(2, 3, 5, 6)), K.batch_dot(c(2, 3, 4), c(2, 4), [2, 1])),
        *(
            K.batch_dot(c(2, 3), c(2, 3), 1),
            K.batch_dot(c(2, 3, 4), c(2, 3, 5), 1),
            K.dot(c(2, 3), c(4, 3, 5)),
        ),
        *(
            K.sqrt(c(5)),
            K.clip(c(5), 0, None),
            K.l2_normalize(c(2, 3)),
            K.std(c(2, 3), 1),
            K.softmax(c(2, 3)),
        ),
        *(K.repeat_elements(c(2, 3), 2, 1), K.hard_sigmoid(3 * c(5)), K.switch(c(2) > 0, c(2, 3), -c(2, 3))),
        *(K.resize_images(c(1, 2, 2, 1), 2, 3, "channels_last"), K.random_binomial((5,), 0.5), K.eye(2)),
        K.ctc_batch_cost(K.constant([[0, 1]]), K.softmax(c(1, 4, 3)), K.constant([[4]]), K.constant([[2]])),
        K.ctc_decode(K.softmax(c(1, 4, 3)), K.constant([4]))[0][0],
    ]
    declared = layers.Lambda(lambda x: x, output_shape=(3, 4))(keras.Input((None, 4)))
    with_variable = layers.Lambda(lambda x: x * tf.Variable([1.0]))(keras.Input((1,)))
    facts = [K.image_dim_ordering(), K.backend(), K.int_shape(declared), K.int_shape(with_variable)]
    return [digest(K.batch_get_value(values)), facts, classifier().metrics_tensors, keras.__version__]


@case
def fit_with_callbacks():
    folder = tempfile.mkdtemp()
    model = classifier(optimizers.SGD(2.0), metrics=["accuracy", "mae"], weighted_metrics=["acc"])
    listeners = [
        callbacks.ReduceLROnPlateau(patience=1, factor=0.5, min_delta=0.05, cooldown=1),
        callbacks.EarlyStopping(patience=4, min_delta=0.02, restore_best_weights=True),
        callbacks.ModelCheckpoint(folder + "/{epoch}-{val_loss:.2f}.h5", save_best_only=True),
        callbacks.CSVLogger(folder + "/log.csv"),
        callbacks.TensorBoard(folder + "/board", histogram_freq=2, write_grads=True, write_images=True),
        callbacks.TerminateOnNaN(),
    ]
    options = {"validation_split": 0.3, "class_weight": {0: 1, 1: 2, 2: 0.5}, "callbacks": listeners}
    history = model.fit(X, Y, batch_size=4, nb_epoch=12, verbose=2, **options).history
    events = tf.train.summary_iterator(tf.gfile.Glob(folder + "/board/events*")[0])
    tags = sorted({value.tag for event in events for value in event.summary.value})
    with open(folder + "/log.csv") as file:
        header, *rows = file.read().split()
    scores = model.evaluate(X, Y, 3, 0, sample_weight=np.arange(10.0))
    return [history, sorted(os.listdir(folder)), tags, header, len(rows), scores, model.predict_classes(X)]


class Batches(keras.utils.Sequence):
    def __len__(self):
        return 3

    def __getitem__(self, index):
        return X[4 * index : 4 * index + 4], Y[4 * index : 4 * index + 4]


@case
def generators():
    def endless():
        while True:
            yield from Batches()

    model, schedule = classifier(metrics=["acc"]), callbacks.LearningRateScheduler(lambda epoch: 0.5**epoch)
    first = model.fit_generator(
        endless(), 2, 2, verbose=0, callbacks=[schedule], validation_data=Batches()
    ).history
    second = model.fit_generator(Batches(), verbose=0, validation_data=(X, Y), shuffle=False).history
    return [first, second, model.evaluate_generator(Batches()), digest(model.predict_generator(endless(), 2))]


@case
def several_outputs():
    x = keras.Input((None,))
    hidden = layers.Embedding(5, 3, mask_zero=True)(x)
    tags, score = (
        layers.Dense(5, activation="softmax", name="tags")(hidden),
        layers.GRU(1, name="score")(hidden),
    )
    model = keras.Model(x, [tags, score])
    model.add_loss(K.mean(K.square(hidden)))
    losses = {"tags": "sparse_categorical_crossentropy", "score": "mae"}
    model.compile("sgd", losses, {"tags": "ce"}, {"score": 0.3}, {"tags": "temporal", "score": None})
    targets, weights = {"tags": WORDS[..., None], "score": np.ones(3)}, {"tags": np.abs(wave(3, 4))}
    return [model.metrics_names, [model.train_on_batch(WORDS, targets, weights) for _ in range(2)]]


@case
def own_training_step():
    model = classifier()
    loss = K.mean(K.square(model.output))
    step = K.function(
        [model.input], [loss], optimizers.RMSprop(0.1).get_updates(model.trainable_weights, [], loss)
    )
    return [step([X]) for _ in range(3)]


@case
def preprocessing():
    pictures = np.abs(wave(4, 8, 8, 3))
    generator = image.ImageDataGenerator(rotation_range=30, zoom_range=0.2, horizontal_flip=True)
    flow = generator.flow(pictures, Y[:4, :2], 2, seed=1)
    model = keras.Sequential([layers.GlobalAvgPool2D(input_shape=(8, 8, 3)), layers.Dense(2)])
    model.compile("sgd", "mse")
    tokenizer = text.Tokenizer(nb_words=4)
    tokenizer.fit_on_texts(["a b b", "c b a d"])
    padded = sequence.pad_sequences(tokenizer.texts_to_sequences(["a d c", "b"]))
    picture = image.img_to_array(image.array_to_img(pictures[0]))
    return [digest([flow[0][0], picture]), model.evaluate_generator(flow, 2, workers=0), padded]


@case
def scikit_learn():
    wrapper = KerasClassifier(
        lambda rate: classifier(optimizers.SGD(rate), metrics=["acc"]), rate=1.0, epochs=3, verbose=0
    )
    labels = np.array(list("abc"))[Y.argmax(1)]
    wrapper.fit(X, labels)
    return [wrapper.predict(X), wrapper.score(X, labels), digest(wrapper.predict_proba(X))]


@case
def converted_kernels():
    model = keras.Sequential([layers.Conv2D(2, 2, input_shape=(3, 4, 1)), layers.Flatten(), layers.Dense(2)])
    keras.utils.convert_all_kernels_in_model(model)
    keras.utils.layer_utils.convert_dense_weights_data_format(model.layers[2], (2, 2, 3))
    first = digest(model.get_weights())
    keras.utils.layer_utils.convert_dense_weights_data_format(model.layers[2], (2, 3, 2), "channels_last")
    return [first, digest(model.get_weights())]


@case
def application():
    model = keras.applications.MobileNet((32, 32, 3), 0.25, weights=None, classes=3)
    x = keras.applications.vgg16.preprocess_input(255 * np.abs(wave(2, 32, 32, 3)))
    features = keras.Model(model.input, model.get_layer("conv_pw_2").output).predict(x)
    return [digest(features), model.count_params(), config_hash(model)]


if __name__ == "__main__":
    remove_chance()
    record(CASES, K)
