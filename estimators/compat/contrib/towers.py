"""`tf.contrib.estimator.replicate_model_fn` and `TowerOptimizer`: one copy of a model on each device."""

import contextvars
import copy
import dataclasses
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import tensorflow.compat.v1 as tf

_Spec: TypeAlias = tf.estimator.EstimatorSpec


@dataclasses.dataclass
class _Towers:
    """The towers that are being built."""

    count: int
    loss_scale: float
    first_scope: tf.VariableScope
    # For each tower so far, what it gave to each call of `apply_gradients`.
    gradients: list[list[Any]] = dataclasses.field(default_factory=list)


_building: contextvars.ContextVar[_Towers | None] = contextvars.ContextVar("towers", default=None)


class TowerOptimizer(tf.train.Optimizer):
    """Wraps an optimizer, or a function that makes one, and applies the towers' gradients together."""

    def __init__(self, optimizer_or_optimizer_fn: Any) -> None:
        self._given = optimizer_or_optimizer_fn

    @property
    def _optimizer(self) -> tf.train.Optimizer:
        if callable(self._given):
            self._given = self._given()
        return self._given

    def get_name(self) -> str:
        return self._optimizer.get_name()

    def get_slot(self, *args: Any, **kwargs: Any) -> Any:
        return self._optimizer.get_slot(*args, **kwargs)

    def get_slot_names(self) -> list[str]:
        return self._optimizer.get_slot_names()

    def variables(self) -> list[tf.Variable]:
        return self._optimizer.variables()

    def compute_gradients(self, loss: Any, *args: Any, **kwargs: Any) -> Any:
        towers = _building.get()
        return self._optimizer.compute_gradients(
            loss * towers.loss_scale if towers else loss, *args, **kwargs
        )

    def apply_gradients(self, grads_and_vars: Any, global_step: Any = None, **kwargs: Any) -> tf.Operation:
        towers = _building.get()
        if towers is None:
            return self._optimizer.apply_gradients(grads_and_vars, global_step, **kwargs)
        pairs = [(gradient, variable) for gradient, variable in grads_and_vars if gradient is not None]
        call = len(towers.gradients[-1])
        towers.gradients[-1].append(pairs)
        if len(towers.gradients) < towers.count:
            return tf.group([gradient for gradient, _ in pairs])
        by_variable: dict[Any, list[Any]] = {}
        for calls in towers.gradients:
            for gradient, variable in calls[call]:
                by_variable.setdefault(variable.ref(), []).append(gradient)
        # The slots are made now, and are named as if there were one tower.
        with tf.variable_scope(towers.first_scope), tf.name_scope(towers.first_scope.original_name_scope):
            summed = [(_sum(parts, key.deref().device), key.deref()) for key, parts in by_variable.items()]
            return self._optimizer.apply_gradients(summed, global_step, **kwargs)


def _sum(gradients: list[Any], device: str) -> Any:
    with tf.device(device):
        if not all(isinstance(gradient, tf.IndexedSlices) for gradient in gradients):
            return tf.add_n(gradients)
        values, indices = zip(*((each.values, each.indices) for each in gradients), strict=True)
        return tf.IndexedSlices(tf.concat(values, 0), tf.concat(indices, 0), gradients[0].dense_shape)


