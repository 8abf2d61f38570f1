"""A backbone's weights: from Keras's download, a Keras file or a checkpoint, and into a Keras file."""

import contextlib
import os
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from typing import Any

import h5py
import tensorflow.compat.v1 as tf

from estimators import checkpoints, files
from estimators.checkpoints import variables
from estimators.console import log, printable
from estimators.errors import UsageError, first_few

_KERAS_SUFFIXES = (".h5", ".hdf5", ".keras")
_UNFIT = (OSError, ValueError, KeyError, TypeError, AttributeError, zipfile.BadZipFile)


@contextlib.contextmanager
def imagenet_download(name: str) -> Iterator[None]:
    """Around the building of a Keras application with its ImageNet weights."""
    try:
        with contextlib.redirect_stdout(sys.stderr):  # Keras's progress bar belongs with the log.
            yield
    except Exception as error:  # Keras reports a failed download with the base class.
        raise UsageError(
            f"Could not get the ImageNet weights of {name} ({_one_line(error)}). Fetch Keras's file without "
            "the top on another machine and give its path as model.weights or --weights, or give `none` to "
            "start from random weights. If an earlier download was cut short, delete it from ~/.keras/models."
        ) from error


def load(backbone: Any, location: str, name: str) -> None:
    """Sets every weight of the backbone, or raises. A head that was saved with them is left out."""
    location = os.path.expanduser(location)
    if not location.lower().endswith(_KERAS_SUFFIXES):
        _load_checkpoint(backbone, checkpoints.resolve(location, "weights").path, name)
        return
    if not files.gfile.exists(location) or files.gfile.isdir(location):
        raise UsageError(f"weights is {location}, but there is no such file. Check the path.")
    with tempfile.TemporaryDirectory() as scratch:
        # Keras cannot read a bucket, and tells a format by its suffix in lower case.
        copy = os.path.join(scratch, os.path.basename(location).lower())
        try:
            files.gfile.copy(location, copy)
            _load_keras_file(backbone, copy)
        except (*_UNFIT, tf.errors.OpError) as error:
            why = _one_line(error).replace(copy, location)
            raise UsageError(
                f"weights is {location}, which is damaged or does not fit {name} ({why}). "
                "Give Keras 2 weights of the same backbone, with the same number of channels."
            ) from None


def _load_keras_file(backbone: Any, path: str) -> None:
    """Keras matches layers by position, which an extra head upsets; or by name, skipping absent ones."""
    ours = {layer.name for layer in backbone.layers if layer.weights}
    stored = _layers_with_weights(path)
    by_name = ours < stored
    backbone.load_weights(path, by_name=by_name)
    if by_name:
        log.info("Not part of the backbone, so left out: %s.", printable(first_few(sorted(stored - ours))))


def _layers_with_weights(path: str) -> set[str]:
    if not h5py.is_hdf5(path):
        return set()
    with h5py.File(path, "r") as file:
        layers = file.get("model_weights", file)  # A whole model, or only its weights.
        names: set[str] = set()

        def note(name: str, item: Any) -> None:
            if len(item.attrs.get("weight_names", ())):
                names.add(name)

        layers.visititems(note)  # At any depth, since DenseNet's layers have slashes in their names.
        return names


def _load_checkpoint(backbone: Any, path: str, name: str) -> None:
    stored = variables.stored_shapes(path)
    wanted = variables.shapes_of(backbone.weights)
    if unfit := [f"{key} {shape}" for key, shape in wanted.items() if stored.get(key) != shape]:
        raise UsageError(
            f"weights is {path}, which does not fit {name}: it lacks {first_few(unfit, 3)}. "
            "Give a run of the same backbone, with the same number of channels."
        )
    values = variables.read(path, wanted)
    backbone.set_weights([values[key] for key in wanted])


def save(backbone: Any, path: str) -> None:
    """Writes Keras's HDF5 format, whole or not at all."""
    with tempfile.TemporaryDirectory() as scratch:
        draft = os.path.join(scratch, os.path.basename(path))
        backbone.save_weights(draft)
        with files.output_directory(os.path.dirname(path) or ".", "The folder of save_backbone"):
            files.write_atomically(path, files.read_bytes(draft))


def _one_line(error: Exception) -> str:
    return printable(" ".join(str(error).split())[:300].rstrip(".")) or type(error).__name__
