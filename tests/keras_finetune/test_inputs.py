"""TFRecords, MURA's layout and class folders."""

import glob
import shutil

import hypothesis
import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from hypothesis import strategies as st

from bin import make_records
from estimators import UsageError
from estimators.hooks import bad_records
from input_pipelines.images import file_patterns, image_files
from input_pipelines.keras_finetune import get_Mura, get_tfrecord, input_fn, sources
from tests.keras_finetune.support import class_record, write_photos
from tests.support.images import (
    FORMS,
    RGB,
    encode,
    png_that_claims,
    write_class_folders,
    write_file,
    write_shard,
)

SIZE = (4, 4, 3)


def grey(level):
    return encode(np.full((4, 4), level, np.uint8))


def contents(dataset):
    """Returns (grey level, class index) for each example."""
    return [
        (round(image.mean() * 255), label.argmax())
        for images, labels in dataset.as_numpy_iterator()
        for image, label in zip(images, labels, strict=True)
    ]


def labels_by_file(split):
    return {item.key.rpartition("/")[2]: item.class_index for item in split}


@pytest.fixture
def mura(tmp_path):
    root = tmp_path / "phase_name [1.1] é"
    for level, name in enumerate(["negative", "positive", "positive", "negative", "positive"]):
        for split, offset in (("train", 0), ("valid", 100)):
            folder = (
                root / split / ("XR_HAND" if level else "XR_ELBOW") / f"patient{level}" / f"study1_{name}"
            )
            write_file(folder / f"image{level}.{'png' if level else 'PNG'}", grey(level + offset))
            write_file(folder / f"._image{level}.png", b"left by macOS")
    return root


@pytest.mark.parametrize("pattern", ["phase_name//*//*//*//*.png", r"phase_name\**\*.png", None])
@pytest.mark.parametrize("names", [{"negative": "0", "positive": "1"}, ["negative", "positive"], None])
def test_mura_is_labelled_by_the_end_of_the_study_folder(mura, pattern, names):
    dataset = input_fn("eval", pattern, SIZE, names, 2, 2, 9, 8, dataset_dir=str(mura))
    assert contents(dataset) == [(100, 0), (101, 1), (102, 1), (103, 0), (104, 1)]


def test_training_files_are_shuffled_anew_in_each_epoch(mura):
    tf.set_random_seed(0)
    seen = contents(get_Mura("train", None, SIZE, None, 2, 2, 4, is_training=True, dataset_dir=str(mura)))
    epochs = [tuple(seen[start : start + 5]) for start in range(0, len(seen), 5)]
    assert [sorted(epoch) for epoch in epochs] == [[(0, 0), (1, 1), (2, 1), (3, 0), (4, 1)]] * 4
    assert len(set(epochs)) > 1


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["negative", "postive"], r"image1\.png is of the class 'positive'.*Did you mean postive"),
        ({"negative": 0, "positive": 2}, r"image1\.png .* index 2, but num_classes allows only 0 to 1"),
    ],
)
def test_a_class_without_an_output_names_its_file(mura, names, message):
    with pytest.raises(UsageError, match=message):
        get_Mura("train", None, SIZE, names, 2, dataset_dir=str(mura))


def test_an_underscore_may_be_part_of_a_class_name(tmp_path):
    for name in ("house_cat", "wild_cat", "case_dog"):
        write_file(tmp_path / "train" / name / f"{name}.png", grey(0))

    def labels(names):
        data = sources.find(str(tmp_path), "phase_name/*/*", names, splits=["train"])
        return labels_by_file(data.splits["train"])

    assert labels(None) == {"case_dog.png": 0, "house_cat.png": 1, "wild_cat.png": 2}
    assert labels({"cat": 0, "wild_cat": 1, "dog": 2}) == {
        "case_dog.png": 2,
        "house_cat.png": 0,
        "wild_cat.png": 1,
    }


@pytest.mark.parametrize("pattern", [None, "*/*.jpg"])
def test_without_a_validation_split_the_same_tenth_is_always_held_out(tmp_path, pattern):
    root = str(write_class_folders(tmp_path / "photos", per_class=20))
    splits = sources.find(root, pattern).splits
    assert sorted(item.class_index for item in splits["validation"]) == [0, 0, 1, 1, 2, 2]
    assert len({*splits["train"], *splits["validation"]}) == len(splits["train"]) + 6 == 60
    assert sources.find(root, pattern, splits=["validation"]).splits["validation"] == splits["validation"]


def test_a_new_image_and_a_move_leave_the_held_out_ones_alone(tmp_path):
    def held_out(root):
        return set(labels_by_file(sources.find(str(root), None).splits["validation"]))

    for name in ("a", "b"):
        for number in range(50):
            write_file(tmp_path / f"photos/{name}/{name}{number}.png", b"")
    moved = shutil.copytree(tmp_path / "photos", tmp_path / "moved")
    write_file(moved / "a/0.png", b"")
    assert len(held_out(moved)) == 10
    assert held_out(moved) - held_out(tmp_path / "photos") <= {"0.png"}


@pytest.mark.parametrize(
    ("pattern", "names", "compression"),
    [
        ("x_*.tfrecord", ["x_valid.tfrecord"], ""),
        ("x_*.tfrecords", ["x_eval.tfrecords"], "GZIP"),
        ("x_*_*.tfrecord", ["x_valid_0.tfrecord", "x_valid_1.tfrecord"], ""),
        ("phase_name/part*", ["valid/part0", "valid/part1"], ""),
    ],
)
def test_each_validation_record_is_read_once(tmp_path, pattern, names, compression):
    expected = []
    for number, name in enumerate(names):
        examples = [(10 * number + index, index) for index in range(3)]
        write_shard(
            tmp_path / "a*b" / name, [class_record(i, grey(level)) for level, i in examples], compression
        )
        expected += examples
    dataset = get_tfrecord("valid", pattern, SIZE, None, 3, 2, 5, dataset_dir=str(tmp_path / "a*b"))
    assert contents(dataset) == expected


