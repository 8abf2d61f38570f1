"""From a score for each anchor and class, to each image's best detections."""

import tensorflow.compat.v1 as tf

from model_fns.object_detection import boxes
from model_fns.object_detection.shapes import shape_of
from params.detection.model import Nms, PostProcessing

_SCORE_CONVERTERS = {"IDENTITY": tf.identity, "SIGMOID": tf.sigmoid, "SOFTMAX": tf.nn.softmax}
_NO_SCORE = float("-inf")
_CLASSES_AT_ONCE = 32


def scores_of(logits: tf.Tensor, config: PostProcessing) -> tf.Tensor:
    # A division that does nothing would be a float op in the middle of an 8-bit model.
    scaled = logits if config.logit_scale == 1 else logits / config.logit_scale
    return _SCORE_CONVERTERS[config.score_converter](scaled)


def detections(
    raw_boxes: tf.Tensor,
    logits: tf.Tensor,
    window: tf.Tensor,
    config: PostProcessing,
    is_valid: tf.Tensor | None = None,
) -> dict[str, tf.Tensor]:
    """Returns float32 tensors under the export's keys, best first and zero-padded. Classes count from 0.

    Args:
        raw_boxes: [batch, anchors, 4], or [batch, anchors, classes, 4] if each class has its own box.
        logits: [batch, anchors, 1 + classes].
        window: [batch, 1, 4]: each image's height and width before padding, twice, in the boxes' unit.
        config: How to score and to suppress.
        is_valid: [batch, anchors], false for padding. By default there is none.
    """
    nms = config.batch_non_max_suppression
    raw_scores = scores_of(logits, config)
    scores = raw_scores[:, :, 1:]
    if is_valid is not None:
        scores = tf.where_v2(is_valid[..., None], scores, _NO_SCORE)
    anchor_index, survivors, scores = _suppressed(raw_boxes, scores, nms)

    # Clipping comes after NMS, and may leave a box empty.
    clipped = tf.minimum(tf.nn.relu(survivors), window)
    scores = tf.where_v2(boxes.area(clipped) > 0, scores, _NO_SCORE)
    if nms.change_coordinate_frame:
        clipped /= window
    scores, best = tf.math.top_k(scores, min(nms.max_total_detections, shape_of(scores)[1]))
    is_real = scores > _NO_SCORE

    def padded(values: tf.Tensor) -> tf.Tensor:
        has_columns = values.shape.rank == 3
        values = tf.where_v2(is_real[..., None] if has_columns else is_real, values, 0.0)
        missing = nms.max_total_detections - shape_of(values)[1]
        return tf.pad(values, [[0, 0], [0, missing], *[[0, 0]] * has_columns])

    best_anchors = tf.gather(anchor_index, best, batch_dims=1)
    return {
        "detection_boxes": padded(tf.gather(clipped, best, batch_dims=1)),
        "detection_scores": padded(scores),
        "detection_classes": padded(tf.cast(best // nms.max_detections_per_class, tf.float32)),
        "num_detections": tf.reduce_sum(tf.cast(is_real, tf.float32), axis=1),
        "detection_multiclass_scores": padded(tf.gather(raw_scores, best_anchors, batch_dims=1)),
        "raw_detection_boxes": raw_boxes,
        "raw_detection_scores": raw_scores,
    }


def _suppressed(raw_boxes: tf.Tensor, scores: tf.Tensor, config: Nms) -> tuple[tf.Tensor, ...]:
    """Runs NMS for each class. Returns the survivors' anchors, boxes and scores, `limit` for each class.

    One loop over images and classes keeps the graph's size apart from the number of classes.
    """
    batch, anchors, classes = shape_of(scores)
    limit = config.max_detections_per_class
    settings = {
        "max_output_size": limit,
        "iou_threshold": config.iou_threshold,
        "score_threshold": config.score_threshold,
        "pad_to_max_output_size": True,
    }

    box_sets, set_of_row = raw_boxes, tf.range(batch * classes) // classes
    if is_per_class := raw_boxes.shape.rank == 4:
        box_sets = tf.reshape(tf.transpose(raw_boxes, [0, 2, 1, 3]), [batch * classes, anchors, 4])
        set_of_row = tf.range(batch * classes)

    def suppress(row: tuple[tf.Tensor, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        box_set, class_scores = row
        candidates = {"boxes": tf.gather(box_sets, box_set), "scores": class_scores}
        if config.soft_nms_sigma:
            kept, kept_scores, count = tf.raw_ops.NonMaxSuppressionV5(
                **candidates, **settings, soft_nms_sigma=config.soft_nms_sigma
            )
        else:  # Unlike V5, it has a TPU kernel.
            kept, count = tf.raw_ops.NonMaxSuppressionV4(**candidates, **settings)
            kept_scores = tf.gather(class_scores, kept)
        return kept, tf.where_v2(tf.range(limit) < count, kept_scores, _NO_SCORE)

    rows = tf.reshape(tf.transpose(scores, [0, 2, 1]), [batch * classes, anchors])
    kept, kept_scores = tf.map_fn(
        suppress,
        (set_of_row, rows),
        fn_output_signature=(tf.int32, tf.float32),
        parallel_iterations=_CLASSES_AT_ONCE,
    )
    anchor_index = tf.reshape(kept, [batch, classes * limit])
    survivors = tf.gather(box_sets, kept if is_per_class else anchor_index, batch_dims=1)
    return (
        anchor_index,
        tf.reshape(survivors, [batch, classes * limit, 4]),
        tf.reshape(kept_scores, [batch, classes * limit]),
    )
