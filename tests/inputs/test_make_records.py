import collections
import gzip
import io
import json
import random
import struct
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image

from bin import make_records
from estimators import UsageError
from input_pipelines.images import idx_files, image_files
from input_pipelines.images.labelled_images import Item
from input_pipelines.images.splits import hold_out
from tests.support.images import (
    COLOURS,
    FORMS,
    GREY,
    RGB,
    encode,
    patch,
    png_that_claims,
    read_split,
    write_class_folders,
    write_file,
)
from tests.support.model_dirs import snapshot


def make(source, output, *arguments):
    make_records.main([f"--input_dir={source}", f"--output_dir={output}", *arguments])
    return json.loads((output / "dataset.json").read_text())


def pixels(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"), float)


def label(feature):
    return feature["image/class/label"].int64_list.value[0]


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def test_class_folders_become_shuffled_labelled_shards(tmp_path):
    source, output = write_class_folders(tmp_path / "my phótos", per_class=10), tmp_path / "out [1]"
    info = make(source, output, "--images_per_shard=10")
    counts = {"train": 27, "validation": 3}
    assert info == {"format": 1, "class_names": ["blue", "green", "red"], "first_label": 1, "counts": counts}
    shard_names = [f"train-0000{n}-of-00003" for n in range(3)] + ["validation-00000-of-00001"]
    assert sorted(path.name for path in output.iterdir()) == ["dataset.json", *shard_names]

    train, validation = read_split(output, "train"), read_split(output, "validation")
    assert sorted(map(label, validation)) == [1, 2, 3]
    assert len({label(feature) for feature in train[:6]}) > 1
    stored = {f["image/filename"].bytes_list.value[0].decode(): f for f in train + validation}
    assert len(stored) == 30
    for name, feature in stored.items():
        assert feature["image/encoded"].bytes_list.value[0] == (source / name).read_bytes()
        assert info["class_names"][label(feature) - 1] == name.split("/")[0]


def test_split_folders_are_kept_and_stray_files_change_nothing(tmp_path):
    for root in ("clean", "messy"):
        write_class_folders(tmp_path / root / "Train", 3)
        write_class_folders(tmp_path / root / "val", 2)
    for stray in (
        ".DS_Store",
        "Train/red/Thumbs.db",
        "Train/red/._0.jpg",
        "__MACOSX/a/b.jpg",
        "val/red/notes.txt",
    ):
        write_file(tmp_path / "messy" / stray, b"junk")
    assert make(tmp_path / "clean", tmp_path / "a", "--first_label=0")["counts"] == {
        "train": 9,
        "validation": 6,
    }
    make(tmp_path / "messy", tmp_path / "b", "--first_label=0")
    assert snapshot(tmp_path / "a") == snapshot(tmp_path / "b")
    assert {label(feature) for feature in read_split(tmp_path / "a", "train")} == {0, 1, 2}


def test_a_class_may_be_called_train_or_have_an_accent(tmp_path):
    for name in ("train", unicodedata.normalize("NFD", "café")):
        write_file(tmp_path / "in" / name / "A.JPG", encode(patch(COLOURS["red"])))
    assert make(tmp_path / "in", tmp_path / "out")["class_names"] == ["café", "train"]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_an_image_gives_the_same_jpeg_pixels(tmp_path, form):
    jpeg = image_files.read_jpeg(str(write_file(tmp_path / "image.JPG", FORMS[form])))
    assert jpeg.data.startswith(b"\xff\xd8")
    assert jpeg.size == (24, 16)
    np.testing.assert_allclose(pixels(jpeg.data), RGB, atol=2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not an image"),
        (encode(patch(COLOURS["red"], size=(64, 64)), "JPEG")[:-200], "damaged image"),
        (png_that_claims(11_000), "limit of 120,000,000 pixels"),
        (png_that_claims(90_000), "limit of 120,000,000 pixels"),
    ],
    ids=["empty", "cut short", "large", "vast"],
)
def test_a_bad_image_is_named_or_skipped(tmp_path, capsys, content, message):
    source = write_class_folders(tmp_path / "in")
    write_file(source / "red" / "bad.jpg", content)
    with pytest.raises(UsageError, match=rf"red/bad.jpg is .*{message}.*--skip_bad_records"):
        make(source, tmp_path / "new" / "out")
    assert not (tmp_path / "new").exists()
    assert sum(make(source, tmp_path / "out", "--skip_bad_records")["counts"].values()) == 18
    assert "Skipped 1 bad record" in capsys.readouterr().err


