"""Running an SSD's .tflite, ours or one converted from the Object Detection API's, on one image at a time."""

import io
import warnings

import numpy as np
import tensorflow.compat.v1 as tf
from PIL import Image

from bin.programs.detection.exported_detector import Found
from estimators import files
from estimators.errors import UsageError, first_few
from input_pipelines.images.image_files import Jpeg
from model_fns.object_detection import resizing
from model_fns.object_detection.ssd import tflite
from params.detection.model import FixedShapeResizer

SUFFIX = ".tflite"


class TfliteDetector:
    def __init__(self, path: str) -> None:
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "(?s).*tf.lite.Interpreter is deprecated")
                self._model = tf.lite.Interpreter(model_content=files.read_bytes(path))
            self._model.allocate_tensors()
        except (RuntimeError, ValueError, tf.errors.OpError) as error:
            reason = str(error).strip().partition("\n")[0].rstrip(".")
            raise UsageError(f"Cannot load {path}: {reason}. Export it again.") from None
        outputs = {output["name"]: output["index"] for output in self._model.get_output_details()}
        if not outputs.keys() >= set(tflite.DETECTION_OUTPUTS):
            raise UsageError(
                f"{path} gives {first_few(sorted(outputs))}, not the outputs of TFLite's detection op. "
                "Export it with export_tflite_ssd_graph, and leave --add_postprocessing_op on."
            )
        self._outputs = [outputs[name] for name in tflite.DETECTION_OUTPUTS]
        (self._input,) = self._model.get_input_details()
        # The file does not say how to normalize, but its tensors are named after the backbone.
        is_resnet = any("/resnet_v1_" in tensor["name"] for tensor in self._model.get_tensor_details())
        self._normalize = resizing.without_imagenet_mean if is_resnet else resizing.to_unit_range

    def close(self) -> None:
        del self._model

    def detect(self, jpeg: Jpeg) -> Found:
        self._model.set_tensor(self._input["index"], self._batch(jpeg))
        self._model.invoke()
        boxes, classes, scores, count = (self._model.get_tensor(index)[0] for index in self._outputs)
        # With max_classes_per_detection, each box comes several times in a row, and is counted once.
        repeats = np.cumprod((boxes == boxes[0]).all(axis=1)).sum()
        real = slice(int(count) * repeats)
        return Found(boxes[real].clip(0, 1), classes[real].astype(int) + 1, scores[real])

    def _batch(self, jpeg: Jpeg) -> np.ndarray:
        pixels = np.asarray(Image.open(io.BytesIO(jpeg.data)).convert("RGB"))
        _, height, width, _ = self._input["shape"].tolist()
        resizer = FixedShapeResizer(height, width, "BILINEAR")
        values = resizing.preprocess(tf.constant(pixels[None]), resizer, self._normalize)[0].numpy()
        dtype, (scale, zero_point) = self._input["dtype"], self._input["quantization"]
        if np.issubdtype(dtype, np.integer):
            values = np.rint(values / scale + zero_point).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        return values.astype(dtype)
