"""Records in the original's format, written without the code under test."""

import numpy as np
import tensorflow.compat.v1 as tf

from tests.support.images import encode


def record(image, label=0, attrs=()):
    example = tf.train.Example()
    feature = example.features.feature
    feature["image"].bytes_list.value.append(image if isinstance(image, bytes) else encode(image))
    feature["label"].int64_list.value.append(label)
    feature["attrs"].float_list.value.extend(attrs)
    return example.SerializeToString()


def pixels(seed, *shape):
    return np.random.RandomState(seed).randint(0, 256, shape).astype(np.uint8)
