"""Writing an SSD as a TensorFlow Lite model, with its labels and the graph that it was converted from."""

import os
from collections.abc import Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from bin.programs.detection.trained_model import TrainedModel
from estimators import files
from estimators.checkpoints import frozen_graphs
from estimators.console import log, printable
from input_pipelines.detection import inputs
from model_fns.object_detection.detector import Detector
from model_fns.object_detection.ssd import tflite
from params.detection import pipeline
from params.detection.data import InputReader
from params.detection.edits import Configs
from params.detection.exports import TfliteExportParams
from params.detection.model import FixedShapeResizer
from params.detection.ssd import Ssd

_MODEL, _LABELS, _GRAPH, _TEXT_GRAPH = "detect.tflite", "labels.txt", "tflite_graph.pb", "tflite_graph.pbtxt"
_UNNAMED = "???"  # As in the label files of TFLite's examples.


def export(configs: Configs, settings: TfliteExportParams) -> None:
    model = TrainedModel(configs, settings, (_MODEL, _LABELS, _GRAPH, _TEXT_GRAPH))
    config = pipeline.model_of(configs)
    assert isinstance(config, Ssd)  # `read_configs` has refused any other model, and any other resizer.
    assert isinstance(config.image_resizer, FixedShapeResizer)
    shape = [1, config.image_resizer.height, config.image_resizer.width, 3]
    images = []
    if reader := settings.calibration_reader(configs):
        images = _calibration_images(reader, model.detector, settings.num_calibration_images)

    with tf.Session(graph=tf.Graph()) as session:
        placeholder = tf.placeholder(tf.float32, shape, name=tflite.INPUT)
        tflite.add_raw_outputs(session, model.predict(placeholder, tf.constant([shape[1:]])), config)
        model.restore(session, tflite.RAW_OUTPUTS)
        graph = frozen_graphs.freeze(session, tflite.RAW_OUTPUTS)
    if settings.add_postprocessing_op:
        tflite.append_postprocessing(graph, config, settings)
        if config.post_processing.batch_non_max_suppression.soft_nms_sigma:
            log.warning(
                "TFLite's op has no soft NMS, so it drops the boxes that evaluation only scores lower."
            )

    contents = {_GRAPH: graph.SerializeToString(), _TEXT_GRAPH: str(graph).encode()}
    contents[_MODEL] = tflite.convert(graph, shape, config, images)
    if model.class_names:
        contents[_LABELS] = _labels(model.class_names, config.num_classes).encode()
    with model.writing() as draft:
        for name, content in contents.items():
            files.write_atomically(os.path.join(draft, name), content)
    log.info(
        "%s has %.2f MB, and takes %s of shape %s.",
        _MODEL,
        len(contents[_MODEL]) / 1e6,
        "uint8" if images or model.graph_rewriter else "normalized float32",
        shape,
    )


def _labels(names: Mapping[int, str], num_classes: int) -> str:
    """Line n, counted from 0, names the model's class n, which is the label map's id n + 1."""
    return "".join(f"{printable(names.get(index + 1, _UNNAMED))}\n" for index in range(num_classes))


def _calibration_images(reader: InputReader, detector: Detector, count: int) -> list[np.ndarray]:
    """Returns normalized batches of one. They are shuffled, since records are often sorted by class."""
    with tf.Session(graph=tf.Graph()) as session:
        tf.set_random_seed(0)
        source = inputs.InputPipeline(reader, detector.preprocess, detector.num_classes, is_training=True)
        images = source.dataset(batch_size=1).take(count).map(lambda features, _: features["image"])
        return list(session.run(images.batch(count).get_single_element()))
