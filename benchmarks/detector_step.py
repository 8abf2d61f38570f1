"""A detector's training step, from a prepared batch to the update.

Usage: python -m benchmarks.detector_step (ssdlite | faster_rcnn) (ours | stock)
"""

import math
import pathlib
import sys
from typing import Any

import estimators
from benchmarks import workloads
from benchmarks.measuring import median_seconds, peak_gb, report
from params.detection import pipeline


def training_spec(name: str) -> Any:
    """Builds the step in the default graph."""
    import tensorflow.compat.v1 as tf

    from model_fns.object_detection.model_fn import ModelFn
    from model_fns.object_detection.model_lib import build_detector

    path = pathlib.Path(__file__).with_name(f"{name}.config")
    configs = pipeline.get_configs_from_pipeline_file(str(path))
    model_fn = ModelFn(
        lambda is_training, add_summaries: build_detector(configs["model"], is_training),
        pipeline.Pipeline.of(configs),
        False,
        False,
        False,
    )
    batch, *sides = workloads.DETECTOR_BATCHES[name]
    boxes, classes = workloads.groundtruth(batch)
    features = {"image": tf.random.uniform([batch, *sides, 3]), "true_image_shape": [[*sides, 3]] * batch}
    labels = {
        "groundtruth_boxes": boxes,
        "groundtruth_classes": tf.one_hot(classes, workloads.DETECTOR_CLASSES),
        "num_groundtruth_boxes": [boxes.shape[1]] * batch,
    }
    # As variables, so that the matching is not done once and for all when the graph is optimized.
    features, labels = (
        {key: tf.Variable(value, False).value() for key, value in part.items()} for part in (features, labels)
    )
    if name == "faster_rcnn":  # Its resizer keeps the aspect ratio, so the graph does not know the size.
        features["image"] = tf.placeholder_with_default(features["image"], [batch, None, None, 3])
    return model_fn(features, labels, tf.estimator.ModeKeys.TRAIN, None)


def main() -> None:
    name, side = sys.argv[1:]
    estimators.tuning.tune_own_program({"ours": True, "stock": False}[side])
    estimators.install()
    import tensorflow.compat.v1 as tf

    batch = workloads.DETECTOR_BATCHES[name][0]
    with tf.Session(graph=tf.Graph()) as session:
        spec = training_spec(name)
        tf.add_to_collection(tf.GraphKeys.TRAIN_OP, spec.train_op)
        ops = session.graph.get_operations()
        # Faster R-CNN's first stage has layers that never run.
        scopes = {op.name.rpartition("_grad/")[0].removeprefix("gradients/") for op in ops}
        trained = [op for op in ops if op.type in ("Conv2D", "DepthwiseConv2dNative") and op.name in scopes]
        sizes = [tf.size(op.outputs[0]) // op.outputs[0].shape[-1] for op in trained]
        initializer = tf.global_variables_initializer()
        session.graph.finalize()  # As in a training loop.
        session.run(initializer)
        seconds = median_seconds(lambda: session.run([spec.train_op, spec.loss]))
        peak = peak_gb()
        forward = sum(
            2 * int(positions) * math.prod(op.inputs[1].shape)
            for op, positions in zip(trained, session.run(sizes), strict=True)
        )
    report(images_per_second=batch / seconds, forward_gflop=forward / batch / 1e9, peak_gb=peak)


if __name__ == "__main__":
    estimators.run_command(main)
