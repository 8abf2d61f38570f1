"""What h5py 3 removed: `Dataset.value`, and files that open for writing when no mode is given."""

import contextlib
import functools
import sys
from typing import Any

import h5py

from estimators.compat import patches
from estimators.legacy import audience

_WHY = "TF1 programs use Dataset.value, and write to a file that they opened with no mode, as in h5py 2."


def apply() -> None:
    patches.supply(h5py.Dataset, "value", property(_value), group="runner", reason=_WHY)
    open_file = h5py.File.__init__

    @functools.wraps(open_file)
    def open_as_before(file: Any, name: Any, mode: str | None = None, *args: Any, **kwargs: Any) -> None:
        if mode is None and audience.is_tf1_code(sys._getframe(1).f_globals):
            with contextlib.suppress(OSError):  # It may be read-only, or open for reading elsewhere.
                return open_file(file, name, "a", *args, **kwargs)
        return open_file(file, name, mode or "r", *args, **kwargs)

    patches.replace(h5py.File, "__init__", open_as_before, group="runner", reason=_WHY)


def _value(dataset: Any) -> Any:
    text = h5py.check_string_dtype(dataset.dtype)
    was_decoded = text is not None and text.length is None and text.encoding == "utf-8"
    return (dataset.asstr() if was_decoded else dataset)[()]
