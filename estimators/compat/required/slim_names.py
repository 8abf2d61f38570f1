"""Private names that tf-slim, and much code of its age, imports from where they used to be."""

import importlib
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat import patches

# Module under `tensorflow.python` -> its former members, which `tf.compat.v1` still has by the same name.
_MOVED = {
    "ops.control_flow_ops": ("cond", "case", "Assert", "while_loop"),
    "ops.array_ops": ("stack", "unstack"),
    "framework.ops": ("Tensor", "IndexedSlices"),
}
_BATCH_NORM = "`slim.batch_norm` loads its layer from a path that no tf-keras wheel has."


def repair() -> None:
    for module, names in _MOVED.items():
        for name in names:
            patches.supply(_private(module), name, getattr(tf, name))
    patches.supply(_private("ops.variable_scope"), "variable", tf.Variable)
    for name in ("_from_proto_fn", "_to_proto_fn"):
        patches.supply(
            _private("ops.resource_variable_ops"), name, getattr(_private("ops.ref_variable"), name)
        )

    layers = importlib.import_module(tf.layers.BatchNormalization.__module__)
    patches.replace(
        _private("layers.normalization"), "normalization", layers, group="required", reason=_BATCH_NORM
    )


def _private(name: str) -> Any:
    return importlib.import_module(f"tensorflow.python.{name}")
