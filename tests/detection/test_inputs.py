"""Records to batches."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimators import UsageError
from estimators.hooks import bad_records
from input_pipelines.detection import checking, examples
from model_fns.object_detection import model_lib
from tests.detection import records, tiny
from tests.detection.test_augmentation import GOLDEN

WHITE = np.full((20, 40, 3), 255, np.uint8)
BOX = [0.25, 0.25, 0.75, 1.0]


def batches(config_path, path, override="", params=None, is_training=False):
    configs = tiny.configs(
        config_path, override, train_input_path=path, eval_input_path=path, eval_num_epochs=1
    )
    if is_training:
        input_fn = model_lib.create_train_input_fn(
            configs["train_config"], configs["train_input_config"], configs["model"]
        )
    else:
        input_fn = model_lib.create_eval_input_fn(
            configs["eval_config"], configs["eval_input_config"], configs["model"]
        )
    dataset = input_fn(params)
    return dataset.element_spec, list(dataset.as_numpy_iterator())


def test_features_and_labels(config_path, tmp_path):
    first = records.example(
        WHITE,
        [BOX] * 5,
        [1, 2, 0, 3, 1],
        source_id=[b"a"],
        object__is_crowd=[0, 1, 0, 0, 0],
        class__text=[b"green"],
    )
    path = records.write(tmp_path / "a.gz", [first, records.example(WHITE), records.example(WHITE)], "GZIP")
    spec, ((features, labels), (_, empty), _) = found = batches(config_path, path)
    assert {
        key: (value.dtype.name, value.shape.as_list()) for part in spec for key, value in part.items()
    } == {
        "image": ("float32", [1, 32, 32, 3]),
        "original_image": ("uint8", [1, 32, 32, 3]),
        "true_image_shape": ("int32", [1, 3]),
        "original_image_spatial_shape": ("int32", [1, 2]),
        "hash": ("int32", [1]),
        "num_groundtruth_boxes": ("int32", [1]),
        "groundtruth_boxes": ("float32", [1, 4, 4]),
        "groundtruth_classes": ("float32", [1, 4, 2]),
        "groundtruth_confidences": ("float32", [1, 4, 2]),
        "groundtruth_weights": ("float32", [1, 4]),
        "groundtruth_area": ("float32", [1, 4]),
        "groundtruth_is_crowd": ("bool", [1, 4]),
        "groundtruth_difficult": ("int32", [1, 4]),
        "groundtruth_group_of": ("int64", [1, 4]),
        "groundtruth_image_classes": ("float32", [1, 2]),
        "groundtruth_verified_neg_classes": ("float32", [1, 2]),
        "groundtruth_not_exhaustive_classes": ("float32", [1, 2]),
    }
    np.testing.assert_allclose(features["image"], 1, atol=1e-6)
    assert features["original_image_spatial_shape"].tolist() == [[20, 40]]
    assert features["hash"] == tf.strings.to_hash_bucket_fast("a", 2**31)
    assert (
        len({int(batch["hash"][0]) for batch, _ in found[1]}) == 3
    )  # Records without an id do not share one.
    assert labels["num_groundtruth_boxes"] == 4
    assert labels["groundtruth_boxes"].tolist() == [[BOX] * 4]
    assert labels["groundtruth_classes"].tolist() == [[[1, 0], [0, 1], [0, 0], [0, 0]]]
    assert labels["groundtruth_is_crowd"].tolist() == [[False, True, False, False]]
    assert labels["groundtruth_image_classes"].tolist() == [[0, 1]]
    assert (labels["groundtruth_weights"].sum(), empty["groundtruth_weights"].sum()) == (4, 0)


def test_text_wins_over_the_label_and_unusable_boxes_are_dropped():
    texts, boxes = [b"cat", b"emu", b"dog", b"cat"], [BOX, BOX, BOX, [np.nan] * 4]
    record = records.example(
        WHITE, boxes, [7, 7, 7, 7], object__class__text=texts, object__area=[1.0, 2.0, 3.0, 4.0]
    )
    problem, example = examples.parse(record, {"cat": 1, "dog": 2})
    assert problem == b""
    assert (example.objects["classes"].numpy().tolist(), example.objects["area"].numpy().tolist()) == (
        [1, 2],
        [1, 3],
    )
    assert examples.parse(record, {})[1].objects["classes"].numpy().tolist() == [7, 7, 7]


@pytest.mark.parametrize(
    ("record", "problem"),
    [
        (records.example(WHITE, [[0.5, 0, 0.4, 1]], [1]), "minimum is above its maximum"),
        (records.example(WHITE, [[2, 3, 15, 30]], [1]), "not pixels"),
        (records.example(WHITE, [BOX], [1, 2]), "different lengths"),
        (records.example(WHITE, [BOX], [1], object__weight=[1.0, 1.0]), "different lengths"),
        (records.example(WHITE, [BOX]), "has boxes, but no image/object/class/label"),
        (records.example(b"", [BOX], [1]), "has no image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_is_explained(record, problem):
    assert problem in examples.parse(record, {})[0].numpy().decode()


def test_an_undecodable_image_is_named(config_path, tmp_path):
    path = records.write(tmp_path / "a", [records.example(WHITE), records.example(b"not an image")])
    with pytest.raises(ValueError, match="/a, record 2, is not a tf"), bad_records.as_usage_errors():
        batches(config_path, path)


def test_sampling_and_a_short_last_batch(config_path, tmp_path):
    path = records.write(tmp_path / "a", (records.example(WHITE[: row + 1]) for row in range(9)))
    _, found = batches(config_path, path, params={"batch_size": 2}, override="eval_config { batch_size: 5 }")
    assert [len(features["hash"]) for features, _ in found] == [2, 2, 2, 2, 1]
    reader = "train_input_reader { num_epochs: 2 sample_1_of_n_examples: 2 shuffle: false }"
    _, found = batches(config_path, path, reader, {"batch_size": 4}, is_training=True)
    assert [f["original_image_spatial_shape"][:, 0].tolist() for f, _ in found] == [
        [1, 3, 5, 7],
        [9, 2, 4, 6],
    ]


@pytest.mark.parametrize(("pad", "side"), [("true", 50), ("false", 32)])
def test_keeping_the_aspect_ratio_normalizes_boxes_to_the_padded_image(config_path, tmp_path, pad, side):
    path = records.write(
        tmp_path / "a", [records.example(image, [BOX], [1]) for image in (WHITE, WHITE[:, :10])]
    )
    resizer = (
        f"keep_aspect_ratio_resizer {{ min_dimension: 16 max_dimension: 50 pad_to_max_dimension: {pad} }}"
    )
    _, ((features, labels),) = batches(
        config_path, path, f"model{{ssd{{image_resizer{{{resizer}}}}}}}", {"batch_size": 2}
    )
    assert features["image"].shape == features["original_image"].shape == (2, side, side, 3)
    assert features["true_image_shape"].tolist() == [[16, 32, 3], [32, 16, 3]]
    np.testing.assert_allclose(features["image"].sum((1, 2, 3)), 16 * 32 * 3, rtol=1e-5)
    np.testing.assert_allclose(
        labels["groundtruth_boxes"][:, 0] * side, [[4, 8, 12, 32], [8, 4, 24, 16]], rtol=1e-6
    )


MASK = np.zeros((20, 40), np.uint8)
MASK[5:15, 10:] = 1
SIZE = {"height": [20], "width": [40]}
STORED_MASKS = {
    "PNG_MASKS": [records.png(MASK * 7), records.png(MASK), records.png(255 * (1 - MASK))],
    "NUMERICAL_MASKS": np.float64([MASK, MASK, 1 - MASK]).ravel().tolist(),
}


@pytest.mark.parametrize("mask_type", STORED_MASKS)
def test_masks_stay_with_their_boxes_and_are_resized_and_padded_with_the_image(
    config_path, tmp_path, mask_type
):
    boxes, masks = [BOX, [np.nan] * 4, BOX], STORED_MASKS[mask_type]
    three = records.example(WHITE, boxes, [1, 1, 2], object__mask=masks, **SIZE)
    path = records.write(tmp_path / "a", [three, records.example(WHITE[:, :10])])
    override = f"""
        model {{ ssd {{ image_resizer {{ keep_aspect_ratio_resizer {{ min_dimension: 10 }} }} }} }}
        eval_input_reader {{ load_instance_masks: true mask_type: {mask_type} }}"""
    _, ((_, labels),) = batches(config_path, path, override, {"batch_size": 2})
    expected = np.zeros((2, 2, 20, 20))
    expected[0, :, :10] = [MASK[::2, ::2], 1 - MASK[::2, ::2]]
    np.testing.assert_array_equal(labels["groundtruth_instance_masks"], expected)
    checking.quick_check([str(path)], None, 2, mask_type=mask_type)


@pytest.mark.parametrize(
    ("masks", "mask_type", "message"),
    [
        ([], "PNG_MASKS", "--include_masks"),
        (STORED_MASKS["PNG_MASKS"][:2], "NUMERICAL_MASKS", "set mask_type: PNG_MASKS"),
        (STORED_MASKS["PNG_MASKS"], "PNG_MASKS", r"2 box\(es\), but 3 mask"),
        (STORED_MASKS["NUMERICAL_MASKS"], "NUMERICAL_MASKS", "has 2400 mask values"),
        ([b"a", b"b"], "PNG_MASKS", "not a PNG image"),
        ([records.png(MASK), records.png(MASK[1:])], "PNG_MASKS", "different sizes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_masks_that_do_not_fit_are_explained_before_training(tmp_path, masks, mask_type, message):
    path = records.write(
        tmp_path / "a", [records.example(WHITE, [BOX] * 2, [1, 2], object__mask=masks, **SIZE)]
    )
    with pytest.raises(UsageError, match=f"record 1.*{message}"):
        checking.quick_check([str(path)], None, 2, mask_type=mask_type)


@pytest.mark.slow
def test_every_kind_of_step_in_a_row_trains_on_masks_and_on_images_without_objects(config_path, tmp_path):
    masks = STORED_MASKS["PNG_MASKS"][:2]
    path = records.write(
        tmp_path / "a",
        [records.example(WHITE, [BOX] * 2, [1, 2], object__mask=masks), records.example(WHITE)],
    )
    one_of_each_kind = {text.split()[0]: text for text in reversed(GOLDEN["steps"])}
    steps = " ".join(f"data_augmentation_options {{ {text} }}" for text in one_of_each_kind.values())
    override = f"""train_config {{ {steps} }}
        train_input_reader {{ load_instance_masks: true mask_type: PNG_MASKS num_epochs: 20 }}"""
    _, found = batches(config_path, path, override, {"batch_size": 4}, is_training=True)
    assert len(found) == 10
    for features, labels in found:
        assert np.isfinite(features["image"]).all()
        assert 0 <= labels["groundtruth_boxes"].min() <= labels["groundtruth_boxes"].max() <= 1
        rows = max(labels["num_groundtruth_boxes"].max(), 1)
        assert labels["groundtruth_instance_masks"].shape == (4, rows, 32, 32)
    assert any(labels["groundtruth_instance_masks"].any() for _, labels in found)
