"""slim's own training loop, fed by queue runners from TFRecords, with a layer from Keras."""

import os
import sys

import keras
import numpy as np
import tensorflow as tf
import tensorflow.contrib.slim as slim
from tensorflow.contrib.slim.nets import resnet_v1

directory = sys.argv[1]
records = os.path.join(directory, "train.tfrecord")
with tf.python_io.TFRecordWriter(records) as writer:
    for label in (0, 1):
        example = tf.train.Example()
        example.features.feature["pixels"].bytes_list.value.append(
            np.full([4, 4, 1], label, np.float32).tostring()
        )
        example.features.feature["label"].int64_list.value.append(label)
        writer.write(example.SerializeToString())

decoder = slim.tfexample_decoder.TFExampleDecoder(
    {"pixels": tf.FixedLenFeature([], tf.string), "label": tf.FixedLenFeature([], tf.int64)},
    {name: slim.tfexample_decoder.Tensor(name) for name in ("pixels", "label")},
)
dataset = slim.dataset.Dataset(records, tf.TFRecordReader, decoder, 2, {})
pixels, label = slim.dataset_data_provider.DatasetDataProvider(dataset, shuffle=False).get(
    ["pixels", "label"]
)
images, labels = tf.train.batch([tf.reshape(tf.decode_raw(pixels, tf.float32), [4, 4, 1]), label], 8)

tf.keras.backend.set_learning_phase(1)
with slim.arg_scope(resnet_v1.resnet_arg_scope()):
    net = resnet_v1.bottleneck(images, depth=8, depth_bottleneck=4, stride=1)
tf.losses.sparse_softmax_cross_entropy(labels, keras.layers.Dense(2)(slim.flatten(net)))
tf.summary.scalar("total_loss", tf.losses.get_total_loss())
train_op = slim.learning.create_train_op(tf.losses.get_total_loss(), tf.train.AdamOptimizer(0.02))
print(slim.learning.train(train_op, directory, number_of_steps=60))
