import itertools
import shutil

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimators import UsageError
from estimators.progressive import as_iterator, data
from input_pipelines.image_sets import get_dataset, open_set
from input_pipelines.lag import named_records
from params.lag import ImageSetParams
from tests.progressive.records import pixels, record
from tests.support import images
from tests.support.images import encode, write_file, write_shard


def read(dataset, examples, count=None):
    return list(itertools.islice(as_iterator(examples, dataset.sess), count))


def levels(example):
    return (example["x"].transpose(1, 2, 0) + 1) * 127.5


def held_out_set(name, data_dir):
    return open_set(ImageSetParams(str(name), str(data_dir)), for_training=False)


@pytest.mark.slow
def test_cifar10_keeps_its_pixels_flips_in_training_and_drops_grey_images(tmp_path, monkeypatch):
    monkeypatch.setenv("ML_DATA", str(tmp_path))
    image = pixels(0, 32, 32, 3)
    write_shard(tmp_path / "cifar10-train.tfrecord", [record(image)] * 400, "GZIP")
    write_shard(
        tmp_path / "cifar10-test.tfrecord", [record(image, 3), record(image[..., 0], 4), record(image, 5)]
    )
    dataset = get_dataset("cifar10")
    assert (dataset.name, dataset.height, dataset.width, dataset.colors, dataset.nclass) == (
        "cifar10",
        32,
        32,
        3,
        10,
    )
    test = read(dataset, dataset.test)
    assert [example["label"] for example in test] == [3, 5]
    np.testing.assert_allclose(levels(test[0]), image, atol=1e-4)
    seen = {
        levels(example).round().astype(np.uint8).tobytes() for example in read(dataset, dataset.train, 40)
    }
    assert seen == {image.tobytes(), image[:, ::-1].tobytes()}


def test_celeba_is_cut_then_resized_by_area(tmp_path):
    image = np.full((218, 178, 3), 255, np.uint8)
    image[30:-30, 10:-10] = 0
    image[30:109, 10:89] = 100
    write_shard(tmp_path / "celeba-test.tfrecord", [record(image, attrs=range(40))])
    dataset = held_out_set("celeba32", tmp_path)
    (example,) = read(dataset, dataset.test)
    np.testing.assert_allclose(
        levels(example)[..., 0], np.kron([[100, 0], [0, 0]], np.ones((16, 16))), atol=0.01
    )
    assert list(example["attrs"]) == list(range(40))


def test_imagenet_has_its_own_keys_and_counts_from_one(tmp_path):
    image = pixels(0, 64, 64, 3)
    write_shard(
        tmp_path / "imagenet-2012-tfrecord/validation-00000-of-00128", [images.record(7, encode(image))]
    )
    dataset = held_out_set("imagenet32", tmp_path)
    (example,) = read(dataset, dataset.test)
    assert example["label"] == 6
    np.testing.assert_allclose(levels(example), image.reshape(32, 2, 32, 2, 3).mean(axis=(1, 3)), atol=1e-3)


@pytest.mark.slow
def test_all_alternates_between_celeba_and_lsun(tmp_path):
    lsun = [name[:-2] for name in named_records.NAMES if name.startswith("lsun_") and name.endswith("32")]
    for number, stem in enumerate(["celeba-test", *(f"{name}-val" for name in lsun)]):
        flat = np.full((80, 40, 3), number, np.uint8)
        write_shard(tmp_path / f"{stem}.tfrecord", [record(flat, attrs=range(40))] * 2)
    dataset = held_out_set("all32", tmp_path)
    found = [(example["label"], round(levels(example).mean())) for example in read(dataset, dataset.test)]
    assert found == [(number, number) for number in range(10, -1, -1)] * 2
    assert held_out_set("lsun_tower32", tmp_path).name == "tower32"


@pytest.mark.slow
def test_a_resumed_run_goes_on_in_the_file(tmp_path):
    blank = encode(np.zeros((28, 28), np.uint8))
    write_shard(tmp_path / "mnist-train.tfrecord", [record(blank, 1000 + label) for label in range(4000)])
    write_shard(tmp_path / "mnist-test.tfrecord", [record(blank)])
    dataset = get_dataset("mnist", data_dir=tmp_path)
    with dataset.graph.as_default():
        places = [example["label"] - 1000 for example in read(dataset, dataset.train_after(6000), 50)]
    assert 2000 <= min(places) <= max(places) < 2000 + 1024 + 100
    assert places != sorted(places)


