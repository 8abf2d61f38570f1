"""`bin.make_records` on CSV and YOLO annotations, on text as people save it, and its report on classes."""

import collections
import contextlib
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimators import UsageError
from input_pipelines.detection.annotations import classes, csv_table, json_stream, yolo_text
from tests.detection_data.test_annotations import EDGES, IMAGE, categories, coco, make, scenes, voc
from tests.inputs.test_shards import LFS_POINTER
from tests.support.images import encode, write_file

HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"
ROW = "a.jpg,80,40,cat,10,10,30,30\n"
YOLO = "1 0.25 0.5 0.25 0.5\n"
WHOLE = "--validation_fraction=0"

TABLES = {
    "plain": HEADER + ROW,
    "semicolons and decimal commas": (HEADER + ROW).replace(",", ";").replace("10", "10,0"),
    "quoted decimal commas": HEADER + ROW.replace("10", '"10,00"'),
    "tabs in UTF-16": (HEADER + ROW).replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "a title, gaps and a repeated header": f"\ufeffMy boxes,,\n\n{HEADER},,,,\n\n{HEADER}{ROW},,,,,,,\n",
    "Excel's separator line": "sep=;\r" + (HEADER + ROW).replace(",", ";").replace("\n", "\r"),
    "other titles": ',Y Max,X Max (px),y_min,x_min,Label,Image,\n0, 30 ,30,10,10, "cat",a.jpg,\n',
    "extents": "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\n"
    "cat,10,10,20,20,C:\\me\\a.jpg,80.0,40.0",
    "three decimals": HEADER + ROW.replace("10", "10.000"),
}


@pytest.mark.parametrize("form", TABLES)
def test_a_csv_file_gives_the_same_records_however_it_was_saved(tmp_path, form):
    train, _ = make(tmp_path, {"boxes.csv": TABLES[form], "a.jpg": IMAGE}, WHOLE)
    assert (train["a.jpg"]["boxes"], train["a.jpg"]["text"]) == ([EDGES], [b"cat"])


