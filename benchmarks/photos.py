"""Made-up JPEGs that cost what ImageNet's do to decode: 500 x 375 pixels, and about 90 kB."""

import io
import pathlib

import numpy as np
from PIL import Image

_WIDTH, _HEIGHT = 500, 375
_DISTINCT = 32


def _photo(random: np.random.Generator) -> bytes:
    """Noise at every scale, weaker at the finer ones, as in a photograph."""
    pixels = np.full([_HEIGHT, _WIDTH, 3], 128.0)
    for cell, strength in ((64, 40), (16, 24), (4, 16), (1, 12)):
        noise = random.normal(0, strength, [_HEIGHT // cell + 1, _WIDTH // cell + 1, 1 if cell < 16 else 3])
        pixels += noise.repeat(cell, 0).repeat(cell, 1)[:_HEIGHT, :_WIDTH]
    encoded = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(encoded, "JPEG", quality=92)
    return encoded.getvalue()


def write_class_folders(folder: pathlib.Path, count: int) -> None:
    random = np.random.default_rng(0)
    photos = [_photo(random) for _ in range(_DISTINCT)]
    for number in range(count):
        path = folder / f"class_{number % 4}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(photos[number % _DISTINCT])
