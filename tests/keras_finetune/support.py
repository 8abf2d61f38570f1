"""A backbone of two layers, and small data sets, for tests of the program and not of Keras's networks."""

from unittest import mock

import numpy as np
import tensorflow as tf
import yaml

from bin import estimator_gpus
from model_fns.keras_finetune import backbones
from tests.support.images import COLOURS, encode, patch, write_file


def tiny_application(include_top, weights, input_tensor, input_shape):
    assert weights is None
    features = tf.keras.layers.Conv2D(4, 8, strides=8, name="stem/conv")(input_tensor)
    features = tf.keras.layers.BatchNormalization()(features)
    return tf.keras.Model(tf.keras.utils.get_source_inputs(input_tensor), features)


def tiny_backbone():
    return mock.patch.object(backbones, "get_model", return_value=tiny_application)


def write_photos(root, train=4, valid=3):
    for split, count in (("train", train), ("valid", valid)):
        for name, colour in COLOURS.items():
            for number in range(count):
                write_file(root / split / name / f"{number}.png", encode(patch(colour, number + count)))
    return root


def class_record(index, image=None):
    example = tf.train.Example()
    feature = example.features.feature
    feature["image/encoded"].bytes_list.value.append(image or encode(np.full((4, 4), 7, np.uint8)))
    if index is not None:
        feature["image/class/id"].int64_list.value.append(index)
    return example.SerializeToString()


def write_config(path, dataset_dir, dataset=(), model=(), train=()):
    content = {
        "dataset": {"dataset_dir": str(dataset_dir), **dict(dataset)},
        "model": {"name": "mobilenet", "weights": "none", "input_shape": 32, **dict(model)},
        "train": {"batch_size": 4, "num_epochs": 1, **dict(train)},
    }
    return write_file(path, yaml.safe_dump(content).encode())


def main(*arguments):
    with tiny_backbone():
        estimator_gpus.main([str(argument) for argument in arguments])
