"""`keras.utils.data_utils` and its neighbours for arrays and files."""

import math
from collections.abc import Callable
from typing import Any

import h5py
import numpy as np
import tensorflow.compat.v1 as tf

from estimators.compat.keras_legacy import tf_keras_source

_unchanged = tf.keras.utils
Progbar, Sequence, get_file = _unchanged.Progbar, _unchanged.Sequence, _unchanged.get_file
SequenceEnqueuer, OrderedEnqueuer = _unchanged.SequenceEnqueuer, _unchanged.OrderedEnqueuer
normalize, to_categorical = _unchanged.normalize, _unchanged.to_categorical
validate_file = tf_keras_source.module("utils.data_utils").validate_file


class GeneratorEnqueuer(_unchanged.GeneratorEnqueuer):  # type: ignore[name-defined]
    def __init__(
        self, sequence: Any, use_multiprocessing: bool = False, wait_time: Any = None, random_seed: Any = None
    ) -> None:
        """`wait_time` had no effect in Keras 2.2.4 either."""
        super().__init__(sequence, use_multiprocessing, random_seed)


class HDF5Matrix:
    """Rows `start` to `end` of a data set in an HDF5 file, read when they are asked for."""

    def __init__(
        self,
        datapath: Any,
        dataset: str,
        start: int = 0,
        end: int | None = None,
        normalizer: Callable[[Any], Any] | None = None,
    ) -> None:
        self.data = h5py.File(datapath, "r")[dataset]
        self.start, self.end, self.normalizer = start, len(self.data) if end is None else end, normalizer
        first = self[:1]
        self.shape, self.dtype = (len(self), *first.shape[1:]), first.dtype
        self.ndim, self.size = len(self.shape), math.prod(self.shape)

    def __len__(self) -> int:
        return self.end - self.start

    def __getitem__(self, key: Any) -> Any:
        rows = range(self.start, self.end)
        if isinstance(key, slice):
            values = self.data[rows[key].start : rows[key].stop : key.step]
        elif np.ndim(key) == 0:
            values = self.data[rows[key]]
        else:  # HDF5 reads only rising indices.
            rising, places = np.unique([rows[index] for index in key], return_inverse=True)
            values = self.data[rising][places]
        return self.normalizer(values) if self.normalizer else values

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(self[:], dtype)
