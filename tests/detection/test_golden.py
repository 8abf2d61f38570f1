"""The original's numbers on TensorFlow 1.15.5, for SSD models with weights made by a formula."""

import json
import pathlib
import re

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from model_fns.object_detection import matching, model_lib, quantization
from params.detection import pipeline
from tests.detection import records, samples
from tests.golden import formula
from tests.support import model_dirs

GOLDEN = pathlib.Path(formula.__file__).parent / "detection"
NAMES = [
    "ssd_mobilenet_v1_coco",
    "ssd_mobilenet_v1_0.75_depth_300x300_coco14_sync",
    "ssd_mobilenet_v1_fpn_shared_box_predictor_640x640_coco14_sync",
    "ssd_mobilenet_v1_ppn_shared_box_predictor_300x300_coco14_sync",
    "ssd_mobilenet_v2_coco",
    "ssd_mobilenet_v2_coco_zoo",
    "ssdlite_mobilenet_v2_coco",
    "ssd_inception_v2_coco",
    "ssd_resnet50_v1_fpn_shared_box_predictor_640x640_coco14_sync",
    "embedded_ssd_mobilenet_v1_coco",
    "ssd_inception_v3_pets",
    "ssd_mobilenet_v2_fullyconv_coco",
    "ssd_mobilenet_v2_mnasfpn_shared_box_predictor_320x320_coco_sync",
    "ssdlite_mobilenet_v3_large_320x320_coco",
    "ssdlite_mobilenet_edgetpu_320x320_coco",
    *(f"ssdlite_mobiledet_{processor}_320x320_coco_sync_4x4" for processor in ("cpu", "edgetpu", "gpu")),
]
QUANTIZED = [
    "ssd_mobilenet_v1_quantized_300x300_coco14_sync",
    "ssd_mobilenet_v2_quantized_300x300_coco",
    "ssd_mobilenet_v2_fpnlite_quantized_shared_box_predictor_256x256_depthmultiplier_75_coco14_sync",
    "ssdlite_mobilenet_edgetpu_320x320_coco_quant",
]
QUICK = {NAMES[0], NAMES[2]}


def load(name):
    golden = json.loads((GOLDEN / f"{name}.json").read_text())
    noise = formula.images(golden["image"]["name"], golden["image"]["shape"], golden["salt"])
    pixels = np.rint((noise.astype(np.float64) + 1) * 127.5).astype(np.uint8)
    assert pixels.sum(dtype=np.int64) == golden["image"]["pixel_sum"]
    return golden, pixels


def weights(golden):
    values = {
        name: formula.weight(name, shape, golden["salt"]) for name, shape in golden["variables"].items()
    }
    for pattern, factor in golden["rescale"]:
        values |= {
            name: value * np.float32(factor) for name, value in values.items() if re.search(pattern, name)
        }
    for scope, (low, high, *_) in golden.get("quantizers", {}).items():
        values |= {f"{scope}/min": np.float32(low), f"{scope}/max": np.float32(high)}
    return values


def losses_of(detector, predictions, true_shapes, truths):
    one_hot = np.eye(detector.num_classes)
    detector.provide_groundtruth(
        [truth["boxes"] for truth in truths],
        [one_hot[np.array(truth["classes"]) - 1] for truth in truths],
        [np.ones(len(truth["boxes"])) for truth in truths],
    )
    losses = detector.loss(predictions, true_shapes)
    losses["Loss/regularization_loss"] = tf.add_n(detector.regularization_losses())
    return {**losses, "Loss/total_loss": tf.add_n(list(losses.values()))}


def run_model(golden, pixels):
    configs = pipeline.get_configs_from_pipeline_file(
        samples.folder() / golden["config"], golden["config_override"]
    )
    with tf.Session(graph=tf.Graph()) as session:
        detector = model_lib.build_detector(configs["model"], is_training=False)
        images, true_shapes = detector.preprocess(
            tf.placeholder_with_default(np.float32(pixels), pixels.shape)
        )
        predictions = detector.predict(images, true_shapes)
        if rewriter := pipeline.graph_rewriter_of(configs):
            quantization.rewrite(rewriter, is_training=False, checkpoint_path=None)
        variables = {variable.op.name: variable for variable in tf.global_variables()}
        assert {name: variable.shape.as_list() for name, variable in variables.items()} == golden["variables"]

        fetches = {"losses_per_image": [], "true_shapes": true_shapes, **predictions}
        for index, truth in enumerate(golden["groundtruth"]):
            heads = {
                k: predictions[k][index : index + 1]
                for k in ("box_encodings", "class_predictions_with_background")
            }
            fetches["losses_per_image"].append(losses_of(detector, predictions | heads, true_shapes, [truth]))
        fetches["losses"] = losses_of(detector, predictions, true_shapes, golden["groundtruth"])
        match = matching.match(
            detector.groundtruth, predictions["anchors"], pipeline.model_of(configs).matcher
        )
        fetches["matched_box"] = tf.where_v2(match.is_positive, match.box_index, -1)
        fetches["detections"] = detector.postprocess(predictions, true_shapes)
        fetches["rounded"] = {
            scope: session.graph.get_tensor_by_name(f"{scope}/FakeQuantWithMinMaxVars:0")
            for scope in golden.get("quantizers", ())
        }
        starts = {variables[name].initializer.inputs[1]: value for name, value in weights(golden).items()}
        session.run(tf.global_variables_initializer(), starts)
        return session.run(fetches)


