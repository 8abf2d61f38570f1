"""Small images and records, written without the code under test."""

import io
import pathlib
import struct
import zlib

import numpy as np
import tensorflow.compat.v1 as tf
from PIL import Image

COLOURS = {"blue": (30, 40, 220), "green": (30, 200, 50), "red": (220, 30, 40)}


def encode(image, image_format="PNG", **options):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, image_format, **options)
    return buffer.getvalue()


def patch(colour, seed=0, size=(20, 24)):
    noise = np.random.RandomState(seed).randint(-20, 20, (*size, 3))
    return (np.array(colour) + noise).clip(0, 255).astype(np.uint8)


def write_file(path, content):
    path = pathlib.Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def write_class_folders(root, per_class=6):
    for name, colour in COLOURS.items():
        for number in range(per_class):
            write_file(root / name / f"{number}.jpg", encode(patch(colour, number), "JPEG"))
    return root


def record(label, image=None, box=()):
    """`box` is ymin, xmin, ymax, xmax."""
    example = tf.train.Example()
    feature = example.features.feature
    feature["image/encoded"].bytes_list.value.append(
        encode(patch((90, 90, 90)), "JPEG") if image is None else image
    )
    if label is not None:
        feature["image/class/label"].int64_list.value.append(label)
    for edge, value in zip(("ymin", "xmin", "ymax", "xmax"), box, strict=False):
        feature[f"image/object/bbox/{edge}"].float_list.value.append(value)
    return example.SerializeToString()


def write_shard(path, records, compression=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for serialized in records:
            writer.write(serialized)
    return path


def read_split(directory, split):
    paths = sorted(pathlib.Path(directory).glob(f"{split}-*"))
    records = [data for path in paths for data in tf.io.tf_record_iterator(str(path))]
    return [tf.train.Example.FromString(data).features.feature for data in records]


def png_that_claims(side):
    data = bytearray(encode(GREY))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


GREY = np.add.outer(np.arange(16), np.arange(24)).astype(np.uint8) * 6
RGB = np.stack([GREY] * 3, axis=-1)


def rotated_with_exif():
    exif = Image.Exif()
    exif[0x0112] = 6
    return encode(np.rot90(RGB), "JPEG", quality=100, exif=exif)


FORMS = {
    "png": encode(RGB),
    "grey": encode(GREY),
    "grey jpeg": encode(GREY, "JPEG", quality=100),
    "16-bit": encode(GREY.astype(np.uint16) * 257),
    "rgba": encode(Image.fromarray(RGB).convert("RGBA")),
    "palette": encode(Image.fromarray(GREY).convert("P")),
    "cmyk": encode(Image.fromarray(RGB).convert("CMYK"), "JPEG", quality=100),
    "bmp": encode(RGB, "BMP"),
    "webp": encode(RGB, "WEBP", lossless=True),
    "exif": rotated_with_exif(),
}
