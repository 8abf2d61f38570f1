"""Imports tensorflow-estimator and publishes it as `tf.estimator` and `tf.compat.v1.estimator`."""

import importlib
import sys

from tensorflow.python.util import tf_export

from estimators.compat import patches

_PUBLIC_TREE = "tensorflow_estimator.python.estimator.api._{version}.estimator"
_WHY = "TensorFlow 2.16 removed `tf.estimator`, and the tables that its export decorator needs."


def repair() -> None:
    if not hasattr(tf_export, "ESTIMATOR_API_NAME"):
        _register_api_name()
    for name, root in patches.api_roots().items():
        tree = _PUBLIC_TREE.format(version="v1" if name.endswith(".v1") else "v2")
        api = importlib.import_module(tree)
        patches.replace(root, "estimator", api, group="required", reason=_WHY, create=True)
        for loaded in [loaded for loaded in sys.modules if f"{loaded}.".startswith(f"{tree}.")]:
            sys.modules[f"{name}.estimator{loaded.removeprefix(tree)}"] = sys.modules[loaded]


def _register_api_name() -> None:
    """Registers the attribute names that Estimator's export decorator sets on each public symbol."""
    patches.supply(tf_export, "ESTIMATOR_API_NAME", "estimator", reason=_WHY)
    for table, suffix in ((tf_export.API_ATTRS, ""), (tf_export.API_ATTRS_V1, "_v1")):
        table["estimator"] = table[tf_export.TENSORFLOW_API_NAME]._replace(
            names=f"_estimator_api_names{suffix}", constants=f"_estimator_api_constants{suffix}"
        )