def test_an_existing_data_set_is_never_overwritten(tmp_path):
    source = write_class_folders(tmp_path / "in")
    make(source, tmp_path / "out")
    before = snapshot(tmp_path / "out")
    with pytest.raises(UsageError, match="holds a data set already"):
        make(source, tmp_path / "out", "--random_seed=1")
    assert snapshot(tmp_path / "out") == before


def test_a_wrong_layout_is_explained(tmp_path):
    with pytest.raises(UsageError, match="0 class folder"):
        make(write_class_folders(tmp_path / "train") / "red", tmp_path / "out")
    write_file(tmp_path / "validation" / "gren" / "0.png", encode(RGB))
    with pytest.raises(UsageError, match=r"'gren' has validation images but none.*Did you mean green"):
        make(tmp_path, tmp_path / "out")


def test_idx_files_keep_their_splits_labels_and_pixels(tmp_path):
    images = np.stack([GREY + 10 * n for n in range(3)])
    write_file(tmp_path / "train-images-idx3-ubyte.gz", gzip.compress(idx(images)))
    write_file(tmp_path / "train-labels.idx1-ubyte", idx(np.uint8([2, 0, 1])))
    write_file(tmp_path / "t10k-images-idx3-ubyte", idx(images[:1]))
    write_file(tmp_path / "t10k-labels-idx1-ubyte", idx(np.uint8([2])))
    write_file(tmp_path / "class_names.txt", "a\r\nb c\r\nd\r\n".encode("utf-8-sig"))
    info = make(tmp_path, tmp_path / "out")
    assert (info["class_names"], info["counts"]) == (["a", "b c", "d"], {"train": 3, "validation": 1})
    by_label = {label(feature): feature for feature in read_split(tmp_path / "out", "train")}
    for row, stored_label in enumerate([3, 1, 2]):
        decoded = pixels(by_label[stored_label]["image/encoded"].bytes_list.value[0])
        np.testing.assert_allclose(decoded[..., 0], images[row], atol=2)

    write_file(tmp_path / "t10k-labels-idx1-ubyte", idx(np.uint8([2, 2])))
    with pytest.raises(UsageError, match=r"shape \[1, 16, 24\] and its labels \[2\]"):
        make(tmp_path, tmp_path / "other")


@given(arrays.arrays(np.uint8, arrays.array_shapes(max_dims=4)), st.booleans(), st.data())
def test_an_idx_file_reads_back_and_any_part_of_one_is_refused(tmp_path_factory, array, compress, data):
    content = gzip.compress(idx(array)) if compress else idx(array)
    path = tmp_path_factory.getbasetemp() / "array.idx"
    np.testing.assert_array_equal(idx_files.read_array(str(write_file(path, content))), array)
    write_file(path, content[: data.draw(st.integers(0, len(content) - 1))])
    with pytest.raises(UsageError, match="not an intact IDX file"):
        idx_files.read_array(str(path))


@given(st.lists(st.integers(0, 4)), st.floats(0.01, 0.9))
def test_holding_out_loses_nothing_and_keeps_every_class_in_training(classes, fraction):
    items = [Item(key, class_index) for key, class_index in enumerate(classes)]
    kept, held_out = hold_out(items, fraction, random.Random(0))
    assert sorted(kept + held_out) == items
    assert {item.class_index for item in kept} == set(classes)
    held = collections.Counter(item.class_index for item in held_out)
    assert all(
        abs(held[index] - fraction * size) <= 1 for index, size in collections.Counter(classes).items()
    )


def test_split_folders_without_classes_are_not_taken_for_classes(tmp_path):
    for name in ("train/cat.0.png", "train/dog.0.png", "test/1.png"):
        write_file(tmp_path / "flat" / name, encode(patch((9, 9, 9))))
    with pytest.raises(UsageError, match="directly in test and train"):
        make(tmp_path / "flat", tmp_path / "out")


def test_a_file_name_that_is_not_utf_8_is_named(tmp_path):
    photos = write_class_folders(tmp_path / "photos")
    write_file(next(photos.iterdir()) / "caf\udce9.png", b"")
    with pytest.raises(UsageError, match=r"not UTF-8: 'caf\\xe9.png'"):
        make(photos, tmp_path / "out")


def test_an_oversized_list_of_class_names_is_refused_without_reading_it(tmp_path):
    write_file(tmp_path / "train-images-idx3-ubyte", idx(np.zeros((1, 4, 4), np.uint8)))
    write_file(tmp_path / "train-labels-idx1-ubyte", idx(np.uint8([0])))
    with open(tmp_path / "class_names.txt", "wb") as file:
        file.truncate(1 << 40)  # Sparse, and more than any memory.
    with pytest.raises(UsageError, match=r"class_names.txt is over the limit"):
        idx_files.read(str(tmp_path))
