import numpy as np
import tensorflow as tf
from common import case, contrib, normal, run
from tensorflow.contrib.keras.api.keras import optimizers
from tensorflow.contrib.keras.api.keras.applications.vgg19 import VGG19
from tensorflow.contrib.keras.api.keras.layers import Dense
from tensorflow.contrib.keras.api.keras.models import Sequential
from tensorflow.contrib.keras.api.keras.optimizers import Adadelta


@case
def import_paths():
    return [
        VGG19 is tf.keras.applications.VGG19,
        Dense is tf.keras.layers.Dense,
        contrib.keras.layers.Dense is Dense,
        optimizers.SGD is contrib.keras.optimizers.SGD,
        Adadelta is contrib.keras.optimizers.Adadelta,
        Adadelta is tf.keras.optimizers.Adadelta,
    ]


@case
def steps_at_the_default_rates():
    results = {}
    for name in ("Adadelta", "Adagrad", "Adam", "Adamax", "Nadam", "RMSprop", "SGD"):
        with tf.Graph().as_default(), tf.Session():
            model = Sequential([Dense(1, use_bias=False, input_shape=(2,))])
            model.compile(getattr(contrib.keras.optimizers, name)(), "mse")
            model.set_weights([np.zeros((2, 1))])
            for _ in range(3):
                model.train_on_batch(normal("x", 4, 2), normal("y", 4, 1))
            results[name] = model.get_weights()[0] * 1000
    return results


@case
def cosine_similarity():
    return run(contrib.keras.metrics.cosine_similarity(normal("a", 2, 3), normal("b", 2, 3)))