@pytest.mark.parametrize(("buffer", "is_mixed"), [(0, False), (40, True)])
def test_the_shuffle_buffer_mixes_a_sorted_file(tmp_path, buffer, is_mixed):
    write_shard(tmp_path / "x_train.tfrecord", [class_record(number // 20) for number in range(40)])
    tf.set_random_seed(0)
    dataset = input_fn("train", f"{tmp_path}/x_*.tfrecord", SIZE, None, 2, 20, 1, buffer)
    assert ({label for _, label in contents(dataset.take(1))} == {0, 1}) == is_mixed


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (class_record(2), "has the class index 2, but num_classes allows only 0 to 1"),
        (class_record(None), "has no image/class/id"),
        (class_record(0, b"text"), "is not a tf.Example"),
    ],
    ids=["index", "no label", "no image"],
)
def test_a_bad_record_is_named(tmp_path, record, message):
    write_shard(tmp_path / "valid.tfrecord", [class_record(0), record])
    with (
        pytest.raises(UsageError, match=f"valid.tfrecord, record 2, {message}"),
        bad_records.as_usage_errors(),
    ):
        contents(get_tfrecord("valid", f"{tmp_path}/*.tfrecord", SIZE, None, 2))


def test_the_shards_of_make_records_bring_their_class_names(tmp_path):
    records = str(tmp_path / "records")
    make_records.main([f"--input_dir={write_photos(tmp_path / 'photos')}", f"--output_dir={records}"])
    assert sources.find(records, None).names_to_labels == {"blue": 0, "green": 1, "red": 2}
    images, labels = next(iter(input_fn("eval", None, SIZE, None, 3, 9, 1, 0, dataset_dir=records)))
    np.testing.assert_array_equal(2 - np.mean(images, (1, 2)).argmax(1), np.argmax(labels, 1))
    with pytest.raises(UsageError, match="contradicts the records"):
        sources.find(records, None, {"red": 0, "green": 1, "blue": 2})


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("kind", ["file", "record"])
def test_images_are_stretched_as_in_tf1(tmp_path, kind, channels):
    pixels = np.random.RandomState(0).randint(0, 256, (2, 6, 4), np.uint8)
    write_file(tmp_path / "valid/a/0.png", encode(pixels))
    write_shard(tmp_path / "valid.tfrecord", [class_record(0, encode(pixels))])
    pattern = "phase_name/*/*.png" if kind == "file" else "*.tfrecord"
    dataset = get_Mura("valid", pattern, (4, 3, channels), ["a"], 2, dataset_dir=str(tmp_path))
    # Without half-pixel centres, output row r is input row r / 2, and column c is column 2 c.
    top, bottom = pixels[:, ::2] / 255
    expected = np.stack([top, (top + bottom) / 2, bottom, bottom])
    expected = expected[..., :3] @ [[0.2989], [0.587], [0.114]] if channels == 1 else expected[..., :channels]
    np.testing.assert_allclose(next(iter(dataset))[0][0], expected, atol=1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_an_image_gives_its_pixels(tmp_path, form):
    pixels = image_files.read_image(str(write_file(tmp_path / "a.jpg", FORMS[form])), "RGB")
    np.testing.assert_allclose(pixels, RGB, atol=2 if form in ("grey jpeg", "cmyk", "exif", "webp") else 0)


@pytest.mark.parametrize("kind", ["TIFF", "PPM"])
def test_rarer_formats_are_read_exactly_too(tmp_path, kind):
    noise = np.random.RandomState(0).randint(0, 256, (8, 8, 3), np.uint8)
    path = write_file(tmp_path / "a", encode(noise, kind))
    np.testing.assert_array_equal(image_files.read_image(str(path), "RGB"), noise)


def test_other_records_have_another_digest(tmp_path):
    def digest(count):
        write_shard(tmp_path / "valid.tfrecord", [class_record(0)] * count)
        data = sources.find(str(tmp_path), "*.tfrecord", splits=["validation"])
        return sources.digest(data.splits["validation"])

    assert digest(1) == digest(1) != digest(2)


@pytest.mark.parametrize(
    ("content", "message"),
    [(encode(RGB)[:60], "damaged"), (b"", "not an image"), (png_that_claims(12_000), "over the limit")],
    ids=["cut", "empty", "vast"],
)
def test_a_bad_image_is_named(tmp_path, content, message):
    with pytest.raises(UsageError, match=rf"a\.png is .*{message}"):
        image_files.read_image(str(write_file(tmp_path / "a.png", content)), "RGB")


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("tree")
    for path in ("c", "a/c", "a/a/b", "a/a/a/c", "ab/b/c", "ab/.c", "b/ab/a"):
        write_file(root / path, b"")
    return root


@hypothesis.given(st.lists(st.sampled_from(["a", "c", "*", "**", "?", "a*", "[bc]"]), min_size=1, max_size=4))
def test_patterns_match_as_in_python(tree, parts):
    pattern = "/".join(parts)
    found = {tree / path for path in glob.glob(pattern, root_dir=tree, recursive=True) if path[-1] != "/"}
    assert file_patterns.matches(str(tree), pattern) == sorted(str(path) for path in found if path.is_file())
