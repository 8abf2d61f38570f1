"""What the `model_fn`, the inputs and the export need from a detector, whatever its family.

The methods and their arguments have the names that the Object Detection API's models use.
"""

import abc
from collections.abc import Mapping
from typing import Any

import tensorflow.compat.v1 as tf

from model_fns.object_detection.groundtruth import GroundtruthBatch, PerImage

Tensors = dict[str, tf.Tensor]


class Detector(abc.ABC):
    # The variable scopes whose contents a classification checkpoint has, without that prefix.
    backbone_scopes: tuple[str, ...]
    groundtruth: GroundtruthBatch

    def __init__(self, num_classes: int) -> None:
        self.num_classes = num_classes

    @abc.abstractmethod
    def preprocess(self, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """From RGB images of 0 to 255, to the network's input and the shapes [batch, 3] before padding."""

    @abc.abstractmethod
    def predict(self, preprocessed_inputs: tf.Tensor, true_image_shapes: tf.Tensor) -> dict[str, Any]:
        """Builds the network, and returns what `loss` and `postprocess` take."""

    @abc.abstractmethod
    def loss(self, prediction_dict: Mapping[str, Any], true_image_shapes: tf.Tensor) -> Tensors:
        """Returns weighted scalars by metric name, without regularization. Provide the groundtruth first."""

    @abc.abstractmethod
    def postprocess(self, prediction_dict: Mapping[str, Any], true_image_shapes: tf.Tensor) -> Tensors:
        """Returns the outputs of an export, but with classes counted from 0."""

    def provide_groundtruth(
        self,
        groundtruth_boxes_list: PerImage,
        groundtruth_classes_list: PerImage,
        groundtruth_weights_list: PerImage | None = None,
        groundtruth_masks_list: PerImage | None = None,
    ) -> None:
        """Takes normalized boxes, one-hot classes without background, weights (by default 1) and masks."""
        self.groundtruth = GroundtruthBatch.of(
            groundtruth_boxes_list, groundtruth_classes_list, groundtruth_weights_list, groundtruth_masks_list
        )

    def name_in_classifier(self, name: str) -> str:
        """Returns what a classification checkpoint calls a variable of the backbone."""
        return name.partition("/")[2]

    def regularization_losses(self) -> list[tf.Tensor]:
        return tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)

    def updates(self) -> list[tf.Operation]:
        """Returns what each training step has to run beside the optimizer."""
        return tf.get_collection(tf.GraphKeys.UPDATE_OPS)


def as_exported(detections: Mapping[str, tf.Tensor]) -> Tensors:
    """Counts the classes from 1, and names each tensor `<key>:0`."""
    outputs = {**detections, "detection_classes": detections["detection_classes"] + 1}
    return {key: tf.identity(tensor, name=key) for key, tensor in outputs.items()}
