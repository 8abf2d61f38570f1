"""The module that `import tensorflow` gives a TF1 program."""

import importlib
import sys
from types import ModuleType
from typing import Any

from estimators import compat
from estimators.console import drop_deprecation_notices
from estimators.legacy import table

# Programs choose their code path by the version, so it has to be that of the API that they get.
API_VERSION = "1.15.5"

V1 = "tensorflow.compat.v1"
# These are the same for everyone. Any other `tensorflow.<name>` is looked for under `compat.v1` first.
SHARED_PACKAGES = ("compat", "compiler", "contrib", "core", "python", "tools")


class Forwarding(ModuleType):
    """Has a few members of its own, and otherwise those of another module."""

    def __init__(self, name: str, source: ModuleType, **own: Any) -> None:
        super().__init__(name, source.__doc__)
        vars(self).update(own, _source=source)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)

    def __dir__(self) -> list[str]:
        return sorted({*dir(self._source), *vars(self)})


def load(num_replicas: int | None) -> ModuleType:
    """Imports and patches TensorFlow, puts the process in TF1's mode, and returns the module."""
    drop_deprecation_notices()
    compat.install()
    from absl import flags

    from estimators.compat import off_tpu

    tf, v1 = sys.modules["tensorflow"], importlib.import_module(V1)
    v1.disable_v2_behavior()
    off_tpu.apply(num_replicas)
    _keep_submodules(v1)
    # Programs older than TF 1.14 often define this flag, which absl's logging has claimed since.
    flags.FLAGS["log_dir"].allow_override = True
    for patch_module in table.WITH_TENSORFLOW:
        importlib.import_module(patch_module).apply()
    return Forwarding(
        "tensorflow",
        v1,
        __version__=API_VERSION,
        VERSION=API_VERSION,
        version=Forwarding("tensorflow.version", v1.version, VERSION=API_VERSION),
        __file__=tf.__file__,
        __spec__=tf.__spec__,
        **{name: _shared_package(f"tensorflow.{name}") for name in SHARED_PACKAGES},
    )


def _shared_package(name: str) -> ModuleType:
    """`import tensorflow.python.keras.backend as K` reaches its module through attributes."""
    redirected = {
        old.rpartition(".")[2]: importlib.import_module(importlib.import_module(supplier).module_name(old))
        for old, supplier in table.FOR_TF1_CODE.items()
        if old.rpartition(".")[0] == name
    }
    package = importlib.import_module(name)
    return Forwarding(name, package, **redirected) if redirected else package


def _keep_submodules(v1: ModuleType) -> None:
    """Importing `app` or `nn` would run its file again, and lose `app.flags` or `nn.rnn_cell`."""
    for name, member in list(vars(v1).items()):
        if getattr(member, "__dict__", {}).get("__name__") == f"tensorflow._api.v2.compat.v1.{name}":
            sys.modules.setdefault(f"{V1}.{name}", member)
