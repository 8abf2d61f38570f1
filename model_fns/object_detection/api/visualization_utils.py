"""Drawing detections in place, at the image's own size. Colors and fonts are those of `drawing`.

An array is uint8 [height, width, 3]. A box is ymin, xmin, ymax, xmax, and a keypoint is y, x.
"""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from estimators import files
from model_fns.object_detection import drawing

Color = str | tuple[int, ...]


def visualize_boxes_and_labels_on_image_array(
    image: np.ndarray,
    boxes: Any,
    classes: Any,
    scores: Any,
    category_index: Mapping[int, Mapping[str, Any]],
    instance_masks: Any = None,
    instance_boundaries: Any = None,
    keypoints: Any = None,
    use_normalized_coordinates: bool = False,
    max_boxes_to_draw: int | None = 20,
    min_score_thresh: float = 0.5,
    agnostic_mode: bool = False,
    line_thickness: int = 4,
    groundtruth_box_visualization_color: Color = "black",
    skip_scores: bool = False,
    skip_labels: bool = False,
    *,
    keypoint_scores: Any = None,
    keypoint_edges: Sequence[tuple[int, int]] | None = None,
    track_ids: Any = None,
    mask_alpha: float = 0.4,
    skip_boxes: bool = False,
    skip_track_ids: bool = False,
) -> np.ndarray:
    """Draws the first boxes that score above the threshold, and returns `image`.

    Boxes without `scores` are ground truth, which has one color and no captions. The arguments that the
    original later put among the others are keywords only.
    """

    def caption(row: int) -> str:
        parts = []
        if not (skip_labels or agnostic_mode):
            parts.append(str(category_index.get(int(classes[row]), {"name": "N/A"})["name"]))
        if not skip_scores:
            parts.append(f"{float(scores[row]):.0%}")
        if track_ids is not None and not skip_track_ids:
            parts.append(f"ID {track_ids[row]}")
        return ": ".join(parts)

    def color_of(row: int) -> Color:
        if scores is None:
            return groundtruth_box_visualization_color
        if agnostic_mode:
            return "darkorange"
        return drawing.color_of(int((classes if track_ids is None else track_ids)[row]))

    rows_by_box: dict[tuple[float, ...], list[int]] = {}  # One box may be found as several classes.
    for row, box in enumerate(np.asarray(boxes).tolist()):
        if len(rows_by_box) == (max_boxes_to_draw or None):
            break
        if scores is None or scores[row] > min_score_thresh:
            rows_by_box.setdefault(tuple(box), []).append(row)

    with _as_picture(image) as picture:
        for (ymin, xmin, ymax, xmax), rows in rows_by_box.items():
            row, color = rows[-1], color_of(rows[-1])
            if instance_masks is not None:
                _tint(picture, instance_masks[row], color, mask_alpha)
            if instance_boundaries is not None:
                _tint(picture, instance_boundaries[row], "red", 1.0)
            captions = [] if scores is None else list(map(caption, rows))
            thickness = 0 if skip_boxes else line_thickness
            draw_bounding_box_on_image(
                picture, ymin, xmin, ymax, xmax, color, thickness, captions, use_normalized_coordinates
            )
            if keypoints is not None:
                draw_keypoints_on_image(
                    picture,
                    keypoints[row],
                    color,
                    line_thickness / 2,
                    use_normalized_coordinates,
                    keypoint_scores=None if keypoint_scores is None else keypoint_scores[row],
                    min_score_thresh=min_score_thresh,
                    keypoint_edges=keypoint_edges,
                    keypoint_edge_color=color,
                    keypoint_edge_width=line_thickness // 2,
                )
    return image


def draw_bounding_box_on_image(
    image: Image.Image,
    ymin: float,
    xmin: float,
    ymax: float,
    xmax: float,
    color: Color = "red",
    thickness: int = 4,
    display_str_list: Sequence[str] = (),
    use_normalized_coordinates: bool = True,
) -> None:
    """Draws a box on a Pillow image, with captions above it. Where there is no room, they go inside it."""
    corners = np.sort(np.nan_to_num([[xmin, ymin], [xmax, ymax]]), axis=0)
    (left, top), (right, bottom) = (corners * (image.size if use_normalized_coordinates else 1)).tolist()
    if thickness > 0:
        half = int(thickness) // 2  # The line is centered on the box's edge.
        outline = (left - half, top - half, right + half, bottom + half)
        ImageDraw.Draw(image).rectangle(outline, outline=color, width=int(thickness))
    drawing.write_caption(image, [text for text in display_str_list if text], left, top, color)


