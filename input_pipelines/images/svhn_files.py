"""Labelled images from SVHN's cropped digits: `train_32x32.mat` and `test_32x32.mat`."""

import math
import zlib

import numpy as np
from PIL import Image

from estimators import files
from estimators.errors import UsageError
from input_pipelines.images import folders, image_files
from input_pipelines.images.labelled_images import Item, LabelledImages
from input_pipelines.images.splits import TRAIN, VALIDATION
from params import text_files

_SPLITS = {"train_32x32.mat": TRAIN, "test_32x32.mat": VALIDATION}
_DIGITS = 10
_MAX_VALUES = 1 << 31  # A file is read whole. SVHN's training images are a tenth of this.


def find(input_dir: str) -> dict[str, str]:
    """Returns split -> path; empty if the folder has neither file."""
    names = folders.visible_names(input_dir)
    return {
        _SPLITS[name.lower()]: files.gfile.join(input_dir, name) for name in names if name.lower() in _SPLITS
    }


def read(input_dir: str) -> LabelledImages:
    paths = find(input_dir)
    if TRAIN not in paths:
        raise UsageError(f"{input_dir} has no train_32x32.mat. Add SVHN's file of that name.")
    images, splits = {}, {}
    for split in sorted(paths):
        images[split], labels = _read_arrays(paths[split])
        # SVHN labels the digit 0 as 10.
        splits[split] = [Item(f"{split}/{row}", int(label) % _DIGITS) for row, label in enumerate(labels)]

    def load(key: str) -> image_files.Jpeg:
        split, row = key.split("/")
        return image_files.encode_jpeg(Image.fromarray(images[split][..., int(row)]))

    return LabelledImages([str(digit) for digit in range(_DIGITS)], splits, load)


def _read_arrays(path: str) -> tuple[np.ndarray, np.ndarray]:
    from scipy.io import matlab  # Slow to import, and only needed here.

    with files.gfile.GFile(path, "rb") as file:
        text_files.refuse_lfs_pointer(file.read(32), path)
    try:
        with files.gfile.GFile(path, "rb") as file:
            shapes = {name: shape for name, shape, _ in matlab.whosmat(file)}
            if any(math.prod(shape) > _MAX_VALUES for shape in shapes.values()):
                raise ValueError(f"it is over the limit of {_MAX_VALUES:,} values")
            arrays = matlab.loadmat(file, variable_names=["X", "y"])
    except (
        matlab.MatReadError,
        NotImplementedError,
        OSError,
        ValueError,
        TypeError,
        IndexError,
        zlib.error,
    ) as error:
        raise UsageError(f"{path} is not an intact MATLAB 5 file: {error}. Download it again.") from None
    images, labels = np.asarray(arrays.get("X", ())), np.ravel(arrays.get("y", ()))
    if images.dtype != np.uint8 or images.shape[2:] != (3, len(labels)) or not images.size:
        raise UsageError(
            f"{path} holds {shapes or 'nothing'}, not bytes X [32, 32, 3, n] and labels y [n, 1]."
        )
    if not np.isin(labels, range(_DIGITS + 1)).all():
        raise UsageError(f"{path} has labels other than 0 to {_DIGITS}, so it is not SVHN's.")
    return images, labels
