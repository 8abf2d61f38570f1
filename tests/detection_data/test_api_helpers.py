"""`object_detection.utils` and its neighbours, for programs that have no copy of the original."""

import contextlib
from xml.etree import ElementTree

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from google.protobuf import text_format
from PIL import Image

from estimators import UsageError
from model_fns.object_detection import instance_masks
from model_fns.object_detection.api import (
    config_util,
    dataset_util,
    label_map_util,
    ops,
    pipeline_pb2,
    tf_record_creation_util,
)
from model_fns.object_detection.api import visualization_utils as vis_util
from tests.detection import tiny
from tests.support import processes, runner

LABELS = """item { id: 4 name: "/m/e" display_name: "emu" keypoints { id: 0 label: "beak" } frequency: RARE }
item { id: 1 name: "cat" }
item { id: 1 name: "kitten" }"""
INDEX = {1: {"id": 1, "name": "cat"}}
BOX = [0.25, 0.25, 0.75, 0.5]


def test_label_maps(tmp_path):
    path = tmp_path / "labels.pbtxt"
    path.write_text(LABELS, "utf-8-sig", newline="\r\n")
    labels = label_map_util.load_labelmap(path)
    emu = {"id": 4, "name": "emu", "frequency": "r", "keypoints": {"beak": 0}}
    assert label_map_util.create_categories_from_labelmap(path) == [emu, INDEX[1]]
    assert label_map_util.create_category_index_from_labelmap(path, False)[4]["name"] == "/m/e"
    assert label_map_util.convert_label_map_to_categories(labels, 3) == [INDEX[1]]
    assert label_map_util.convert_label_map_to_categories(None, 1) == [{"id": 1, "name": "category_1"}]
    ids = {"/m/e": 4, "cat": 1, "kitten": 1}
    assert label_map_util.get_label_map_dict(label_map_path=path) == ids
    filled = label_map_util.get_label_map_dict(labels, fill_in_gaps_and_background=True)
    assert filled == {**ids, "background": 0, "2": 2, "3": 3}
    path.write_text('item { id: 0 name: "cat" }')
    with pytest.raises(UsageError, match="Number the classes from 1"):
        label_map_util.load_labelmap(path)


def test_records_from_voc_files(tmp_path):
    xml = "<a><size><w>3</w></size><object><name>x</name></object><path/><object><name>y</name></object></a>"
    assert dataset_util.recursive_parse_xml_to_dict(ElementTree.fromstring(xml)) == {
        "a": {"size": {"w": "3"}, "path": None, "object": [{"name": "x"}, {"name": "y"}]}
    }
    (tmp_path / "list.txt").write_text("a  1\nb -1\n\n", "utf-8-sig", newline="\r\n")
    assert dataset_util.read_examples_list(str(tmp_path / "list.txt")) == ["a", "b"]
    features = {
        "int": dataset_util.int64_feature(np.int64(3)),
        "bytes": dataset_util.bytes_feature(b"ab"),
        "floats": dataset_util.float_list_feature(np.float32([0.5, 2])),
        "none": dataset_util.bytes_list_feature([]),
    }
    with contextlib.ExitStack() as stack:
        writers = tf_record_creation_util.open_sharded_output_tfrecords(stack, f"{tmp_path}/train", 2)
        writers[1].write(tf.train.Example(features={"feature": features}).SerializeToString())
    (record,) = tf.io.tf_record_iterator(f"{tmp_path}/train-00001-of-00002")
    read = tf.train.Example.FromString(record).features.feature
    assert {key: list(getattr(item, item.WhichOneof("kind")).value) for key, item in read.items()} == {
        "int": [3],
        "bytes": [b"ab"],
        "floats": [0.5, 2],
        "none": [],
    }


def test_a_config_is_edited_and_saved(tmp_path):
    message = text_format.Merge(tiny.CONFIG, pipeline_pb2.TrainEvalPipelineConfig())
    message.model.ssd.num_classes = 7
    config_util.save_pipeline_config(message, tmp_path / "new")
    configs = config_util.get_configs_from_pipeline_file(tmp_path / "new" / "pipeline.config")
    assert config_util.create_pipeline_proto_from_configs(configs) == message
    assert config_util.get_number_of_classes(configs["model"]) == 7
    assert config_util.get_spatial_image_size(config_util.get_image_resizer_config(configs["model"])) == [
        32,
        32,
    ]


