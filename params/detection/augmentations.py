"""`data_augmentation_options` as typed values. See `typed` for how these classes are filled."""

from dataclasses import dataclass
from typing import Annotated, Literal

from estimators.errors import UsageError
from params.detection.typed import Bounds, Count, Fraction, NonNegative, Positive, PositiveFraction, require

Side = Annotated[int, Bounds(minimum=1, maximum=16_384)]  # In pixels, like the next.
Margin = Annotated[int, Bounds(minimum=0, maximum=16_384)]
Scale = Annotated[float, Bounds(above=0, maximum=32)]
ResizeMethod = Literal["BILINEAR", "NEAREST_NEIGHBOR", "BICUBIC", "AREA"]

_LIST_CONTENTS = {
    "pad_color": ("red", "green", "blue"),
    "min_padded_size_ratio": ("height", "width"),
    "max_padded_size_ratio": ("height", "width"),
}


class _Checked:
    """Checks the lengths of a step's lists, and that each minimum is at most its maximum."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if parts := _LIST_CONTENTS.get(name):
                advice = f"Give {len(parts)} ({', '.join(parts)}), or none."
                require(len(value) in (0, len(parts)), f"{name} has {len(value)} value(s). {advice}")
            elif "min" in name and None not in (value, most := vars(self).get(name.replace("min", "max"))):
                require(value <= most, f"{name} is above {name.replace('min', 'max')}. Swap them.")


@dataclass(frozen=True)
class HorizontalFlip:
    probability: Fraction
    NO_EFFECT = ("keypoint_flip_permutation",)  # Keypoints are never loaded.


@dataclass(frozen=True)
class VerticalFlip(HorizontalFlip):
    pass


@dataclass(frozen=True)
class Rotation90:
    probability: Fraction
    NO_EFFECT = ("keypoint_rot_permutation",)


@dataclass(frozen=True)
class FixedAspectCropChoice(_Checked):
    min_object_covered: Fraction
    min_area: PositiveFraction
    max_area: PositiveFraction
    overlap_thresh: Fraction
    clip_boxes: bool
    random_coef: Fraction  # The chance of leaving the image alone.


@dataclass(frozen=True)
class SsdCropChoice(FixedAspectCropChoice):
    min_aspect_ratio: Positive
    max_aspect_ratio: Positive


@dataclass(frozen=True)
class RandomCrop(SsdCropChoice):
    pass


@dataclass(frozen=True)
class SsdCrop:
    operations: tuple[SsdCropChoice, ...]


@dataclass(frozen=True)
class SsdFixedAspectCrop:
    operations: tuple[FixedAspectCropChoice, ...]
    aspect_ratio: Positive


@dataclass(frozen=True)
class CropToAspectRatio:
    aspect_ratio: Positive
    overlap_thresh: Fraction
    clip_boxes: bool


@dataclass(frozen=True)
class Brightness:
    max_delta: NonNegative


@dataclass(frozen=True)
class Contrast:
    min_delta: NonNegative
    max_delta: NonNegative


@dataclass(frozen=True)
class Hue:
    max_delta: Fraction


@dataclass(frozen=True)
class Saturation:
    min_delta: NonNegative
    max_delta: NonNegative


@dataclass(frozen=True)
class DistortColor:
    color_ordering: Annotated[int, Bounds(minimum=0, maximum=1)]


@dataclass(frozen=True)
class PixelValueScale:
    minval: NonNegative
    maxval: NonNegative


@dataclass(frozen=True)
class RandomGray:
    probability: Fraction


@dataclass(frozen=True)
class NormalizeImage:
    original_minval: float
    original_maxval: float
    target_minval: float
    target_maxval: float

    def __post_init__(self) -> None:
        require(
            self.original_minval != self.original_maxval,
            "original_minval and original_maxval are equal. For pixels, set them to 0 and 255.",
        )


@dataclass(frozen=True)
class SubtractMean:
    means: tuple[float, ...]

    def __post_init__(self) -> None:
        require(len(self.means) == 3, f"means has {len(self.means)} values. Give red, green and blue.")


@dataclass(frozen=True)
class Gamma:
    gamma: NonNegative
    gain: NonNegative


@dataclass(frozen=True)
class BlackPatches:
    max_black_patches: Annotated[int, Bounds(minimum=0, maximum=10_000)]
    probability: Fraction
    size_to_image_ratio: Fraction


@dataclass(frozen=True)
class GaussianPatch(_Checked):
    random_coef: Fraction
    min_patch_size: Side
    max_patch_size: Side
    min_gaussian_stddev: NonNegative
    max_gaussian_stddev: NonNegative


@dataclass(frozen=True)
class JpegQuality(_Checked):
    random_coef: Fraction
    min_jpeg_quality: Annotated[int, Bounds(minimum=0, maximum=100)]
    max_jpeg_quality: Annotated[int, Bounds(minimum=0, maximum=100)]


@dataclass(frozen=True)
class SquareCrop(_Checked):
    max_border: Side
    scale_min: Scale
    scale_max: Scale
    num_scales: Side


@dataclass(frozen=True)
class Pad(_Checked):
    min_image_height: Margin | None
    min_image_width: Margin | None
    max_image_height: Margin | None
    max_image_width: Margin | None
    pad_color: tuple[float, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        for limit in ("min", "max"):
            height, width = f"{limit}_image_height", f"{limit}_image_width"
            is_pair = (getattr(self, height) is None) == (getattr(self, width) is None)
            require(is_pair, f"only one of {height} and {width} is set. Set both, or neither.")


@dataclass(frozen=True)
class AbsolutePad(_Checked):
    max_height_padding: Margin
    max_width_padding: Margin
    pad_color: tuple[float, ...]


@dataclass(frozen=True)
class CropPad(SsdCropChoice):
    min_padded_size_ratio: tuple[Scale, ...]
    max_padded_size_ratio: tuple[Scale, ...]
    pad_color: tuple[float, ...]


@dataclass(frozen=True)
class CropPadChoice(SsdCropChoice):
    min_padded_size_ratio: tuple[Scale, ...]
    max_padded_size_ratio: tuple[Scale, ...]
    pad_color_r: float
    pad_color_g: float
    pad_color_b: float


@dataclass(frozen=True)
class SsdCropPad:
    operations: tuple[CropPadChoice, ...]


@dataclass(frozen=True)
class SsdFixedAspectCropPad(_Checked):
    operations: tuple[SsdCropChoice, ...]
    aspect_ratio: Scale
    min_padded_size_ratio: tuple[Scale, ...]
    max_padded_size_ratio: tuple[Scale, ...]


@dataclass(frozen=True)
class ResizeImage:
    new_height: Side
    new_width: Side
    method: ResizeMethod


@dataclass(frozen=True)
class RandomResizeMethod:
    target_height: Side
    target_width: Side


@dataclass(frozen=True)
class ImageScale(_Checked):
    min_scale_ratio: Scale
    max_scale_ratio: Scale


@dataclass(frozen=True)
class Downscale(_Checked):
    random_coef: Fraction
    min_target_pixels: Count
    max_target_pixels: Count | None


@dataclass(frozen=True)
class ScaleCropPad(_Checked):
    output_size: Side
    scale_min: Scale
    scale_max: Scale


@dataclass(frozen=True)
class SelfConcat:
    concat_vertical_probability: Fraction
    concat_horizontal_probability: Fraction


@dataclass(frozen=True)
class JitterBoxes:
    ratio: Fraction
    jitter_mode: str


@dataclass(frozen=True)
class DropLabel:
    label: Count
    drop_probability: Fraction


@dataclass(frozen=True)
class RemapLabels:
    original_labels: tuple[int, ...]
    new_label: Count


@dataclass(frozen=True)
class AutoAugment:
    policy_name: Literal["v0", "v1", "v2", "v3", "test"]


class _Refused:
    """A step that cannot work in training, with the reason why."""

    REASON = ""

    def __post_init__(self) -> None:
        raise UsageError(f"this is not supported, because {self.REASON}")


@dataclass(frozen=True)
class RgbToGray(_Refused):
    REASON = (
        "it leaves one channel, and the models take three. "
        "For grey images, use random_rgb_to_gray { probability: 1 }."
    )


@dataclass(frozen=True)
class BoxesToPixels(_Refused):
    REASON = "the models take boxes from 0 to 1, as the original's do. Remove it."


@dataclass(frozen=True)
class LogitsToSoftmax(_Refused):
    NO_EFFECT = ("temperature",)
    REASON = "it changes only the multiclass scores of records, which are not loaded. Remove it."


Flip = HorizontalFlip | VerticalFlip | Rotation90
Crop = RandomCrop | SsdCrop | SsdFixedAspectCrop | CropToAspectRatio | SquareCrop
Padding = Pad | AbsolutePad | CropPad | SsdCropPad | SsdFixedAspectCropPad
Resizing = ResizeImage | RandomResizeMethod | ImageScale | Downscale | ScaleCropPad
GeometryChange = Flip | Crop | Padding | Resizing | SelfConcat
ColorChange = (
    Brightness
    | Contrast
    | Hue
    | Saturation
    | DistortColor
    | PixelValueScale
    | RandomGray
    | Gamma
    | NormalizeImage
    | SubtractMean
    | BlackPatches
    | GaussianPatch
    | JpegQuality
)
LabelChange = JitterBoxes | DropLabel | RemapLabels
Refused = RgbToGray | BoxesToPixels | LogitsToSoftmax
Augmentation = GeometryChange | ColorChange | LabelChange | AutoAugment | Refused
