"""`export_inference_graph`'s files in the real converters and runtimes, against TensorFlow's own results."""

import re

import numpy as np
import pytest
import scipy.special
import tensorflow.compat.v1 as tf

from estimators import UsageError
from tests.detection import families, tiny
from tests.detection.test_export import export, two_squares
from tests.detection.test_training import train
from tests.support import runtimes

FROZEN = "frozen_inference_graph.pb"
OUTPUTS = ["detection_boxes", "detection_classes", "detection_scores", "num_detections"]

# What OpenCV's tf_text_graph_ssd.py keeps of a graph. The script is in none of OpenCV's packages.
OPENCV_DROPS = ("MultipleGridAnchorGenerator/", "Concatenate/", "Postprocessor/", "Preprocessor/map")
OPENCV_KEEPS = re.compile(
    "Placeholder|Conv2D|DepthwiseConv2dNative|BiasAdd|FusedBatchNormV3|Relu6?|Add(V2)?|Sub|Mul|Mean|Pad|"
    "ConcatV2|(Max|Avg)Pool|ResizeNearestNeighbor"
)
CLASS_HEAD = re.compile(r"(WeightSharedConvolutional)?BoxPredictor(_\d)?/ClassPredictor/BiasAdd")


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    with tiny.short_trunk():
        export(trained, folder)
    return folder


def noisy_squares():
    """On a flat background, boxes would tie."""
    return two_squares() - np.random.RandomState(0).randint(0, 20, (2, 48, 64, 3), np.uint8)


def in_tensorflow(folder, pixels):
    graph = runtimes.read_graph(folder / FROZEN)
    return runtimes.run_tensorflow(graph, {"image_tensor": pixels}, [*OUTPUTS, "raw_detection_scores"])


def assert_agree(found, expected):
    assert np.ptp(expected["detection_scores"]) > 1e-3
    for key in OUTPUTS:
        np.testing.assert_allclose(found[key], expected[key], atol=1e-4, rtol=0, err_msg=key)


def in_tflite(source, pixels):
    shapes = {"image_tensor": list(pixels.shape)}
    if source.is_dir():
        converter = tf.lite.TFLiteConverter.from_saved_model(str(source), None, shapes, OUTPUTS)
    else:
        converter = tf.lite.TFLiteConverter.from_frozen_graph(str(source), list(shapes), OUTPUTS, shapes)
    return runtimes.run_tflite(converter.convert(), pixels)


def as_opencvs_script_leaves(nodes):
    """It drops every other node with the edges to it, and takes the first two for the input and its user."""
    passed_on = {node.name: node.input[0] for node in nodes if node.op == "Identity"}
    kept = [
        node for node in nodes if OPENCV_KEEPS.fullmatch(node.op) and not node.name.startswith(OPENCV_DROPS)
    ]
    known = {node.name for node in kept} | {node.name for node in nodes if node.op == "Const"}
    for node in kept:
        node.input[:] = filter(known.__contains__, [passed_on.get(name, name) for name in node.input])
    assert kept[0].op == "Placeholder"
    kept[1].input[:] = [kept[0].name, kept[1].input[-1]]
    needed = {node.name for node in kept if CLASS_HEAD.fullmatch(node.name)}
    for node in reversed(kept):
        needed.update(node.input if node.name in needed else ())
    return [node for node in kept if node.name in needed]


def assert_opencv_agrees(folder, pixels, expected):
    nodes = runtimes.read_graph(folder / FROZEN).node
    heads = [node.name for node in nodes if CLASS_HEAD.fullmatch(node.name)]
    layers = [name.replace("BiasAdd", "Conv2D") for name in heads]  # OpenCV merges a bias into its layer.
    logits = runtimes.run_opencv(folder / FROZEN, pixels, layers, as_opencvs_script_leaves)
    # OpenCV 4.14 computes a depthwise layer wrongly on a map of one cell. Such a map is the last.
    logits = [maps for maps in logits if maps.shape[-1] > 1]
    scores = scipy.special.expit(np.concatenate([maps.transpose(0, 2, 3, 1).ravel() for maps in logits]))
    wanted = expected["raw_detection_scores"].ravel()
    assert len(scores) > 0.99 * len(wanted)
    np.testing.assert_allclose(scores, wanted[: len(scores)], atol=1e-4, rtol=0)


