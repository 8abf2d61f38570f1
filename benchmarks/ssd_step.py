"""SSDLite's training step, from a prepared batch to the moving averages.

Usage: python -m benchmarks.ssd_step
"""

import math
import pathlib

import estimators
from benchmarks import workloads
from benchmarks.measuring import median_seconds, report
from params.detection import pipeline

_CONFIG = pathlib.Path(__file__).with_name("ssdlite.config")


def main() -> None:
    estimators.tuning.tune_own_program()
    estimators.install()
    import tensorflow.compat.v1 as tf

    from model_fns.object_detection.model_fn import ModelFn
    from model_fns.object_detection.model_lib import build_detector

    configs = pipeline.get_configs_from_pipeline_file(str(_CONFIG))
    settings = pipeline.Pipeline.of(configs)
    model_fn = ModelFn(
        lambda is_training, add_summaries: build_detector(configs["model"], is_training),
        settings,
        False,
        False,
        False,
    )
    boxes, classes = workloads.groundtruth()
    shape = [300, 300, 3]
    with tf.Session(graph=tf.Graph()) as session:
        features = {
            "image": tf.random.uniform([len(boxes), *shape]),
            "true_image_shape": [shape] * len(boxes),
        }
        labels = {
            "groundtruth_boxes": boxes,
            "groundtruth_classes": tf.one_hot(classes, workloads.SSD_CLASSES),
            "num_groundtruth_boxes": [boxes.shape[1]] * len(boxes),
        }
        # As variables, so that the matching is not done once and for all when the graph is optimized.
        features, labels = (
            {key: tf.Variable(value, False).value() for key, value in part.items()}
            for part in (features, labels)
        )
        spec = model_fn(features, labels, tf.estimator.ModeKeys.TRAIN, None)
        session.run(tf.global_variables_initializer())
        seconds = median_seconds(lambda: session.run([spec.train_op, spec.loss]))
        forward = sum(
            2 * math.prod(op.outputs[0].shape[1:3]) * math.prod(op.inputs[1].shape)
            for op in session.graph.get_operations()
            if op.type in ("Conv2D", "DepthwiseConv2dNative")
        )
    report(images_per_second=len(boxes) / seconds, forward_gflop=forward / 1e9)


if __name__ == "__main__":
    estimators.run_command(main)
