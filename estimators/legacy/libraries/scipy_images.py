"""The image functions of `scipy.misc`, with the pixels of SciPy 1.1.

Unlike imageio's and Pillow's, they stretch any array that is not uint8 to fill 0..255, also when resizing.
"""

import numbers
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

_RESAMPLING = {
    "nearest": Image.Resampling.NEAREST,
    "lanczos": Image.Resampling.LANCZOS,
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "cubic": Image.Resampling.BICUBIC,
}
_FILTERS = "blur contour detail edge_enhance edge_enhance_more emboss find_edges sharpen smooth smooth_more"
_MODES_BY_CHANNELS = {3: ("RGB", "YCbCr"), 4: ("RGBA", "CMYK")}  # The first is the default.


def bytescale(data: Any, cmin: Any = None, cmax: Any = None, high: float = 255, low: float = 0) -> np.ndarray:
    """Maps `cmin`..`cmax`, by default the data's range, to `low`..`high` as uint8. uint8 stays as it is."""
    if data.dtype == np.uint8:
        return data
    if not 0 <= low <= high <= 255:
        raise ValueError(f"low and high are {low} and {high}, but must be in order and within 0 to 255.")
    if data.dtype.kind != "f":
        data = data.astype(np.float64)
    bottom = np.asarray(data.min() if cmin is None else cmin)
    span = float(np.asarray(data.max() if cmax is None else cmax) - bottom)
    if span < 0:
        raise ValueError(f"cmax is {-span} below cmin, but must not be less than it.")
    # With Python's numbers, the arithmetic is in the data's own precision on NumPy 1 and 2 alike.
    scaled = (data - float(bottom)) * (float(high - low) / (span or 1)) + float(low)
    return (scaled.clip(low, high) + 0.5).astype(np.uint8)


def toimage(
    arr: Any,
    high: float = 255,
    low: float = 0,
    cmin: Any = None,
    cmax: Any = None,
    pal: Any = None,
    mode: str | None = None,
    channel_axis: int | None = None,
) -> Image.Image:
    """Makes a Pillow image. By default the channels are on the first axis of length 3, or else of 4."""
    data = np.asarray(arr)
    if np.iscomplexobj(data):
        raise ValueError("An array of complex numbers cannot be made an image.")
    if data.ndim != 2:
        data, mode = _channels_last(data, channel_axis, mode)
        return _image(mode, bytescale(data, cmin, cmax, high, low))
    if mode == "F":
        return _image("F", data.astype(np.float32))
    if mode == "1":
        return Image.fromarray(data > high)
    if mode == "I":
        bottom, top = data.min() if cmin is None else cmin, data.max() if cmax is None else cmax
        return _image("I", ((data * 1.0 - bottom) * (high - low) / (top - bottom) + low).astype(np.uint32))
    if mode not in (None, "L", "P"):
        raise ValueError(f"A two-dimensional array cannot be made an image of mode {mode!r}.")
    image = _image("L", bytescale(data, cmin, cmax, high, low))
    if pal is not None or mode == "P":
        image.putpalette(np.asarray(np.arange(256).repeat(3) if pal is None else pal, np.uint8).tobytes())
    return image


def _channels_last(data: np.ndarray, axis: int | None, mode: str | None) -> tuple[np.ndarray, str]:
    if axis is None:
        axis = next((data.shape.index(count) for count in _MODES_BY_CHANNELS if count in data.shape), None)
    if data.ndim != 3 or axis is None or data.shape[axis] not in _MODES_BY_CHANNELS:
        raise ValueError(f"An image has two axes, or three with 3 or 4 channels; this shape is {data.shape}.")
    modes = _MODES_BY_CHANNELS[data.shape[axis]]
    if mode not in (None, *modes):
        raise ValueError(f"An array of shape {data.shape} cannot be made an image of mode {mode!r}.")
    return np.moveaxis(data, axis, -1), mode or modes[0]


def _image(mode: str, pixels: np.ndarray) -> Image.Image:
    return Image.frombytes(mode, (pixels.shape[1], pixels.shape[0]), pixels.tobytes())


def fromimage(im: Image.Image, flatten: bool = False, mode: str | None = None) -> np.ndarray:
    """Returns an image's pixels, with a palette looked up. `flatten` makes them grey, as float32."""
    if not isinstance(im, Image.Image):
        raise TypeError(f"fromimage takes a Pillow image, not a {type(im).__name__}.")
    if mode is None and im.mode == "P":
        mode = "RGBA" if "transparency" in im.info else "RGB"
    if mode not in (None, im.mode):
        im = im.convert(mode)
    if flatten or im.mode == "1":
        im = im.convert("F" if flatten else "L")
    return np.array(im)


def imread(name: Any, flatten: bool = False, mode: str | None = None) -> np.ndarray:
    """Reads an image from a path or an open file."""
    with Image.open(name) as image:
        pixels = fromimage(image, flatten, mode)
        # Pillow used to open a 16-bit grey PNG as int32, in which a program's arithmetic cannot wrap.
        return pixels.astype(np.int32) if image.format == "PNG" and pixels.dtype == np.uint16 else pixels


def imsave(name: Any, arr: Any, format: str | None = None) -> None:
    """Writes an array of shape [height, width], or [height, width, 3 or 4], to a path or an open file."""
    toimage(arr, channel_axis=2).save(name, format)


def imresize(arr: Any, size: Any, interp: str = "bilinear", mode: str | None = None) -> np.ndarray:
    """Resizes to `size`: an int is a percentage, a float a fraction, and a sequence (height, width)."""
    image = toimage(arr, mode=mode)
    if isinstance(size, numbers.Real):
        fraction = float(size) / 100 if isinstance(size, numbers.Integral) else float(size)
        size = int(image.height * fraction), int(image.width * fraction)
    return fromimage(_resize(image, size[0], size[1], _RESAMPLING[interp]))


def _resize(image: Image.Image, height: int, width: int, method: Image.Resampling) -> Image.Image:
    """Resizes the width first. Pillow now chooses the order, and rounds to bytes between the passes."""
    if method == Image.Resampling.NEAREST or image.size == (width, height):
        return image.resize((width, height), method)
    if image.mode == "RGBA":  # Multiplying by alpha rounds too, so it must happen once.
        return _resize(image.convert("RGBa"), height, width, method).convert("RGBA")
    return image.resize((width, image.height), method).resize((width, height), method)


def imrotate(arr: Any, angle: float, interp: str = "bilinear") -> np.ndarray:
    """Rotates counter-clockwise by `angle` degrees, and keeps the size."""
    return fromimage(toimage(arr).rotate(angle, _RESAMPLING[interp]))


def imfilter(arr: Any, ftype: str) -> np.ndarray:
    """Applies one of Pillow's fixed filters, named in lower case."""
    if ftype not in _FILTERS.split():
        raise ValueError(f"There is no filter {ftype!r}. Choose one of: {_FILTERS}.")
    return fromimage(toimage(arr).filter(getattr(ImageFilter, ftype.upper())))


def imshow(arr: Any) -> None:
    """Shows the array in the system's image viewer."""
    toimage(arr).show()
