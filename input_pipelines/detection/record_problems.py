"""What can be wrong with one detection record."""

import collections
import contextlib
import enum
import functools
import io
import math
import reprlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import tensorflow.compat.v1 as tf
from google.protobuf.message import DecodeError
from PIL import Image

from estimators.errors import did_you_mean
from input_pipelines.detection import mask_tensors
from input_pipelines.detection import record_keys as keys
from input_pipelines.detection.annotations.boxes import describe
from input_pipelines.images import decoding, image_files
from input_pipelines.tfrecord.records import cpu_session
from params.label_map import LabelMap

_TOLERATED_OVERSHOOT = 0.1  # The original stops at 1.1.
_PIXEL_VALUED_FROM = 2
_PER_BOX = {
    **dict.fromkeys((*keys.EDGES, keys.AREA, keys.WEIGHT), "float_list"),
    **dict.fromkeys((keys.CLASS_LABEL, keys.IS_CROWD, keys.DIFFICULT, keys.GROUP_OF), "int64_list"),
    keys.CLASS_TEXT: "bytes_list",
}
_PER_IMAGE = {
    **dict.fromkeys((keys.IMAGE, keys.SOURCE_ID, keys.FILENAME), "bytes_list"),
    **dict.fromkeys((keys.HEIGHT, keys.WIDTH), "int64_list"),
}


class Kind(enum.Enum):
    DAMAGED = "damaged or empty files"
    MALFORMED = "malformed records"
    UNREADABLE_IMAGE = "unreadable images"
    OTHER_SIZE = "images of another size than recorded"
    EXIF_ROTATED = "images with an EXIF orientation"
    INVERTED = "inverted boxes"
    EMPTY = "empty boxes"
    OUT_OF_RANGE = "boxes out of range"
    PIXEL_VALUED = "boxes in pixels"
    MASKS = "records whose masks do not fit"
    TOO_MANY_BOXES = "images with more than max_number_of_boxes"
    UNKNOWN_CLASS = "boxes of an unknown class"
    LABEL_OUT_OF_RANGE = "boxes with a label out of range"
    CONFLICTING_CLASS = "boxes whose text and label disagree"
    DUPLICATE_ID = "duplicate source ids"
    NUM_CLASSES = "label maps at odds with num_classes"
    NO_BOXES = "data sets without a usable box"


class Problem(NamedTuple):
    kind: Kind
    text: str  # About a record, it reads on from the record's place: "has an inverted box".
    is_error: bool = True  # Otherwise training can go on, if perhaps not as the user means it to.


class Inspection(NamedTuple):
    problems: list[Problem]
    source_id: str = ""
    file_name: str = ""
    class_ids: Sequence[int] = ()  # Of the boxes whose class is known.


class Inspector:
    """Inspects records, from any number of threads. Images go through the decoder that training uses."""

    def __init__(
        self, labels: LabelMap | None, num_classes: int | None, mask_type: str | None = None
    ) -> None:
        self._labels, self._num_classes, self._mask_type = labels, num_classes, mask_type
        self._hint = functools.lru_cache(1024)(
            lambda text: did_you_mean(text, labels.ids_by_text) if labels else ""
        )
        with tf.Graph().as_default(), tf.device("/cpu:0"):
            self._encoded = tf.placeholder(tf.string, [])
            problem, image = decoding.decode_rgb(self._encoded)
            self._decoded = problem, tf.shape(image)
            self._session = cpu_session()

    def close(self) -> None:
        self._session.close()

    def inspect(self, record: bytes, with_image: bool = True) -> Inspection:
        try:
            features = tf.train.Example.FromString(record).features.feature
            values = _values(features)
        except DecodeError:
            return Inspection([Problem(Kind.MALFORMED, "is not a tf.Example")])
        except ValueError as error:
            return Inspection([Problem(Kind.MALFORMED, str(error))])
        problems = list(self._image_problems(values)) if with_image else []
        if self._mask_type and (mask_problem := _mask_problem(features[keys.MASK], values, self._mask_type)):
            problems.append(mask_problem)
        class_ids = []
        for index, edges in enumerate(zip(*(values[key] for key in keys.EDGES), strict=True)):
            text, label = (
                values[key][index] if values[key] else None for key in (keys.CLASS_TEXT, keys.CLASS_LABEL)
            )
            class_id, class_problem = self._class(None if text is None else _text([text]), label)
            problems += filter(None, (_box_problem(edges), class_problem))
            class_ids += [class_id] if class_id else []
        return Inspection(problems, _text(values[keys.SOURCE_ID]), _text(values[keys.FILENAME]), class_ids)

    def _image_problems(self, values: dict[str, Any]) -> Iterator[Problem]:
        encoded = b"".join(values[keys.IMAGE])
        try:
            problem, (height, width, _) = self._session.run(self._decoded, {self._encoded: encoded})
        except tf.errors.OpError:
            problem = b"has an image that is damaged, or is not JPEG, PNG, BMP or GIF"
        if problem:
            yield Problem(Kind.UNREADABLE_IMAGE, problem.decode())
            return
        recorded = [*values[keys.WIDTH], *values[keys.HEIGHT]]
        if len(recorded) == 2 and recorded != [width, height]:
            text = f"says {recorded[0]} x {recorded[1]} pixels, but its image has {width} x {height}"
            yield Problem(Kind.OTHER_SIZE, f"{text}, so its boxes may be misplaced", is_error=False)
        if (orientation := _orientation(encoded)) != 1:
            text = f"has the EXIF orientation {orientation}, which viewers apply and training does not"
            yield Problem(Kind.EXIF_ROTATED, f"{text}, so its boxes may be misplaced", is_error=False)

    def _class(self, text: str | None, label: int | None) -> tuple[int | None, Problem | None]:
        """Returns the id that training would give a box. Its text counts if there is a map to look in."""
        labels, problem = self._labels, None
        if labels and text is not None:
            if text not in labels.ids_by_text:
                said = f"has the class {reprlib.repr(text)}, which {labels.path} lacks, so the box is dropped"
                return None, Problem(
                    Kind.UNKNOWN_CLASS, f"{said}.{self._hint(text)}".rstrip("."), is_error=False
                )
            if label not in (None, labels.ids_by_text[text]):
                said = f"has the label {label} for {text!r}; the map's {labels.ids_by_text[text]} is used"
                problem = Problem(Kind.CONFLICTING_CLASS, said, is_error=False)
            return labels.ids_by_text[text], problem
        if label is None:
            return None, Problem(Kind.UNKNOWN_CLASS, "has a box without a label, and no label map for a text")
        if not 1 <= label <= (self._num_classes or math.inf):
            allowed = f"from 1 to num_classes, {self._num_classes}" if self._num_classes else "from 1"
            said = f"has the label {label}, but classes count {allowed}"
            return None, Problem(Kind.LABEL_OUT_OF_RANGE, said)
        if labels and label not in labels.categories:
            said = f"has the label {label}, which {labels.path} lacks, so the box is never scored"
            problem = Problem(Kind.UNKNOWN_CLASS, said, is_error=False)
        return label, problem


