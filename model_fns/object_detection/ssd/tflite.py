"""An SSD as TensorFlow Lite's detection examples expect it: the network, then one op for decoding and NMS."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from model_fns.object_detection import boxes, postprocessing
from model_fns.object_detection.ssd import feature_extractors
from params.detection.exports import TfliteExportParams
from params.detection.ssd import Ssd

INPUT = "normalized_input_image_tensor"
RAW_OUTPUTS = ("raw_outputs/box_encodings", "raw_outputs/class_predictions", "anchors")

_POSTPROCESSING = "TFLite_Detection_PostProcess"
DETECTION_OUTPUTS = [_POSTPROCESSING, *(f"{_POSTPROCESSING}:{index}" for index in (1, 2, 3))]
_LEVELS = 255  # The steps of a uint8.


def add_raw_outputs(session: tf.Session, predictions: Mapping[str, tf.Tensor], config: Ssd) -> None:
    """Adds the nodes `RAW_OUTPUTS` to the graph. The anchors are centers and sizes, and are a constant."""
    codes_name, scores_name, anchors_name = RAW_OUTPUTS
    logits = predictions["class_predictions_with_background"]
    tf.identity(predictions["box_encodings"], codes_name)
    tf.identity(postprocessing.scores_of(logits, config.post_processing), scores_name)
    anchors = session.run(tf.concat(boxes.centers_and_sizes(predictions["anchors"]), axis=-1))
    tf.constant(anchors, name=anchors_name)


def append_postprocessing(graph: tf.GraphDef, config: Ssd, settings: TfliteExportParams) -> None:
    """Adds the op that only TFLite has. TensorFlow can no longer import the graph after that."""
    nms, coder = config.post_processing.batch_non_max_suppression, config.box_coder
    attr = graph.node.add(name=_POSTPROCESSING, op=_POSTPROCESSING, input=RAW_OUTPUTS).attr
    attr["max_detections"].i = settings.max_detections
    attr["max_classes_per_detection"].i = settings.max_classes_per_detection
    attr["detections_per_class"].i = settings.detections_per_class
    attr["use_regular_nms"].b = settings.use_regular_nms
    attr["num_classes"].i = config.num_classes
    attr["nms_score_threshold"].f, attr["nms_iou_threshold"].f = nms.score_threshold, nms.iou_threshold
    attr["y_scale"].f, attr["x_scale"].f = coder.y_scale, coder.x_scale
    attr["h_scale"].f, attr["w_scale"].f = coder.height_scale, coder.width_scale
    # For the converter: the op takes 8-bit inputs, and gives floats.
    attr["_output_quantized"].b = attr["_support_output_type_float_in_quantized_op"].b = True
    attr["_output_types"].list.type.extend([tf.float32.as_datatype_enum] * len(DETECTION_OUTPUTS))


def convert(
    graph: tf.GraphDef,
    input_shape: Sequence[int],
    config: Ssd,
    calibration_images: Sequence[np.ndarray],
) -> bytes:
    """Returns a .tflite. It has 8 bits if the graph has ranges, or if there are images to measure them on."""
    types = {node.op for node in graph.node}
    outputs = DETECTION_OUTPUTS if _POSTPROCESSING in types else list(RAW_OUTPUTS[:2])
    converter = tf.lite.TFLiteConverter(graph, None, None, [(INPUT, list(input_shape))], outputs)
    converter.allow_custom_ops = True
    low, high = _input_range(config)
    if "FakeQuantWithMinMaxVars" in types:
        levels_per_unit = _LEVELS / (high - low)
        converter.inference_type = tf.uint8
        converter.inference_output_type = tf.float32
        converter.quantized_input_stats = {INPUT: (round(-low * levels_per_unit), levels_per_unit)}
    elif calibration_images:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.inference_input_type = tf.uint8
        converter.representative_dataset = lambda: _spanning(calibration_images, low, high)
    return converter.convert()


def _input_range(config: Ssd) -> tuple[float, float]:
    black_and_white = np.array([[0] * 3, [_LEVELS] * 3], np.float32)
    normalized = feature_extractors.normalize(black_and_white, config.feature_extractor)
    return float(normalized.min()), float(normalized.max())


def _spanning(images: Sequence[np.ndarray], low: float, high: float) -> Iterator[list[np.ndarray]]:
    """Puts both extremes in a corner, so that a uint8 input is plain pixels even if the images are dull."""
    for image in images:
        image = image.copy()
        image[0, 0, 0, :2] = low, high
        yield [image]