def test_masks_are_reframed_as_the_metrics_paste_them():
    masks = np.random.RandomState(0).rand(1, 5, 7).astype(np.float32)
    (reframed,) = ops.reframe_box_masks_to_image_masks(masks, [BOX], 30, 40)
    np.testing.assert_array_equal(reframed > 0.5, instance_masks.pasted(masks[0], BOX, 30, 40))
    assert ops.reframe_box_masks_to_image_masks(masks[:0], np.zeros((0, 4)), 30, 40).shape == (0, 30, 40)


def drawn(boxes, scores, **options):
    image = np.zeros((200, 400, 3), np.uint8)
    classes = np.ones(len(boxes))  # As an export gives them: floats.
    assert (
        vis_util.visualize_boxes_and_labels_on_image_array(
            image, np.array(boxes), classes, scores, INDEX, **{"use_normalized_coordinates": True, **options}
        )
        is image
    )
    return image.any(axis=2)


def test_boxes_are_drawn_in_place_by_threshold_and_limit():
    other, plain = [0.5, 0.7, 0.9, 0.9], {"skip_scores": True, "skip_labels": True, "line_thickness": 1}
    expected = np.zeros((200, 400), bool)
    expected[50:151, 100:201], expected[51:150, 101:200] = True, False
    for same in (
        drawn([other, BOX], [0.5, 0.9], **plain),
        drawn([BOX, BOX, other], [0.9] * 3, max_boxes_to_draw=1, **plain),
        drawn([[50, 100, 150, 200]], [0.9], use_normalized_coordinates=False, **plain),
        drawn([BOX], None, line_thickness=1, groundtruth_box_visualization_color="red"),
    ):
        np.testing.assert_array_equal(same, expected)
    one, two = (drawn([BOX] * count, [0.9] * count)[:48].any(axis=1).sum() for count in (1, 2))
    assert 5 < one < two - 5  # The captions of one box are stacked.


def test_masks_and_keypoints_are_drawn(tmp_path):
    masks = np.zeros((1, 200, 400), np.uint8)
    masks[:, 90:110, 140:160] = 1
    points = np.array([[[0.9, 0.1], [0.9, 0.9], [np.nan, 0]]])
    image = drawn([BOX], [0.9], instance_masks=masks, keypoints=points, keypoint_edges=[(0, 1), (1, 2)])
    assert image[[100, 120, 180, 180, 180], [150, 150, 40, 200, 380]].tolist() == [1, 0, 1, 1, 0]
    with pytest.raises(ValueError, match="reframe_box_masks_to_image_masks"):
        drawn([BOX], [0.9], instance_masks=np.zeros((1, 15, 15), np.float32))
    pixels = np.zeros((200, 400, 3), np.uint8)
    vis_util.draw_mask_on_image_array(pixels, masks[0], "blue", alpha=0.4)
    vis_util.save_image_array_as_png(pixels, tmp_path / "a.png")
    assert Image.open(tmp_path / "a.png").getpixel((150, 100)) == (0, 0, 102)


@pytest.mark.slow
def test_the_runner_supplies_them_under_both_names_and_advises_on_the_rest(tmp_path):
    script = """
        import numpy as np
        from object_detection.protos import string_int_label_map_pb2
        from object_detection.utils import dataset_util, label_map_util
        from utils import visualization_utils as vis_util
        import params

        frame, index = np.zeros([90, 90, 3], np.uint8), label_map_util.create_class_agnostic_category_index()
        vis_util.visualize_boxes_and_labels_on_image_array(frame, np.array([[9, 9, 50, 50]]), [1], [1], index)
        item = string_int_label_map_pb2.StringIntLabelMapItem(id=params.ID)
        print(frame.any(), dataset_util.int64_feature(item.id).int64_list.value)
        try:
            from utils import helpers
        except ImportError as error:
            print(error)
        from object_detection.builders import model_builder"""
    runner.write(tmp_path, {"main.py": script, "params.py": "ID = 3"})
    result = processes.python(*runner.RUNNER, tmp_path / "main.py")
    assert result.stdout == "True [3]\nNo module named 'utils'\n", result.stderr
    assert "research/slim folders of tensorflow/models" in result.stderr


def test_the_users_own_copy_wins(tmp_path):
    script = """
        from object_detection.utils import dataset_util
        from utils import label_map_util
        print(dataset_util.WHOSE, __import__("plain", fromlist=True).WHOSE + label_map_util.WHOSE)"""
    theirs = dict.fromkeys(["object_detection/utils/dataset_util.py", "utils/label_map_util.py"], "WHOSE = 1")
    runner.write(tmp_path, {"main.py": script, "plain.py": "WHOSE = 1", **theirs})
    assert runner.tf1_run(tmp_path / "main.py").stdout == "1 2\n"