def _values(features: Any) -> dict[str, Any]:
    """Returns each feature's list, once the types and lengths are known to be right."""
    values: dict[str, Any] = collections.defaultdict(tuple)
    for key, wanted in (_PER_IMAGE | _PER_BOX).items():
        if key in features and (kind := features[key].WhichOneof("kind")):
            if kind != wanted:
                raise ValueError(f"has {key} as {kind}, where {wanted} is needed")
            values[key] = getattr(features[key], kind).value
            if key in _PER_IMAGE and len(values[key]) > 1:
                raise ValueError(f"has {len(values[key])} values of {key}, where one is needed")
    count = len(values[keys.EDGES[0]])
    for key in _PER_BOX:
        if len(values[key]) != count and (values[key] or key in keys.EDGES):
            raise ValueError(f"has {count} values of {keys.EDGES[0]}, but {len(values[key])} of {key}")
    if count and not (values[keys.CLASS_TEXT] or values[keys.CLASS_LABEL]):
        raise ValueError(f"has boxes, but neither {keys.CLASS_TEXT} nor {keys.CLASS_LABEL}")
    return values


def _box_problem(edges: Sequence[float]) -> Problem | None:
    ymin, xmin, ymax, xmax = edges
    if any(map(math.isnan, edges)):
        return Problem(Kind.OUT_OF_RANGE, "has a box with an edge of NaN, which is dropped", is_error=False)
    if _PIXEL_VALUED_FROM <= max(edges) < math.inf:
        text = f"has a box {describe(edges)}, which looks like pixels; divide by the width and the height"
        return Problem(Kind.PIXEL_VALUED, text)
    if ymax < ymin or xmax < xmin:
        return Problem(Kind.INVERTED, f"has an inverted box, {describe(edges)}")
    if (overshoot := max(-min(edges), max(edges) - 1)) > 0:
        text = f"has a box {describe(edges)}, which is not within 0 to 1"
        return Problem(Kind.OUT_OF_RANGE, text, is_error=overshoot > _TOLERATED_OVERSHOOT)
    if ymax == ymin or xmax == xmin:
        return Problem(Kind.EMPTY, f"has an empty box, {describe(edges)}", is_error=False)
    return None


def _mask_problem(masks: Any, values: dict[str, Any], mask_type: str) -> Problem | None:
    pngs, numbers, boxes = masks.bytes_list.value, masks.float_list.value, len(values[keys.EDGES[0]])
    size = (*values[keys.WIDTH], *values[keys.HEIGHT])
    if boxes and not (pngs or numbers):
        advice = "which load_instance_masks needs; make the records with --include_masks"
        return Problem(Kind.MASKS, f"has no {keys.MASK}, {advice}")
    if numbers if mask_type == mask_tensors.PNG else pngs:
        stored = mask_tensors.PNG if pngs else "NUMERICAL_MASKS"
        return Problem(Kind.MASKS, f"has another type of masks than {mask_type}; set mask_type: {stored}")
    if numbers and len(numbers) != boxes * math.prod(size):
        return Problem(
            Kind.MASKS, f"has {len(numbers)} mask values, not {boxes} x {keys.HEIGHT} x {keys.WIDTH}"
        )
    if pngs and len(pngs) != boxes:
        return Problem(Kind.MASKS, f"has {boxes} box(es), but {len(pngs)} mask(s)")
    try:
        sizes = {Image.open(io.BytesIO(png), formats=["PNG", "JPEG", "BMP", "GIF"]).size for png in pngs}
    except (OSError, ValueError, Image.DecompressionBombError):
        return Problem(Kind.MASKS, "has a mask that is not a PNG image")
    if len(sizes) > 1:
        return Problem(Kind.MASKS, "has masks of different sizes")
    if sizes and len(size) == 2 and size not in sizes:
        text = "has masks of {} x {} pixels for an image of {} x {}".format(*sizes.pop(), *size)
        return Problem(Kind.MASKS, f"{text}, so they are stretched to fit", is_error=False)
    return None


def _orientation(encoded: bytes) -> int:
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        return image_files.exif_orientation(Image.open(io.BytesIO(encoded), formats=["JPEG"]))
    return 1


def _text(values: Sequence[bytes]) -> str:
    return b"".join(values).decode(errors="replace")
