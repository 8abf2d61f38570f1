"""A detector's `eval_metric_ops`: COCO, Pascal and Open Images metrics, and pictures for TensorBoard.

    ops = metrics.eval_metric_ops(
        metrics.Images(ids=features["hash"], sizes=features["original_image_spatial_shape"]),
        metrics.Detections(boxes, classes + 1, scores, num_detections),
        metrics.Groundtruth(true_boxes, true_classes, num_boxes, is_crowd, is_difficult),
        label_map.categories,
        metrics.Options.from_eval_config(eval_config),
    )

All boxes are ymin, xmin, ymax, xmax, from 0 to 1 across the image itself, without any padding. All classes
are the label map's ids, so they count from 1; boxes of other classes are left out of the scores.
"""

import collections
import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, get_args

import numpy as np
import tensorflow.compat.v1 as tf
from PIL import Image
from pycocotools import mask as coco_mask

from estimators.console import log
from estimators.errors import UsageError, did_you_mean
from model_fns.object_detection import coco_metrics, drawing, instance_masks, pascal_metrics
from model_fns.object_detection.scored_images import ScoredImage
from params.detection.data import MetricsSet

COCO, COCO_MASKS = "coco_detection_metrics", "coco_mask_metrics"
PASCAL = "pascal_voc_detection_metrics"
WEIGHTED_PASCAL = "weighted_pascal_voc_detection_metrics"
METRICS_SETS = get_args(MetricsSet)

_PICTURE_PREFIX = "Detections_Left_Groundtruth_Right"
_MAX_PICTURE_SIDE = 1024  # Every evaluation adds its pictures to the event file.


class Images(NamedTuple):
    ids: tf.Tensor  # [B], integers or strings. Of two images with one id, only the first is scored.
    sizes: tf.Tensor  # [B, 2]: the original height and width, in which COCO measures small, medium and large.
    pixels: tf.Tensor | None = None  # uint8 [B, H, W, 3], at any scale. Without them there are no pictures.
    true_shapes: tf.Tensor | None = None  # [B, 2 or 3]: the height and width in `pixels` that is not padding.
    is_real: tf.Tensor | None = None  # bool [B]: false for an image that only fills up the batch.


class Detections(NamedTuple):
    boxes: tf.Tensor  # [B, D, 4]
    classes: tf.Tensor  # [B, D], of any numeric type
    scores: tf.Tensor  # [B, D]
    counts: tf.Tensor  # [B]: how many of the D are not padding
    masks: tf.Tensor | None = None  # [B, D, height, width]: probabilities, each within its box.


class Groundtruth(NamedTuple):
    boxes: tf.Tensor  # [B, N, 4]
    classes: tf.Tensor  # [B, N], of any numeric type
    counts: tf.Tensor  # [B]: how many of the N are not padding
    is_crowd: tf.Tensor | None = None  # [B, N]. For COCO, finding or missing such a box makes no difference.
    is_difficult: tf.Tensor | None = None  # [B, N]. The same, for Pascal.
    is_group_of: tf.Tensor | None = None  # [B, N]. For Open Images: a box around several objects.
    image_classes: tf.Tensor | None = None  # [B, C]: 1 for each class, from id 1, that annotators looked for.
    masks: tf.Tensor | None = None  # [B, M, H, W], padded as `Images.true_shapes` says. M may be below N.


@dataclasses.dataclass(frozen=True)
class Options:
    """The fields of `eval_config` that bear on the metrics, with its names and defaults."""

    metrics_set: Sequence[str] = ()  # Of METRICS_SETS. Empty means COCO.
    include_metrics_per_category: bool = False
    all_metrics_per_category: bool = False
    num_visualizations: int = 10
    max_num_boxes_to_visualize: int = 20
    min_score_threshold: float = 0.5  # Only for the pictures, like the next two.
    skip_scores: bool = False
    skip_labels: bool = False
    image_classes_field_map_empty_to_ones: bool = True  # An image without image-level labels has them all.

    def __post_init__(self) -> None:
        object.__setattr__(self, "metrics_set", tuple(dict.fromkeys(self.metrics_set)) or (COCO,))
        for name in self.metrics_set:
            if name not in METRICS_SETS:
                raise UsageError(
                    f"eval_config.metrics_set is {name!r}; it must be one of {', '.join(METRICS_SETS)}."
                    f"{did_you_mean(name, METRICS_SETS, cutoff=0.9)}"
                )

    @property
    def mask_metrics(self) -> list[str]:
        rules = pascal_metrics.RULES
        return [
            name
            for name in self.metrics_set
            if name == COCO_MASKS or (name in rules and rules[name].of_masks)
        ]

    @classmethod
    def from_eval_config(cls, eval_config: Any) -> "Options":
        """Reads the options from a message, or any object, with some or all of these fields."""
        names = [field.name for field in dataclasses.fields(cls) if hasattr(eval_config, field.name)]
        return cls(**{name: getattr(eval_config, name) for name in names})


