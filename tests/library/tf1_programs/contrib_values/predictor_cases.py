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
