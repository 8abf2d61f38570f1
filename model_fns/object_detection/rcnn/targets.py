"""What each anchor or proposal has to predict. Boxes are in pixels of the resized image."""

import dataclasses

import tensorflow.compat.v1 as tf

from model_fns.object_detection import boxes, matching
from model_fns.object_detection.groundtruth import GroundtruthBatch
from params.detection.model import ArgmaxMatcher, FasterRcnnBoxCoder

# No config can change these.
BOX_CODER = FasterRcnnBoxCoder(y_scale=10, x_scale=10, height_scale=5, width_scale=5)
ANCHOR_MATCHER = ArgmaxMatcher(
    matched_threshold=0.7,
    unmatched_threshold=0.3,
    ignore_thresholds=False,
    negatives_lower_than_unmatched=True,
    force_match_for_each_row=True,
)
PROPOSAL_MATCHER = dataclasses.replace(
    ANCHOR_MATCHER, matched_threshold=0.5, unmatched_threshold=0.5, force_match_for_each_row=False
)


@dataclasses.dataclass(frozen=True)
class Targets:
    """Each property starts with the axes [batch, candidates]."""

    truth: GroundtruthBatch
    candidates: tf.Tensor
    match: matching.Match

    @classmethod
    def of_proposals(cls, truth: GroundtruthBatch, proposals: tf.Tensor, is_valid: tf.Tensor) -> "Targets":
        return cls(truth, proposals, matching.match(truth, proposals, PROPOSAL_MATCHER, is_valid))

    @property
    def box_weights(self) -> tf.Tensor:
        return tf.where_v2(self.match.is_positive, self.match.pick(self.truth.weights), 0.0)

    @property
    def class_weights(self) -> tf.Tensor:
        return tf.where_v2(self.match.is_negative, 1.0, self.box_weights)

    @property
    def codes(self) -> tf.Tensor:
        codes = boxes.encode(self.match.pick(self.truth.boxes), self.candidates, BOX_CODER)
        return tf.where_v2(self.match.is_positive[..., None], codes, 0.0)

    @property
    def classes(self) -> tf.Tensor:
        """One-hot or multi-hot, with the background first."""
        with_background = tf.pad(self.truth.classes, [[0, 0], [0, 0], [1, 0]])
        background = tf.one_hot(0, with_background.shape.as_list()[2])
        return tf.where_v2(self.match.is_positive[..., None], self.match.pick(with_background), background)

    @property
    def labels(self) -> tf.Tensor:
        """The lowest class of each candidate, counted from 1. The background is 0."""
        return tf.argmax(self.classes, axis=2, output_type=tf.int32)
