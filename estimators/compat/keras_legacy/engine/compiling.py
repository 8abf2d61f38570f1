"""What `Model.compile` builds: targets, the total loss, and the metrics with their names."""

import dataclasses
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy.api import losses, metrics
from estimators.compat.keras_legacy.engine.base_layer import Layer
from estimators.compat.keras_legacy.engine.training_utils import weighted_masked_objective
from estimators.compat.keras_legacy.generic_utils import get_custom_objects, to_list

_BY_TASK = {
    "acc": (metrics.binary_accuracy, metrics.sparse_categorical_accuracy, metrics.categorical_accuracy),
    "ce": (
        losses.binary_crossentropy,
        losses.sparse_categorical_crossentropy,
        losses.categorical_crossentropy,
    ),
}
_SHORT_NAMES = {"accuracy": "acc", "acc": "acc", "crossentropy": "ce", "ce": "ce"}


@dataclasses.dataclass
class Output:
    """One output of a model. Without a loss it has no target; with a target that is not fed, no weights."""

    name: str
    tensor: Any
    mask: Any
    loss: Any
    loss_weight: Any
    weight_mode: str | None
    target: Any
    weights: Any = None

    def __post_init__(self) -> None:
        if self.weight_mode not in (None, "temporal"):
            raise ValueError(f"sample_weight_mode must be None or 'temporal', not {self.weight_mode!r}.")
        if self.loss is None:
            self.target = None
        elif self.target is None or K.is_placeholder(self.target):
            if self.target is None:
                rank, dtype, sparse = (
                    len(K.int_shape(self.tensor)),
                    K.dtype(self.tensor),
                    K.is_sparse(self.tensor),
                )
                self.target = K.placeholder(None, rank, dtype, sparse, f"{self.name}_target")
            self.weights = K.placeholder(
                ndim=2 if self.weight_mode else 1, name=f"{self.name}_sample_weights"
            )

    def target_shape(self) -> Any:
        """Returns the shape that targets must have, or None if the loss is the program's own."""
        shape = tuple(K.int_shape(self.tensor))
        if self.loss is losses.sparse_categorical_crossentropy:
            is_image = K.image_data_format() == "channels_first" and len(shape) in (4, 5)
            return (shape[0], 1, *shape[2:]) if is_image else (*shape[:-1], 1)
        return shape if getattr(self.loss, "__module__", None) == losses.__name__ else None

    def score(self, function: Callable[..., Any], weighted: bool) -> Any:
        weights = self.weights if weighted else None
        return weighted_masked_objective(function)(self.target, self.tensor, weights, self.mask)


def _for_each(argument: str, value: Any, names: list[str], default: Any = None) -> list[Any]:
    """Reads an argument that is one value for all outputs, a list, or a dict by the outputs' names."""
    if isinstance(value, dict) and "class_name" not in value:
        if unknown := value.keys() - set(names):
            raise ValueError(
                f"Unknown entry in {argument} dictionary: {sorted(unknown)}. The outputs are {names}."
            )
        return [value.get(name, default) for name in names]
    if isinstance(value, list | tuple) and value:
        if len(value) != len(names):
            raise ValueError(
                f"{argument} must have one entry for each of the outputs {names}, but has {len(value)}."
            )
        return list(value)
    return [default if value is None or isinstance(value, list) else value] * len(names)


def describe_outputs(model: Any, target_tensors: Any) -> list[Output]:
    names = model.output_names
    columns = (
        model._output_masks,
        [losses.get(loss) for loss in _for_each("loss", model.loss, names)],
        _for_each("loss_weights", model.loss_weights, names, 1.0),
        _for_each("sample_weight_mode", model.sample_weight_mode, names),
        _for_each("target_tensors", target_tensors, names),
    )
    return [Output(*fields) for fields in zip(names, model.outputs, *columns, strict=True)]


def add_loss(model: Any, outputs: list[Output]) -> None:
    terms = []
    for output in outputs:
        if output.loss is not None:
            # A loss object of Keras 2.3 would average over the batch before the weights are applied.
            function = output.loss.call if isinstance(output.loss, tf.keras.losses.Loss) else output.loss
            with K.name_scope(f"{output.name}_loss"):
                loss = output.score(function, weighted=True)
            terms.append(output.loss_weight * loss)
            if len(outputs) > 1:
                model.metrics_names.append(f"{output.name}_loss")
                model.metrics_tensors.append(loss)
    terms += model.losses
    if not terms:
        raise ValueError("The model cannot be compiled because it has no loss to optimize.")
    model.total_loss = sum(terms[1:], terms[0])


def add_metrics(model: Any, outputs: list[Output]) -> None:
    for output in outputs:
        for given, weighted in ((model.metrics, False), (model.weighted_metrics or [], True)):
            listed = given.get(output.name, []) if isinstance(given, dict) else given
            for identifier in to_list(listed, allow_tuple=True) if output.loss is not None else ():
                name, function = _metric(identifier, output)
                name = f"{output.name}_" * (len(outputs) > 1) + "weighted_" * weighted + name
                numbered = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(1)))
                _add_metric(
                    model,
                    next(each for each in numbered if each not in model.metrics_names),
                    function,
                    output,
                    weighted,
                )


def _metric(identifier: Any, output: Output) -> tuple[str, Any]:
    if isinstance(identifier, str) and identifier in _SHORT_NAMES and identifier not in get_custom_objects():
        binary, sparse, categorical = _BY_TASK[_SHORT_NAMES[identifier]]
        if (
            K.int_shape(output.tensor)[-1] == 1
            or output.loss is losses.binary_crossentropy
            or isinstance(output.loss, tf.keras.losses.BinaryCrossentropy)
        ):
            return _SHORT_NAMES[identifier], binary
        is_sparse = output.loss is losses.sparse_categorical_crossentropy or isinstance(
            output.loss, tf.keras.losses.SparseCategoricalCrossentropy
        )
        return _SHORT_NAMES[identifier], sparse if is_sparse else categorical
    function = metrics.get(identifier)
    return function.name if hasattr(function, "name") else function.__name__, function


def _add_metric(model: Any, name: str, function: Any, output: Output, weighted: bool) -> None:
    if isinstance(function, tf.keras.metrics.Metric):
        function = _MetricObject(function, output.weights if weighted else None, output.mask)
        value = function(output.target, output.tensor)
    else:
        with K.name_scope(name if name[0].isalnum() else "metric"):  # A lambda's name is no valid scope.
            value = output.score(function, weighted)
    model.metrics_names.append(name)
    model.metrics_tensors.append(value)
    if isinstance(function, Layer | _MetricObject) and function.stateful:
        model.stateful_metric_names.append(name)
        model.stateful_metric_functions.append(function)
        model.metrics_updates += getattr(function, "updates", [])


@dataclasses.dataclass
class _MetricObject:
    """Runs one of the metric classes that came with Keras 2.3, such as `AUC`."""

    metric: Any
    weights: Any
    mask: Any
    stateful = True

    def __call__(self, y_true: Any, y_pred: Any) -> Any:
        weights = self.weights
        if self.mask is not None:
            kept = K.cast(self.mask, K.floatx())
            weights = (
                kept
                if weights is None
                else kept * (weights if K.ndim(weights) == K.ndim(kept) else weights[:, None])
            )
        with tf.control_dependencies([self.metric.update_state(y_true, y_pred, weights)]):
            result = tf.identity(self.metric.result())
        self.reset_states()
        return result

    def reset_states(self) -> None:
        K.batch_set_value([(weight, np.zeros(K.int_shape(weight))) for weight in self.metric.weights])
