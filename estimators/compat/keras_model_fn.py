"""Estimator's own `model_fn` for a Keras model, without the checkpoint that `model_to_estimator` writes."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tensorflow_estimator.python.estimator import estimator, keras_lib

from estimators.compat import patches

_BASES = "Keras swaps the base class of a layer that is made in a graph, which would break eager models."


def for_model(keras_model: Any) -> Callable[..., Any]:
    """Returns `model_fn(features, labels, mode)`. It builds a clone, whose weights are newly initialized."""
    clone_fn = keras_lib._create_keras_model_fn(keras_model)
    parts = (keras_model, *keras_model.submodules)
    bases = {cls: cls.__bases__ for part in parts for cls in reversed(type(part).__mro__)}

    def model_fn(features: Any, labels: Any, mode: str) -> Any:
        with _keeping(bases), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`Model.state_updates` will be removed")  # Keras's own use.
            spec = clone_fn(features, labels, mode)
            # As plain ops, the metrics no longer depend on their classes.
            metrics = {name: _ops_of(metric) for name, metric in spec.eval_metric_ops.items()}
        return spec._replace(eval_metric_ops=metrics)

    return model_fn


def _ops_of(metric: Any) -> tuple[Any, Any]:
    update, values = estimator._extract_metric_update_ops({"metric": metric})
    return values["metric"], update


@contextlib.contextmanager
def _keeping(bases: Mapping[type, tuple[type, ...]]) -> Iterator[None]:
    """Restores the classes' bases before and after the block.

    Making a layer in a TF1 graph gives its class TF1's base class, for every instance in the process.
    That breaks a model that was built eagerly: it can no longer be called, nor cloned a second time.
    """

    def restore() -> None:
        for cls, original in bases.items():
            if cls.__bases__ != original:
                patches.replace(cls, "__bases__", original, group="required", reason=_BASES, again=True)

    restore()
    try:
        yield
    finally:
        restore()