def replicate_model_fn(
    model_fn: Callable[..., Any],
    loss_reduction: str = tf.losses.Reduction.SUM_BY_NONZERO_WEIGHTS,
    devices: Sequence[str] | None = None,
) -> Callable[..., Any]:
    """Returns a model_fn that splits each batch among the devices: by default every GPU, or else the CPU.

    With several devices, the model's optimizer must be a `TowerOptimizer`. The towers' losses and gradients
    are averaged, or added if `loss_reduction` is SUM.
    """
    if loss_reduction == tf.losses.Reduction.NONE:
        raise ValueError("loss_reduction must not be NONE, because the towers' losses have to be combined.")
    gpus = [f"/device:GPU:{number}" for number in range(len(tf.config.get_visible_devices("GPU")))]
    places = devices or gpus or ["/device:CPU:0"]
    takes = inspect.signature(model_fn).parameters

    def replicated(features: Any, labels: Any, mode: str, params: Any = None, config: Any = None) -> _Spec:
        def tower(features: Any, labels: Any) -> _Spec:
            extra = {name: value for name, value in (("params", params), ("config", config)) if name in takes}
            return model_fn(features=features, labels=labels, mode=mode, **copy.deepcopy(extra))

        if len(places) == 1:
            with tf.device(places[0]):
                return tower(features, labels)
        scale = 1.0 if loss_reduction == tf.losses.Reduction.SUM else 1 / len(places)
        specs = _build_towers(tower, (features, labels), places, scale)
        if mode == tf.estimator.ModeKeys.PREDICT:
            return _predict_spec(specs)
        loss = tf.multiply(tf.add_n([spec.loss for spec in specs]), scale, "loss")
        if mode == tf.estimator.ModeKeys.TRAIN:
            return specs[-1]._replace(loss=loss)
        return specs[0]._replace(loss=loss, eval_metric_ops=_merged_metrics(specs))

    return replicated


def _build_towers(tower: Callable[..., Any], batch: Any, devices: Sequence[str], scale: float) -> list[_Spec]:
    def split(part: Any) -> Sequence[Any]:
        if isinstance(part, tf.SparseTensor):
            return tf.sparse_split(sp_input=part, num_split=len(devices), axis=0)
        return [None] * len(devices) if part is None else tf.split(part, len(devices))

    shards = zip(*map(split, tf.nest.flatten(batch)), strict=True)
    towers = _Towers(len(devices), scale, tf.get_variable_scope())
    token, specs = _building.set(towers), []
    try:
        for number, (device, shard) in enumerate(zip(devices, shards, strict=True)):
            towers.gradients.append([])
            with (
                tf.variable_scope(towers.first_scope, reuse=number > 0 or None),
                tf.name_scope(f"tower_{number}" if number else ""),
                tf.device(tf.train.replica_device_setter(1, "/device:CPU:0", device)),
            ):
                specs.append(tower(*tf.nest.pack_sequence_as(batch, shard)))
    finally:
        _building.reset(token)
    calls = {len(each) for each in towers.gradients}
    if len(calls) > 1 or (specs[0].mode == tf.estimator.ModeKeys.TRAIN and calls == {0}):
        raise ValueError(
            "With several devices, wrap the optimizer in tf.contrib.estimator.TowerOptimizer, and use it "
            "alike in every tower."
        )
    return specs


def _merged_metrics(specs: list[_Spec]) -> dict[str, Any]:
    """Returns the first tower's metrics, with an update that moves every tower's counts into them."""
    counters = tf.get_collection(tf.GraphKeys.METRIC_VARIABLES)
    each = len(counters) // len(specs)
    updated = tf.group([update for spec in specs for _, update in spec.eval_metric_ops.values()])
    moves = [updated]
    for place, total in enumerate(counters[:each]):
        others = counters[place + each :: each]
        with tf.control_dependencies([updated]):
            added = tf.assign_add(total, tf.add_n([other.read_value() for other in others]))
        with tf.control_dependencies([added]):
            moves += [tf.assign(other, tf.zeros_like(other)) for other in others]
    return {name: (value, tf.group(moves)) for name, (value, _) in specs[0].eval_metric_ops.items()}


def _predict_spec(specs: list[_Spec]) -> _Spec:
    def joined(parts: Sequence[Any]) -> Any:
        return None if parts[0] is None else tf.nest.map_structure(lambda *rows: tf.concat(rows, 0), *parts)

    export = tf.estimator.export
    fields = {
        export.PredictOutput: ["outputs"],
        export.RegressionOutput: ["value"],
        export.ClassificationOutput: ["scores", "classes"],
    }
    outputs = {
        name: kind(
            *(joined([getattr(spec.export_outputs[name], field) for spec in specs]) for field in names)
        )
        for name, output in specs[0].export_outputs.items()
        for kind, names in fields.items()
        if isinstance(output, kind)
    }
    return specs[0]._replace(predictions=joined([spec.predictions for spec in specs]), export_outputs=outputs)