def test_tflite_converts_the_graph_with_builtin_ops(exported):
    pixels = noisy_squares()[:1]
    assert_agree(in_tflite(exported / FROZEN, pixels), in_tensorflow(exported, pixels))


def test_opencv_reads_the_graph(exported):
    pixels = two_squares()[:1, :32, :32]
    assert_opencv_agrees(exported, pixels, in_tensorflow(exported, pixels))
    config = (exported / "pipeline.config").read_text()
    assert "max_scale: 0.95" in config  # The script has no defaults.


def test_tensorflow_1_15_knows_every_op_and_attribute(exported):
    assert not runtimes.unknown_to_tf1(runtimes.read_graph(exported / FROZEN))
    assert not runtimes.unknown_to_tf1(runtimes.read_saved_model(exported / "saved_model"))


@pytest.mark.slow
def test_the_saved_model_converts_too(exported):
    pixels, source = noisy_squares(), exported / "saved_model"
    assert_agree(runtimes.run_onnx(source, "image_tensor", OUTPUTS, pixels), in_tensorflow(exported, pixels))
    assert_agree(in_tflite(source, pixels[:1]), in_tensorflow(exported, pixels[:1]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "is_lite"),
    [
        ("ssd_mobilenet_edgetpu", True),
        ("ssd_mobilenet_v2_fpn", True),
        ("ssd_mobilenet_v3_small", True),
        ("ssd_resnet50_v1_fpn", False),
    ],
)
def test_a_family_deploys_everywhere(kind, is_lite, tmp_path):
    folder, pixels = tmp_path / "exported", families.picture()
    export(families.write_run(tmp_path, kind, is_lite), folder)
    expected = in_tensorflow(folder, pixels)
    assert not runtimes.unknown_to_tf1(runtimes.read_graph(folder / FROZEN))
    assert_agree(in_tflite(folder / FROZEN, pixels), expected)
    assert_agree(runtimes.run_onnx(folder / FROZEN, "image_tensor", OUTPUTS, pixels), expected)
    assert_opencv_agrees(folder, pixels, expected)


@pytest.mark.usefixtures("short_trunk")
def test_a_frozen_graph_gives_its_weights_back(exported, trained, config_path, tmp_path):
    export(exported / FROZEN, tmp_path)
    name = "FeatureExtractor/MobilenetV1/Conv2d_1/BatchNorm/moving_variance"
    expected = tf.train.load_variable(str(trained), name)
    np.testing.assert_array_equal(tf.train.load_variable(str(tmp_path), name), expected)
    assert (tmp_path / "label_map.pbtxt").read_text() == (exported / "label_map.pbtxt").read_text()

    before, _, _ = train(
        config_path, f'train_config {{ fine_tune_checkpoint: "{exported / FROZEN}" }}', steps=0
    )
    np.testing.assert_array_equal(before[name], expected)


@pytest.mark.slow
def test_a_frozen_graph_exports_again_without_the_layers_that_freezing_dropped(tmp_path):
    first, second, pixels = tmp_path / "first", tmp_path / "second", families.picture()
    with tiny.short_trunk(with_unused_layer=True):
        export(families.write_run(tmp_path / "run", "ssd_mobilenet_v1"), first)
        export(first / FROZEN, second)
    assert any("/Unused/" in name for name, _ in tf.train.list_variables(str(first)))
    assert not any("/Unused/" in node.name for node in runtimes.read_graph(first / FROZEN).node)
    np.testing.assert_equal(in_tensorflow(second, pixels), in_tensorflow(first, pixels))


def test_another_pb_file_is_not_taken_for_a_frozen_graph(exported, config_path, tmp_path):
    with pytest.raises(UsageError, match=r"saved_model.pb is not a frozen graph"):
        export(exported / "saved_model/saved_model.pb", tmp_path, f"--pipeline_config_path={config_path}")
    assert not list(tmp_path.iterdir())
