"""`export_tflite_ssd_graph`: float, quantized afterwards, and trained with a `graph_rewriter`."""

import json

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from bin import draw_detections, export_tflite_ssd_graph, model_tpu_main
from estimators import UsageError
from model_fns.object_detection import coco_metrics
from model_fns.object_detection.scored_images import ScoredImage
from tests.detection import records, test_export
from tests.detection.test_tpu import tpu_graph
from tests.support import model_dirs, runtimes, tpu

pytestmark = pytest.mark.usefixtures("short_trunk")

OP = "TFLite_Detection_PostProcess"
MAP = "DetectionBoxes_Precision/mAP@.50IOU"
REWRITER = "graph_rewriter { quantization { delay: 5 } }"


def export(checkpoint, directory, *arguments):
    export_tflite_ssd_graph.main(
        [f"--trained_checkpoint_prefix={checkpoint}", f"--output_directory={directory}", *arguments]
    )
    return (directory / "detect.tflite").read_bytes()


def drawn(model, folder):
    """Returns what `draw_detections` finds in each evaluation image, and the mAP@0.5 of that."""
    examples = [tf.train.Example.FromString(record).features.feature for record in records.squares(7, seed=1)]
    folder.mkdir()
    for index, example in enumerate(examples):
        (folder / f"{index}.png").write_bytes(example["image/encoded"].bytes_list.value[0])
    draw_detections.main(
        [f"--export_dir={model}", f"--images={folder}", f"--output_dir={folder}", "--min_score_threshold=0"]
    )
    lines = (folder / "detections.jsonl").read_text().splitlines()
    found, scored, no = [json.loads(line)["detections"] for line in lines], [], np.zeros(1, bool)
    for detections, example in zip(found, examples, strict=True):
        boxes, classes, scores = (np.array([d[key] for d in detections]) for key in ("box", "class", "score"))
        box = [
            example[f"image/object/bbox/{k}"].float_list.value[0] for k in ("ymin", "xmin", "ymax", "xmax")
        ]
        labels = np.array(example["image/object/class/label"].int64_list.value)
        scored.append(ScoredImage(boxes * 64, classes, scores, np.array([box]) * 64, labels, no, no, no))
    return found, coco_metrics.compute(scored, {1: "red", 2: "green"}, False, False)[MAP]


def assert_has_8_bits(content):
    model = runtimes.tflite_interpreter(content)
    (given,) = model.get_input_details()
    assert given["dtype"] == np.uint8
    assert given["quantization"] == pytest.approx((1 / 127.5, 127.5), rel=0.005)  # So it takes plain pixels.
    maps = [tensor for tensor in model.get_tensor_details() if len(tensor["shape"]) == 4]
    assert len(maps) > 10
    assert {np.dtype(tensor["dtype"]).itemsize for tensor in maps} == {1}


def test_the_float_model_finds_what_the_saved_model_finds(trained, tmp_path):
    export(trained, tmp_path / "lite", "--use_regular_nms", "--max_detections=5")
    assert (tmp_path / "lite" / "labels.txt").read_text() == "red\ngreen\n"
    last = runtimes.read_graph(tmp_path / "lite" / "tflite_graph.pb").node[-1]
    assert (last.name, last.op) == (OP, OP)
    assert last.input == ["raw_outputs/box_encodings", "raw_outputs/class_predictions", "anchors"]

    test_export.export(trained, tmp_path / "full")
    found, _ = drawn(tmp_path / "lite", tmp_path / "a")
    expected, _ = drawn(tmp_path / "full", tmp_path / "b")
    for (best, *_), (wanted, *_) in zip(found, expected, strict=True):
        assert best["name"] == wanted["name"]
        assert [best["score"], *best["box"]] == pytest.approx([wanted["score"], *wanted["box"]], abs=1e-4)


def test_without_the_last_op_it_gives_each_anchor_and_cannot_be_drawn(trained, tmp_path):
    content = export(trained, tmp_path, "--add_postprocessing_op=false")
    outputs = runtimes.run_tflite(content, np.zeros([1, 32, 32, 3], np.float32))
    assert [value.shape for value in outputs.values()] == [(1, 40, 4), (1, 40, 3)]
    with pytest.raises(UsageError, match="leave --add_postprocessing_op on"):
        drawn(tmp_path / "detect.tflite", tmp_path / "a")
    (tmp_path / "detect.tflite").write_bytes(content[:100])
    with pytest.raises(UsageError, match=r"Cannot load .*detect.tflite"):
        drawn(tmp_path / "detect.tflite", tmp_path / "b")


def test_quantizing_afterwards_keeps_the_accuracy(trained, tmp_path):
    assert_has_8_bits(export(trained, tmp_path / "lite", "--quantize", "--max_classes_per_detection=2"))
    _, score = drawn(tmp_path / "lite" / "detect.tflite", tmp_path / "a")
    assert score == pytest.approx(model_dirs.eval_lines(trained)[0][MAP], abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("replicas", [1, 2])
def test_a_model_trained_with_a_graph_rewriter_scores_as_its_evaluation(
    trained, config_path, tmp_path, replicas
):
    start = f'train_config {{ fine_tune_checkpoint: "{trained}" load_all_detection_checkpoint_vars: true }}'
    run = tmp_path / "run"
    arguments = [f"--pipeline_config_path={config_path}", f"--config_override={REWRITER} {start}"]
    arguments += [f"--model_dir={run}", "--random_seed=1", f"--num_replicas={replicas}"]
    model_tpu_main.main([*arguments, "--mode=train_and_eval", "--num_train_steps=40"])
    assert tf.train.load_variable(str(run), "fake_quantization_step") == 40

    assert_has_8_bits(export(run, tmp_path / "lite"))
    _, score = drawn(tmp_path / "lite", tmp_path / "a")
    assert score > 0.9
    assert score == pytest.approx(model_dirs.eval_lines(run)[0][MAP], abs=0.03)


@pytest.mark.slow
def test_the_tpus_graph_is_rewritten_under_the_same_names(monkeypatch, config_path, model_dir):
    graph = tpu_graph(monkeypatch, config_path, model_dir, REWRITER, "--train_batch_size=16")
    names = {variable.op.name for variable in graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES)}
    scope = "BoxPredictor_0/ClassPredictor/act_quant"
    assert {f"{scope}/min", f"{scope}/{scope}/min/biased", "fake_quantization_step"} <= names
    assert len(tpu.ops_of_type(graph, "FakeQuantWithMinMaxVarsGradient")) == 12  # Two for each layer.


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--config_override=model { ssd { image_resizer { keep_aspect_ratio_resizer {} } } }"], "one size"),
        (["--calibration_records=a.record"], "apply only to --quantize"),
        (["--quantize", "--calibration_records=absent-*"], "absent-"),
        (["--use_regular_nms", "--max_classes_per_detection=2"], "applies only to the fast NMS"),
        ([f"--config_override={REWRITER}"], "trained without quantization.*--quantize"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing_behind(trained, tmp_path, arguments, message):
    with pytest.raises(UsageError, match=message):
        export(trained, tmp_path / "lite", *arguments)
    assert not list(tmp_path.iterdir())
