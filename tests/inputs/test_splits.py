"""`bin.make_records`: SVHN, subsets and L2TL's splits."""

import collections
import io

import numpy as np
import pytest
import scipy.io

from estimators import UsageError
from tests.inputs.test_make_records import label, make, pixels
from tests.support.images import RGB, read_split, write_class_folders, write_file
from tests.support.model_dirs import snapshot


def svhn(labels, **arrays):
    images = np.stack([RGB // 2 + [10 * (digit % 10), 0, 0] for digit in labels], axis=-1).astype(np.uint8)
    buffer = io.BytesIO()
    scipy.io.savemat(buffer, {"X": images, "y": np.uint8(labels)[:, None], **arrays}, do_compression=True)
    return buffer.getvalue()


def sources(directory, split):
    return [feature["image/filename"].bytes_list.value[0] for feature in read_split(directory, split)]


def test_svhn_keeps_its_pixels_and_its_label_10_is_the_digit_0(tmp_path):
    write_file(tmp_path / "train_32x32.mat", svhn([10, 1, 9]))
    write_file(tmp_path / "test_32x32.mat", svhn([2]))
    info = make(tmp_path, tmp_path / "out", "--first_label=0")
    assert (info["class_names"], info["counts"]) == (list("0123456789"), {"train": 3, "validation": 1})
    stored = {label(f): f["image/encoded"].bytes_list.value[0] for f in read_split(tmp_path / "out", "train")}
    for digit in (0, 1, 9):
        np.testing.assert_allclose(pixels(stored[digit]), RGB // 2 + [10 * digit, 0, 0], atol=3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not an intact MATLAB"),
        (b"<html>" * 50, "not an intact MATLAB"),
        (svhn([1, 2])[:200], "not an intact MATLAB"),
        (svhn([1, 2], y=[1, 2, 3]), "not bytes X"),
        (svhn([1, 11]), "labels other than"),
    ],
    ids=["empty", "a page", "cut short", "more labels", "other labels"],
)
def test_a_wrong_mat_file_is_refused(tmp_path, content, message):
    write_file(tmp_path / "train_32x32.mat", content)
    with pytest.raises(UsageError, match=message):
        make(tmp_path, tmp_path / "out")


def test_l2l_splits_divide_each_training_class_and_change_nothing_else(tmp_path):
    source, output = write_class_folders(tmp_path / "in", per_class=11), tmp_path / "out"
    counts = make(source, output, "--l2l_valid_fraction=0.2")["counts"]
    assert counts == {"train": 30, "validation": 3, "l2l_train": 24, "l2l_valid": 6}
    assert sorted(sources(output, "l2l_train") + sources(output, "l2l_valid")) == sorted(
        sources(output, "train")
    )
    assert collections.Counter(map(label, read_split(output, "l2l_valid"))) == {1: 2, 2: 2, 3: 2}
    make(source, tmp_path / "plain")
    changed = {
        name for name, content in snapshot(tmp_path / "plain").items() if snapshot(output)[name] != content
    }
    assert list(map(str, changed)) == ["dataset.json"]


def test_the_published_svhn_subset_can_be_cut(tmp_path):
    for name in ("train_32x32.mat", "test_32x32.mat"):
        write_file(tmp_path / name, svhn([*range(1, 11)] * 8))
    sizes = ("--train_per_class=1", "--validation_per_class=4", "--l2l_valid_per_class=2")
    output = tmp_path / "out"
    info = make(tmp_path, output, "--classes=5,1,2,3,4", "--first_label=0", *sizes)
    assert info["counts"] == {"train": 5, "validation": 20, "l2l_train": 5, "l2l_valid": 10}
    assert set(sources(output, "l2l_train")) == set(sources(output, "train"))
    assert not set(sources(output, "l2l_valid")) & {*sources(output, "validation"), *sources(output, "train")}
    for feature in read_split(output, "validation"):
        digit = round(pixels(feature["image/encoded"].bytes_list.value[0])[0, 0, 0] / 10)
        assert 1 <= digit <= 5
        assert label(feature) == digit % 5


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--classes=red,gren"], "Did you mean green"),
        (["--classes=red,red"], "a name twice"),
        (["--l2l_valid_per_class=1"], "needs --validation_per_class"),
        (["--l2l_valid_per_class=1", "--l2l_valid_fraction=0.1"], "Give one of them"),
        (["--l2l_valid_fraction=0.5", "--train_per_class=1"], "too few images"),
        (["--exif_boxes=stored"], "does not apply"),
    ],
)
def test_settings_that_cannot_be_met_are_refused(tmp_path, flags, message):
    with pytest.raises(UsageError, match=message):
        make(write_class_folders(tmp_path / "in", per_class=3), tmp_path / "out", *flags)
