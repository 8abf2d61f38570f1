"""A TF1 program that saves Keras layers by name, or with "restore" prints what the saved ones compute.

Release 0.1.0's `tf1-run` ran it to write `keras-0.1.0`.
"""

import sys

import tensorflow as tf
from keras.layers import Dense

action, path = sys.argv[1:]
layers = tf.keras.layers
sequences = layers.RNN([layers.LSTMCell(2), layers.GRUCell(2)], return_sequences=True)(tf.ones([1, 3, 2]))
output = Dense(1)(layers.LSTM(2)(sequences))
with tf.Session() as session:
    if action == "save":
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, path, write_meta_graph=False, write_state=False)
    tf.train.Saver().restore(session, path)
    print(session.run(output)[0, 0])