def draw_bounding_boxes_on_image(
    image: Image.Image,
    boxes: np.ndarray,
    color: Color = "red",
    thickness: int = 4,
    display_str_list_list: Sequence[Sequence[str]] = (),
) -> None:
    """Draws normalized boxes on a Pillow image."""
    for row, (ymin, xmin, ymax, xmax) in enumerate(boxes):
        captions = display_str_list_list[row] if display_str_list_list else ()
        draw_bounding_box_on_image(image, ymin, xmin, ymax, xmax, color, thickness, captions)


def draw_keypoints_on_image(
    image: Image.Image,
    keypoints: Any,
    color: Color = "red",
    radius: float = 2,
    use_normalized_coordinates: bool = True,
    *,
    keypoint_scores: Any = None,
    min_score_thresh: float = 0.5,
    keypoint_edges: Sequence[tuple[int, int]] | None = None,
    keypoint_edge_color: Color = "green",
    keypoint_edge_width: int = 2,
) -> None:
    """Draws dots on a Pillow image, and lines between the pairs that `keypoint_edges` lists."""
    points = np.reshape(keypoints, (-1, 2))[:, ::-1] * (image.size if use_normalized_coordinates else 1)
    is_shown = np.isfinite(points).all(axis=1)
    if keypoint_scores is not None:
        is_shown &= np.greater(keypoint_scores, min_score_thresh)
    shown = {index: tuple(points[index].tolist()) for index in np.flatnonzero(is_shown).tolist()}
    pen = ImageDraw.Draw(image)
    for x, y in shown.values():
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), color)
    for start, end in () if keypoint_edges is None else keypoint_edges:
        if start in shown and end in shown:
            pen.line([shown[start], shown[end]], keypoint_edge_color, keypoint_edge_width)


def draw_bounding_box_on_image_array(image: np.ndarray, *args: Any, **kwargs: Any) -> None:
    with _as_picture(image) as picture:
        draw_bounding_box_on_image(picture, *args, **kwargs)


def draw_bounding_boxes_on_image_array(image: np.ndarray, *args: Any, **kwargs: Any) -> None:
    with _as_picture(image) as picture:
        draw_bounding_boxes_on_image(picture, *args, **kwargs)


def draw_keypoints_on_image_array(image: np.ndarray, *args: Any, **kwargs: Any) -> None:
    with _as_picture(image) as picture:
        draw_keypoints_on_image(picture, *args, **kwargs)


def draw_mask_on_image_array(
    image: np.ndarray, mask: np.ndarray, color: Color = "red", alpha: float = 0.4
) -> None:
    with _as_picture(image) as picture:
        _tint(picture, mask, color, alpha)


def encode_image_array_as_png_str(image: np.ndarray) -> bytes:
    return drawing.to_png(Image.fromarray(np.asarray(image, np.uint8)))


def save_image_array_as_png(image: np.ndarray, output_path: str) -> None:
    with files.gfile.GFile(os.fspath(output_path), "wb") as file:
        file.write(encode_image_array_as_png_str(image))


@contextlib.contextmanager
def _as_picture(array: np.ndarray) -> Iterator[Image.Image]:
    """Yields a Pillow image, and copies what was drawn on it back into the array."""
    picture = Image.fromarray(np.asarray(array, np.uint8)).convert("RGB")
    yield picture
    array[...] = picture


def _tint(picture: Image.Image, mask: Any, color: Color, alpha: float) -> None:
    mask = np.asarray(mask)
    if mask.shape != (picture.height, picture.width) or mask.dtype.kind == "f":
        raise ValueError(
            f"A mask must be uint8 of the image's size, {(picture.height, picture.width)}, but this one is "
            f"{mask.dtype} {mask.shape}. Pass a model's detection_masks through "
            "ops.reframe_box_masks_to_image_masks, and compare the result with 0.5."
        )
    picture.paste(color, mask=Image.fromarray((mask > 0) * np.uint8(255 * alpha)))