B_ROW = ROW.replace("a.jpg", "b.jpg")
LAYOUTS = {
    "CSV beside the splits": (
        {"train_labels.csv": HEADER + ROW, "test_labels.csv": HEADER + ROW},
        ["train/a.jpg", "test/a.jpg"],
    ),
    "CSV beside one folder, with the uncut table": (
        {
            "data/train.csv": HEADER + ROW,
            "data/val.csv": HEADER + B_ROW,
            "data/all.csv": HEADER + ROW + B_ROW,
        },
        ["images/a.jpg", "images/b.jpg"],
    ),
    "CSV in each split": (
        {"train/_annotations.csv": HEADER + ROW, "valid/_annotations.csv": HEADER + ROW, "notes.csv": "a,b"},
        ["train/a.jpg", "valid/a.jpg"],
    ),
    "CSV with a split column": (
        {"boxes.csv": f"split,{HEADER}Train,{ROW}val,{B_ROW}"},
        ["a.jpg", "b.jpg"],
    ),
    "VOC, with a CSV made from it": (
        {"train/a.xml": voc(), "test/a.xml": voc(), "train_labels.csv": HEADER + ROW.replace("10", "0")},
        ["train/a.jpg", "test/a.jpg"],
    ),
    "YOLO with a data.yaml": (
        {"labels/train/a.txt": YOLO, "labels/val/a.txt": YOLO, "data.yaml": "names:\n  0: dog\n  1: cat"},
        ["images/train/a.jpg", "images/val/a.jpg"],
    ),
    "YOLO in each split": (
        {
            "train/labels/a.txt": "1 0,25 0,5 0,25 0,5\r\n\r\n",
            "valid/labels/a.txt": "1 0.125 0.25 0.375 0.25 0.375 0.75",
            "data.yaml": "nc: 2\nnames: ['dog', 'cat']",
            "README.txt": "Hello",
        },
        ["train/images/a.jpg", "valid/images/a.png"],
    ),
    "Darknet": (
        {
            "obj/a.txt": YOLO,
            "obj/b.txt": YOLO,
            "obj.names": "dog\r\ncat\r\n",
            "train.txt": "data/obj/b.jpg\n",
            "test.txt": "data\\obj\\a.jpg\n",
        },
        ["obj/b.jpg", "obj/a.jpg"],
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_common_layouts_are_recognised(tmp_path, layout):
    annotations, images = LAYOUTS[layout]
    train, validation = make(tmp_path, annotations | dict.fromkeys(images, IMAGE))
    assert [*train, *validation] == images
    for record in (*train.values(), *validation.values()):
        assert (record["boxes"], record["text"]) == ([EDGES], [b"cat"])


def test_a_named_csv_file_may_have_several_rows_for_an_image_and_background_images(tmp_path):
    table = write_file(
        tmp_path / "x.csv", f"{HEADER}{ROW}b.jpg,80,40,,,,,\n{ROW.replace('cat', 'dog')}".encode()
    )
    train, _ = make(tmp_path, {"a.jpg": IMAGE, "b.jpg": IMAGE}, f"--annotations={table}", WHOLE)
    assert (train["a.jpg"]["label"], train["b.jpg"]["boxes"]) == ([1, 2], [])


@pytest.mark.parametrize(("names", "expected"), [({"classes.txt": "a\nb\nc"}, "abc"), ({}, [None, "1"])])
def test_a_yolo_class_has_its_index_plus_one(tmp_path, names, expected):
    train, _ = make(tmp_path, {"a.txt": YOLO, "b.txt": "", "a.jpg": IMAGE, "b.jpg": IMAGE} | names, WHOLE)
    assert (train["a.jpg"]["label"], train["b.jpg"]["boxes"]) == ([2], [])
    assert categories(tmp_path) == {id_: name for id_, name in enumerate(expected, 1) if name}


WRONG = {
    "line 2, has 10 cells where the header has 8": {"x.csv": HEADER + ROW.replace("10", "10,5")},
    "line 3, has 3 cells": {"x.csv": HEADER + ROW + "a.jpg,80,40"},
    "may mark thousands or decimals": {"x.csv": (HEADER + ROW.replace("30", "1.030")).replace(",", ";")},
    "has 1,030 for xmax": {"x.csv": HEADER + ROW.replace("30", '"1,030"')},
    "line 3, has no ymax": {"x.csv": HEADER + ROW + ROW.replace("30\n", "\n")},
    "line 3, has no file name": {"x.csv": HEADER + ROW + ROW.removeprefix("a.jpg")},
    "another width or height": {"x.csv": HEADER + ROW + ROW.replace("80", "81")},
    "line 1, has no column class": {"x.csv": HEADER.replace("class", "kind") + ROW},
    "two columns named xmin": {"x.csv": "xmin," + HEADER + "1," + ROW},
    "no header row": {"x.csv": ROW},
    "line 2: this is not UTF-8": {"x.csv": (HEADER + ROW.replace("cat", "café")).encode("cp1252")},
    "must be in pixels": {"x.csv": HEADER + "a.jpg,80,40,cat,0.1,0.1,0.5,0.5"},
    "both CSV and YOLO": {"x.csv": HEADER + ROW, "a.txt": YOLO},
    "line 2, has 6 value": {"a.txt": YOLO + "1 0.5 0.5 0.2 0.2 0.9"},
    "the value 30, but YOLO's are fractions": {"a.txt": "0 10 10 30 30"},
    "the class 1, which .*classes.txt lacks": {"a.txt": YOLO, "classes.txt": "cat"},
    "number the classes differently": {"a.txt": YOLO, "classes.txt": "a\nb", "x/obj.names": "b\na"},
    r"is not text in its encoding, gbk": {"a.xml": b'<?xml version="1.0" encoding="gbk"?><annotation>\xff'},
    "a.jpg has 70,000 x 1 pixels, but a JPEG": {
        "a.xml": voc(),
        "a.jpg": encode(np.zeros((1, 70_000), np.uint8)),
    },
    "Not read: .*boxes.xlsx.*Save a spreadsheet as CSV": {"boxes.xlsx": b"PK"},
    "Not read: .*boxes.csv": {"boxes.csv": ""},
    "Not read: .*a.json": {"a.json": '{"shapes": [{"label": "cat"}]}'},
    "a.jpg is a Git LFS pointer": {"a.xml": voc(), "a.jpg": LFS_POINTER},
    "b.xml is a Git LFS pointer": {"a.xml": voc(), "b.xml": LFS_POINTER},
    "instances.json is a Git LFS pointer": {"instances.json": LFS_POINTER},
    "labels.csv is a Git LFS pointer": {"labels.csv": LFS_POINTER},
}


@pytest.mark.parametrize("message", WRONG)
def test_a_wrong_file_is_explained(tmp_path, message):
    with pytest.raises(UsageError, match=message):
        make(tmp_path, {"a.jpg": IMAGE} | WRONG[message])
    assert not (tmp_path / "out").exists()


@given(st.text('ab1.,;"\n -e\0', max_size=40), st.sampled_from(["", HEADER, HEADER + "a.jpg,", "1 "]))
def test_any_text_is_read_or_refused(tmp_path_factory, text, start):
    path = str(write_file(tmp_path_factory.getbasetemp() / "any.txt", (start + text).encode()))
    with contextlib.suppress(UsageError):
        images = [yolo_text.read(path, yolo_text.Classes({}), with_masks=True), *csv_table.read(path)]
        assert all(np.isfinite(box.edges).all() for image in images for box in image.boxes)


@pytest.mark.parametrize("encoding", ["GB2312", "gbk", "Shift_JIS", "euc-jp"])
def test_xml_is_read_in_the_encoding_that_it_declares(tmp_path, encoding):
    text = f"<?xml version='1.0' encoding='{encoding}'?>{voc('猫')}"
    make(tmp_path, {"a.xml": text.encode(encoding), "a.jpg": IMAGE})
    assert categories(tmp_path) == {1: "猫"}


@pytest.mark.parametrize("in_map", ["cafe\u0301  au lait", "café au lait"])
@pytest.mark.parametrize("annotated", ["cafe\u0301  au lait", "café au lait"])
def test_a_class_is_stored_as_the_label_map_spells_it(tmp_path, in_map, annotated):
    path = write_file(tmp_path / "map.pbtxt", f'item {{ id: 4 name: "{in_map}" }}'.encode())
    train, _ = make(tmp_path, {"a.xml": voc(annotated), "a.jpg": IMAGE}, f"--label_map_path={path}")
    assert (train["a.jpg"]["text"], train["a.jpg"]["label"]) == ([in_map.encode()], [4])


def test_json_may_hold_nan_and_long_strings_where_it_is_not_read(tmp_path):
    content = coco("a.jpg", score=float("inf")) | {"info": {"score": float("nan")}, "data": "A" * (5 << 20)}
    assert make(tmp_path, {"x.json": content, "a.jpg": IMAGE})[0]["a.jpg"]["boxes"] == [EDGES]


def test_a_json_value_has_a_limit_and_a_mistake_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr(json_stream, "_CHUNK_CHARS", 16)
    monkeypatch.setattr(json_stream, "_MAX_VALUE_CHARS", 1000)
    for text, message in (('"' + "A" * 5000 + '"', "line 51: this value is over"), ("{oops}", "at line 51")):
        path = write_file(tmp_path / "a.json", ('{"a": [' + "1,\n" * 50 + text + "]}").encode())
        with pytest.raises(UsageError, match=message):
            list(json_stream.items(str(path)))


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=80),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=12,
)


