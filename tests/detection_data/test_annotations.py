"""`bin.make_records` on COCO and VOC annotations, and `bin.make_scenes`."""

import io
import json

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from bin import make_records, make_scenes
from estimators import UsageError
from input_pipelines.detection.annotations import coco_json
from params import label_map
from tests.inputs.test_make_records import idx
from tests.support.images import encode, read_split, write_file
from tests.support.model_dirs import snapshot

IMAGE = encode(np.zeros((40, 80, 3), np.uint8), "JPEG")
EDGES = [0.25, 0.125, 0.75, 0.375]  # Of the box that `coco` and `voc` write by default.


def coco(*names, size=(80, 40), categories=None, **annotation):
    return {
        "annotations": [
            {
                "id": 10 + n,
                "image_id": n,
                "category_id": 3,
                "segmentation": [[1, 2]],
                "bbox": [10, 10, 20, 20],
            }
            | annotation
            for n in range(len(names))
        ],
        "images": [
            {"id": n, "file_name": x, "width": size[0], "height": size[1]} for n, x in enumerate(names)
        ],
        "categories": [{"id": id_, "name": name} for id_, name in categories or [(1, "dog"), (3, "cat")]],
    }


def voc(name="cat", file_name="", size=(80, 40), box=(10, 10, 30, 30)):
    edges = "".join(f"<{k}>{v}</{k}>" for k, v in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=False))
    return (
        f"<annotation><filename>{file_name}</filename><size><width>{size[0]}</width><height>{size[1]}</height>"
        f"</size><object><name>{name}</name><difficult>1</difficult><part><name>head</name><bndbox><xmin>0"
        f"</xmin></bndbox></part><bndbox>{edges}</bndbox></object></annotation>"
    )


def make(root, content, *arguments):
    """Writes the files under in/, and returns each split's records as plain lists, by file name."""
    for name, value in content.items():
        text = json.dumps(value) if isinstance(value, dict) else value
        write_file(root / "in" / name, text.encode() if isinstance(text, str) else text)
    make_records.main([f"--input_dir={root / 'in'}", f"--output_dir={root / 'out'}", *arguments])
    return tuple(
        {record["filename"][0].decode(): record for record in map(plain, read_split(root / "out", split))}
        for split in ("train", "validation")
    )


def plain(features):
    record = {key.split("/")[-1]: list(getattr(f, f.WhichOneof("kind")).value) for key, f in features.items()}
    return record | {
        "boxes": np.transpose([record[edge] for edge in ("ymin", "xmin", "ymax", "xmax")]).tolist()
    }


def categories(root):
    return label_map.load(str(root / "out" / "label_map.pbtxt")).categories


def test_coco_keeps_its_ids_crowds_areas_and_empty_images(tmp_path):
    content = coco("a.jpg", iscrowd=1, area=123.5)
    content["images"].append({"id": 7, "file_name": "b.jpg"})
    train, _ = make(tmp_path, {"x.json": content, "a.jpg": IMAGE, "b.jpg": IMAGE}, "--validation_fraction=0")
    expected = {"boxes": [EDGES], "text": [b"cat"], "label": [3], "is_crowd": [1], "area": [123.5]}
    assert train["a.jpg"].items() >= (expected | {"encoded": [IMAGE], "width": [80], "height": [40]}).items()
    assert (train["b.jpg"]["boxes"], train["b.jpg"]["source_id"]) == ([], [b"7"])
    assert categories(tmp_path) == {1: "dog", 3: "cat"}


