"""Drawing labelled boxes and masks on images, for TensorBoard and for `bin.draw_detections`."""

import colorsys
import contextlib
import dataclasses
import functools
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from estimators.console import printable

_MIN_SIDE = 384  # Smaller images are enlarged, so that the captions do not hide them.
_GOLDEN_RATIO = 0.618034  # As a step in hue, it keeps the colours of neighbouring ids apart.
_MAX_NAME_CHARS = 40
_GAP = 6
_MASK_OPACITY = 110  # Of 255.
_SYSTEM_FONTS = ("Arial Unicode.ttf", "DejaVuSans.ttf", "arial.ttf")


@dataclasses.dataclass(frozen=True)
class Style:
    """Which detections are drawn, and what their captions say."""

    names: Mapping[int, str]  # A class that is not here is shown by its id.
    min_score: float = 0.5
    max_boxes: int = 20  # 0 for all.
    skip_scores: bool = False
    skip_labels: bool = False

    def chosen(self, scores: np.ndarray) -> np.ndarray:
        """Returns the indices of the detections to draw, best first."""
        order = np.argsort(-scores, kind="stable")
        return order[scores[order] > self.min_score][: self.max_boxes or None]

    def name(self, class_id: int) -> str:
        return self.names.get(class_id, f"class {class_id}")


def draw(
    image: Image.Image,
    boxes: np.ndarray,
    classes: np.ndarray,
    scores: np.ndarray | None,
    style: Style,
    masks: np.ndarray | None = None,
    masks_fill_image: bool = False,
) -> Image.Image:
    """Returns a copy of the image with boxes on it. Ground truth has no `scores`, and is all drawn.

    Boxes are [n, 4]: ymin, xmin, ymax, xmax, from 0 to 1. Masks are [n, height, width] probabilities. Each
    is stretched over its box, or with `masks_fill_image` over the whole image.
    """
    zoom = -(-_MIN_SIDE // max(image.size))
    picture = image.convert("RGB").resize((zoom * image.width, zoom * image.height), Image.Resampling.NEAREST)
    pen = ImageDraw.Draw(picture)
    corners = np.nan_to_num(boxes).clip(0, 1) * ([picture.height - 1, picture.width - 1] * 2)
    # The best come last, and so on top; and no outline crosses a caption.
    indices = np.arange(len(boxes)) if scores is None else style.chosen(scores)[::-1]
    if masks is not None:
        for index in indices:
            window = np.array([0, 0, 1, 1]) if masks_fill_image else np.nan_to_num(boxes[index]).clip(0, 1)
            _tint(picture, masks[index], window, color_of(classes[index]))
    for index in indices:
        (top, bottom), (left, right) = sorted(corners[index, ::2]), sorted(corners[index, 1::2])
        thickness = max(2, max(picture.size) // 300)
        pen.rectangle((left, top, right, bottom), outline=color_of(classes[index]), width=thickness)
    for index in indices:
        words = [] if style.skip_labels else [style.name(int(classes[index]))[:_MAX_NAME_CHARS]]
        if scores is not None and not style.skip_scores:
            words.append(f"{scores[index]:.0%}")
        if words:
            top, left = corners[index, :2]
            write_caption(picture, [" ".join(words)], left, top, color_of(classes[index]))
    return picture


def write_caption(picture: Image.Image, lines: Sequence[str], left: float, top: float, color: Any) -> None:
    """Writes on a colored ground above a box's corner, moved as far as it takes to stay in the picture."""
    pen = ImageDraw.Draw(picture)
    font = _font(max(13, max(picture.size) // 50), all(line.isascii() for line in lines))
    height = font.getbbox("Ag")[3] + 2
    top = max(top - height * len(lines), 0)
    for line in map(printable, lines):
        width = font.getlength(line) + 4
        start = max(min(left, picture.width - width), 0)
        pen.rectangle((start, top, start + width, top + height), fill=color)
        pen.text((start + 2, top), line, "black", font)
        top += height


def _tint(picture: Image.Image, mask: np.ndarray, window: np.ndarray, color: tuple[int, ...]) -> None:
    top, left, bottom, right = np.rint(window * ([picture.height, picture.width] * 2)).astype(int).tolist()
    if bottom > top and right > left:
        stretched = Image.fromarray(np.float32(mask)).resize(
            (right - left, bottom - top), Image.Resampling.BILINEAR
        )
        opacity = np.uint8(np.asarray(stretched) > 0.5) * _MASK_OPACITY
        picture.paste(color, (left, top, right, bottom), Image.fromarray(opacity))


def side_by_side(left: Image.Image, right: Image.Image) -> Image.Image:
    both = Image.new("RGB", (left.width + _GAP + right.width, max(left.height, right.height)), "white")
    both.paste(left)
    both.paste(right, (left.width + _GAP, 0))
    return both


def to_png(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


@functools.lru_cache(16)
def _font(size: int, is_ascii: bool) -> Any:
    """Pillow's own font has little beyond ASCII."""
    for name in () if is_ascii else _SYSTEM_FONTS:
        with contextlib.suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)


def color_of(class_id: int) -> tuple[int, ...]:
    """Returns a class's color, which is light enough for black text."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(class_id * _GOLDEN_RATIO % 1, 0.6, 1))
