"""A canned estimator with early stopping, an export and a predictor, as TF1's tutorials had them."""

import os

import numpy as np
import tensorflow as tf

tf.flags.DEFINE_string("model_dir", None, "Where to write.")
FLAGS = tf.flags.FLAGS


def main(_):
    points = np.random.RandomState(0).uniform(-1, 1, (200, 2)).astype(np.float)
    features, labels = {"x": points}, (points.sum(1) > 0).astype(np.int)
    train_input = tf.estimator.inputs.numpy_input_fn(features, labels, 50, num_epochs=None, shuffle=True)
    eval_input = tf.estimator.inputs.numpy_input_fn(features, labels, shuffle=False)

    config = tf.contrib.learn.RunConfig(model_dir=FLAGS.model_dir, tf_random_seed=1)
    estimator = tf.estimator.DNNClassifier([16], [tf.feature_column.numeric_column("x", 2)], config=config)
    stop = tf.contrib.estimator.stop_if_no_increase_hook(estimator, "accuracy", 1000)
    train_spec = tf.estimator.TrainSpec(train_input, max_steps=200, hooks=[stop])
    metrics, _ = tf.estimator.train_and_evaluate(estimator, train_spec, tf.estimator.EvalSpec(eval_input))

    receiver = tf.estimator.export.build_raw_serving_input_receiver_fn(
        {"x": tf.placeholder(tf.float32, [None, 2])}
    )
    export = estimator.export_savedmodel(os.path.join(FLAGS.model_dir, "export"), receiver)
    predict = tf.contrib.predictor.from_saved_model(export, signature_def_key="predict")
    print(metrics["accuracy"], *predict({"x": [[1, 1], [-1, -1]]})["class_ids"].ravel())


if __name__ == "__main__":
    tf.app.run()
