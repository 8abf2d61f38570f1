"""The `model.ssd` block as typed values. See `typed` for how these classes are filled."""

import itertools
from dataclasses import dataclass
from typing import Annotated, Literal

from params.detection.model import (
    ArgmaxMatcher,
    ClassificationLoss,
    Depth,
    FasterRcnnBoxCoder,
    Few,
    FewOrZero,
    FixedShapeResizer,
    HardExampleMiner,
    Hyperparams,
    L2Loss,
    Level,
    Many,
    PostProcessing,
    Resizer,
    Side,
    SmoothL1Loss,
)
from params.detection.typed import Bounds, Count, NonNegative, Positive, PositiveFraction, require

PPN_LAYERS = 6
FINEST_BACKBONE_LEVEL, COARSEST_BACKBONE_LEVEL = 2, 5

_EMBEDDED_LAYERS = 5
_INCEPTION_V3_LEAST_SIDE = 75  # Its layers have no padding.
_MOBILENET_BYTES_PER_PIXEL = 600  # In a training step of MobileNet v1, the lightest backbone.


@dataclass(frozen=True)
class Fpn:
    min_level: Annotated[int, Bounds(minimum=FINEST_BACKBONE_LEVEL, maximum=COARSEST_BACKBONE_LEVEL)]
    max_level: Level
    additional_layer_depth: Depth

    def __post_init__(self) -> None:
        require(self.min_level <= self.max_level, "min_level is above max_level. Swap them.")


@dataclass(frozen=True)
class FeatureExtractor:
    type: Literal[
        "ssd_mobilenet_v1",
        "ssd_mobilenet_v1_fpn",
        "ssd_mobilenet_v1_ppn",
        "ssd_mobilenet_v2",
        "ssd_mobilenet_v2_fpn",
        "ssd_mobilenet_v2_mnasfpn",
        "ssd_mobilenet_v3_large",
        "ssd_mobilenet_v3_small",
        "ssd_mobilenet_edgetpu",
        "ssd_mobiledet_cpu",
        "ssd_mobiledet_dsp",
        "ssd_mobiledet_edgetpu",
        "ssd_mobiledet_gpu",
        "embedded_ssd_mobilenet_v1",
        "ssd_inception_v2",
        "ssd_inception_v3",
        "ssd_resnet50_v1_fpn",
        "ssd_resnet101_v1_fpn",
    ]
    depth_multiplier: Annotated[float, Bounds(above=0, maximum=16)]
    min_depth: Annotated[int, Bounds(minimum=1, maximum=16_384)]
    num_layers: Annotated[int, Bounds(minimum=1, maximum=6)]
    pad_to_multiple: Side
    conv_hyperparams: Hyperparams
    override_base_feature_extractor_hyperparams: bool
    use_explicit_padding: bool
    use_depthwise: bool
    batch_norm_trainable: bool
    fpn: Fpn

    def __post_init__(self) -> None:
        if self.is_resnet or self.pyramid == "ppn":
            require(not self.use_depthwise, f"{self.type} has no use_depthwise form. Remove that field.")
        if self.backbone.startswith(("resnet", "mobilenet_v3", "mobilenet_edgetpu", "mobiledet")):
            require(not self.use_explicit_padding, f"{self.type} has no use_explicit_padding. Remove it.")
        if self.pyramid == "mnasfpn":
            levels = (self.fpn.min_level, self.fpn.max_level)
            require(levels == (3, 6), f"{self.type} needs fpn {{ min_level: 3 max_level: 6 }}.")

    @property
    def pyramid(self) -> str | None:
        """How the feature maps come from the backbone: `fpn`, `mnasfpn`, `ppn`, or None for extra layers."""
        return self.type.rpartition("_")[2] if self.type.endswith(("fpn", "ppn")) else None

    @property
    def backbone(self) -> str:
        return self.type.removeprefix("ssd_").removesuffix(f"_{self.pyramid}")

    @property
    def is_resnet(self) -> bool:
        return self.backbone.startswith("resnet")

    @property
    def num_feature_maps(self) -> int:
        if self.pyramid in ("fpn", "mnasfpn"):
            return self.fpn.max_level - self.fpn.min_level + 1
        if self.type.startswith("embedded"):
            return min(self.num_layers, _EMBEDDED_LAYERS)
        return PPN_LAYERS if self.pyramid == "ppn" else self.num_layers

    def scaled(self, depth: int) -> int:
        return max(int(depth * self.depth_multiplier), self.min_depth)


