"""Stand-ins for TF1's TPU embeddings, which TPUEstimator always imports and few programs use."""

import sys
from types import ModuleType
from typing import Any, NoReturn

from estimators.compat import patches

_PUBLIC_PARAMETERS = (
    "AdagradParameters",
    "AdamParameters",
    "FtrlParameters",
    "StochasticGradientDescentParameters",
)
_WHY = "TPUEstimator imports TF1's TPU embeddings, which are gone. Using a stand-in raises an error."


class Removed(type):
    """A class that can be imported and named in `isinstance`, but not used."""

    @property
    def explanation(cls) -> str:
        return (
            f"{cls.__name__} is part of TF1's TPU embeddings, which this TensorFlow no longer has. "
            "Run programs that use them on TensorFlow 2.15."
        )

    def __call__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(cls.explanation)


class _RemovedModule(ModuleType):
    def __getattr__(self, name: str) -> type:
        if name.startswith("__"):
            raise AttributeError(name)
        setattr(self, name, Removed(name, (), {}))
        return getattr(self, name)


def repair() -> None:
    for leaf in ("tpu_embedding", "tpu_embedding_gradient"):
        name = f"tensorflow.python.tpu.{leaf}"
        patches.provide(name, _RemovedModule(name), reason=_WHY)
    embedding = sys.modules.get("tensorflow.python.tpu.tpu_embedding")
    if not isinstance(embedding, _RemovedModule):
        return
    for root_name, root in patches.api_roots().items():
        if root_name.endswith(".v1"):
            for name in _PUBLIC_PARAMETERS:
                patches.supply(root.tpu.experimental, name, getattr(embedding, name), reason=_WHY)
