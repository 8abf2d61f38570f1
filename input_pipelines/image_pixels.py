"""An image file's pixels, without the loss and the cost of a detour through JPEG."""

import io

import numpy as np
import tensorflow as tf
from PIL import Image, ImageOps

from estimators import files
from input_pipelines import image_files
from input_pipelines.decoding import MAX_PIXELS

_COMMON_FORMATS = ("PNG", "JPEG", "BMP")
_COMMON_BYTES = 1 << 28


def read(path: str, mode: str) -> np.ndarray:
    """Returns any image upright, as uint8 in Pillow's mode RGB or RGBA. Raises `BadImageError`."""
    try:
        if files.gfile.stat(path).length <= _COMMON_BYTES:
            image = Image.open(io.BytesIO(files.read_bytes(path)), formats=_COMMON_FORMATS)
            if image.width * image.height <= MAX_PIXELS:
                return _pixels(image, mode)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError, tf.errors.OpError):
        pass
    # It knows the rarer formats and the limits, and says what is wrong with a file.
    return _pixels(Image.open(io.BytesIO(image_files.read_jpeg(path).data)), mode)


def _pixels(image: Image.Image, mode: str) -> np.ndarray:
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip, not scale.
        image = Image.fromarray((np.asarray(image).clip(0, 0xFFFF) >> 8).astype(np.uint8))
    return np.asarray((image.convert("RGBA") if image.mode == "P" else image).convert(mode))
