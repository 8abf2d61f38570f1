"""Image files as people save them: finding them, and reading each as pixels or as a plain JPEG."""

import contextlib
import dataclasses
import io
import os
import warnings
from collections.abc import Iterable, Iterator

import numpy as np
import tensorflow as tf
from PIL import Image, ImageOps

from estimators import files
from estimators.errors import UsageError
from estimators.hooks import bad_records
from input_pipelines.images import file_patterns
from input_pipelines.images.decoding import MAX_PIXELS
from input_pipelines.images.folders import is_image_name, walk
from params import text_files

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_EXIF_ORIENTATION = 0x0112
_MAX_FILE_BYTES = 1 << 30
_MAX_JPEG_SIDE = 65_500

# Our own limit applies first; Pillow's is lower, and only warns.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class BadImageError(UsageError):
    """The message names the file, and says what is wrong with it."""


@dataclasses.dataclass(frozen=True)
class Jpeg:
    data: bytes
    size: tuple[int, int]  # Width, height.
    orientation: int = 1  # The file's EXIF orientation, by which it has been rotated upright.


def expand(locations: Iterable[str]) -> list[str]:
    """Returns the images that files, folders and patterns stand for, perhaps listed with commas."""
    paths = []
    for location in map(os.path.expanduser, locations):
        if files.is_directory(location):
            found = list(filter(is_image_name, walk(location)))
        elif files.gfile.exists(location):
            found = [location]
        elif "," in location:
            found = expand(filter(None, map(str.strip, location.split(","))))
        else:
            found = list(filter(is_image_name, file_patterns.matches("", location)))
        if not found:
            raise UsageError(f"There is no image at {location}. Give files, folders or patterns that exist.")
        paths += found
    return paths


def readable(paths: Iterable[str], skip_bad: bool) -> list[str]:
    """Returns the paths once each has been decoded, so that a bad file shows before the work starts."""
    good, problems = [], []
    for path in paths:
        try:
            read_jpeg(path)
            good.append(path)
        except BadImageError as error:
            if not skip_bad:
                raise bad_records.bad_record_error(str(error)) from None
            problems.append(str(error))
    if not good:
        raise bad_records.bad_record_error(problems[0], can_skip=False)
    bad_records.report_skipped(problems)
    return good


def read_image(path: str, mode: str) -> Image.Image:
    """Returns any image upright and without loss, in Pillow's mode L, RGB or RGBA."""
    with _opened(path) as (image, _):
        ImageOps.exif_transpose(image, in_place=True)
        return _converted(image, mode)


def read_values(path: str) -> np.ndarray:
    """Returns a mask's [height, width] integers: its palette indices, greys or colors. Black is 0."""
    with _opened(path) as (image, _):
        if len(image.getbands()) == 1:
            return np.asarray(image).astype(np.int32)
        rgba = np.asarray(image.convert("RGBA")).astype(np.int32)
        return rgba[..., :3] @ np.array([1 << 16, 1 << 8, 1], np.int32) * (rgba[..., 3] > 0)


def read_jpeg(path: str) -> Jpeg:
    """Returns any image as an upright JPEG. One that is such a JPEG already keeps its bytes."""
    with _opened(path) as (image, data):
        orientation = exif_orientation(image)
        if image.format == "JPEG" and image.mode in ("RGB", "L") and orientation == 1:
            return Jpeg(data, image.size)
        return dataclasses.replace(encode_jpeg(ImageOps.exif_transpose(image), path), orientation=orientation)


@contextlib.contextmanager
def _opened(path: str) -> Iterator[tuple[Image.Image, bytes]]:
    """Yields the decoded image and the file's bytes. Any failure, in the body too, is a `BadImageError`."""
    try:
        if files.gfile.stat(path).length > _MAX_FILE_BYTES:
            raise BadImageError(f"{path} is over the limit of {_MAX_FILE_BYTES >> 30} GiB for an image")
        data = files.read_bytes(path)
        text_files.refuse_lfs_pointer(data, path)
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        image.load()
        yield image, data
    except UsageError:
        raise
    except Image.DecompressionBombError:
        raise BadImageError(f"{path} is over the limit of {MAX_PIXELS:,} pixels") from None
    except Image.UnidentifiedImageError:
        raise BadImageError(f"{path} is not an image in one of the formats {', '.join(_FORMATS)}") from None
    except tf.errors.OpError as error:
        raise BadImageError(f"{path} cannot be read ({files.reason(error)})") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise BadImageError(f"{path} is a damaged image ({error})") from None


def exif_orientation(image: Image.Image) -> int:
    """Returns 2 to 8 if viewers rotate or mirror the stored pixels, and otherwise 1."""
    orientation = image.getexif().get(_EXIF_ORIENTATION)
    return int(orientation) if orientation and orientation in range(2, 9) else 1


def encode_jpeg(image: Image.Image, name: str = "An image") -> Jpeg:
    """Encodes as RGB at the highest quality. Transparency is dropped, as TensorFlow's decoders drop it."""
    if max(image.size) > _MAX_JPEG_SIDE:
        raise BadImageError(
            f"{name} has {image.width:,} x {image.height:,} pixels, "
            f"but a JPEG holds at most {_MAX_JPEG_SIDE:,} on a side"
        )
    buffer = io.BytesIO()
    _converted(image, "RGB").save(buffer, "JPEG", quality=100, subsampling=0)
    return Jpeg(buffer.getvalue(), image.size)


def _converted(image: Image.Image, mode: str) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip, not scale.
        image = Image.fromarray((np.asarray(image).clip(0, 0xFFFF) >> 8).astype(np.uint8))
    if image.mode == "P":
        image = image.convert("RGBA")  # Going straight to RGB, Pillow warns about transparent palettes.
    return image.convert(mode)
