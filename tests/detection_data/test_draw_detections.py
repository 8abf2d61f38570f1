import json

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from PIL import Image

from bin import draw_detections
from estimators import UsageError
from tests.support.images import encode, write_file


def _from_examples(serialized):
    feature = {"image/encoded": tf.io.FixedLenFeature([], tf.string)}
    return _from_encoded(tf.io.parse_example(tf.reshape(serialized, [-1]), feature)["image/encoded"])


def _from_encoded(encoded):
    return tf.image.decode_jpeg(encoded[0], channels=3)[None]


INPUTS = {
    "pixels": ("image_tensor", tf.uint8, [None, None, None, 3], tf.identity),
    "fixed size": ("image_tensor", tf.uint8, [2, 20, 20, 3], tf.identity),
    "encoded": ("encoded_image_string_tensor", tf.string, [None], _from_encoded),
    "examples": ("tf_example", tf.string, [None], _from_examples),
    "one example": ("tf_example", tf.string, [], _from_examples),
}


def export(path, kind="pixels", outputs=None, has_masks=False):
    """A detector whose best score is the image's redness."""
    name, dtype, shape, decode = INPUTS[kind]
    with tf.Graph().as_default(), tf.Session() as session:
        given = tf.placeholder(dtype, shape, name)
        redness = tf.reduce_mean(tf.cast(decode(given)[..., 0], tf.float32)) / 255
        found = {
            "detection_boxes": tf.constant([[[0.5, 0.25, 0.9, 0.5], [0.1, 0.7, 0.9, 0.9], [0.0, 0, 1, 1]]]),
            "detection_scores": tf.stack([redness, 0.3, 1.0])[None],
            "detection_classes": tf.constant([[2.0, 1, 1]]),
            "num_detections": tf.constant([2.0]),
        }
        if has_masks:  # The right half of each box.
            found["detection_masks"] = tf.constant([[[[0.1, 0.1, 0.9, 0.9]] * 2] * 3])
        tf.saved_model.simple_save(
            session, str(path), {"inputs": given}, {k: found[k] for k in outputs or found}
        )


def draw(root, *arguments):
    flags = [
        f"--export_dir={root / 'export'}",
        f"--images={root / 'photos'}",
        f"--output_dir={root / 'photos'}",
    ]
    draw_detections.main([*flags, *arguments])
    return [json.loads(line) for line in (root / "photos" / "detections.jsonl").read_text().splitlines()]


@pytest.fixture
def root(tmp_path):
    write_file(tmp_path / "photos" / "a.png", encode(np.full((200, 400, 3), (204, 0, 0), np.uint8)))
    return tmp_path


@pytest.mark.parametrize("kind", INPUTS)
def test_every_input_type_gives_the_box_in_its_place(root, kind):
    export(root / "export" / ("1700000000" if kind == "one example" else "saved_model"), kind)
    write_file(root / "export" / "label_map.pbtxt", "item { id: 2 name: 'café' }".encode())
    (line,) = draw(root)
    score = pytest.approx(0.8, abs=0.01)
    assert line["detections"] == [{"class": 2, "name": "café", "score": score, "box": [0.5, 0.25, 0.9, 0.5]}]
    changed = np.asarray(Image.open(root / "photos" / "a_detections.png"))[..., 1] > 50
    np.testing.assert_allclose(np.flatnonzero(changed[150])[[0, -1]], [100, 200], atol=1)
    assert changed[85:98, 100:130].any()  # The caption.


def test_a_mask_is_stretched_over_its_box(root):
    export(root / "export", has_masks=True)
    draw(root)
    picture = np.asarray(Image.open(root / "photos" / "a_detections.png"))
    changed = np.abs(picture - np.array([204, 0, 0])).max(axis=2) > 10
    assert changed[105:175, 152:198].all()
    assert not changed[105:175, 104:148].any()
    assert not changed[:, 260:].any()  # The second detection is below the threshold.


def test_thresholds_like_names_bad_images_and_a_second_run(root):
    export(root / "export")
    for name in ("a.jpg", "sub/a.jpg"):
        write_file(root / "photos" / name, encode(np.zeros((8, 8), np.uint8)))
    write_file(root / "photos" / "bad.jpg", b"junk")
    with pytest.raises(UsageError, match=r"bad.jpg is not an image.*--skip_bad_records"):
        draw(root)
    lines = draw(root, "--skip_bad_records", "--min_score_threshold=0.2")
    assert {line["picture"]: [found["name"] for found in line["detections"]] for line in lines} == {
        "a.jpg_detections.png": ["class 1"],
        "a.png_detections.png": ["class 2", "class 1"],
        "sub/a_detections.png": ["class 1"],
    }
    lines = draw(root, "--skip_bad_records", "--min_score_threshold=0.2", "--max_num_boxes_to_visualize=1")
    assert [len(line["detections"]) for line in lines] == [1, 1, 1]


def test_what_is_not_a_detector_is_refused(root):
    with pytest.raises(UsageError, match=r"holds no saved_model\.pb"):
        draw(root)
    export(root / "export", outputs=["num_detections"])
    with pytest.raises(UsageError, match="A detector takes one input, and gives detection_boxes"):
        draw(root)
    write_file(root / "export" / "saved_model.pb", b"junk")
    with pytest.raises(UsageError, match="Cannot load"):
        draw(root)