LAYOUTS = {
    "COCO 2017": (
        {
            "annotations/instances_train2017.json": coco("a.jpg"),
            "annotations/instances_val2017.json": coco("a.jpg"),
            "annotations/captions_train2017.json": {"images": [{"id": 1}]},
        },
        ["train2017/a.jpg", "val2017/a.jpg"],
    ),
    "a file in each split": (
        {f"{split}/_annotations.coco.json": coco("a.jpg") for split in ("train", "valid", "test")},
        ["train/a.jpg", "valid/a.jpg", "test/a.jpg"],
    ),
    "paths from another machine": (
        {"train.json": coco("C:\\me\\x\\A.JPG"), "test.json": coco("/home/me/y/a.jpg"), "notes.json": {}},
        ["images/x/a.jpg", "images/y/a.jpg"],
    ),
    "VOC devkit": (
        {
            "VOC2012/Annotations/a.xml": voc(file_name="a"),
            "VOC2012/Annotations/b.xml": voc(file_name="b.jpg"),
            "VOC2012/ImageSets/Main/train.txt": "b\r\n",
            "VOC2012/ImageSets/Main/val.txt": "\ufeffa\n",
        },
        ["VOC2012/JPEGImages/b.jpg", "VOC2012/JPEGImages/a.jpg", "VOC2012/SegmentationClass/a.png"],
    ),
    "VOC beside renamed images": (
        {
            "Train/a.xml": voc(file_name="b.jpg"),
            "test/a.XML": voc(file_name="old.png"),
            "Train/p.xml": "<p/>",
        },
        ["Train/a.jpg", "test/a.JPG", "Train/b.jpg"],
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_common_layouts_are_recognised(tmp_path, layout):
    annotations, images = LAYOUTS[layout]
    train, validation = make(tmp_path, annotations | dict.fromkeys(images, IMAGE))
    assert [*train, *validation] == images[:2]
    first, second = train[images[0]], validation[images[1]]
    assert first["boxes"] == second["boxes"] == [EDGES]
    assert first["source_id"] != second["source_id"]


def test_annotations_can_be_named_and_classes_numbered_by_a_map(tmp_path):
    one = write_file(tmp_path / "one" / "a.xml", voc("cat").encode())
    two = write_file(tmp_path / "two" / "b.xml", voc("dgo").encode())
    mine = write_file(tmp_path / "mine.pbtxt", b"item { id: 4 name: 'cat' } item { id: 2 name: 'dog' }")
    flags = (
        f"--annotations={one.parent}",
        f"--validation_annotations={two.parent}",
        f"--label_map_path={mine}",
    )
    with pytest.raises(UsageError, match=r"b.xml has the class 'dgo', which .* lacks. Did you mean dog"):
        make(tmp_path, {"a.jpg": IMAGE, "b.jpg": IMAGE}, *flags)
    two.write_text(voc("dog"))
    train, validation = make(tmp_path, {}, *flags)
    assert (train["a.jpg"]["label"], validation["b.jpg"]["label"], train["a.jpg"]["difficult"]) == (
        [4],
        [2],
        [1],
    )
    assert categories(tmp_path) == {2: "dog", 4: "cat"}


@pytest.mark.parametrize(
    ("ids", "expected"), [((0, 1), [1, 2]), ((5, 90), [5, 90]), ((1, 10**6), [1, 2]), (("x", "y"), [1, 2])]
)
def test_category_ids_are_kept_if_a_model_can_use_them(tmp_path, ids, expected):
    content = coco("a.jpg", categories=[(ids[0], "dog"), (ids[1], "cat")], category_id=ids[1])
    train, _ = make(tmp_path, {"x.json": content, "a.jpg": IMAGE})
    assert categories(tmp_path) == dict(zip(expected, ["dog", "cat"], strict=True))
    assert train["a.jpg"]["label"] == expected[1:]


def test_a_rare_class_reaches_both_sides_of_the_split(tmp_path):
    content = {f"{n}.xml": voc("rare" if n < 2 else "common") for n in range(22)}
    train, validation = make(tmp_path, content | {f"{n}.jpg": IMAGE for n in range(22)})
    assert (len(train), sorted(record["text"][0] for record in validation.values())) == (
        19,
        [b"common"] * 2 + [b"rare"],
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["a.json", "a.xml"])
def test_files_as_windows_saves_them(tmp_path, name, encoding):
    content = coco("a.jpg", categories=[(3, "café")], bbox=["10", 10.0, 20, 20], image_id="0")
    text = json.dumps(content, ensure_ascii=False) if name == "a.json" else voc("\r\n cafe\u0301 ")
    train, _ = make(tmp_path, {name: text.encode(encoding), "a.jpg": IMAGE})
    assert (train["a.jpg"]["boxes"], train["a.jpg"]["text"]) == ([EDGES], ["café".encode()])


def test_boxes_are_clipped_and_empty_ones_left_out_with_a_warning(tmp_path, capsys):
    content = {
        "a.xml": voc(box=(-5, 20, 90, 40)),
        "b.xml": voc(box=(5, 5, 5, 9)),
        "a.jpg": IMAGE,
        "b.jpg": IMAGE,
    }
    train, _ = make(tmp_path, content, "--validation_fraction=0")
    assert (train["a.jpg"]["boxes"], train["b.jpg"]["boxes"]) == ([[0.5, 0, 1, 1]], [])
    log = capsys.readouterr().err
    assert "Clipped 1 box" in log
    assert "Left out 1 box" in log


@pytest.mark.parametrize("frame", ["stored", "upright"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_boxes_stay_on_their_object_whatever_the_exif_orientation(tmp_path, orientation, frame):
    pixels, exif = np.zeros((40, 80), np.uint8), Image.Exif()
    pixels[8:16, 16:32], exif[0x0112] = 255, orientation
    data = encode(pixels, "JPEG", exif=exif)
    shown = (
        ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
        if frame == "upright"
        else Image.fromarray(pixels)
    )
    content = {"a.jpg": data, "a.xml": voc(size=shown.size, box=shown.point(lambda v: v // 128).getbbox())}
    flags = []
    if orientation < 5:  # The size is the same both ways.
        with pytest.raises(UsageError, match="--exif_boxes=upright"):
            make(tmp_path, content)
        flags = [f"--exif_boxes={frame}"]
    record = make(tmp_path, content, *flags)[0]["a.jpg"]
    stored = Image.open(io.BytesIO(record["encoded"][0]))
    left, top, right, bottom = stored.convert("L").point(lambda v: v // 128).getbbox()
    np.testing.assert_allclose(
        record["boxes"], [np.divide([top, left, bottom, right], stored.size[::-1] * 2)]
    )


BAD = {
    "inverted box, from x 30 to 10": voc(box=(30, 10, 10, 30)),
    "outside its 80 x 40 pixels": voc(box=(90, 10, 99, 30)),
    "must be in pixels": voc(box=(0.1, 0.1, 0.5, 0.5)),
    "'nan' for <xmin>": voc(box=("nan", 1, 2, 2)),
    "has no <ymax>": voc(box=(1, 1, 2)),
    "160 x 80 pixels, but": voc(size=(160, 80)),
    "no class name": voc(""),
    "not valid XML .*line 1": voc()[:-5],
    "declares XML entities": '<!DOCTYPE a [<!ENTITY b "cat">]>' + voc("&b;"),
    "limit of 16 MiB": voc() + " " * (16 << 20),
    "inverted box.*annotation 10": coco("bad.jpg", bbox=[10, 10, -5, 5]),
    'no "bbox"': coco("bad.jpg", bbox=[]),
    "category_id 9": coco("bad.jpg", category_id=9),
    "'../../outside.jpg' that is not in": coco("../../outside.jpg"),
    "could be for any of": coco("twin.jpg"),
    "image 1, annotates too": coco("bad.jpg", "bad.jpg"),
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_annotation_is_named_or_skipped(tmp_path, capsys, message):
    write_file(tmp_path / "outside.jpg", IMAGE)
    is_voc = isinstance(BAD[message], str)
    content = (
        {"a.xml": voc(), "bad.xml": BAD[message]}
        if is_voc
        else {"a.json": coco("a.jpg"), "bad.json": BAD[message]}
    )
    content |= dict.fromkeys(["a.jpg", "bad.jpg", "x/twin.jpg", "y/twin.jpg"], IMAGE)
    with pytest.raises(UsageError, match=rf"bad\.(xml|json).*{message}.*--skip_bad_records"):
        make(tmp_path, content)
    assert not (tmp_path / "out").exists()
    assert list(make(tmp_path, {}, "--skip_bad_records", "--validation_fraction=0")[0]) == ["a.jpg"]
    assert f"Skipped {2 if 'too' in message else 1} bad record" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ({"a.json": json.dumps(coco("a.jpg"))[:-9]}, [], "a.json is not valid JSON"),
        ({"a.json": '{"images": [{"a":' + "[" * 99_999}, [], "nested too deeply"),
        ({"a.json": {"images": [{"id": 1}, {"id": 1}]}}, [], 'entry 2 of "images" has the id'),
        ({"a.json": {"images": [{"id": 1}]}}, [], 'no "categories"'),
        ({"a.json": coco("a.jpg") | {"annotations": []}}, [], "hold no boxes"),
        ({"a.json": coco("a.jpg"), "a.xml": voc()}, [], "Choose with --input_format"),
        ({"a.xml": voc()}, ["--first_label=0"], "--first_label does not apply"),
        ({"a.xml": voc()}, ["--annotations=absent"], "no annotations at absent"),
        ({"a.xml": voc(), "../out/label_map.pbtxt": "# Mine."}, [], "label_map.pbtxt exists"),
        ({"train/a.xml": voc(), "train/a.jpg": IMAGE, "test/a.xml": voc()}, [], "test/a.xml is for an image"),
        ({}, ["--input_format=voc"], "no .xml files"),
    ],
)
def test_a_wrong_input_is_explained(tmp_path, content, flags, message):
    with pytest.raises(UsageError, match=message):
        make(tmp_path, {"a.jpg" if len(content) < 3 else "b.jpg": IMAGE} | content, *flags)


KEYS = ["id", "image_id", "category_id", "bbox", "name", "file_name", "width", "height", "area", "iscrowd"]
KEYS += ["segmentation", "size", "counts"]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | st.floats(0, 1e308) | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=2),
    max_leaves=5,
)


@given(st.sampled_from(["images", "annotations", "categories"]), st.sampled_from([None, *KEYS]), JSON)
def test_any_value_in_a_coco_file_is_read_or_refused(tmp_path_factory, section, key, value):
    content = coco("a.jpg")
    content[section] = [content[section][0] | {key: value}] if key else value
    path = write_file(tmp_path_factory.getbasetemp() / "any.json", json.dumps(content).encode())
    try:
        images, _ = coco_json.read(str(path), with_masks=True)
    except UsageError:
        return
    assert all(image.problem or {box.class_name for box in image.boxes} <= {"cat", "dog"} for image in images)


def scenes(path, *arguments):
    make_scenes.main([f"--output_dir={path}", "--train_scenes=6", "--validation_scenes=3", *arguments])


def test_scenes_are_seeded_and_both_formats_give_the_same_boxes(tmp_path):
    scenes(tmp_path / "coco" / "in")
    scenes(tmp_path / "voc" / "in", "--annotation_format=voc")
    scenes(tmp_path / "other", "--random_seed=1")
    assert snapshot(tmp_path / "other") != snapshot(tmp_path / "coco" / "in")
    for ours, theirs in zip(make(tmp_path / "coco", {}), make(tmp_path / "voc", {}), strict=True):
        assert len(ours) in (6, 3)
        for name, record in ours.items():
            assert all(record[key] == theirs[name][key] for key in ("encoded", "boxes", "text"))
    with pytest.raises(UsageError, match="has a train folder already"):
        scenes(tmp_path / "other")


def test_scene_boxes_are_tight_and_validation_uses_only_test_items(tmp_path):
    item = np.zeros((1, 28, 28), np.uint8)
    item[:, 4:24, 10:18] = 255
    for prefix, label in (("train", 0), ("t10k", 1)):
        write_file(tmp_path / f"{prefix}-images-idx3-ubyte", idx(item))
        write_file(tmp_path / f"{prefix}-labels-idx1-ubyte", idx(np.uint8([label])))
    scenes(tmp_path / "in", f"--input_dir={tmp_path}", "--max_items=1", "--image_size=64")
    for records, name in zip(make(tmp_path, {}), (b"0", b"1"), strict=True):
        for record in records.values():
            bright = Image.open(io.BytesIO(record["encoded"][0])).convert("L").point(lambda v: v // 110)
            left, top, right, bottom = bright.getbbox()
            assert record["text"] == [name]
            np.testing.assert_allclose(np.multiply(record["boxes"], 64), [[top, left, bottom, right]], atol=1)


def test_scenes_and_records_can_be_in_a_bucket():
    scenes("ram://detection/scenes", "--classes=Bag,Trouser")
    make_records.main(["--input_dir=ram://detection/scenes", "--output_dir=ram://detection/records"])
    assert label_map.load("ram://detection/records/label_map.pbtxt").categories == {1: "Bag", 2: "Trouser"}
    assert len(list(tf.io.tf_record_iterator("ram://detection/records/train-00000-of-00001"))) == 6
