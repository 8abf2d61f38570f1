"""What every annotation format is read into, and laying its boxes on the image."""

import contextlib
import dataclasses
import math
import reprlib
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

from input_pipelines.images.image_files import BadImageError, Jpeg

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


class Box(NamedTuple):
    class_name: str
    edges: Edges  # In pixels.
    is_crowd: bool = False
    is_difficult: bool = False
    area: float = 0  # Of the object itself, in pixels; 0 if only the box is known.


@dataclasses.dataclass(slots=True)
class AnnotatedImage:
    where: str  # The annotation's file, and its place in that, for messages.
    file_name: str = ""  # As the annotation has it.
    size: tuple[int, int] | None = None  # Width and height, if the annotation gives them.
    boxes: list[Box] = dataclasses.field(default_factory=list)
    source_id: str = ""
    path: str = ""  # Of the image, once it has been found.
    problem: str = ""  # Why it cannot be used: the rest of a sentence that starts with `where`.


def number(value: Any, what: str) -> float:
    """Tools write numbers as text too. The ValueError's message fits `AnnotatedImage.problem`."""
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(result := float(value)):
            return result
    raise ValueError(
        f"has no {what}" if value is None else f"has {reprlib.repr(value)} for {what}, not a number"
    )


def declared_size(width: Any, height: Any) -> tuple[int, int] | None:
    """Some tools write 0 when they do not know."""
    size = round(number(width or 0, "the width")), round(number(height or 0, "the height"))
    return size if min(size) > 0 else None


def is_set(flag: Any) -> bool:
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")


def class_name(text: Any) -> str:
    """Spells alike the names that look alike."""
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


def normalised_edges(image: AnnotatedImage, jpeg: Jpeg, exif_boxes: str) -> list[Edges]:
    """Returns each box as fractions of the upright image. It may reach over the border."""
    swaps_axes = _TO_UPRIGHT[jpeg.orientation][0]
    sizes = {"upright": jpeg.size, "stored": jpeg.size[::-1] if swaps_axes else jpeg.size}
    if not image.boxes:
        return []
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
    width, height = sizes[frame]
    if 0 < max(max(box.edges) for box in image.boxes) <= 1 < min(width, height):
        raise BadImageError(f"{image.where} has boxes within 0 to 1, but they must be in pixels")
    result = []
    for box in image.boxes:
        ymin, xmin, ymax, xmax = box.edges
        if xmin > width or ymin > height or xmax < 0 or ymax < 0:
            raise BadImageError(
                f"{image.where} has a box {describe(box.edges)}, outside its {width} x {height} pixels"
            )
        edges = (ymin / height, xmin / width, ymax / height, xmax / width)
        result.append(_upright(edges, jpeg.orientation) if frame == "stored" else edges)
    return result


def _upright(edges: Edges, orientation: int) -> Edges:
    ymin, xmin, ymax, xmax = edges
    swaps_axes, flips_y, flips_x = _TO_UPRIGHT[orientation]
    if swaps_axes:
        ymin, xmin, ymax, xmax = xmin, ymin, xmax, ymax
    if flips_y:
        ymin, ymax = 1 - ymax, 1 - ymin
    if flips_x:
        xmin, xmax = 1 - xmax, 1 - xmin
    return ymin, xmin, ymax, xmax