@pytest.mark.parametrize(
    ("records", "message"),
    [
        (None, "needs .*mnist-test.tfrecord, which is not there"),
        ([record(pixels(0, 28, 28)), record(pixels(0, 28, 30))], "record 2, has an image of 28 x 30 pixels"),
        ([record(pixels(0, 28, 28, 3))], "record 1, has an image without exactly 1 channel"),
    ],
)
def test_unusable_records_are_named(tmp_path, records, message):
    if records:
        write_shard(tmp_path / "mnist-test.tfrecord", records)
    with pytest.raises(UsageError, match=message):
        held_out_set("mnist", tmp_path)


def test_unknown_names_and_missing_directories(tmp_path, monkeypatch):
    monkeypatch.delenv("ML_DATA", raising=False)
    for name, message in (
        ("celeba65", "Did you mean celeba64"),
        ("svhn", "ML_DATA"),
        (tmp_path, "no images"),
    ):
        with pytest.raises(UsageError, match=message):
            get_dataset(name)


def test_every_form_of_an_image_gives_its_middle_square(tmp_path):
    for name, content in images.FORMS.items():
        write_file(tmp_path / "Test" / "é deep" / f"{name}.JPG", content)
    write_file(tmp_path / "train/a.png", images.FORMS["png"])
    write_file(tmp_path / "Test/.DS_Store", b"x")
    dataset = get_dataset(tmp_path, image_size=8)
    found = [levels(example) for example in read(dataset, dataset.test)]
    expected = images.RGB[:, 4:20].reshape(8, 2, 8, 2, 3).mean(axis=(1, 3))
    np.testing.assert_allclose(found, [expected] * len(images.FORMS), atol=2)


def test_a_png_in_a_folder_keeps_its_pixels(tmp_path):
    image = np.random.RandomState(0).randint(0, 256, (8, 8, 3), np.uint8)
    write_file(tmp_path / "test/a.png", encode(image))
    dataset = open_set(ImageSetParams(str(tmp_path), image_size=8), for_training=False)
    (example,) = read(dataset, dataset.test)
    np.testing.assert_allclose(levels(example), image, atol=1e-4)


def split_of(folder, **settings):
    dataset = get_dataset(folder, image_size=2, grey=True, **settings)
    test, train = read(dataset, dataset.test), read(dataset, dataset.train, 300)
    return dataset, *({round(levels(example).mean()) for example in split} for split in (train, test))


def write_numbered(folder, numbers):
    for number in numbers:
        write_file(folder / f"{number}.png", encode(np.full((4, 4), number, np.uint8)))
    return folder


def test_held_out_images_stay_held_out_when_the_folder_moves_and_grows(tmp_path):
    dataset, train, test = split_of(write_numbered(tmp_path / "photos [1]", range(60)))
    assert dataset.name == "photos _1__2_grey"
    assert sorted([*train, *test]) == list(range(60))
    assert 2 <= len(test) <= 12
    moved = write_numbered(shutil.copytree(tmp_path / "photos [1]", tmp_path / "moved"), range(60, 90))
    assert split_of(moved)[2] & set(range(60)) == test


def test_two_images_are_enough_and_one_is_not(tmp_path):
    with pytest.raises(UsageError, match="no image left to train on"):
        split_of(write_numbered(tmp_path, [1]))
    assert sorted(map(len, split_of(write_numbered(tmp_path, [2]))[1:])) == [1, 1]


def test_a_bad_image_is_named_or_counted(tmp_path):
    write_numbered(tmp_path / "test", [9])
    write_file(write_numbered(tmp_path / "train", [1, 2]) / "cut é.png", images.FORMS["png"][:60])
    with pytest.raises(UsageError, match=r"cut é.png is a damaged image.*--skip_bad_records"):
        get_dataset(tmp_path)
    dataset, train, _ = split_of(tmp_path, skip_bad_records=True)
    assert (train, data.report_skipped(dataset)) == ({1, 2}, 1)


def test_a_data_set_needs_a_graph():
    with pytest.raises(UsageError, match="Graph"):
        data.DataSet("eager", tf.data.Dataset.range(1), tf.data.Dataset.range(1), 1, 1, 1)
