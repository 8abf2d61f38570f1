"""Running a detector's SavedModel, ours or the Object Detection API's, on one image at a time."""

import io
import os
from typing import Any, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf
from PIL import Image

from estimators import files
from estimators.errors import UsageError, first_few
from input_pipelines.detection import record_keys
from input_pipelines.images.image_files import Jpeg

_OUTPUTS = ("detection_boxes", "detection_classes", "detection_scores", "num_detections")


class Found(NamedTuple):
    boxes: np.ndarray  # [n, 4]: ymin, xmin, ymax, xmax, from 0 to 1.
    classes: np.ndarray  # The label map's ids.
    scores: np.ndarray
    masks: np.ndarray | None = None  # [n, height, width]: probabilities, relative to each box.


def find_saved_model(export_dir: str) -> str | None:
    """Looks at the folder itself, in an export's `saved_model`, and among Estimator's dated exports."""
    dated = sorted(filter(str.isdecimal, files.names_in(export_dir)), key=int, reverse=True)
    for folder in (export_dir, *(os.path.join(export_dir, name) for name in ("saved_model", *dated))):
        if tf.saved_model.contains_saved_model(folder):
            return folder
    return None


class ExportedDetector:
    def __init__(self, saved_model_dir: str) -> None:
        self._session = tf.Session(graph=tf.Graph())
        try:
            with self._session.graph.as_default():
                signatures = tf.saved_model.load(self._session, ["serve"], saved_model_dir).signature_def
        except (OSError, RuntimeError, ValueError, tf.errors.OpError) as error:
            reason = str(error).strip().partition("\n")[0].rstrip(".")
            raise UsageError(f"Cannot load {saved_model_dir}: {reason}. Export it again.") from None
        signature = signatures["serving_default"]
        if len(signature.inputs) != 1 or not all(key in signature.outputs for key in _OUTPUTS):
            raise UsageError(
                f"{saved_model_dir} takes {first_few(sorted(signature.inputs)) or 'nothing'} and gives "
                f"{first_few(sorted(signature.outputs)) or 'nothing'}. "
                f"A detector takes one input, and gives {', '.join(_OUTPUTS)}."
            )
        (self._input,) = (
            self._session.graph.get_tensor_by_name(info.name) for info in signature.inputs.values()
        )
        keys = [key for key in (*_OUTPUTS, "detection_masks") if key in signature.outputs]
        self._outputs = [signature.outputs[key].name for key in keys]

    def close(self) -> None:
        self._session.close()

    def detect(self, jpeg: Jpeg) -> Found:
        outputs = self._session.run(self._outputs, {self._input: self._batch(jpeg)})
        boxes, classes, scores, counts, *masks = outputs
        real = (0, slice(int(counts[0])))
        return Found(boxes[real], classes[real].astype(int), scores[real], masks[0][real] if masks else None)

    def _batch(self, jpeg: Jpeg) -> Any:
        shape = self._input.shape.as_list() if self._input.shape.rank is not None else [None] * 4
        one: Any = jpeg.data
        if self._input.dtype != tf.string:
            size = (shape[2] or jpeg.size[0], shape[1] or jpeg.size[1])  # `input_shape` may have fixed it.
            image = Image.open(io.BytesIO(jpeg.data)).convert("RGB")
            one = np.asarray(image.resize(size, Image.Resampling.BILINEAR))
        elif "example" in self._input.name:
            example = tf.train.Example()
            example.features.feature[record_keys.IMAGE].bytes_list.value.append(jpeg.data)
            one = example.SerializeToString()
        return [one] * (shape[0] or 1) if shape else one
