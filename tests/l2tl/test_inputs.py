import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from input_pipelines.data_input import ImageNetInput
from input_pipelines.l2tl import inputs, preprocessing, streams
from input_pipelines.tfrecord import shards
from params.l2tl import JointParams, settings_of
from tests.support.images import encode, record, write_shard

MEAN, STDDEV = 255 * np.array([0.485, 0.456, 0.406]), 255 * np.array([0.229, 0.224, 0.225])


@pytest.fixture
def plain_shards(tmp_path):
    """Seven flat images, whose grey is ten times their label, 1 to 7."""
    records = [record(label, encode(np.full((9, 9, 3), 10 * label, np.uint8))) for label in range(1, 8)]
    for split in ("train", "validation"):
        write_shard(tmp_path / "pets" / f"{split}-0", records)
    return tmp_path


def read(reader, batches=-1, batch_size=3):
    return list(reader.input_fn({"batch_size": batch_size}).take(batches).as_numpy_iterator())


@pytest.mark.parametrize(("task_id", "first"), [(0, 0), (1, 1)])
def test_evaluation_reads_in_order_and_drops_a_short_batch(plain_shards, task_id, first):
    reader = ImageNetInput(False, False, True, str(plain_shards), 4, task_id=task_id, dataset_name="pets")
    images, labels = zip(*read(reader), strict=True)
    assert np.concatenate(labels).tolist() == list(range(first, first + 6))
    expected = (np.array([10, 20, 30]) - MEAN[:, None]) / STDDEV[:, None]  # [channel, image]
    np.testing.assert_allclose(images[0], np.tile(expected.ravel(), 4 * 4), atol=1e-5)


def test_a_data_sets_own_first_label_wins(data_dir):
    ((_, labels),) = read(
        ImageNetInput(False, False, False, f"{data_dir}/target", 4, task_id=2), batch_size=6
    )
    assert sorted(labels) == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("cache", [False, True])
def test_training_is_endless_and_shuffled_and_keeps_labels_with_their_images(plain_shards, cache):
    ((images, labels),) = read(
        ImageNetInput(True, True, False, f"{plain_shards}/pets", 4, cache=cache), 1, 70
    )
    assert images.dtype.name == "bfloat16"
    assert labels.tolist() != list(range(7)) * 10
    np.testing.assert_allclose(
        np.float32(images)[:, 0, 0, 0] * STDDEV[0] + MEAN[0], 10 * (labels + 1), atol=1
    )


@pytest.mark.parametrize("data_dir", ["", "null"])
def test_no_data_dir_gives_blank_images(data_dir):
    batches = read(ImageNetInput(False, False, False, data_dir, 4), 5)
    assert [(images.shape, images.any(), labels.any()) for images, labels in batches] == [
        ((3, 4, 4, 3), 0, 0)
    ] * 5


def test_a_subset_is_the_first_images_of_each_class(tmp_path):
    labels = [0, 0, 1, 0, 1, 1, 0]
    write_shard(
        tmp_path / "train-0",
        [record(n, encode(np.full((1, 1, 3), i, np.uint8))) for i, n in enumerate(labels)],
    )
    split = streams.Split(shards.find(str(tmp_path), "train"), range(2), streams.reader_params(2), 2)
    assert {int(pixel) for pixel, _ in split.endless(lambda image: image[0, 0, 0]).take(40)} == {0, 1, 2, 4}


def test_each_stream_has_its_own_batch_size():
    multipliers = {
        "train_batch_size_multiplier": 3,
        "target_train_batch_multiplier": 2,
        "model_type": "small",
    }
    blank = streams.Split((), range(2), streams.reader_params(1))
    input_fn = inputs.joint(blank, blank, blank, settings_of(JointParams, multipliers))
    features, labels = input_fn({"batch_size": 5}).element_spec
    assert {key: spec.shape[0] for key, spec in labels.items()} == {"src": 15, "finetune": 10, "target": 20}
    assert features["src"].shape == [15, 32, 32, 1]


def coordinates(height, width):
    """Red is the row and green the column."""
    return np.uint8(np.stack([*np.indices((height, width)), np.zeros((height, width))], -1))


@hypothesis.given(st.integers(1, 255), st.integers(1, 255), st.sampled_from([8, 32, 224]))
def test_the_centre_crop(height, width, size):
    image = coordinates(height, width)
    side = max(int(min(height, width) * size / (size + 32)), 1)
    top, left = (height - side + 1) // 2, (width - side + 1) // 2
    expected = tf.image.resize_bicubic(image[None, top : top + side, left : left + side], [size, size])[0]
    output = preprocessing.resnet_for_evaluation(tf.constant(image), size).numpy()
    np.testing.assert_allclose(output * STDDEV + MEAN, expected, atol=1e-3)


def test_training_crops_vary_within_their_limits_and_half_are_flipped():
    tf.set_random_seed(0)
    image = tf.constant(coordinates(200, 200))
    crops = np.stack([preprocessing.resnet_for_training(image, 50) for _ in range(100)]) * STDDEV + MEAN
    tf.set_random_seed(None)
    heights = (crops[:, 45, 0, 0] - crops[:, 5, 0, 0]) * 50 / 40
    widths = (crops[:, 0, 45, 1] - crops[:, 0, 5, 1]) * 50 / 40
    areas, aspects = heights * abs(widths) / 200**2, abs(widths) / heights
    assert 0.08 < areas.min() < 0.2 < 0.7 < areas.max() < 1.02
    assert 0.73 < aspects.min() < 0.85 < 1.2 < aspects.max() < 1.36
    assert 0.3 < np.mean(widths < 0) < 0.7


def test_the_small_network_pads_mnist_and_greys_svhn():
    digit = np.uint8(np.arange(28 * 28).reshape(28, 28) % 256)
    padded = preprocessing.small(tf.constant(np.stack([digit] * 3, -1)), 32, 28)
    np.testing.assert_allclose(padded[..., 0], np.pad(digit, 2) / 255, atol=1e-6)
    photo = np.random.RandomState(0).randint(0, 256, (32, 32, 3), np.uint8)
    grey = preprocessing.small(tf.constant(photo), 32, 28)[..., 0].numpy() * 255
    np.testing.assert_allclose(grey, photo @ [0.2989, 0.587, 0.114], atol=1)
    np.testing.assert_allclose(grey, grey.round(), atol=1e-4)
