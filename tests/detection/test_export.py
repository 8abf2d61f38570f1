"""`export_inference_graph`, read back as the original's users read theirs."""

import shutil

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from bin import export_inference_graph
from estimators import UsageError
from tests.detection import records
from tests.support import model_dirs, runtimes

pytestmark = pytest.mark.usefixtures("short_trunk")

SHAPES = {
    "detection_boxes": (2, 5, 4),
    "detection_scores": (2, 5),
    "detection_classes": (2, 5),
    "num_detections": (2,),
    "detection_multiclass_scores": (2, 5, 3),
    "raw_detection_boxes": (2, 40, 4),
    "raw_detection_scores": (2, 40, 3),
}


def export(checkpoint, directory, *arguments):
    export_inference_graph.main(
        [f"--trained_checkpoint_prefix={checkpoint}", f"--output_directory={directory}", *arguments]
    )


def two_squares():
    pixels = np.full((2, 48, 64, 3), 20, np.uint8)
    pixels[0, :24, :24, 0] = pixels[1, 12:36, 32:56, 1] = 255
    return pixels


def assert_finds_the_squares(found):
    assert {key: (value.dtype, value.shape) for key, value in found.items()} == {
        key: (np.float32, shape) for key, shape in SHAPES.items()
    }
    assert found["detection_classes"][:, 0].tolist() == [1, 2]
    np.testing.assert_allclose(
        found["detection_boxes"][:, 0], [[0, 0, 0.5, 0.375], [0.25, 0.5, 0.75, 0.875]], atol=0.12
    )


def test_the_frozen_graph_and_the_files_beside_it(trained, tmp_path):
    export(trained / "model.ckpt-60", tmp_path, "--input_shape=2,-1,-1,3", "--write_inference_graph")
    assert {path.name for path in tmp_path.iterdir()} == {
        "frozen_inference_graph.pb",
        "inference_graph.pbtxt",
        "saved_model",
        "pipeline.config",
        *(
            "label_map.pbtxt",
            "checkpoint",
            "model.ckpt.index",
            "model.ckpt.meta",
            "model.ckpt.data-00000-of-00001",
        ),
    }
    assert tf.train.load_variable(str(tmp_path), "global_step") == 60
    with tf.Session(graph=tf.Graph()) as session:
        tf.import_graph_def(
            tf.GraphDef.FromString((tmp_path / "frozen_inference_graph.pb").read_bytes()), name=""
        )
        assert session.graph.get_tensor_by_name("image_tensor:0").shape.as_list() == [2, None, None, 3]
        assert_finds_the_squares(
            session.run({key: f"{key}:0" for key in SHAPES}, {"image_tensor:0": two_squares()})
        )
    with pytest.raises(UsageError, match="has nowhere, which the graph lacks"):
        export(tmp_path, tmp_path / "again", "--additional_output_tensor_names=image_tensor:0,nowhere")


@pytest.mark.parametrize(
    ("input_type", "encode"),
    [
        ("encoded_image_string_tensor", records.png),
        pytest.param("tf_example", records.example, marks=pytest.mark.slow),
    ],
)
def test_the_saved_model_takes_encoded_images_of_any_size(trained, tmp_path, input_type, encode):
    export(
        trained,
        tmp_path,
        f"--input_type={input_type}",
        "--config_override=eval_config{use_moving_averages:true}",
    )
    name = "BoxPredictor_0/ClassPredictor/weights"
    average = tf.train.load_variable(str(trained), f"{name}/ExponentialMovingAverage")
    np.testing.assert_array_equal(tf.train.load_variable(str(tmp_path), name), average)
    assert not runtimes.unknown_to_tf1(runtimes.read_saved_model(tmp_path / "saved_model"))
    model = tf.compat.v2.saved_model.load(str(tmp_path / "saved_model"))
    first, second = two_squares()
    found = model.signatures["serving_default"](
        inputs=tf.constant([encode(first), encode(second.repeat(2, 0))])
    )
    assert_finds_the_squares({key: value.numpy() for key, value in found.items()})


def test_an_export_never_writes_over_a_run(trained, model_dir):
    shutil.copytree(trained, model_dir)
    with pytest.raises(UsageError, match=r"has checkpoint, pipeline.config already"):
        export(model_dir, model_dir)
    assert model_dirs.snapshot(model_dir) == model_dirs.snapshot(trained)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--config_override=model { ssd { num_classes: 3 } }", "model.ssd.num_classes is 3 but was 2"),
        ("--input_shape=300,300", "it must be like 1,300,300,3"),
    ],
)
def test_a_mistake_leaves_nothing_behind(trained, tmp_path, argument, message):
    with pytest.raises(UsageError, match=message):
        export(trained, tmp_path / "out", argument)
    assert not list(tmp_path.iterdir())
