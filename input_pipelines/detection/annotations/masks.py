"""Instance masks as pixels, from polygons, run lengths or PNG files."""

import io
import os
import re
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask

from input_pipelines.detection.annotations import boxes
from input_pipelines.detection.annotations.boxes import AnnotatedImage, Frame, MaskFile, Polygons, RunLengths
from input_pipelines.detection.annotations.image_index import ImageIndex
from input_pipelines.images import folders, image_files
from input_pipelines.images.image_files import BadImageError

_FOLDER = re.compile(r"(^|/)([^/]*masks?|segmentationobject)/", re.IGNORECASE)
_VOID = 255  # VOC's value for an object's outline.


class MaskFinder:
    """Finds the PNG files of the objects that have no polygons or run lengths."""

    def __init__(self, root: str, relative_paths: Sequence[str]) -> None:
        pngs = [path for path in relative_paths if path.lower().endswith(".png")]
        self._root, self._named = root, ImageIndex(root, pngs)
        self._by_image = ImageIndex(root, filter(_FOLDER.search, pngs))

    def attach(self, image: AnnotatedImage) -> None:
        """Fills in the files' paths. The ValueError's message fits `AnnotatedImage.problem`."""
        relative = folders.relative(image.path, self._root)
        image.boxes = [
            box._replace(mask=MaskFile(self._named.find(relative, box.mask.path, is_named_alike=False)))
            if isinstance(box.mask, MaskFile)
            else box
            for box in image.boxes
        ]
        if all(box.mask for box in image.boxes):
            return
        stem = os.path.splitext(os.path.basename(relative))[0]
        try:
            image.mask_path = self._by_image.find(relative, f"{stem}_mask.png", is_named_alike=True)
        except ValueError:
            image.mask_path = ""
        if image.mask_path in ("", image.path):
            raise ValueError(f"has an object without a mask, and there is no single masks/{stem}.png for it")


def as_pngs(image: AnnotatedImage, frame: Frame) -> list[bytes]:
    """Returns a PNG of 0 and 1 for each box, upright and as large as the image."""
    instances = _instances(image, frame) if image.mask_path else iter(())
    pngs = []
    for box in image.boxes:
        pixels = next(instances, None)
        match box.mask:
            case Polygons(outlines):
                scale = (frame.width, frame.height) if image.is_normalized else (1, 1)
                pixels = _filled([points * scale for points in outlines], frame, image.where)
            case RunLengths():
                pixels = _expanded(box.mask, frame, image.where)
            case MaskFile(path):
                pixels = _read(path, frame) > 0
        buffer = io.BytesIO()
        Image.fromarray(frame.upright_pixels(np.asarray(pixels, np.uint8))).save(buffer, "PNG")
        pngs.append(buffer.getvalue())
    return pngs


def _filled(outlines: list[np.ndarray], frame: Frame, where: str) -> np.ndarray:
    # The library walks along each edge, so a wild point would take gigabytes.
    if max(np.abs(points).max() for points in outlines) > 2 * max(frame.width, frame.height):
        raise BadImageError(f"{where} has a polygon far outside its {frame.width} x {frame.height} pixels")
    parts = coco_mask.frPyObjects([points.ravel().tolist() for points in outlines], frame.height, frame.width)
    return _expanded(
        RunLengths((frame.height, frame.width), coco_mask.merge(parts)["counts"].decode()), frame, where
    )


def _expanded(runs: RunLengths, frame: Frame, where: str) -> np.ndarray:
    """Decodes run lengths. The library's decoder trusts them to add up, which users' files may not."""
    counts = list(_unpacked(runs.counts)) if isinstance(runs.counts, str) else list(runs.counts)
    if runs.size != (frame.height, frame.width):
        raise BadImageError(
            f"{where} has a mask of {runs.size[1]} x {runs.size[0]} pixels, "
            f"but the image has {frame.width} x {frame.height}"
        )
    if sum(counts) != frame.height * frame.width or min(counts) < 0:
        raise BadImageError(f"{where} has a mask whose run lengths do not add up to the image's pixels")
    columns = np.repeat((np.arange(len(counts)) % 2).astype(np.uint8), counts)
    return columns.reshape(frame.width, frame.height).T


def _unpacked(text: str) -> Iterator[int]:
    """Yields the counts in COCO's compressed text.

    A character holds five bits of a signed number, the lowest first, and a sixth if more follow. From the
    fourth on, a number is the difference from the count two places earlier.
    """
    counts: list[int] = []
    for token in re.findall(r"[P-o]{0,12}[0-O]", text):
        number = sum(((ord(char) - ord("0")) & 31) << (5 * place) for place, char in enumerate(token))
        if number >> (5 * len(token) - 1):
            number -= 1 << (5 * len(token))
        counts.append(number + (counts[-2] if len(counts) > 2 else 0))
        yield counts[-1]


def _read(path: str, frame: Frame) -> np.ndarray:
    values = image_files.read_values(path)
    if values.shape != (frame.height, frame.width):
        raise BadImageError(
            f"{path} has {values.shape[1]} x {values.shape[0]} pixels, "
            f"but its image has {frame.width} x {frame.height}"
        )
    return values


def _instances(image: AnnotatedImage, frame: Frame) -> Iterator[np.ndarray]:
    """Yields each box's part of a PNG that has a value for each object, or one value for all."""
    from scipy import optimize  # Slow to import, and only needed here.

    pixels, edges = _read(image.mask_path, frame), np.array(boxes.pixel_edges(image, frame)).reshape(-1, 4)
    values = np.setdiff1d(pixels, [0])
    if len(values) == len(edges) + 1 and _VOID in values:
        values = np.setdiff1d(values, [_VOID])
    if len(values) == len(edges):
        found = np.array([_extent(pixels == value) for value in values])
        ious = coco_mask.iou(_xywh(edges), _xywh(found), [0] * len(found))
        rows, columns = optimize.linear_sum_assignment(ious, maximize=True)
        if not ious[rows, columns].all():
            raise BadImageError(f"{image.mask_path} has nothing inside one of the boxes of {image.path}")
        yield from (pixels == value for value in values[columns])
    elif len(values) == 1:
        taken = np.zeros(pixels.shape, bool)
        for top, left, bottom, right in edges.round().clip(0).astype(int):
            part = np.zeros(pixels.shape, bool)
            part[top:bottom, left:right] = pixels[top:bottom, left:right] > 0
            if (part & taken).any():
                raise BadImageError(f"{image.mask_path} has one value for objects whose boxes overlap")
            taken |= part
            yield part
    else:
        raise BadImageError(
            f"{image.mask_path} has {len(values)} values besides 0 for {len(edges)} object(s), "
            "but must have one for each object, or one for all"
        )


def _extent(mask: np.ndarray) -> tuple[int, ...]:
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return rows[0], columns[0], rows[-1] + 1, columns[-1] + 1


def _xywh(edges: np.ndarray) -> np.ndarray:
    return np.hstack([edges[:, 1::-1], (edges[:, 2:] - edges[:, :2])[:, ::-1]]).astype(np.float64)