def eval_metric_ops(
    images: Images,
    detections: Detections,
    groundtruth: Groundtruth,
    categories: Mapping[int, str],
    options: Options | None = None,
) -> dict[str, tuple[tf.Tensor, tf.Operation]]:
    """Returns (value, update op) by the original's metric names. `categories` maps ids to shown names.

    The boxes are gathered in this process, and scored when the values are read. An evaluation starts afresh
    after that, and whenever the local variables are initialised.
    """
    options = options or Options()
    if options.mask_metrics and (detections.masks is None or groundtruth.masks is None):
        raise UsageError(
            f"eval_config.metrics_set has {options.mask_metrics[0]}, which needs a model that predicts "
            "masks, and load_instance_masks: true in eval_input_reader."
        )
    tally = _Tally(_with_distinct_names(categories), options, images.pixels is not None)
    batch = (images, detections, groundtruth)
    tensors = tf.nest.flatten(batch)

    def add(batches_seen: int, *arrays: np.ndarray) -> None:
        given = iter(arrays)
        values = [None if tensor is None else next(given) for tensor in tensors]
        tally.add(batches_seen == 1, *tf.nest.pack_sequence_as(batch, values))

    with tf.name_scope("detection_metrics"), tf.device("/cpu:0"):
        batches_seen = tf.Variable(
            0,
            trainable=False,
            collections=[tf.GraphKeys.LOCAL_VARIABLES, tf.GraphKeys.METRIC_VARIABLES],
            name="batches_seen",
            use_resource=True,
        )
        inputs = [tensor for tensor in tensors if tensor is not None]
        update = tf.py_func(add, [batches_seen.assign_add(1), *inputs], [], name="update")
        types = [tf.float32] * len(tally.score_names) + [tf.string] * len(tally.picture_names)
        values = tf.py_func(tally.results, [batches_seen.read_value()], types, name="results")
    for value in values:
        value.set_shape([])
    names = tally.score_names + tally.picture_names
    return {name: (value, update) for name, value in zip(names, values, strict=True)}


def _with_distinct_names(categories: Mapping[int, str]) -> dict[int, str]:
    uses = collections.Counter(categories.values())
    return {id_: name if uses[name] == 1 else f"{name} ({id_})" for id_, name in categories.items()}


