import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from bin import check_data
from estimators import UsageError
from input_pipelines.detection import checking
from params import label_map
from tests.support.images import FORMS, RGB, encode, png_that_claims, write_file, write_shard

NAMES = {1: "cat", 3: "dog"}
LABELS = label_map.from_names(NAMES)


def record(source_id="", box=(0.1, 0.2, 0.5, 0.6), text=b"cat", label=1, image=FORMS["png"], **more):
    values = {
        "encoded": image,
        "source_id": source_id.encode(),
        "filename": b"photo.jpg",
        "object/class/text": text,
        "object/class/label": label,
        **{
            f"object/bbox/{edge}": float(x)
            for edge, x in zip(("ymin", "xmin", "ymax", "xmax"), box, strict=False)
        },
        **more,
    }
    example = tf.train.Example()
    for key, value in values.items():
        if value is not None:
            kind = {bytes: "bytes_list", int: "int64_list", float: "float_list"}[type(value)]
            getattr(example.features.feature[f"image/{key}"], kind).value.append(value)
    return example.SerializeToString()


def check(directory, *arguments):
    write_file(directory / "label_map.pbtxt", label_map.to_text(NAMES).encode())
    check_data.main([f"--records={directory}", *arguments])


# What is said -> (the record, whether it stops training).
BAD = {
    "is not a tf.Example": (b"\xff\xff", True),
    "has no image": (record(image=None), True),
    "is damaged": (record(image=encode(RGB, "JPEG")[:-40]), True),
    "limit of 120,000,000 pixels": (record(image=png_that_claims(50_000)), True),
    "inverted box, from x 0.2 to 0.6 and y 0.5 to 0.1": (record(box=(0.5, 0.2, 0.1, 0.6)), True),
    "looks like pixels": (record(box=(1, 2, 10, 12)), True),
    "to 1.5, which is not within 0 to 1": (record(box=(0, 0, 1.5, 1)), True),
    "to 1.01, which is not within 0 to 1": (record(box=(0, 0, 1.01, 1)), False),
    "NaN": (record(box=(0, np.nan, 1, 1)), False),
    "empty box": (record(box=(0.5, 0.2, 0.5, 0.6)), False),
    "but 0 of image/object/bbox/xmax": (record(box=(0.1, 0.2, 0.5)), True),
    "as float_list, where int64_list": (record(label=1.0), True),
    "neither image/object/class/text nor": (record(text=None, label=None), True),
    "Did you mean cat?": (record(text=b"Cat"), False),
    "the map's 1 is used": (record(label=3), False),
    "has the label 0": (record(text=None, label=0), True),
    "has the label 4, but classes count from 1 to num_classes, 3": (record(text=None, label=4), True),
    "has the label 2, which": (record(text=None, label=2), False),
    "has the source id 'a', like record 1": (record("a"), False),
    "says 16 x 24 pixels, but its image has 24 x 16": (record(width=16, height=24), False),
    "EXIF orientation 6": (record(image=FORMS["exif"]), False),
}


@pytest.mark.parametrize("message", BAD)
def test_each_problem_is_reported_by_file_and_record(tmp_path, capsys, message):
    bad, is_error = BAD[message]
    path = write_shard(tmp_path / "train.record", [record("a"), bad, record("c")])
    with pytest.raises(UsageError, match="Found 1 problem"):
        check(tmp_path, "--num_classes=3")
    line = capsys.readouterr().out.splitlines()[0]
    assert line.startswith(f"{'error' if is_error else 'warning'}: {path}, record 2")
    assert message in line

    checking.quick_check([str(path)], LABELS, 3, skip_bad_records=is_error)
    is_skipped = is_error and not message.startswith("has the label")  # The input pipeline counts those.
    assert (message in capsys.readouterr().err) != is_skipped
    if is_error:
        with pytest.raises(UsageError, match=r"train.record, record 2.*--skip_bad_records"):
            checking.quick_check([str(path)], LABELS, 3)


