"""The weights in an HDF5 group: one subgroup for each layer, with attributes that give their order."""

import itertools
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy.engine import variables
from estimators.compat.keras_legacy.engine.weight_formats import preprocess_weights_for_loading

WRITER = {"keras_version": "2.2.4", "backend": "tensorflow"}
_ATTRIBUTE_BYTES = 64512  # HDF5's limit. A longer list is stored in numbered parts.


def text(value: Any) -> Any:
    return value.decode() if isinstance(value, bytes) else value


def save_attributes_to_hdf5_group(group: Any, name: str, data: Sequence[Any]) -> None:
    names = np.array([text(each).encode() for each in data], dtype="S")
    if names.nbytes <= _ATTRIBUTE_BYTES:
        group.attrs[name] = names
        return
    count = _ATTRIBUTE_BYTES // names.itemsize
    for number, start in enumerate(range(0, len(names), count)):
        group.attrs[f"{name}{number}"] = names[start : start + count]


def load_attributes_from_hdf5_group(group: Any, name: str) -> list[str]:
    numbered = itertools.takewhile(
        lambda key: key in group.attrs, (f"{name}{number}" for number in itertools.count())
    )
    return [text(each) for key in ([name] if name in group.attrs else numbered) for each in group.attrs[key]]


def write_arrays(group: Any, weights: Sequence[Any], values: Sequence[Any]) -> None:
    names: list[str] = []
    for index, (weight, value) in enumerate(zip(weights, values, strict=True)):
        names.append(f"{weight.name}_{index}" if weight.name in group else weight.name)
        group[names[-1]] = value
    save_attributes_to_hdf5_group(group, "weight_names", names)


def read_arrays(group: Any) -> list[Any]:
    return [np.asarray(group[name]) for name in load_attributes_from_hdf5_group(group, "weight_names")]


def save_weights_to_hdf5_group(f: Any, layers: Sequence[Any]) -> None:
    save_attributes_to_hdf5_group(f, "layer_names", [layer.name for layer in layers])
    f.attrs.update({name: np.bytes_(value) for name, value in WRITER.items()})
    values = K.batch_get_value(
        [layer.weights for layer in layers]
    )  # One run: each new one sets up the graph.
    for layer, own in zip(layers, values, strict=True):
        write_arrays(f.require_group(layer.name), layer.weights, own)


def _stored_layers(f: Any) -> list[str]:
    if not any(key.startswith("layer_names") for key in f.attrs):
        raise ValueError(f"{f.file.filename} is an HDF5 file, but holds no weights that Keras saved.")
    return load_attributes_from_hdf5_group(f, "layer_names")


def _assignments(f: Any, name: str, layer: Any, reshape: bool) -> tuple[list[Any], list[Any], str]:
    version, backend = text(f.attrs.get("keras_version", "1")), text(f.attrs.get("backend"))
    values = preprocess_weights_for_loading(layer, read_arrays(f[name]), version, backend, reshape)
    return layer.weights, values, f'The layer "{layer.name}" ("{name}" in the file)'


def load_weights_from_hdf5_group(f: Any, layers: Sequence[Any], reshape: bool = False) -> None:
    """Loads by position, among the layers that have weights."""
    layers = [layer for layer in layers if layer.weights]
    names = [name for name in _stored_layers(f) if load_attributes_from_hdf5_group(f[name], "weight_names")]
    if len(names) != len(layers):
        raise ValueError(
            f"You are trying to load a weight file containing {len(names)} layers into a model with "
            f"{len(layers)} layers. To load those whose names match, pass by_name=True."
        )
    matched = zip(names, layers, strict=True)
    K.batch_set_value(
        [pair for name, layer in matched for pair in variables.paired(*_assignments(f, name, layer, reshape))]
    )


def load_weights_from_hdf5_group_by_name(
    f: Any, layers: Sequence[Any], skip_mismatch: bool = False, reshape: bool = False
) -> None:
    stored, pairs = set(_stored_layers(f)), []
    for layer in layers:
        if layer.name not in stored:
            continue
        weights, values, owner = _assignments(f, layer.name, layer, reshape)
        one_by_one = [([weight], [value]) for weight, value in zip(weights, values, strict=False)]
        for part in one_by_one if len(weights) == len(values) else [(weights, values)]:
            try:
                pairs += variables.paired(*part, owner)
            except ValueError as error:
                if not skip_mismatch:
                    raise
                warnings.warn(f"Skipping a weight. {error}", stacklevel=2)
    K.batch_set_value(pairs)
