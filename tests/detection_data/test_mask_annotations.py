"""`bin.make_records --include_masks`."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco_mask

from estimators import UsageError
from input_pipelines.detection.annotations import masks
from input_pipelines.detection.annotations.boxes import AnnotatedImage, Box, Frame, RunLengths
from tests.detection_data.test_annotations import IMAGE, coco, make, scenes, voc
from tests.support.images import encode

HEADER = "filename,class,xmin,ymin,xmax,ymax"
SQUARE = np.zeros((40, 80), np.uint8)
SQUARE[10:30, 10:30] = 1
OTHER = np.roll(SQUARE, 40, axis=1)
TWO_BOXES = f"{HEADER}\na.jpg,cat,10,10,30,30\na.jpg,cat,50,10,70,30"
RUNS = [410, *[20, 20] * 19, 20, 2010]


def stored(record):
    return [np.asarray(Image.open(io.BytesIO(png))) for png in record["mask"]]


def with_palette(indices):
    image = Image.fromarray(indices)
    image.putpalette(list(range(256)) * 3)
    return encode(image)


def compressed(pixels):
    return coco_mask.encode(np.asfortranarray(pixels))["counts"].decode()


SOURCES = {
    "a polygon": {"x.json": coco("a.jpg", segmentation=[[10, 10, 30, 10, 30, 30, 10, 30]])},
    "two polygons and a stray line": {
        "x.json": coco(
            "a.jpg",
            segmentation=[[1, 2, 3, 4], [10, 10, 20, 10, 20, 30, 10, 30], [15, 10, 30, 10, 30, 30, 15, 30]],
        )
    },
    "run lengths": {"x.json": coco("a.jpg", segmentation={"size": [40, 80], "counts": RUNS})},
    "compressed": {"x.json": coco("a.jpg", segmentation={"size": [40, 80], "counts": compressed(SQUARE)})},
    "a YOLO polygon": {"a.txt": "0 0.125 0.25 0.375 0.25 0.375 0.75 0.125 0.75"},
    "VOC's objects": {"a.xml": voc(), "SegmentationObject/a.png": with_palette(SQUARE + 255 * OTHER)},
    "black and white": {"a.xml": voc(), "masks/a_mask.png": encode(np.dstack([SQUARE * 255] * 3))},
    "a CSV column": {"x.csv": f"{HEADER},mask\na.jpg,cat,10,10,30,30,m/7.png", "m/7.png": encode(SQUARE * 9)},
}


@pytest.mark.parametrize("source", SOURCES)
def test_each_kind_of_mask_is_stored_as_a_png(tmp_path, capsys, source):
    train, _ = make(tmp_path, {"a.jpg": IMAGE} | SOURCES[source], "--include_masks")
    np.testing.assert_array_equal(stored(train["a.jpg"]), [SQUARE])
    log = capsys.readouterr().err
    assert "mask_type: PNG_MASKS" in log
    assert "Leaving out" not in log


@pytest.mark.parametrize("pixels", [SQUARE * 7 + OTHER * 3, SQUARE + OTHER * 2, (SQUARE + OTHER) * 255])
def test_the_objects_of_one_png_go_to_their_boxes(tmp_path, pixels):
    train, _ = make(
        tmp_path, {"x.csv": TWO_BOXES, "a.jpg": IMAGE, "masks/a.png": encode(pixels)}, "--include_masks"
    )
    np.testing.assert_array_equal(stored(train["a.jpg"]), [SQUARE, OTHER])


def test_a_mask_is_rotated_with_its_photo(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo = encode(SQUARE * 255, "JPEG", exif=exif)
    record = make(tmp_path, {"a.jpg": photo} | SOURCES["run lengths"], "--include_masks")[0]["a.jpg"]
    upright = np.asarray(Image.open(io.BytesIO(record["encoded"][0])).convert("L")) > 128
    assert upright.shape == (80, 40)
    np.testing.assert_array_equal(stored(record), [upright])


WRONG = {
    "an object without a mask": {"x.json": coco("a.jpg", segmentation=[])},
    "neither polygons": {"x.json": coco("a.jpg", segmentation=[[1, 2, 3]])},
    "a polygon far outside": {"x.json": coco("a.jpg", segmentation=[[0, 0, 1e9, 0, 5, 5]])},
    "do not add up": {"x.json": coco("a.jpg", segmentation={"size": [40, 80], "counts": RUNS[:-1]})},
    "a mask of 40 x 80": {"x.json": coco("a.jpg", segmentation={"size": [80, 40], "counts": RUNS})},
    "a.png has 40 x 80": {"a.xml": voc(), "masks/a.png": encode(SQUARE.T)},
    "2 values besides 0 for 1 object": {"a.xml": voc(), "masks/a.png": encode(SQUARE + 2 * OTHER)},
    "nothing inside one of the boxes": {"a.xml": voc(), "masks/a.png": encode(OTHER)},
    "boxes overlap": {"x.csv": TWO_BOXES.replace("50", "20"), "masks/a.png": encode(SQUARE + OTHER)},
}


@pytest.mark.parametrize("message", WRONG)
def test_a_wrong_mask_is_explained(tmp_path, message):
    with pytest.raises(UsageError, match=message):
        make(tmp_path, {"a.jpg": IMAGE} | WRONG[message], "--include_masks")


@given(st.integers(0, 2**31), st.sampled_from([0, 0.002, 0.5, 1]))
def test_compressed_run_lengths_are_read_as_the_library_wrote_them(seed, density):
    pixels = (np.random.RandomState(seed).rand(50, 70) < density).astype(np.uint8)
    image = AnnotatedImage("", boxes=[Box("a", (0, 0, 9, 9), mask=RunLengths((50, 70), compressed(pixels)))])
    np.testing.assert_array_equal(stored({"mask": masks.as_pngs(image, Frame(70, 50, 1))}), [pixels])


def test_the_masks_of_scenes_cover_their_items(tmp_path):
    scenes(tmp_path / "in", "--include_masks", "--max_items=1", "--classes=Trouser")
    for record in make(tmp_path, {}, "--include_masks")[0].values():
        (mask,), grey = stored(record), np.asarray(Image.open(io.BytesIO(record["encoded"][0])).convert("L"))
        left, top, right, bottom = Image.fromarray(mask).getbbox()
        np.testing.assert_allclose(np.multiply(record["boxes"], 96), [[top, left, bottom, right]], atol=1e-4)
        assert grey[mask == 0].max() < 90 < grey[mask == 1].mean()
