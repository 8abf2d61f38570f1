"""What `tensorflow.keras` and `tensorflow.python.keras` are to TF1 code.

TensorFlow still has a stale copy of Keras at the second name, whose classes do not mix with `tf.keras`'s.
"""

import functools
import sys
from types import ModuleType
from typing import Any

from estimators.compat.keras_legacy import tf_keras_source
from estimators.compat.keras_legacy.tf_keras_v1 import patching

_PRIVATE, _ROOT = "tensorflow.python.keras", "tensorflow_1_15_keras"
_LAYER_FILES = """
    advanced_activations convolutional convolutional_recurrent core cudnn_recurrent dense_attention embeddings
    local merge noise normalization pooling recurrent serialization wrappers
"""
# The private modules that have moved, and where their members now are. `^` marks a public module.
_MOVED = {
    **{f"layers.{file}": "^layers" for file in _LAYER_FILES.split()},
    "engine": "engine.base_layer engine.input_layer engine.input_spec",
    "engine.network": "engine.functional ^",
    "layers.convolutional": "^layers layers.convolutional.base_conv",
    "layers.merge": "^layers layers.merging.base_merge",
    "layers.recurrent": "^layers layers.rnn.dropout_rnn_cell_mixin",
    "optimizer_v2": "optimizers.legacy",
    "optimizer_v2.learning_rate_schedule": "optimizers.schedules.learning_rate_schedule",
    "optimizers": "optimizers.optimizer_v1 optimizers",
    "saving": "^models saving.legacy.hdf5_format",
    "saving.hdf5_format": "saving.legacy.hdf5_format",
    "utils.generic_utils": "utils.generic_utils saving.legacy.serialization ^utils",
    "utils.io_utils": "utils.io_utils ^utils",
    "utils.layer_utils": "utils.layer_utils ^utils",
    "utils.multi_gpu_utils": "^utils",
    "utils.tf_utils": "utils.tf_utils utils.control_flow_util",
}
_RENAMED = {"Network": "Functional"}


def module_name(name: str) -> str:
    """Returns the key in `sys.modules` of the module that TF1 code knows as `name`."""
    path = name.partition(".keras")[2].removeprefix(".")
    if name.startswith(_PRIVATE):
        _private("")
        if _private(path):
            return f"{_ROOT}.{path}".rstrip(".")
    elif _find(f"^{path}"):
        return f"{patching.PUBLIC}.{path}".rstrip(".")
    raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def _find(source: str) -> ModuleType | None:
    try:
        return patching.public(source[1:]) if source.startswith("^") else tf_keras_source.module(source)
    except ModuleNotFoundError:
        return None


@functools.cache
def _private(path: str) -> ModuleType | None:
    usual = f"^{path} {path.replace('optimizer_v2.', 'optimizers.legacy.', 1)}"
    sources = [module for source in _MOVED.get(path, usual).split() if (module := _find(source))]
    if not sources:
        return None
    module = sys.modules[f"{_ROOT}.{path}".rstrip(".")] = _Private(path, sources)
    return module


class _Private(ModuleType):
    def __init__(self, path: str, sources: list[ModuleType]) -> None:
        super().__init__(f"{_PRIVATE}.{path}".rstrip("."))
        self._path, self._sources = path, sources

    def __dir__(self) -> list[str]:
        return sorted({name for source in self._sources for name in dir(source)})

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [each for each in dir(self._sources[0]) if not each.startswith("_")]
        if not name.startswith("__"):
            holders = [source for source in self._sources if hasattr(source, _RENAMED.get(name, name))]
            member = getattr(holders[0], _RENAMED.get(name, name)) if holders else None
            if (not holders or isinstance(member, ModuleType)) and (
                child := _private(f"{self._path}.{name}".lstrip("."))
            ):
                return child
            if holders:
                return member
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
