"""What the `model` blocks of all detectors share, as typed values.

`ssd` and `rcnn` have the rest. See `typed` for how these classes are filled.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from params.detection.typed import (
    Bounds,
    CountOrZero,
    Fraction,
    NonNegative,
    Positive,
    require,
)

# The upper bounds are far above real use. They turn a slip of the keyboard into an error, not a hang.
Side = Annotated[int, Bounds(minimum=1, maximum=16_384)]
Depth = Annotated[int, Bounds(minimum=0, maximum=16_384)]
Few = Annotated[int, Bounds(minimum=1, maximum=100)]
FewOrZero = Annotated[int, Bounds(minimum=0, maximum=100)]
Many = Annotated[int, Bounds(minimum=1, maximum=100_000)]
Level = Annotated[int, Bounds(minimum=1, maximum=14)]
ResizeMethod = Literal["BILINEAR", "NEAREST_NEIGHBOR", "BICUBIC", "AREA"]


@dataclass(frozen=True)
class FixedShapeResizer:
    height: Side
    width: Side
    resize_method: ResizeMethod


@dataclass(frozen=True)
class KeepAspectRatioResizer:
    min_dimension: Side
    max_dimension: Side
    resize_method: ResizeMethod
    pad_to_max_dimension: bool
    per_channel_pad_value: tuple[float, ...]

    def __post_init__(self) -> None:
        require(self.min_dimension <= self.max_dimension, "min_dimension is above max_dimension. Swap them.")
        require(len(self.per_channel_pad_value) in (0, 3), "per_channel_pad_value needs 3 values, or none.")


Resizer = FixedShapeResizer | KeepAspectRatioResizer


@dataclass(frozen=True)
class L1Regularizer:
    weight: NonNegative


@dataclass(frozen=True)
class L2Regularizer:
    weight: NonNegative


@dataclass(frozen=True)
class TruncatedNormal:
    mean: float
    stddev: NonNegative


@dataclass(frozen=True)
class RandomNormal:
    mean: float
    stddev: NonNegative


@dataclass(frozen=True)
class VarianceScaling:
    factor: Positive
    uniform: bool
    mode: str


@dataclass(frozen=True)
class BatchNorm:
    decay: Fraction
    epsilon: NonNegative
    center: bool
    scale: bool
    train: bool


@dataclass(frozen=True)
class Hyperparams:
    op: str  # CONV or FC: the kind of layer that the other fields apply to.
    regularizer: L1Regularizer | L2Regularizer | None
    initializer: TruncatedNormal | RandomNormal | VarianceScaling | None
    activation: str
    batch_norm: BatchNorm | None
    NO_EFFECT = ("regularize_depthwise",)


@dataclass(frozen=True)
class FasterRcnnBoxCoder:
    y_scale: Positive
    x_scale: Positive
    height_scale: Positive
    width_scale: Positive


@dataclass(frozen=True)
class ArgmaxMatcher:
    matched_threshold: Fraction
    unmatched_threshold: Fraction
    ignore_thresholds: bool
    negatives_lower_than_unmatched: bool
    force_match_for_each_row: bool
    NO_EFFECT = ("use_matmul_gather",)

    def __post_init__(self) -> None:
        require(
            self.unmatched_threshold <= self.matched_threshold,
            "unmatched_threshold is above matched_threshold. Swap them.",
        )
        require(
            self.negatives_lower_than_unmatched or self.unmatched_threshold < self.matched_threshold,
            "with negatives_lower_than_unmatched false and equal thresholds, no anchor would be a negative.",
        )


@dataclass(frozen=True)
class _AnchorLoss:
    NO_EFFECT = ("anchorwise_output",)


@dataclass(frozen=True)
class SmoothL1Loss(_AnchorLoss):
    delta: Positive


@dataclass(frozen=True)
class L2Loss(_AnchorLoss):
    pass


@dataclass(frozen=True)
class SigmoidLoss(_AnchorLoss):
    pass


@dataclass(frozen=True)
class FocalLoss(_AnchorLoss):
    gamma: NonNegative
    alpha: Fraction | None


@dataclass(frozen=True)
class SoftmaxLoss(_AnchorLoss):
    logit_scale: Positive


ClassificationLoss = SigmoidLoss | FocalLoss | SoftmaxLoss


@dataclass(frozen=True)
class HardExampleMiner:
    num_hard_examples: CountOrZero
    iou_threshold: Fraction
    loss_type: str
    max_negatives_per_positive: CountOrZero
    min_negatives_per_image: CountOrZero


@dataclass(frozen=True)
class Nms:
    score_threshold: float
    iou_threshold: Fraction
    soft_nms_sigma: NonNegative
    max_detections_per_class: Many
    max_total_detections: Many
    change_coordinate_frame: bool
    use_hard_nms: bool = False
    # These choose among kernels that give the same boxes.
    NO_EFFECT = ("use_static_shapes", "use_partitioned_nms", "use_combined_nms", "use_cpu_nms")

    def __post_init__(self) -> None:
        require(
            not (self.use_hard_nms and self.soft_nms_sigma),
            "use_hard_nms contradicts soft_nms_sigma. Remove one of them.",
        )


@dataclass(frozen=True)
class PostProcessing:
    batch_non_max_suppression: Nms
    score_converter: str
    logit_scale: Positive