@pytest.mark.parametrize(
    "name", [n if n in QUICK else pytest.param(n, marks=pytest.mark.slow) for n in NAMES]
)
def test_variables_anchors_outputs_losses_and_detections(name):
    golden, pixels = load(name)
    result = run_model(golden, pixels)

    assert result["true_shapes"].tolist() == golden["true_image_shapes"]
    assert [list(feature_map.shape) for feature_map in result["feature_maps"]] == golden["feature_map_shapes"]
    anchors, expected = result["anchors"], golden["anchors"]
    assert len(anchors) == expected["count"]
    np.testing.assert_allclose(anchors[expected["indices"]], expected["boxes"], atol=1e-5, rtol=0)
    np.testing.assert_allclose(anchors.mean(0, np.float64), expected["column_means"], atol=1e-5, rtol=0)

    result["preprocessed_images"] = result["preprocessed_inputs"]
    result |= {f"feature_map_{index}": value for index, value in enumerate(result["feature_maps"])}
    for key, expected in golden["tensors"].items():
        tensor = result[key].astype(np.float64)
        assert list(tensor.shape) == expected["shape"], key
        np.testing.assert_allclose(
            [*tensor.ravel()[:: expected["stride"]], tensor.mean(), tensor.std()],
            [*expected["values"], expected["mean"], expected["std"]],
            atol=1e-3 * expected["std"],
            rtol=0,
            err_msg=key,
        )

    for matched, expected in zip(result["matched_box"], golden["matched_anchors_per_box"], strict=True):
        assert np.bincount(matched[matched >= 0]).tolist() == expected
    assert result["losses"] == pytest.approx(golden["losses"], rel=1e-4)
    for losses, expected in zip(result["losses_per_image"], golden["losses_per_image"], strict=True):
        assert losses == pytest.approx(expected, rel=1e-4)

    for index, expected in enumerate(golden["detections"]):
        found = {key: value[index] for key, value in result["detections"].items()}
        assert found["num_detections"] == expected["num_detections"]
        assert (found["detection_classes"][:10] + 1).tolist() == expected["classes"]
        np.testing.assert_allclose(found["detection_scores"][:10], expected["scores"], atol=2e-5, rtol=0)
        np.testing.assert_allclose(found["detection_boxes"][:10], expected["boxes"], atol=1e-4, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", QUANTIZED)
def test_quantized_variables_rounded_tensors_losses_and_scores(name):
    golden, pixels = load(name)
    result = run_model(golden, pixels)

    for scope, (_, _, mean, std) in golden["quantizers"].items():
        rounded, tolerance = result["rounded"][scope], 2e-4 if scope.endswith("weights_quant") else 0.04
        found = [rounded.mean(dtype=np.float64), rounded.std(dtype=np.float64)]
        assert found == pytest.approx([mean, std], abs=tolerance * std), scope
    for key in ("box_encodings", "class_predictions_with_background"):
        expected = golden["tensors"][key]
        errors = result[key].ravel()[:: expected["stride"]] - expected["values"]
        assert np.sqrt(np.mean(errors**2)) < 0.2 * expected["std"], key
    pairs = zip(
        [result["losses"], *result["losses_per_image"]],
        [golden["losses"], *golden["losses_per_image"]],
        strict=True,
    )
    for losses, expected in pairs:
        for key, value in expected.items():
            assert losses[key] == pytest.approx(value, rel=4e-2 if "localization" in key else 1e-2), key
    np.testing.assert_allclose(
        result["detections"]["detection_scores"][:, :10], golden["best_scores"], atol=3e-2, rtol=0
    )


@pytest.mark.slow
def test_evaluating_records_gives_the_same_losses(tmp_path, model_dir):
    golden, pixels = load("ssd_mobilenet_v1_coco")
    truths = zip(pixels, golden["groundtruth"], strict=True)
    records.write(tmp_path / "eval.record", [records.example(p, t["boxes"], t["classes"]) for p, t in truths])
    checkpoint = model_dirs.write_checkpoint(
        tmp_path / "model.ckpt", {**weights(golden), "global_step": np.int64(7)}
    )
    parts = model_lib.create_estimator_and_inputs(
        tf.estimator.RunConfig(model_dir),
        pipeline_config_path=samples.folder() / golden["config"],
        config_override="eval_config { batch_size: 2 }",
        eval_input_path=tmp_path / "eval.record",
        label_map_path=samples.folder() / "mscoco_label_map.pbtxt",
    )
    metrics = parts["estimator"].evaluate(parts["eval_input_fns"][0], checkpoint_path=checkpoint)
    assert {key: metrics[key] for key in golden["losses"]} == pytest.approx(golden["losses"], rel=1e-4)
