"""`tf.contrib.learn.datasets.base`: fetching a file once, and reading a table of features and targets."""

import collections
import csv
import http.client
import urllib.request
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from estimators import files

Dataset = collections.namedtuple("Dataset", "data target")
Datasets = collections.namedtuple("Datasets", "train validation test")

_TIMEOUT_SECONDS = 60


def maybe_download(filename: str, work_directory: str, source_url: str) -> str:
    """Returns the path of a file in the directory, which it downloads only if it is not there."""
    path = tf.io.gfile.join(work_directory, filename)
    if tf.io.gfile.exists(path):
        return path
    try:
        with urllib.request.urlopen(source_url, timeout=_TIMEOUT_SECONDS) as source:
            content = source.read()
    except (OSError, http.client.HTTPException) as error:
        raise OSError(
            f"{path} does not exist, and {source_url} could not be downloaded ({error}). "
            "Put the file there yourself, and run again."
        ) from error
    tf.io.gfile.makedirs(work_directory)
    files.write_atomically(path, content)
    print(f"Downloaded {filename}: {len(content)} bytes.")
    return path


def load_csv_with_header(
    filename: str, target_dtype: Any, features_dtype: Any, target_column: int = -1
) -> Dataset:
    """Reads a CSV file whose first row starts with the number of examples and the number of features."""
    header, *rows = _rows(filename)
    dataset = _split(rows, target_dtype, features_dtype, target_column)
    if dataset.data.shape != (declared := tuple(map(int, header[:2]))):
        raise ValueError(
            f"{filename} declares {declared} examples and features, but has {dataset.data.shape}."
        )
    return dataset


def load_csv_without_header(
    filename: str, target_dtype: Any, features_dtype: Any, target_column: int = -1
) -> Dataset:
    """Reads a CSV file in which every row is an example."""
    return _split(_rows(filename), target_dtype, features_dtype, target_column)


def _rows(filename: str) -> list[list[str]]:
    return [row for row in csv.reader(files.read_bytes(filename).decode("utf-8-sig").splitlines()) if row]


def _split(rows: list[list[str]], target_dtype: Any, features_dtype: Any, target_column: int) -> Dataset:
    targets = [row.pop(target_column) for row in rows]
    return Dataset(np.array(rows, features_dtype), np.array(targets, target_dtype))
