"""`keras.regularizers`."""

from typing import Any

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy.generic_utils import Configured, lookups


class Regularizer(Configured):
    def __call__(self, x: Any) -> Any:
        return 0.0


class L1L2(Regularizer):
    def __init__(self, l1: float = 0.0, l2: float = 0.0) -> None:
        self.l1, self.l2 = K.cast_to_floatx(l1), K.cast_to_floatx(l2)

    def __call__(self, x: Any) -> Any:
        terms = ((self.l1, K.abs), (self.l2, K.square))
        return sum((K.sum(factor * norm(x)) for factor, norm in terms if factor), 0.0)

    def get_config(self) -> dict[str, Any]:
        return {"l1": float(self.l1), "l2": float(self.l2)}


def l1(l: float = 0.01) -> L1L2:  # noqa: E741
    return L1L2(l1=l)


def l2(l: float = 0.01) -> L1L2:  # noqa: E741
    return L1L2(l2=l)


def l1_l2(l1: float = 0.01, l2: float = 0.01) -> L1L2:
    return L1L2(l1, l2)


serialize, deserialize, get = lookups(globals(), "regularizer", instantiate=True)
