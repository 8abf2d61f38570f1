"""Reading shards: order, padding, bad records, and files as people save them."""

import re

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from scipy import stats

from estimators import UsageError
from estimators.hooks import bad_records
from input_pipelines import imagenet
from input_pipelines.images import decoding
from input_pipelines.tfrecord import imagenet_records, shards
from tests.support.images import FORMS, RGB, encode, png_that_claims, record, write_file, write_shard

SMALL = {"width": 75, "height": 80, "num_classes": 50}


def batches(data_dir, is_training=False, limit=None, **params):
    """Runs the input as the loops do: in a session, with their hook and their error handling."""
    with tf.Graph().as_default(), bad_records.as_usage_errors():
        dataset = imagenet.InputPipeline(is_training, str(data_dir)).input_fn(
            {"batch_size": 4, **SMALL, **params}
        )
        iterator = tf.data.make_initializable_iterator(dataset.take(limit or -1))
        batch, results = iterator.get_next(), []
        with tf.train.SingularMonitoredSession([bad_records.SkippedRecordsHook()]) as session:
            session.run(iterator.initializer)
            while True:
                results.append(session.run(batch))
    return results


def labels(*args, **kwargs):
    return np.concatenate([batch_labels for _, batch_labels in batches(*args, **kwargs)]).tolist()


@pytest.fixture
def data_dir(tmp_path):
    directory = tmp_path / "my dáta [1]"
    for split in ("train", "validation"):
        write_shard(directory / f"{split}-00000-of-00002", map(record, range(5)))
        write_shard(directory / f"{split}-00001-of-00002", map(record, range(5, 10)), "GZIP")
    write_file(directory / ".DS_Store", b"junk")
    return directory


def test_evaluation_gives_each_example_once_from_plain_and_gzip_shards(data_dir):
    assert labels(data_dir) == list(range(10))
    assert labels(data_dir, eval_total_size=6) == list(range(6))


def test_on_a_tpu_evaluation_is_padded(data_dir):
    assert labels(data_dir, use_tpu=True, limit=3) == [*range(10), -1, -1]


def test_training_is_endless_and_shuffled_afresh(data_dir):
    first, second = (labels(data_dir, is_training=True, limit=30) for _ in range(2))
    assert len(first) == 120
    assert set(first) == set(range(10))
    assert first != second


def test_the_shuffling_and_interleaving_flags_take_effect(data_dir):
    in_order = {
        "is_training": True,
        "limit": 2,
        "initial_shuffle_buffer_size": 0,
        "followup_shuffle_buffer_size": 0,
    }
    assert labels(data_dir, **in_order) == [0, 5, 1, 6, 2, 7, 3, 8]
    assert labels(data_dir, **in_order, prefetch_enabled=False) == list(range(8))


def test_batches_are_transposed_and_cast(data_dir):
    plain = batches(data_dir)[0][0]
    sent = batches(data_dir, transpose_enabled=True, precision="bfloat16")[0][0]
    assert (sent.shape, sent.dtype) == ((80, 75, 4, 3), tf.bfloat16.as_numpy_dtype)
    np.testing.assert_allclose(np.float32(sent).transpose(2, 0, 1, 3), plain, atol=0.01)


def test_fake_data_needs_no_files():
    fake = labels("", use_data="fake", eval_total_size=30, num_classes=3)
    assert (len(fake), set(fake)) == (30, {0, 1, 2})


@pytest.mark.slow
def test_cropping_while_decoding_keeps_the_distribution(tmp_path):
    rows, columns = np.mgrid[:120, :120]
    coordinates = np.stack([rows + 60, columns + 60, rows * 0 + 60], -1).astype(np.uint8)
    stored = encode(coordinates, "JPEG", quality=100, subsampling=0)
    write_shard(tmp_path / "train-0", [record(0, stored, box=(0, 0, 0.2, 0.2))])

    def traits(tune):
        images = batches(tmp_path, is_training=True, limit=1, batch_size=600, tune=tune)[0][0]
        corner, far_corner = images[:, 0, 0], images[:, -1, -1]
        return [*corner.T, *(far_corner - corner).T[:2]]  # The place and colour; the size and flip.

    for plain, tuned in zip(traits(False), traits(True), strict=True):
        assert stats.ks_2samp(plain, tuned).pvalue > 1e-6


@pytest.mark.parametrize("form", ["png", "grey", "grey jpeg", "rgba", "palette", "cmyk", "bmp"])
def test_a_window_of_any_form_is_that_part_of_the_whole(form):
    begin, size = tf.constant([3, 5, 0]), tf.constant([7, 9, -1])
    _, window = decoding.decode_rgb_window(tf.constant(FORMS[form]), lambda shape: (begin, size))
    np.testing.assert_array_equal(window, decoding.decode_rgb(tf.constant(FORMS[form]))[1][3:10, 5:14])


