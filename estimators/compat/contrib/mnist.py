"""The MNIST tutorial's reader: `read_data_sets`, and the `DataSet` that hands out batches."""

import gzip
import math
import zlib
from typing import IO, Any

import numpy as np
import tensorflow.compat.v1 as tf

from estimators.compat.contrib.datasets import Datasets, maybe_download

DEFAULT_SOURCE_URL = "https://storage.googleapis.com/cvdf-datasets/mnist/"

_FAKE_EXAMPLES, _FAKE_PIXELS, _CLASSES = 10000, 784, 10


def _read_idx(file: IO[bytes], rank: int) -> np.ndarray:
    print("Extracting", file.name)
    try:
        content = gzip.decompress(file.read())
        magic, *shape = np.frombuffer(content, ">u4", 1 + rank).tolist()
        if magic != 0x800 + rank:  # Unsigned bytes, in `rank` dimensions.
            raise ValueError(f"its magic number is {magic}")
        return np.frombuffer(content, np.uint8, math.prod(shape), 4 * (1 + rank)).reshape(shape)
    except (EOFError, gzip.BadGzipFile, ValueError, zlib.error) as error:
        kind = "labels" if rank == 1 else "images"
        raise ValueError(f"{file.name} is not a gzip file of MNIST {kind} ({error}). Replace it.") from error


def extract_images(f: IO[bytes]) -> np.ndarray:
    """Reads an open gzip file of images, as uint8 [count, height, width, 1]."""
    return _read_idx(f, 3)[..., None]


def extract_labels(f: IO[bytes], one_hot: bool = False, num_classes: int = _CLASSES) -> np.ndarray:
    """Reads an open gzip file of labels."""
    labels = _read_idx(f, 1)
    return dense_to_one_hot(labels, num_classes) if one_hot else labels


def dense_to_one_hot(labels_dense: np.ndarray, num_classes: int) -> np.ndarray:
    """Returns the labels as float64 [count, num_classes]."""
    return np.eye(num_classes)[labels_dense.ravel()]


class DataSet:
    """Images and labels, in batches that run on from one shuffled epoch into the next.

    As in TensorFlow 1.15, making one seeds NumPy's global generator: from `seed`, or else from the graph's
    seed, or else at random.
    """

    def __init__(
        self,
        images: Any,
        labels: Any,
        fake_data: bool = False,
        one_hot: bool = False,
        dtype: Any = tf.float32,
        reshape: bool = True,
        seed: int | None = None,
    ) -> None:
        np.random.seed(tf.random.get_seed(seed)[0 if seed is None else 1])
        dtype = tf.as_dtype(dtype).base_dtype
        if dtype not in (tf.uint8, tf.float32):
            raise TypeError(f"dtype is {dtype.name}, but must be uint8 or float32.")
        if len(images) != len(labels):
            raise ValueError(f"There are {len(images)} images, but {len(labels)} labels.")
        if reshape and not fake_data:
            images = images.reshape(len(images), images.shape[1] * images.shape[2])
        if dtype == tf.float32 and not fake_data:
            images = images.astype(np.float32) * np.float32(1 / 255)
        self.one_hot = one_hot
        # Programs read and assign these, to subsample for example.
        self._images, self._labels = images, labels
        self._num_examples = _FAKE_EXAMPLES if fake_data else len(images)
        self._epochs_completed = self._index_in_epoch = 0

    images = property(lambda self: self._images)
    labels = property(lambda self: self._labels)
    num_examples = property(lambda self: self._num_examples)
    epochs_completed = property(lambda self: self._epochs_completed)

    def next_batch(self, batch_size: int, fake_data: bool = False, shuffle: bool = True) -> tuple[Any, Any]:
        """Returns the next images and labels."""
        if fake_data:
            label = [1] + [0] * (_CLASSES - 1) if self.one_hot else 0
            return [[1] * _FAKE_PIXELS] * batch_size, [label] * batch_size
        if shuffle and self._epochs_completed == self._index_in_epoch == 0:
            self._shuffle()
        still_needed = self._index_in_epoch + batch_size - self._num_examples
        images, labels = self._take(batch_size)
        if still_needed <= 0:
            return images, labels
        self._epochs_completed += 1
        self._index_in_epoch = 0
        if shuffle:
            self._shuffle()
        more_images, more_labels = self._take(still_needed)
        return np.concatenate([images, more_images]), np.concatenate([labels, more_labels])

    def _take(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        rows = slice(self._index_in_epoch, min(self._index_in_epoch + count, self._num_examples))
        self._index_in_epoch += count
        return self._images[rows], self._labels[rows]

    def _shuffle(self) -> None:
        order = np.random.permutation(self._num_examples)
        self._images, self._labels = self._images[order], self._labels[order]


def read_data_sets(
    train_dir: str,
    fake_data: bool = False,
    one_hot: bool = False,
    dtype: Any = tf.float32,
    reshape: bool = True,
    validation_size: int = 5000,
    seed: int | None = None,
    source_url: str = DEFAULT_SOURCE_URL,
) -> Datasets:
    """Returns the train, validation and test sets. It downloads only the files that `train_dir` lacks."""

    def data_set(images: Any, labels: Any) -> DataSet:
        return DataSet(images, labels, fake_data, one_hot, dtype, reshape, seed)

    def opened(name: str) -> Any:
        url = (source_url or DEFAULT_SOURCE_URL) + name
        return tf.io.gfile.GFile(maybe_download(name, train_dir, url), "rb")

    def read(split: str) -> tuple[np.ndarray, np.ndarray]:
        with (
            opened(f"{split}-images-idx3-ubyte.gz") as images,
            opened(f"{split}-labels-idx1-ubyte.gz") as labels,
        ):
            return extract_images(images), extract_labels(labels, one_hot)

    if fake_data:
        return Datasets(*(data_set([], []) for _ in Datasets._fields))
    (images, labels), test = read("train"), read("t10k")
    if not 0 <= validation_size <= len(images):
        raise ValueError(
            f"validation_size is {validation_size}, but there are {len(images)} training images."
        )
    return Datasets(
        data_set(images[validation_size:], labels[validation_size:]),
        data_set(images[:validation_size], labels[:validation_size]),
        data_set(*test),
    )


def load_mnist(train_dir: str = "MNIST-data") -> Datasets:
    """Returns `read_data_sets` with its defaults."""
    return read_data_sets(train_dir)


def load_dataset(name: str) -> Datasets:
    """Returns a data set by name. Only "mnist" is supplied."""
    if name != "mnist":
        raise ValueError(f'Only the data set "mnist" is supplied, not {name!r}. Load it from your own files.')
    return load_mnist()