@given(st.dictionaries(st.text(max_size=3), VALUES), st.integers(1, 9), st.sampled_from(["utf-8", "utf-16"]))
def test_streamed_json_is_what_json_reads(tmp_path_factory, content, chunk, encoding):
    text = json.dumps(content, indent=chunk % 2 or None, ensure_ascii=chunk > 5)
    path = write_file(tmp_path_factory.getbasetemp() / "streamed.json", text.encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "_CHUNK_CHARS", chunk)
        found = list(json_stream.items(str(path)))
    assert found == [
        (key, item) for key, items in content.items() if isinstance(items, list) for item in items
    ]


def test_the_classes_are_listed_with_their_counts_and_near_twins_are_named(tmp_path, capsys):
    content = {"train/a.xml": voc("nut"), "train/b.xml": voc("Nut"), "val/c.xml": voc("nut")}
    make(tmp_path, content | {name.replace("xml", "jpg"): IMAGE for name in content})
    log = capsys.readouterr().err
    rows = [line.split() for line in log.partition("Boxes of each class:\n")[2].splitlines()[:3]]
    assert rows == [["id", "train", "validation", "class"], ["1", "1", "0", "Nut"], ["2", "1", "1", "nut"]]
    assert "became separate classes: 'Nut' (1) and 'nut' (2)" in log


@pytest.mark.parametrize(
    ("counts", "is_twin"),
    [
        ({"traffic light": 9, "Traffic_Light": 9}, True),
        ({"cafe": 9, "café": 9}, True),
        ({"dog": 9, "dog.": 9}, True),
        ({"dog": 9, "\ufeffdog": 9}, True),
        ({"bolt": 9, "bolts": 9}, True),
        ({"1": 9, "1.0": 9}, True),
        ({"person": 90, "preson": 1}, True),
        ({"person": 90, "persn": 1}, True),
        ({"horse": 90, "house": 60}, False),
        ({"cat": 90, "car": 1}, False),
        ({"class1": 90, "class2": 1}, False),
        ({"helmet": 90, "no helmet": 1}, False),
    ],
)
def test_near_twins(counts, is_twin):
    assert classes.near_twins(collections.Counter(counts)) == [tuple(sorted(counts))] * is_twin


@pytest.mark.parametrize("annotation_format", ["csv", "yolo", "voc"])
def test_scenes_give_the_same_boxes_and_masks_in_every_format(tmp_path, annotation_format):
    made = []
    for name in ("coco", annotation_format):
        scenes(tmp_path / name / "in", f"--annotation_format={name}", "--include_masks")
        train, validation = make(tmp_path / name, {}, "--include_masks")
        made.append(train | validation)
    assert (len(made[0]), made[0].keys()) == (9, made[1].keys())
    for name, record in made[0].items():
        assert all(record[key] == made[1][name][key] for key in ("encoded", "text", "mask"))
        np.testing.assert_allclose(record["boxes"], made[1][name]["boxes"], atol=2e-6)
