"""The original's numbers on TensorFlow 1.15.5, for two-stage models with weights made by a formula."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from model_fns.object_detection import model_lib
from model_fns.object_detection.rcnn import first_stage
from model_fns.object_detection.rcnn.targets import Targets
from params.detection import pipeline
from tests.detection import samples, tiny, tiny_rcnn
from tests.detection.test_golden import load, weights

QUICK = "mask_rcnn_inception_v2_coco"
WITH_TRAINING = [
    QUICK,
    "faster_rcnn_inception_v2_coco_losses",
    "faster_rcnn_resnet50_coco_losses",
    "rfcn_resnet101_coco",
]
NAMES = [
    *WITH_TRAINING,
    "faster_rcnn_inception_v2_coco",
    "faster_rcnn_resnet50_coco",
    "faster_rcnn_resnet101_atrous_coco",
    "faster_rcnn_inception_resnet_v2_atrous_coco",
    "faster_rcnn_nas_coco",
    "mask_rcnn_resnet50_atrous_coco",
]
SECOND_STAGE = ("refined_box_encodings", "class_predictions_with_background")


def triangle(box, height, width):
    top, left, bottom, right = (int(v * n) for v, n in zip(box, [height, width] * 2, strict=True))
    y, x = np.mgrid[:height, :width]
    return (x >= left) & (y < bottom) & ((y - top) * (right - left) >= (x - left) * (bottom - top))


def provide(detector, golden, truths, images):
    """Resizes the groundtruth as the input pipeline does."""
    size, padded = golden["true_image_shapes"][0][:2], images.shape.as_list()[1:3]
    masks = None
    if "mask_sums" in truths[0]:
        masks = [np.uint8([triangle(b, *golden["image"]["shape"][1:3]) for b in t["boxes"]]) for t in truths]
        assert [m.sum((1, 2)).tolist() for m in masks] == [truth["mask_sums"] for truth in truths]
        masks = [tf.image.resize_nearest_neighbor(m[..., None], size)[..., 0] for m in masks]
    detector.provide_groundtruth(
        [np.float32(truth["boxes"]) * np.tile(np.float32(size) / np.float32(padded), 2) for truth in truths],
        [np.eye(detector.num_classes)[np.array(truth["classes"]) - 1] for truth in truths],
        groundtruth_masks_list=masks,
    )


def losses_of(detector, predictions, true_shapes):
    losses = detector.loss(predictions, true_shapes)
    if terms := detector.regularization_losses():
        losses["Loss/regularization_loss"] = tf.add_n(terms)
    return {**losses, "Loss/total_loss": tf.add_n(list(losses.values()))}


def matched_boxes(detector, predictions):
    truth, proposals = detector._truth(predictions), predictions["proposal_boxes"]
    is_valid = tf.sequence_mask(predictions["num_proposals"], proposals.shape[1])
    matches = {
        "matched_anchors_per_box": first_stage.targets(predictions, truth).match,
        "matched_proposals_per_box": Targets.of_proposals(truth, proposals, is_valid).match,
    }
    return {key: tf.where_v2(match.is_positive, match.box_index, -1) for key, match in matches.items()}


def assert_matches_and_losses(result, expected):
    for key, images in result["matches"].items():
        for matched, counts in zip(images, expected[key], strict=True):
            assert np.bincount(matched[matched >= 0], minlength=len(counts)).tolist() == counts, key
    assert result["losses"] == pytest.approx(expected["losses"], rel=1e-4)


def build(golden, pixels, is_training):
    configs = pipeline.get_configs_from_pipeline_file(
        samples.folder() / golden["config"], golden["config_override"]
    )
    return predict(configs, golden, pixels, is_training)


def predict(configs, golden, pixels, is_training):
    detector = model_lib.build_detector(configs["model"], is_training)
    images, true_shapes = detector.preprocess(tf.placeholder_with_default(np.float32(pixels), pixels.shape))
    if "groundtruth" in golden:
        provide(detector, golden, golden["groundtruth"], images)
    return detector, detector.predict(images, true_shapes), true_shapes


def run(golden, fetches):
    variables = {variable.op.name: variable for variable in tf.global_variables()}
    assert {name: variable.shape.as_list() for name, variable in variables.items()} == golden["variables"]
    with tf.Session() as session:
        starts = {variables[name].initializer.inputs[1]: value for name, value in weights(golden).items()}
        session.run(tf.global_variables_initializer(), starts)
        return session.run(fetches)


def one_image(predictions, index):
    def rows(tensor):
        return tf.split(tensor, 2)[index]

    shared = {key: predictions[key] for key in ("anchors", "is_anchor_used")}
    return tf.nest.map_structure(rows, {k: v for k, v in predictions.items() if k not in shared}) | shared


def assert_tensors(result, golden):
    for key, expected in golden["tensors"].items():
        tensor = result[key].astype(np.float64)
        assert list(tensor.shape) == expected["shape"], key
        errors = np.abs(tensor.ravel()[:: expected["stride"]] - expected["values"]) / expected["std"]
        if key in SECOND_STAGE and "losses" not in golden:
            # Rounding decides whether a crop at the map's edge reads zeros, in one or two of the rows.
            rows = np.arange(tensor.size)[:: expected["stride"]] // tensor[0].size
            assert len(set(rows[errors > 1e-3])) <= 2, key
        else:
            assert errors.max() <= 1e-3, key
        assert [tensor.mean(), tensor.std()] == pytest.approx(
            [expected["mean"], expected["std"]], abs=1e-3 * expected["std"]
        ), key


def matching_detections(found, expected):
    """Counts the expected detections that are among the best 12, at the usual tolerances."""
    same_class = found["detection_classes"][:12, None] + 1 == expected["classes"]
    same_score = np.abs(found["detection_scores"][:12, None] - expected["scores"]) <= 2e-5
    same_box = np.abs(found["detection_boxes"][:12, None] - expected["boxes"]).max(axis=2) <= 1e-4
    return np.any(same_class & same_score & same_box, axis=0).sum()


@pytest.mark.parametrize(
    "name", [n if n == QUICK else pytest.param(n, marks=pytest.mark.slow) for n in NAMES]
)
def test_variables_anchors_outputs_losses_and_detections(name):
    golden, pixels = load(name)
    with tf.Graph().as_default():
        detector, predictions, true_shapes = build(golden, pixels, is_training=False)
        fetches = {
            **predictions,
            "true_shapes": true_shapes,
            "found": detector.postprocess(predictions, true_shapes),
        }
        if "losses" in golden:
            fetches |= {"losses": losses_of(detector, predictions, true_shapes), "losses_per_image": []}
            fetches["matches"] = matched_boxes(detector, predictions)
            for index, truth in enumerate(golden["groundtruth"]):
                provide(detector, golden, [truth], predictions["preprocessed_inputs"])
                fetches["losses_per_image"].append(
                    losses_of(detector, one_image(predictions, index), true_shapes[:1])
                )
        result = run(golden, fetches)

    assert result["true_shapes"].tolist() == golden["true_image_shapes"]
    assert [list(feature_map.shape) for feature_map in result["feature_maps"]] == golden["feature_map_shapes"]
    anchors, expected = result["anchors"], golden["anchors"]
    assert len(anchors) == expected["count"]
    np.testing.assert_allclose(anchors[expected["indices"]], expected["boxes"], atol=1e-3, rtol=0)
    np.testing.assert_allclose(anchors.mean(0, np.float64), expected["column_means"], atol=1e-3, rtol=0)
    assert result["num_proposals"].tolist() == golden["num_proposals"]
    inputs = {
        "preprocessed_images": result["preprocessed_inputs"],
        "feature_map_0": result["feature_maps"][0],
    }
    assert_tensors(result | result["found"] | inputs, golden)
    if "losses" in golden:
        assert_matches_and_losses(result, golden)
        for losses, expected in zip(result["losses_per_image"], golden["losses_per_image"], strict=True):
            assert losses == pytest.approx(expected, rel=1e-4)

    for index, expected in enumerate(golden["detections"]):
        found = {key: value[index] for key, value in result["found"].items()}
        assert found["num_detections"] == expected["num_detections"]
        if "losses" not in golden:
            # For the same reason as in `assert_tensors`, one or two detections may have changed.
            assert matching_detections(found, expected) >= 8
            continue
        assert (found["detection_classes"][:10] + 1).tolist() == expected["classes"]
        np.testing.assert_allclose(found["detection_scores"][:10], expected["scores"], atol=2e-5, rtol=0)
        np.testing.assert_allclose(found["detection_boxes"][:10], expected["boxes"], atol=1e-4, rtol=0)
        if "mask_means" in expected:
            means = found["detection_masks"][:10].mean((1, 2))
            np.testing.assert_allclose(means, expected["mask_means"], atol=1e-4, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_TRAINING)
def test_training_losses_and_gradients(name):
    golden, pixels = load(name)
    expected = golden["training"]
    with tf.Graph().as_default():
        detector, predictions, true_shapes = build(golden, pixels, is_training=True)
        losses, variables = losses_of(detector, predictions, true_shapes), tf.trainable_variables()
        pairs = zip(variables, tf.gradients(losses["Loss/total_loss"], variables), strict=True)
        gradients = {variable.op.name: gradient for variable, gradient in pairs if gradient is not None}
        fetches = {key: predictions[key] for key in ("is_anchor_used", "num_proposals")}
        fetches |= {"losses": losses, "matches": matched_boxes(detector, predictions), "gradients": gradients}
        result = run(golden, fetches)

    assert (len(variables), len(gradients)) == (
        expected["trainable_variables"],
        expected["variables_with_gradient"],
    )
    assert result["is_anchor_used"].sum() == expected["anchor_count"]
    assert result["num_proposals"].tolist() == expected["num_proposals"]
    assert_matches_and_losses(result, expected)
    squares = {
        name: np.sum(np.square(gradient, dtype=np.float64)) for name, gradient in result["gradients"].items()
    }
    norms = {
        scope: np.sqrt(sum(square for name, square in squares.items() if name.startswith(f"{scope}/")))
        for scope in expected["gradient_norms"]
    }
    assert norms == pytest.approx(expected["gradient_norms"], rel=1e-3)


OPTIONS, OPTION_PIXELS = load("two_stage_options")


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["evaluation", "training"])
@pytest.mark.parametrize("name", OPTIONS["cases"])
def test_options_that_no_sample_uses(short_backbone, rcnn_config, name, mode):
    golden = OPTIONS | OPTIONS["cases"][name]
    configs = tiny.configs(rcnn_config, golden["config_override"] + tiny_rcnn.model(golden["fields"]))
    with tf.Graph().as_default():
        detector, predictions, true_shapes = predict(configs, golden, OPTION_PIXELS, mode == "training")
        losses = losses_of(detector, predictions, true_shapes)
        if mode == "training":
            gradients = tf.gradients(losses["Loss/total_loss"], tf.trainable_variables())
            found_losses, norm = run(golden, [losses, tf.linalg.global_norm(gradients)])
            assert norm == pytest.approx(golden[mode]["gradient_norm"], rel=1e-3)
        else:
            found_losses, found = run(golden, [losses, detector.postprocess(predictions, true_shapes)])
            for key, expected in golden[mode]["outputs"].items():
                assert list(found[key].shape) == expected["shape"], key
                values = found[key].ravel()[:: 7 if found[key].size > 48 else 1]
                np.testing.assert_allclose(values, expected["values"], atol=2e-5, rtol=0, err_msg=key)
    assert found_losses == pytest.approx(golden[mode]["losses"], rel=1e-4)
