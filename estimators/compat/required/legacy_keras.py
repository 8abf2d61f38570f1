"""Points `tf.keras` and `tf.compat.v1.layers` at tf-keras, since Keras 3 has no TF1 layers."""

import importlib
import importlib.metadata
import importlib.util
import os
from typing import Any

from estimators.compat import patches
from estimators.errors import RepairError

_KERAS_ATTRIBUTES = ("keras", "layers", "losses", "metrics", "optimizers", "initializers")
_WHY = "Keras 3 has no TF1 layers, so `import tensorflow.keras` has to find tf-keras."


def select() -> None:
    """Tells TensorFlow which Keras to load. It reads the variable at import, and on first use."""
    if _default_is_keras_3():
        os.environ["TF_USE_LEGACY_KERAS"] = "1"


def repair() -> None:
    """Finishes the switch in a TensorFlow that was imported before `select`."""
    if not _default_is_keras_3():
        return
    roots = list(patches.api_roots().values())
    if any(_is_keras_3(vars(root).get(name)) for root in roots for name in _KERAS_ATTRIBUTES):
        raise RepairError(
            "This program has already used tf.keras, which loaded Keras 3; Estimator needs Keras 2. "
            "Move estimators.install() above the first use or import of tf.keras, "
            "or set TF_USE_LEGACY_KERAS=1 before Python starts."
        )
    # Importing it registers its layers and optimizers with TensorFlow, as `import tensorflow` would have.
    legacy_dir = importlib.import_module("tf_keras").__path__[0]
    keras_dir = _package_dir("keras")
    for package in (*roots, *(root.nn for root in roots)):
        # `import tensorflow.keras` searches these folders, and bypasses the lazy loaders.
        paths = [
            legacy_dir + path.removeprefix(keras_dir) if path.startswith(keras_dir + os.sep) else path
            for path in package.__path__
        ]
        patches.replace(package, "__path__", paths, group="required", reason=_WHY)


def _default_is_keras_3() -> bool:
    try:
        return not importlib.metadata.version("keras").startswith("2.")
    except importlib.metadata.PackageNotFoundError:
        return True  # Without Keras 2 under its old name, tf-keras is the only choice.


def _package_dir(name: str) -> str:
    spec = importlib.util.find_spec(name)
    return os.path.dirname(spec.origin) if spec and spec.origin else name


def _is_keras_3(module: Any) -> bool:
    # Reads `vars`, because any attribute of a lazy loader would load it.
    if module is None:
        return False
    state = vars(module)
    if "_tfll_initialized" in state:
        return state.get("_tfll_keras_version") == "keras_3"
    return state.get("__file__", "").startswith(_package_dir("keras") + os.sep)
