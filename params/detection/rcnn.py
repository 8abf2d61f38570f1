"""The `model.faster_rcnn` block as typed values. See `typed` for how these classes are filled."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Annotated, Literal

from params.detection.model import (
    ClassificationLoss,
    Depth,
    Few,
    FixedShapeResizer,
    HardExampleMiner,
    Hyperparams,
    Many,
    PostProcessing,
    Resizer,
    Side,
)
from params.detection.typed import Bounds, Count, Fraction, NonNegative, Positive, PositiveFraction, require

CropSide = Annotated[int, Bounds(minimum=1, maximum=512)]
LayerDepth = Annotated[int, Bounds(minimum=1, maximum=16_384)]

_INCEPTION_BYTES_PER_PIXEL = 400  # In a training step of Inception v2, the lightest backbone.
_INCEPTION_RESNET_LEAST_SIDE = 3  # Its second stage starts with 3 x 3 kernels and no padding.


@dataclass(frozen=True)
class TwoStageFeatureExtractor:
    type: Literal[
        "faster_rcnn_inception_v2",
        "faster_rcnn_resnet50",
        "faster_rcnn_resnet101",
        "faster_rcnn_resnet152",
        "faster_rcnn_inception_resnet_v2",
        "faster_rcnn_nas",
    ]
    first_stage_features_stride: Literal[8, 16]
    batch_norm_trainable: bool
    depth_multiplier: Annotated[float, Bounds(above=0, maximum=16)]
    batch_norm_decay: Fraction | None  # By default, the backbone's own.

    def __post_init__(self) -> None:
        require(
            self.backbone != "nas" or self.first_stage_features_stride == 16,
            "faster_rcnn_nas has only a first_stage_features_stride of 16. Remove that field.",
        )
        require(
            self.backbone == "inception_v2" or self.depth_multiplier == 1,
            "only faster_rcnn_inception_v2 has a depth_multiplier. Remove that field.",
        )

    @property
    def backbone(self) -> str:
        return self.type.removeprefix("faster_rcnn_")


@dataclass(frozen=True)
class GridAnchors:
    height: Side
    width: Side
    height_stride: Side
    width_stride: Side
    height_offset: int
    width_offset: int
    scales: tuple[Positive, ...]
    aspect_ratios: tuple[Positive, ...]

    def __post_init__(self) -> None:
        require(self.scales and self.aspect_ratios, "give at least one of scales, and one of aspect_ratios.")

    @property
    def sizes(self) -> list[tuple[float, float]]:
        """The height and width in pixels of each anchor at a location."""
        return [
            (self.height * scale / math.sqrt(ratio), self.width * scale * math.sqrt(ratio))
            for ratio in self.aspect_ratios
            for scale in self.scales
        ]


@dataclass(frozen=True)
class MaskRcnnPredictor:
    fc_hyperparams: Hyperparams
    use_dropout: bool
    dropout_keep_probability: PositiveFraction
    share_box_across_classes: bool
    predict_instance_masks: bool
    conv_hyperparams: Hyperparams
    mask_height: CropSide
    mask_width: CropSide
    mask_prediction_conv_depth: Depth  # 0 derives it from the numbers of channels and classes.
    mask_prediction_num_conv_layers: Few
    masks_are_class_agnostic: bool
    convolve_then_upsample_masks: bool


@dataclass(frozen=True)
class RfcnPredictor:
    conv_hyperparams: Hyperparams
    depth: LayerDepth
    num_spatial_bins_height: Few
    num_spatial_bins_width: Few
    crop_height: CropSide
    crop_width: CropSide

    def __post_init__(self) -> None:
        require(
            self.crop_height % self.num_spatial_bins_height
            == self.crop_width % self.num_spatial_bins_width
            == 0,
            "crop_height and crop_width must be multiples of the numbers of spatial bins along them.",
        )


@dataclass(frozen=True)
class FasterRcnn:
    num_classes: Many
    number_of_stages: Literal[1, 2, 3]
    image_resizer: Resizer
    feature_extractor: TwoStageFeatureExtractor

    first_stage_anchor_generator: GridAnchors
    clip_anchors_to_image: bool
    first_stage_box_predictor_conv_hyperparams: Hyperparams
    first_stage_box_predictor_kernel_size: Few
    first_stage_box_predictor_depth: LayerDepth
    first_stage_atrous_rate: Few
    first_stage_minibatch_size: Count
    first_stage_positive_balance_fraction: Fraction
    first_stage_nms_score_threshold: float
    first_stage_nms_iou_threshold: Fraction
    first_stage_max_proposals: Many
    first_stage_localization_loss_weight: NonNegative
    first_stage_objectness_loss_weight: NonNegative

    initial_crop_size: Annotated[int, Bounds(minimum=0, maximum=512)]
    maxpool_kernel_size: Annotated[int, Bounds(minimum=0, maximum=512)]
    maxpool_stride: Annotated[int, Bounds(minimum=0, maximum=512)]
    use_matmul_crop_and_resize: bool
    second_stage_box_predictor: MaskRcnnPredictor | RfcnPredictor | None
    second_stage_batch_size: Many
    second_stage_balance_fraction: Fraction
    second_stage_post_processing: PostProcessing
    second_stage_classification_loss: ClassificationLoss | None  # By default, softmax.
    second_stage_localization_loss_weight: NonNegative
    second_stage_classification_loss_weight: NonNegative
    second_stage_mask_prediction_loss_weight: NonNegative
    hard_example_miner: HardExampleMiner | None
    output_final_box_features: bool
    output_final_box_rpn_features: bool

    use_static_shapes: bool
    use_static_shapes_for_eval: bool
    use_static_balanced_label_sampler: bool
    # These choose among ways to the same result. The input pipeline has resized the masks already.
    NO_EFFECT = (
        "use_matmul_gather_in_matcher",
        "use_partitioned_nms_in_first_stage",
        "use_combined_nms_in_first_stage",
        "resize_masks",
    )

    def __post_init__(self) -> None:
        predictor = self.second_stage_box_predictor
        require(
            predictor or self.number_of_stages == 1,
            "second_stage_box_predictor is missing. It needs mask_rcnn_box_predictor or rfcn_box_predictor.",
        )
        require(
            self.number_of_stages < 3
            or (isinstance(predictor, MaskRcnnPredictor) and predictor.predict_instance_masks),
            "the third stage predicts masks, so it needs a mask_rcnn_box_predictor with "
            "predict_instance_masks: true. Add that, or set number_of_stages to 2.",
        )
        require(
            self.crops_features or not (self.output_final_box_features or self.output_final_box_rpn_features),
            "output_final_box_features and output_final_box_rpn_features need a second stage with a "
            "mask_rcnn_box_predictor. Remove them.",
        )
        if self.crops_features:
            self._check_crop()

    def _check_crop(self) -> None:
        require(
            self.maxpool_stride and 0 < self.maxpool_kernel_size <= self.initial_crop_size,
            "give initial_crop_size, a maxpool_kernel_size no larger than it, and maxpool_stride. "
            "Most models have 14, 2 and 2.",
        )
        side = (self.initial_crop_size - self.maxpool_kernel_size) // self.maxpool_stride + 1
        require(
            self.feature_extractor.backbone != "inception_resnet_v2" or side >= _INCEPTION_RESNET_LEAST_SIDE,
            f"the pooled crop is {side} x {side}, too small for Inception-ResNet. Raise initial_crop_size.",
        )

    def check_can_train(self) -> None:
        """Refuses what matters only in training. An export may have fewer proposals, or smaller images."""
        require(
            self.number_of_stages == 1
            or self.hard_example_miner
            or self.second_stage_batch_size <= self.first_stage_max_proposals,
            f"model.faster_rcnn.second_stage_batch_size is {self.second_stage_batch_size}, but there are "
            f"only {self.first_stage_max_proposals} proposals to sample from. Lower it, or raise "
            "first_stage_max_proposals.",
        )
        require(
            self.clip_anchors_to_image or any(map(self._can_fit, self.first_stage_anchor_generator.sizes)),
            "every anchor of model.faster_rcnn.first_stage_anchor_generator is larger than the resized "
            "image, and training leaves out the anchors that cross its edge. Lower the scales, or set "
            "clip_anchors_to_image: true.",
        )

    def _can_fit(self, size: tuple[float, float]) -> bool:
        resizer = self.image_resizer
        if isinstance(resizer, FixedShapeResizer):
            return size[0] <= resizer.height and size[1] <= resizer.width
        is_narrow_enough = resizer.pad_to_max_dimension or min(size) <= resizer.min_dimension
        return is_narrow_enough and max(size) <= resizer.max_dimension

    @property
    def post_processing(self) -> PostProcessing:
        """Boxes are relative to the true image: the original ignores `change_coordinate_frame` here."""
        given = self.second_stage_post_processing
        nms = dataclasses.replace(given.batch_non_max_suppression, change_coordinate_frame=True)
        return dataclasses.replace(given, batch_non_max_suppression=nms)

    @property
    def crops_features(self) -> bool:
        """Whether the second stage runs on a crop for each proposal. R-FCN's runs on the whole image."""
        return self.number_of_stages > 1 and isinstance(self.second_stage_box_predictor, MaskRcnnPredictor)

    @property
    def predicts_masks(self) -> bool:
        return self.number_of_stages == 3

    @property
    def least_training_bytes_per_pixel(self) -> float:
        return _INCEPTION_BYTES_PER_PIXEL * self.feature_extractor.depth_multiplier
