"""`data_augmentation_options` as typed values. See `typed` for how these classes are filled."""

from dataclasses import dataclass
from typing import Annotated

from params.detection.typed import Bounds, Fraction, NonNegative, Positive, PositiveFraction, require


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
class FixedAspectCropChoice:
    min_object_covered: Fraction
    min_area: PositiveFraction
    max_area: PositiveFraction
    overlap_thresh: Fraction
    clip_boxes: bool
    random_coef: Fraction  # The chance of leaving the image alone.

    def __post_init__(self) -> None:
        require(self.min_area <= self.max_area, "min_area is above max_area. Swap them.")


@dataclass(frozen=True)
class SsdCropChoice(FixedAspectCropChoice):
    min_aspect_ratio: Positive
    max_aspect_ratio: Positive

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.min_aspect_ratio <= self.max_aspect_ratio,
            "min_aspect_ratio is above max_aspect_ratio. Swap them.",
        )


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


GeometryChange = (
    HorizontalFlip | VerticalFlip | Rotation90 | RandomCrop | SsdCrop | SsdFixedAspectCrop | CropToAspectRatio
)
ColorChange = Brightness | Contrast | Hue | Saturation | DistortColor | PixelValueScale | RandomGray
Augmentation = GeometryChange | ColorChange
