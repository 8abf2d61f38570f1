"""What every annotation format is read into, and laying its boxes on the image."""

import contextlib
import dataclasses
import math
import reprlib
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from estimators import files
from estimators.errors import UsageError
from input_pipelines.images.image_files import BadImageError, Jpeg
from params import text_files

Edges = tuple[float, float, float, float]  # ymin, xmin, ymax, xmax

# EXIF orientation -> what makes the stored pixels upright: (swap the axes, then flip y, and flip x).
_TO_UPRIGHT = {
    1: (False, False, False),
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}


class Polygons(NamedTuple):
    outlines: list[np.ndarray]  # Each is [points, 2]: x and y, in the units of the box's edges.


class RunLengths(NamedTuple):
    """COCO's lengths of background and object in turn, down the columns, as numbers or compressed."""

    size: tuple[int, int]  # Height, width.
    counts: Sequence[int] | str


class MaskFile(NamedTuple):
    path: str  # A PNG in which everything but 0 is the object.


class Box(NamedTuple):
    class_name: str
    edges: Edges  # In pixels, unless the image `is_normalized`.
    is_crowd: bool = False
    is_difficult: bool = False
    area: float = 0  # Of the object itself, in pixels; 0 if only the box is known.
    mask: Polygons | RunLengths | MaskFile | None = None


@dataclasses.dataclass(slots=True)
class AnnotatedImage:
    where: str  # The annotation's file, and its place in that, for messages.
    file_name: str = ""  # As the annotation has it.
    size: tuple[int, int] | None = None  # Width and height, if the annotation gives them.
    boxes: list[Box] = dataclasses.field(default_factory=list)
    source_id: str = ""
    path: str = ""  # Of the image, once it has been found.
    problem: str = ""  # Why it cannot be used: the rest of a sentence that starts with `where`.
    split: str = ""  # If the annotation itself names one.
    is_normalized: bool = False  # Whether the boxes are in fractions of the image's sides.
    mask_path: str = ""  # A PNG of all the objects, for those that have no mask of their own.

    def files(self) -> list[str]:
        """Returns the paths of the image and of its masks."""
        return [
            self.path,
            self.mask_path,
            *(box.mask.path for box in self.boxes if isinstance(box.mask, MaskFile)),
        ]


class Frame(NamedTuple):
    """The picture that the annotations were drawn on: the upright image, or its pixels as they are stored."""

    width: int
    height: int
    orientation: int  # The EXIF orientation that makes it upright.

    def upright_edges(self, edges: Edges) -> Edges:
        """Returns a box in pixels as fractions of the upright image."""
        ymin, xmin, ymax, xmax = np.divide(edges, (self.height, self.width) * 2).tolist()
        swaps_axes, flips_y, flips_x = _TO_UPRIGHT[self.orientation]
        if swaps_axes:
            ymin, xmin, ymax, xmax = xmin, ymin, xmax, ymax
        if flips_y:
            ymin, ymax = 1 - ymax, 1 - ymin
        if flips_x:
            xmin, xmax = 1 - xmax, 1 - xmin
        return ymin, xmin, ymax, xmax

    def upright_pixels(self, pixels: np.ndarray) -> np.ndarray:
        swaps_axes, flips_y, flips_x = _TO_UPRIGHT[self.orientation]
        return (pixels.T if swaps_axes else pixels)[:: -1 if flips_y else 1, :: -1 if flips_x else 1]


def read_text(path: str, max_bytes: int = 512 << 20) -> str:
    """Returns the text of an annotation file, local or in a bucket."""
    if files.gfile.stat(path).length > max_bytes:
        raise UsageError(f"{path} is over the limit of {max_bytes >> 20} MiB. Is it the right file?")
    return text_files.decode(files.read_bytes(path), path)


def number(value: Any, what: str) -> float:
    """Returns a finite number, perhaps from text. The ValueError's message fits `AnnotatedImage.problem`."""
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(result := float(value)):
            return result
    raise ValueError(
        f"has no {what}" if value is None else f"has {reprlib.repr(value)} for {what}, not a number"
    )


def declared_size(width: Any, height: Any) -> tuple[int, int] | None:
    """Returns (width, height), or None if either is 0, which some tools write when they do not know."""
    size = round(number(width or 0, "the width")), round(number(height or 0, "the height"))
    return size if min(size) > 0 else None


def is_set(flag: Any) -> bool:
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")


def class_name(text: Any) -> str:
    """Returns a class name with normalized spaces and accents, so that names that look alike are equal."""
    name = unicodedata.normalize("NFC", " ".join(str("" if text is None else text).split()))
    if not name:
        raise ValueError("has no class name")
    if any(unicodedata.category(char) in ("Cc", "Cs") for char in name):
        raise ValueError(f"has the class name {reprlib.repr(text)}, which is not printable text")
    return name


def checked(box: Box) -> Box:
    ymin, xmin, ymax, xmax = box.edges
    if ymax < ymin or xmax < xmin:
        raise ValueError(f"has an inverted box, {describe(box.edges)}")
    return box


def describe(edges: Sequence[float]) -> str:
    return "from x {1:g} to {3:g} and y {0:g} to {2:g}".format(*edges)


def frame_of(image: AnnotatedImage, jpeg: Jpeg, exif_boxes: str) -> Frame:
    """Works out whether the annotations were drawn on the upright image or on the stored one."""
    swaps_axes = _TO_UPRIGHT[jpeg.orientation][0]
    sizes = {"upright": jpeg.size, "stored": jpeg.size[::-1] if swaps_axes else jpeg.size}
    if not image.boxes:
        return Frame(*jpeg.size, orientation=1)
    fitting = [frame for frame, size in sizes.items() if image.size in (size, None)]
    if image.size and not fitting:
        raise BadImageError(
            f"{image.where} is for an image of {image.size[0]} x {image.size[1]} pixels, "
            f"but {image.path} has {jpeg.size[0]} x {jpeg.size[1]}"
        )
    if exif_boxes == "auto" and jpeg.orientation != 1 and len(fitting) > 1:
        raise BadImageError(
            f"{image.path} has the EXIF orientation {jpeg.orientation}, and {image.where} does not show "
            "which way up its boxes are. Pass --exif_boxes=upright if your labelling tool showed the photo "
            "as a viewer does, or else --exif_boxes=stored"
        )
    frame = fitting[0] if exif_boxes == "auto" else exif_boxes
    return Frame(*sizes[frame], jpeg.orientation if frame == "stored" else 1)


def pixel_edges(image: AnnotatedImage, frame: Frame) -> list[Edges]:
    """Returns each box in the frame's pixels. It may reach over the border, but not lie wholly outside."""
    width, height, _ = frame
    edges = [box.edges for box in image.boxes]
    if image.is_normalized:
        edges = [
            (ymin * height, xmin * width, ymax * height, xmax * width) for ymin, xmin, ymax, xmax in edges
        ]
    elif 0 < max(map(max, edges), default=0) <= 1 < min(width, height):
        raise BadImageError(f"{image.where} has boxes within 0 to 1, but they must be in pixels")
    for ymin, xmin, ymax, xmax in edges:
        if xmin > width or ymin > height or xmax < 0 or ymax < 0:
            raise BadImageError(
                f"{image.where} has a box {describe((ymin, xmin, ymax, xmax))}, "
                f"outside its {width} x {height} pixels"
            )
    return edges
