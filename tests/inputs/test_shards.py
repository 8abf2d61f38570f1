"""Finding shards: their compression, their patterns on Windows, and what starting costs in a bucket."""

import ntpath
import types

import pytest
import tensorflow.compat.v1 as tf

from bin import check_data
from estimators import UsageError, files
from input_pipelines import imagenet
from input_pipelines.detection import checking
from input_pipelines.images import file_patterns, folders
from input_pipelines.tfrecord import imagenet_records, records, resumed_records, shards
from params.common import ReaderParams
from tests.detection_data.test_checking import LABELS
from tests.detection_data.test_checking import record as detection_record
from tests.support.bucket import Bucket
from tests.support.images import record, write_file, write_shard

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5000000\n"


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
@pytest.mark.parametrize("length", [10, 0x9C78, 0x088B1F])  # The last two spell ZLIB's and gzip's marks.
def test_the_compression_is_told_from_the_content(tmp_path, compression, length):
    (shard,) = shards.describe_all([str(write_shard(tmp_path / "a", [bytes(length)], compression))])
    assert (shard.compression, list(shard.records())) == (compression, [bytes(length)])


def test_zlib_records_reach_the_input_pipeline(tmp_path):
    write_shard(tmp_path / "validation-0", [record(1), record(2)], "ZLIB")
    params = {"batch_size": 2, "num_classes": 3, "width": 80, "height": 80}
    ((_, labels),) = imagenet.InputPipeline(False, str(tmp_path)).input_fn(params)
    assert labels.numpy().tolist() == [1, 2]


def test_a_git_lfs_pointer_is_named(tmp_path):
    path = write_file(tmp_path / "train-0.record", LFS_POINTER)
    with pytest.raises(UsageError, match=r"train-0.record is a Git LFS pointer.*git lfs pull"):
        check_data.main([f"--records={path}"])
    with pytest.raises(UsageError, match="git lfs pull"):
        shards.find(str(tmp_path), "train")


def test_checking_records_takes_no_gpu(tmp_path, monkeypatch):
    configs, session = [], tf.Session
    monkeypatch.setattr(tf, "Session", lambda config=None: configs.append(config) or session(config=config))
    path = str(write_shard(tmp_path / "train.record", [detection_record()]))
    checking.quick_check([path], LABELS, 3)
    records.check_start(shards.describe_all([path]), lambda data: (tf.constant(""), data), False)
    assert [dict(config.device_count) for config in configs] == [{"GPU": 0}] * 2


def fill(bucket, tmp_path, serialized, splits=("train", "validation"), count=20):
    """Only a split's first shard is sound, so a graph that opened any other would report it."""
    sound = write_shard(tmp_path / "shard", [serialized] * 3, "GZIP").read_bytes()
    for split in splits:
        for number in range(count):
            bucket.write(f"{split}-{number:05}-of-{count:05}", b"\xff" * len(sound) if number else sound)
    return {f"{bucket.root}/{split}-00000-of-{count:05}" for split in splits}, len(sound)


def test_starting_a_classifier_opens_one_shard_of_each_split_in_a_bucket(tmp_path, monkeypatch):
    bucket = Bucket(monkeypatch)
    firsts, size = fill(bucket, tmp_path, record(1))
    for is_training in (True, False):
        pipeline = imagenet.InputPipeline(is_training, bucket.root)
        pipeline.check({"num_classes": 3})
        assert {(shard.size, shard.compression) for shard in pipeline.shards} == {(size, "GZIP")}
    assert (bucket.downloads, bucket.bytes) == (dict.fromkeys(firsts, 1), 2 * size)


def test_starting_a_detector_opens_one_shard_of_each_split_in_a_bucket(tmp_path, monkeypatch):
    bucket = Bucket(monkeypatch)
    firsts, size = fill(bucket, tmp_path, detection_record())
    for split in ("train", "validation"):
        checking.quick_check([f"{bucket.root}/{split}-*"], LABELS, 3)
    assert (set(bucket.downloads), bucket.bytes) == (firsts, 4 * size)


def test_resuming_in_a_few_long_files_starts_at_the_one_that_is_due(tmp_path, monkeypatch):
    bucket, paths = Bucket(monkeypatch), []
    for number in range(4):
        sound = write_shard(tmp_path / "a", [b"%d%d" % (number, row) for row in range(10)]).read_bytes()
        paths.append(bucket.write(f"train-{number}", b"\xff" * len(sound) if number == 1 else sound))
    reader = ReaderParams(followup_shuffle_buffer_size=0)
    resumed = resumed_records.examples(
        shards.describe_all(paths), lambda data: (tf.constant(""), data), reader, seen=40 + 28
    )
    assert list(resumed.take(3).as_numpy_iterator()) == [b"28", b"29", b"30"]
    assert set(bucket.downloads) == {paths[0]}


def test_a_large_data_set_in_a_bucket_is_estimated_from_one_shard(tmp_path, monkeypatch):
    bucket = Bucket(monkeypatch)
    firsts, size = fill(bucket, tmp_path, record(7), ["train"])
    monkeypatch.setattr(shards, "_MAX_BYTES_TO_COUNT", 10 * size)
    assert imagenet_records.survey(shards.find(bucket.root, "train")) == imagenet_records.Survey(60, 7, False)
    assert set(bucket.downloads) == firsts


@pytest.mark.parametrize(
    "find", [lambda root: shards.find(root, "train"), lambda root: checking.find_records([f"{root}/train-*"])]
)
def test_denied_access_is_not_taken_for_a_missing_folder(tmp_path, monkeypatch, find):
    bucket = Bucket(monkeypatch)
    fill(bucket, tmp_path, record(1), ["train"], 1)
    bucket.is_denied = True
    with pytest.raises(tf.errors.PermissionDeniedError):
        find(bucket.root)


def test_patterns_reach_subfolders_on_windows(monkeypatch):
    paths = [r"C:\data\a\b\1.png", r"C:\data\a\2.png", r"C:\data\3.png", r"C:\data\a\b\4.txt"]

    def listdir(folder):
        prefix = ntpath.normpath(folder) + "\\"
        return {path.removeprefix(prefix).partition("\\")[0] for path in paths if path.startswith(prefix)}

    def exists(path):
        return ntpath.normpath(path) in paths or bool(listdir(path))

    windows = types.SimpleNamespace(join=ntpath.join, listdir=listdir, isdir=listdir, exists=exists)
    monkeypatch.setattr(files, "gfile", windows)
    monkeypatch.setattr(folders, "os", types.SimpleNamespace(sep="\\", path=ntpath))
    for directory, pattern in ((r"C:\data", "**/*.png"), ("", r"C:\data\**\*.png")):
        assert sorted(map(ntpath.normpath, file_patterns.matches(directory, pattern))) == sorted(paths[:3])


def test_record_patterns_keep_their_case_and_existing_folders_their_brackets(tmp_path):
    wanted = write_file(tmp_path / "set [1]" / "train-0", b"")
    write_file(tmp_path / "set [1]" / "Train-old", b"")
    write_file(tmp_path / "set 1" / "train-1", b"")
    assert checking.find_records([f"{tmp_path}/set [1]/train-*"]) == [str(wanted)]
