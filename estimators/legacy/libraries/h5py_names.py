"""`Dataset.value`, which h5py 3 removed."""

from typing import Any

import h5py

from estimators.compat import patches

_WHY = "TF1 programs read an HDF5 data set through Dataset.value, which h5py 3 removed."


def apply() -> None:
    patches.supply(h5py.Dataset, "value", property(_value), group="runner", reason=_WHY)


def _value(dataset: Any) -> Any:
    text = h5py.check_string_dtype(dataset.dtype)
    was_decoded = text is not None and text.length is None and text.encoding == "utf-8"
    return (dataset.asstr() if was_decoded else dataset)[()]
