"""Labelled images from MNIST-style IDX files, plain or gzipped."""

import gzip
import importlib.resources
import math
import re
import struct
import tempfile
import zlib
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import Image

from estimators import files
from estimators.errors import UsageError
from input_pipelines.images import folders, image_files
from input_pipelines.images.decoding import MAX_PIXELS
from input_pipelines.images.labelled_images import Item, LabelledImages
from input_pipelines.images.splits import TRAIN, VALIDATION
from params import text_files, text_proto

FASHION_MNIST_SAMPLE = importlib.resources.files("input_pipelines") / "fashion_mnist_sample"

NAMES_FILE = "class_names.txt"

_FILE_NAME = re.compile(
    r"(?:.*[-_])?(train|t10k|test|validation)-(images|labels)[-.]idx\d-ubyte(?:\.gz)?", re.I
)
_UNSIGNED_BYTES = b"\x00\x00\x08"
_CHUNK_BYTES = 1 << 20


class _Place(NamedTuple):
    split: str
    row: int

    def __str__(self) -> str:
        return f"{self.split}/{self.row}"


def find(input_dir: str) -> dict[tuple[str, str], str]:
    """Returns (split, "images" or "labels") -> path; empty if the folder has no IDX files."""
    found: dict[tuple[str, str], str] = {}
    for name in folders.visible_names(input_dir):
        if match := _FILE_NAME.fullmatch(name):
            key = (TRAIN if match[1].lower() == "train" else VALIDATION, match[2].lower())
            path = files.gfile.join(input_dir, name)
            if found.setdefault(key, path) not in (path, path.removesuffix(".gz")):
                raise UsageError(
                    f"Both {found[key]} and {path} hold {' '.join(key)}. Keep one set in the folder."
                )
    return found


def read(input_dir: str) -> LabelledImages:
    paths = find(input_dir)
    images, labels = {}, {}
    for split in sorted({TRAIN} | {split for split, _ in paths}):
        for kind in ("images", "labels"):
            if (split, kind) not in paths:
                raise UsageError(f"{input_dir} has IDX files, but none with the {split} {kind}. Add it.")
        images[split] = read_array(paths[split, "images"])
        labels[split] = read_array(paths[split, "labels"])
        _check_pair(paths[split, "images"], images[split].shape, labels[split].shape)

    class_names = _class_names(input_dir, 1 + max(int(array.max()) for array in labels.values()))
    splits = {
        split: [Item(_Place(split, row), label) for row, label in enumerate(array.tolist())]
        for split, array in labels.items()
    }
    return LabelledImages(
        class_names,
        splits,
        lambda place: image_files.encode_jpeg(Image.fromarray(images[place.split][place.row])),
    )


def read_array(path: str) -> np.ndarray:
    """Returns the file's bytes in their shape, mapped from a temporary file so that memory stays flat."""
    with files.gfile.GFile(path, "rb") as raw, tempfile.TemporaryFile() as copy:
        start = raw.read(32)
        text_files.refuse_lfs_pointer(start, path)
        is_gzip = start.startswith(b"\x1f\x8b")
        raw.seek(0)
        try:
            shape = _copy_payload(gzip.GzipFile(fileobj=raw) if is_gzip else raw, copy)
        except (ValueError, EOFError, gzip.BadGzipFile, struct.error, zlib.error) as error:
            raise UsageError(
                f"{path} is not an intact IDX file of bytes: {error}. Download it again."
            ) from None
        return np.memmap(copy, np.uint8, "r", shape=shape)


def _copy_payload(source: Any, destination: IO[bytes]) -> tuple[int, ...]:
    magic, rank = struct.unpack(">3sB", source.read(4))
    if magic != _UNSIGNED_BYTES or not 1 <= rank <= 4:
        raise ValueError("its first four bytes are wrong")
    shape = struct.unpack(f">{rank}I", source.read(4 * rank))
    remaining = math.prod(shape)
    if not remaining:
        raise ValueError("it is empty")
    while remaining > 0 and (chunk := source.read(min(remaining, _CHUNK_BYTES))):
        remaining -= destination.write(chunk)
    if remaining or source.read(1):
        raise ValueError(f"its length does not match its header, which says {' x '.join(map(str, shape))}")
    destination.flush()
    return shape


def _check_pair(path: str, images: tuple[int, ...], labels: tuple[int, ...]) -> None:
    if len(images) < 3 or images[3:] not in ((), (3,)) or labels != images[:1]:
        raise UsageError(
            f"{path} has the shape {list(images)} and its labels {list(labels)}. "
            "They must be [n, height, width] or [n, height, width, 3], and [n]."
        )
    if images[1] * images[2] > MAX_PIXELS:
        raise UsageError(f"The images in {path} are over the limit of {MAX_PIXELS:,} pixels.")


def _class_names(input_dir: str, count: int) -> list[str]:
    path = files.gfile.join(input_dir, NAMES_FILE)
    if not files.gfile.exists(path):
        return [str(label) for label in range(count)]
    text = text_proto.read_text(path)
    names = [" ".join(line.split()) for line in text.split("\n") if line.strip()]
    if len(names) != count:
        raise UsageError(
            f"{path} has {len(names)} names, but the labels go from 0 to {count - 1}. Give one a line."
        )
    return names