def test_clean_records_get_a_summary(tmp_path, capsys):
    folder = tmp_path / "my récords [1]"
    write_shard(folder / "train-00000-of-00001", [record("0"), record("1"), record(), record()], "GZIP")
    write_shard(folder / "validation-00000-of-00001", [record("0", box=(), text=None, label=None)])
    check(folder)
    assert capsys.readouterr().out.split("\n") == [
        "5 records in 2 file(s), 4 boxes of known classes, at most 1 in an image.",
        "        4    1  cat",
        "        0    3  dog",
        "No problems found.",
        "",
    ]
    checking.quick_check([str(folder / "train-*")], None, 3)
    assert not capsys.readouterr().err


def test_ids_are_compared_across_shards_and_the_listing_is_bounded(tmp_path, capsys):
    for number in range(2):
        write_shard(tmp_path / f"train-0000{number}-of-00002", map(record, "abcde"))
    with pytest.raises(UsageError, match="5  duplicate source ids"):
        check(tmp_path, "--max_shown=2")
    assert capsys.readouterr().out.count("warning:") == 2


def test_a_file_that_is_cut_short_is_named(tmp_path, capsys):
    path = write_shard(tmp_path / "train.tfrecord", [record(), record()])
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(UsageError, match="1  damaged or empty files"):
        check(tmp_path)
    assert "record 2, is damaged, cut short" in capsys.readouterr().out


def test_the_map_must_fit_num_classes(tmp_path, capsys):
    patterns = [str(write_shard(tmp_path / "train.record", [record()]))]
    with pytest.raises(UsageError, match=r"num_classes is 2, .* Set num_classes: 3"):
        checking.quick_check(patterns, LABELS, 2, skip_bad_records=True)
    checking.quick_check(patterns, LABELS, 90)
    assert "above 3 are wasted" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([], "holds no records"),
        ([record(text=b"emu")], "no box of a known class"),
        ([b"\xff"], "No usable record"),
    ],
)
def test_training_on_nothing_is_refused_even_when_skipping(tmp_path, records, message):
    path = write_shard(tmp_path / "train.record", records)
    with pytest.raises(UsageError, match=message):
        checking.quick_check([str(path)], LABELS, 3, skip_bad_records=True)
    with pytest.raises(UsageError, match="no records at"):
        checking.quick_check([str(tmp_path / "absent-*")], LABELS, 3)


def test_the_quick_check_reads_only_the_start(tmp_path):
    path = write_shard(tmp_path / "train.record", [record()] * 256 + [b"\xff"])
    checking.quick_check([str(path)], LABELS, 3)
    with pytest.raises(UsageError, match="1  malformed records"):
        check(tmp_path)


def test_a_file_may_start_with_classes_that_are_left_out_on_purpose(tmp_path, capsys):
    path = write_shard(tmp_path / "train.record", [record(text=b"emu")] * 256 + [record()])
    checking.quick_check([str(path)], LABELS, 3)
    assert capsys.readouterr().err.count("has the class 'emu'") == 1


def test_a_config_gives_the_records_the_maps_and_num_classes(tmp_path, capsys):
    write_file(tmp_path / "map.pbtxt", label_map.to_text(NAMES).encode())
    write_shard(tmp_path / "train.record", [record()])
    crowded = tf.train.Example.FromString(record())
    for key, feature in crowded.features.feature.items():
        if key.startswith("image/object/"):
            feature.MergeFrom(tf.train.Feature.FromString(feature.SerializeToString()))
    write_shard(tmp_path / "eval.record", [record(), crowded.SerializeToString()])
    reader = "max_number_of_boxes: 1 label_map_path: 'map.pbtxt' tf_record_input_reader"
    config = f"""
        model {{ ssd {{ num_classes: 2 }} }}
        train_input_reader {{ {reader} {{ input_path: "train.record" }} }}
        eval_input_reader {{ {reader} {{ input_path: "eval.*" }} }}
    """
    with pytest.raises(UsageError, match=r"2  label maps at odds with num_classes\n *1  images with more"):
        check_data.main([f"--pipeline_config_path={write_file(tmp_path / 'a.config', config.encode())}"])
    assert "eval.record, record 2 (photo.jpg), has 2 boxes" in capsys.readouterr().out