class _Tally:
    """What an evaluation has seen so far: every image's boxes, and the first few pictures."""

    def __init__(self, categories: Mapping[int, str], options: Options, has_pixels: bool) -> None:
        coco = functools.partial(
            coco_metrics.compute,
            per_category=options.include_metrics_per_category,
            all_per_category=options.all_metrics_per_category,
        )
        self._scorers = [
            functools.partial(pascal_metrics.compute, rules=pascal_metrics.RULES[name])
            if name in pascal_metrics.RULES
            else functools.partial(coco, of_masks=name == COCO_MASKS)
            for name in options.metrics_set
        ]
        self._options = options
        self._categories = categories
        self._style = drawing.Style(
            categories,
            options.min_score_threshold,
            options.max_num_boxes_to_visualize,
            options.skip_scores,
            options.skip_labels,
        )
        self.score_names = list(self._scores([]))
        self.picture_names = [
            f"{_PICTURE_PREFIX}/{i}" for i in range(options.num_visualizations * has_pixels)
        ]
        self._start()

    def _start(self) -> None:
        self._images: dict[Any, ScoredImage] = {}
        self._pictures: list[bytes] = []
        self._repeats = 0
        self._results: list[Any] | None = None

    def add(self, is_first: bool, images: Images, detections: Detections, truth: Groundtruth) -> None:
        """Adds a batch. The tuples hold NumPy arrays here."""
        if is_first or self._results is not None:
            self._start()
        for row, image_id in enumerate(images.ids.tolist()):
            if images.is_real is not None and not images.is_real[row]:
                continue
            if image_id in self._images:
                self._repeats += 1
                continue
            scored = self._images[image_id] = _unpadded(row, images, detections, truth, self._options)
            if len(self._pictures) < len(self.picture_names):
                self._pictures.append(self._picture(row, images, scored, detections.masks, truth.masks))

    def results(self, batches_seen: int) -> list[Any]:
        if not batches_seen:
            self._start()
        if self._results is None:
            if self._repeats:
                log.warning(
                    "%d of %d images were not scored, because an earlier one had the same image/source_id. "
                    "tf1-estimators check_data lists them.",
                    self._repeats,
                    self._repeats + len(self._images),
                )
            # In the order of their ids, so that shuffling the input cannot change how ties are ranked.
            scores = self._scores([self._images[image_id] for image_id in sorted(self._images)])
            pictures = self._pictures + [b""] * (len(self.picture_names) - len(self._pictures))
            self._results = [*map(np.float32, scores.values()), *(np.array(png, object) for png in pictures)]
            self._images = {}
        return self._results

    def _scores(self, images: Sequence[ScoredImage]) -> dict[str, float]:
        return {
            name: value
            for scorer in self._scorers
            for name, value in scorer(images, self._categories).items()
        }

    def _picture(
        self, row: int, images: Images, scored: ScoredImage, found_masks: Any, true_masks: Any
    ) -> bytes:
        """Returns a serialized Summary, which Estimator passes on to TensorBoard."""
        pixels = _without_padding(np.asarray(images.pixels)[row], row, images)
        height, width = images.sizes[row].tolist()
        scale = min(_MAX_PICTURE_SIDE / max(height, width), 1)
        image = Image.fromarray(pixels.astype(np.uint8))
        image = image.resize((max(round(scale * width), 1), max(round(scale * height), 1)))
        size = np.tile([height, width], 2)
        found = (scored.detection_boxes / size, scored.detection_classes, scored.detection_scores)
        true = (scored.truth_boxes / size, scored.truth_classes, None)
        if true_masks is not None:
            true_masks = np.array([_without_padding(mask, row, images) for mask in true_masks[row]])
        picture = drawing.side_by_side(
            drawing.draw(image, *found, self._style, None if found_masks is None else found_masks[row]),
            drawing.draw(image, *true, self._style, true_masks, masks_fill_image=True),
        )
        png = tf.Summary.Image(
            height=picture.height,
            width=picture.width,
            colorspace=3,
            encoded_image_string=drawing.to_png(picture),
        )
        tag = self.picture_names[len(self._pictures)]
        return tf.Summary(value=[tf.Summary.Value(tag=tag, image=png)]).SerializeToString()


def _unpadded(
    row: int, images: Images, detections: Detections, truth: Groundtruth, options: Options
) -> ScoredImage:
    """Returns a copy of one image's values, because TensorFlow may reuse the memory of a py_func's inputs."""
    found, true = (row, slice(int(detections.counts[row]))), (row, slice(int(truth.counts[row])))
    height, width = images.sizes[row].tolist()
    size = np.array([height, width] * 2, np.float32)
    is_crowd, is_difficult, is_group_of = (
        (np.zeros(truth.classes.shape) if flags is None else flags)[true].astype(bool)
        for flags in (truth.is_crowd, truth.is_difficult, truth.is_group_of)
    )
    verified = np.flatnonzero(() if truth.image_classes is None else truth.image_classes[row]) + 1
    scored = ScoredImage(
        detection_boxes=detections.boxes[found].astype(np.float32) * size,
        detection_classes=detections.classes[found].astype(np.int64),
        detection_scores=detections.scores[found].astype(np.float32),
        truth_boxes=truth.boxes[true].astype(np.float32) * size,
        truth_classes=truth.classes[true].astype(np.int64),
        is_crowd=is_crowd,
        is_difficult=is_difficult,
        is_group_of=is_group_of,
        verified_classes=None
        if options.image_classes_field_map_empty_to_ones and not len(verified)
        else verified,
    )
    if not options.mask_metrics or detections.masks is None or truth.masks is None:
        return scored
    found_masks = (
        instance_masks.pasted(mask, box, height, width)
        for mask, box in zip(detections.masks[found], detections.boxes[found], strict=True)
    )
    true_masks = (
        instance_masks.stretched(_without_padding(mask, row, images), height, width)
        for mask in truth.masks[true]
    )
    return scored._replace(detection_masks=_run_lengths(found_masks), truth_masks=_run_lengths(true_masks))


def _without_padding(pixels: np.ndarray, row: int, images: Images) -> np.ndarray:
    if images.true_shapes is None:
        return pixels
    return pixels[: images.true_shapes[row, 0], : images.true_shapes[row, 1]]


def _run_lengths(masks: Iterable[np.ndarray]) -> list[dict[str, Any]]:
    """Encodes masks one by one, so that an evaluation never holds their pixels."""
    return [coco_mask.encode(np.asfortranarray(mask > 0, np.uint8)) for mask in masks]
