import os
import tempfile

import tensorflow as tf
from common import (
    case,
    contrib,
    outcome,
    start_session,
)


@case
def predictor():
    x, y = tf.placeholder(tf.float32, [None], "x"), tf.placeholder_with_default(10.0, [], "y")
    total = tf.add(x * tf.get_variable("scale", []), y, "total")
    with tempfile.TemporaryDirectory() as directory:
        export = os.path.join(directory, "export")
        tf.saved_model.simple_save(start_session(), export, {"x": x, "y": y}, {"total": total})
        predict = contrib.predictor.from_saved_model(export)
        by_name = contrib.predictor.from_saved_model(
            export, input_names={"a": "x:0"}, output_names={"b": "total:0"}
        )
        refused = outcome(lambda: contrib.predictor.from_saved_model(export, input_names={"a": "x:0"}))
    results = [predict({"x": [1, 2]}), predict({"x": [1], "y": 0}), by_name({"a": [3]})]
    return [
        results,
        sorted(predict.feed_tensors),
        sorted(predict.fetch_tensors),
        refused,
        outcome(lambda: predict({"z": 1})),
    ]


@case
def from_an_estimator_that_forwards_features():
    def model_fn(features, mode):
        weight = tf.get_variable("weight", initializer=3.0)
        train_op = tf.group(weight.assign_add(1), tf.train.get_or_create_global_step().assign_add(1))
        return tf.estimator.EstimatorSpec(mode, {"y": weight * features["x"]}, tf.constant(0.0), train_op)

    def serving():
        inputs = {name: tf.placeholder(tf.float32, [None]) for name in ("x", "id")}
        return tf.estimator.export.ServingInputReceiver(inputs, inputs)

    with tempfile.TemporaryDirectory() as directory:
        estimator = tf.estimator.Estimator(model_fn, directory).train(lambda: {"x": tf.ones([1])}, steps=2)
        forwarding = contrib.estimator.forward_features(estimator, "id")
        predicted = next(forwarding.predict(lambda: {"x": tf.ones([1]), "id": tf.constant([8])}))
        return [predicted, contrib.predictor.from_estimator(forwarding, serving)({"x": [2], "id": [7]})]