def test_every_form_of_a_stored_image_gives_the_same_input(tmp_path):
    forms = [FORMS[form] for form in ("png", "grey", "grey jpeg", "rgba", "palette", "cmyk", "bmp")]
    write_shard(tmp_path / "validation-0", [record(0, image) for image in forms])
    images = batches(tmp_path, batch_size=len(forms))[0][0]
    np.testing.assert_allclose(images, np.broadcast_to(images[0], images.shape), atol=0.05)  # JPEG is lossy.


BAD_RECORDS = {
    "is not a tf.Example": b"\xff\xff\xff",
    "image that decodes": record(1, encode(RGB, "JPEG")[:100]),
    "has no image": record(1, b""),
    "has no image/class/label": record(None),
    "has the label 50, but num_classes allows only 0 to 49": record(50),
    "has the label -1": record(-1),
    "over the limit of 120,000,000 pixels": record(1, png_that_claims(11_000)),
}


@pytest.mark.parametrize("message", BAD_RECORDS)
def test_a_bad_record_is_named_with_its_file(data_dir, message):
    path = write_shard(data_dir / "validation-00001-of-00002", [record(5), record(6), BAD_RECORDS[message]])
    expected = rf"{re.escape(str(path))}, record 3, .*{message}.*--skip_bad_records"
    with pytest.raises(UsageError, match=expected):
        batches(data_dir)
    with pytest.raises(UsageError, match=expected):
        imagenet.InputPipeline(False, str(data_dir)).check(SMALL)


def test_a_box_outside_the_image_matters_only_when_boxes_are_used(tmp_path):
    write_shard(tmp_path / "train-0", [record(1), record(2, box=(0, 0, 20, 24))])
    with pytest.raises(UsageError, match="record 2, has a box edge outside 0 to 1"):
        batches(tmp_path, is_training=True, limit=9)
    assert set(labels(tmp_path, is_training=True, limit=9, use_annotated_bbox=False)) == {1, 2}


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_a_file_that_is_cut_short_is_named(tmp_path, compression):
    noise = np.random.RandomState(0).randint(0, 255, (3, 40, 40, 3), np.uint8)
    path = write_shard(tmp_path / "validation-0", [record(0, encode(image)) for image in noise], compression)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(UsageError, match="validation-0, record 3, is damaged or cut short"):
        batches(tmp_path)
    assert labels(tmp_path, skip_bad_records=True) == [0, 0]


def test_skipping_counts_each_bad_record_once(tmp_path, capsys):
    write_shard(tmp_path / "train-0", [record(1), *BAD_RECORDS.values(), record(2)])
    assert set(labels(tmp_path, is_training=True, limit=20, skip_bad_records=True)) == {1, 2}
    assert f"Skipped {len(BAD_RECORDS)} bad records" in capsys.readouterr().err


@pytest.mark.parametrize(("content", "message"), [([], "holds no records"), ([b"\xff"], "No usable record")])
def test_data_with_nothing_usable_is_refused_even_when_skipping(tmp_path, content, message):
    write_shard(tmp_path / "train-0", content)
    with pytest.raises(UsageError, match=message):
        imagenet.InputPipeline(True, str(tmp_path)).check({**SMALL, "skip_bad_records": True})


def test_a_folder_without_shards_is_explained(tmp_path):
    write_file(tmp_path / "train-images-idx3-ubyte.gz", b"")
    with pytest.raises(UsageError, match=r"no train-\* shards.*tf1-estimators make_records"):
        shards.find(str(tmp_path), "train")


def test_a_missing_shard_is_noticed(data_dir, capsys):
    (data_dir / "train-00001-of-00002").unlink()
    shards.find(str(data_dir), "train")
    assert "has 1 train shards, but their names count 2" in capsys.readouterr().err


def test_foreign_shards_are_counted_or_if_large_estimated(tmp_path, monkeypatch):
    for number in range(4):
        write_shard(tmp_path / f"train-{number}", [record(number + 1)] * 5)
    found = shards.find(str(tmp_path), "train")
    assert imagenet_records.survey(found) == imagenet_records.Survey(20, 4, is_exact=True)
    monkeypatch.setattr(shards, "_MAX_BYTES_TO_COUNT", 2 * found[0].size)
    assert imagenet_records.survey(found) == imagenet_records.Survey(20, 2, is_exact=False)


def test_a_stray_label_is_named_and_does_not_set_the_number_of_classes(tmp_path):
    write_shard(tmp_path / "train-0", [record(0), record(1), record(2084071)])
    with pytest.raises(UsageError, match="train-0, record 3, has the label 2084071"):
        imagenet_records.survey(shards.find(str(tmp_path), "train"))