@dataclass(frozen=True)
class SsdAnchors:
    num_layers: Few
    min_scale: Positive
    max_scale: Positive
    scales: tuple[Positive, ...]
    aspect_ratios: tuple[Positive, ...]
    interpolated_scale_aspect_ratio: float
    reduce_boxes_in_lowest_layer: bool
    base_anchor_height: Positive
    base_anchor_width: Positive
    height_stride: tuple[Count, ...]
    width_stride: tuple[Count, ...]
    height_offset: tuple[int, ...]
    width_offset: tuple[int, ...]

    def __post_init__(self) -> None:
        require(
            self.aspect_ratios or self.interpolated_scale_aspect_ratio > 0, "give at least one aspect_ratios."
        )
        require(
            not self.scales or len(self.scales) >= self.num_layers,
            f"there are {len(self.scales)} scales for {self.num_layers} layers. Give one for each layer.",
        )
        for kind in ("stride", "offset"):
            counts = {len(getattr(self, f"{axis}_{kind}")) for axis in ("height", "width")}
            require(
                counts in ({0}, {self.num_layers}),
                f"give height_{kind} and width_{kind} for each of the {self.num_layers} layers, or for none.",
            )

    @property
    def shapes(self) -> list[list[tuple[float, float]]]:
        """For each layer, the (scale, aspect ratio) of each anchor at a location."""
        rise = (self.max_scale - self.min_scale) / max(self.num_layers - 1, 1)
        scales = [*(self.scales or (self.min_scale + rise * i for i in range(self.num_layers))), 1.0]
        layers = []
        for scale, following in itertools.pairwise(scales[: self.num_layers + 1]):
            layers.append([(scale, ratio) for ratio in self.aspect_ratios])
            if self.interpolated_scale_aspect_ratio > 0:
                layers[-1].append(((scale * following) ** 0.5, self.interpolated_scale_aspect_ratio))
        if self.reduce_boxes_in_lowest_layer:
            layers[0] = [(0.1, 1.0), (scales[0], 2.0), (scales[0], 0.5)]
        return layers


@dataclass(frozen=True)
class MultiscaleAnchors:
    min_level: Level
    max_level: Level
    anchor_scale: Positive
    aspect_ratios: tuple[Positive, ...]
    scales_per_octave: Few

    def __post_init__(self) -> None:
        require(self.min_level <= self.max_level, "min_level is above max_level. Swap them.")
        require(self.aspect_ratios, "give at least one aspect_ratios.")

    @property
    def shapes(self) -> list[list[tuple[float, float]]]:
        """For each level, the (size in pixels, aspect ratio) of each anchor at a location."""
        octave = [2 ** (step / self.scales_per_octave) for step in range(self.scales_per_octave)]
        return [
            [(self.anchor_scale * 2**level * step, ratio) for ratio in self.aspect_ratios for step in octave]
            for level in range(self.min_level, self.max_level + 1)
        ]


@dataclass(frozen=True)
class ClipRange:
    min: float
    max: float


@dataclass(frozen=True)
class _Predictor:
    conv_hyperparams: Hyperparams
    num_layers_before_predictor: FewOrZero
    kernel_size: Few
    use_depthwise: bool
    use_dropout: bool
    dropout_keep_probability: PositiveFraction
    class_prediction_bias_init: float
    box_encodings_clip_range: ClipRange | None


@dataclass(frozen=True)
class ConvolutionalPredictor(_Predictor):
    min_depth: Depth
    max_depth: Depth


@dataclass(frozen=True)
class WeightSharedPredictor(_Predictor):
    depth: Depth
    share_prediction_tower: bool

    def __post_init__(self) -> None:
        require(self.depth or not self.num_layers_before_predictor, "give the depth of the tower's layers.")


@dataclass(frozen=True)
class IouSimilarity:
    pass


@dataclass(frozen=True)
class Loss:
    localization_loss: SmoothL1Loss | L2Loss
    classification_loss: ClassificationLoss
    localization_weight: NonNegative
    classification_weight: NonNegative
    hard_example_miner: HardExampleMiner | None


@dataclass(frozen=True)
class Ssd:
    feature_extractor: FeatureExtractor
    num_classes: Many
    image_resizer: Resizer
    anchor_generator: SsdAnchors | MultiscaleAnchors
    box_predictor: ConvolutionalPredictor | WeightSharedPredictor
    box_coder: FasterRcnnBoxCoder
    matcher: ArgmaxMatcher
    similarity_calculator: IouSimilarity
    loss: Loss
    post_processing: PostProcessing
    encode_background_as_zeros: bool
    negative_class_weight: NonNegative
    normalize_loss_by_num_matches: bool
    normalize_loc_loss_by_codesize: bool
    freeze_batchnorm: bool
    inplace_batchnorm_update: bool

    def __post_init__(self) -> None:
        layers, maps = self.anchor_generator.shapes, self.feature_extractor.num_feature_maps
        require(
            len(layers) == maps,
            f"anchor_generator has {len(layers)} layers, but feature_extractor gives {maps} feature maps. "
            "Make their num_layers, or their min_level and max_level, agree.",
        )
        require(
            isinstance(self.box_predictor, ConvolutionalPredictor) or len(set(map(len, layers))) == 1,
            "a weight-shared predictor needs as many anchors on every layer. "
            "Set reduce_boxes_in_lowest_layer to false.",
        )
        require(
            self.feature_extractor.conv_hyperparams.op == self.box_predictor.conv_hyperparams.op == "CONV",
            "a conv_hyperparams block has op: FC, but SSD has no fully connected layer. Remove that field.",
        )
        resizer = self.image_resizer
        if self.feature_extractor.backbone == "inception_v3" and isinstance(resizer, FixedShapeResizer):
            require(
                min(resizer.height, resizer.width) >= _INCEPTION_V3_LEAST_SIDE,
                f"ssd_inception_v3 needs a height and width of at least {_INCEPTION_V3_LEAST_SIDE}.",
            )

    @property
    def predicts_masks(self) -> bool:
        return False

    @property
    def least_training_bytes_per_pixel(self) -> float:
        return _MOBILENET_BYTES_PER_PIXEL * self.feature_extractor.depth_multiplier
