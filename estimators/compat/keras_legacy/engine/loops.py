"""The loops of `fit`, `evaluate` and `predict`."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from estimators.compat.keras_legacy.api import callbacks as hooks
from estimators.compat.keras_legacy.api.data_utils import Progbar
from estimators.compat.keras_legacy.engine.batches import Batches
from estimators.compat.keras_legacy.generic_utils import to_list, unpack_singleton

Step = Callable[[Any], Any]


def fit(
    model: Any,
    step: Step,
    batches: Batches,
    epochs: range,
    verbose: int,
    callbacks: Any,
    validate: Callable[[int], Any] | None,
    validation_data: Any,
) -> hooks.History:
    """Trains. `validate` is called after each complete epoch, with the size of the last batch."""
    names, stateful = model.metrics_names, model.stateful_metric_names
    model.history = hooks.History()
    progress = (
        [hooks.ProgbarLogger("samples" if batches.steps is None else "steps", stateful)] if verbose else []
    )
    listeners = hooks.CallbackList([hooks.BaseLogger(stateful), *progress, *(callbacks or ()), model.history])
    watched = getattr(model, "callback_model", None) or model
    listeners.set_model(watched)
    listeners.set_params(
        {
            "batch_size": batches.batch_size,
            "epochs": epochs.stop,
            "steps": batches.steps,
            "samples": batches.samples,
            "verbose": verbose,
            "do_validation": validate is not None,
            "metrics": names + [f"val_{name}" for name in names if validate],
        }
    )
    for listener in listeners:
        listener.validation_data = validation_data
    listeners.on_train_begin()
    watched.stop_training = False
    for epoch in epochs:
        _reset_metrics(model)
        listeners.on_epoch_begin(epoch)
        for index, (size, batch) in enumerate(batches.one_pass()):
            logs = hooks.Logs(batch=index, size=size)
            listeners.on_batch_begin(index, logs)
            logs.update(zip(names, to_list(step(batch)), strict=False))
            listeners.on_batch_end(index, logs)
            if watched.stop_training:
                break
        logs = hooks.Logs()
        if validate and not watched.stop_training:
            logs.update(zip((f"val_{name}" for name in names), to_list(validate(size)), strict=False))
        listeners.on_epoch_end(epoch, logs)
        if watched.stop_training:
            break
    listeners.on_train_end()
    return model.history


def _reset_metrics(model: Any) -> None:
    for metric in model.stateful_metric_functions:
        metric.reset_states()


def _results(step: Step, batches: Batches, verbose: int) -> Iterator[tuple[int, list[Any]]]:
    progress = Progbar(batches.steps or batches.samples) if verbose == 1 else None
    for size, batch in batches.one_pass():
        yield size, to_list(step(batch))
        if progress:
            progress.add(1 if batches.steps else size)


def evaluate(model: Any, step: Step, batches: Batches, verbose: int) -> Any:
    """Returns each metric's mean over the samples; or for a stateful metric, its last value."""
    _reset_metrics(model)
    results = list(_results(step, batches, verbose))
    if not results:
        return []
    sizes, rows = zip(*results, strict=True)
    means = np.average(np.array(rows, np.float64), axis=0, weights=sizes)
    stateful = {model.metrics_names.index(name) for name in model.stateful_metric_names}
    return unpack_singleton(
        [np.float64(rows[-1][index]) if index in stateful else mean for index, mean in enumerate(means)]
    )


def predict(step: Step, batches: Batches, verbose: int) -> Any:
    if batches.steps is not None:
        rows = [outputs for _, outputs in _results(step, batches, verbose)]
        return unpack_singleton([np.concatenate(column) for column in zip(*rows, strict=True)])
    arrays: list[Any] = []
    done = 0
    for size, outputs in _results(step, batches, verbose):
        # Filled in place, so that the result is held only once. An output without a batch axis is repeated.
        arrays = arrays or [
            np.zeros((batches.samples or 0, *output.shape[1:]), output.dtype) for output in outputs
        ]
        for array, output in zip(arrays, outputs, strict=True):
            array[done : done + size] = output
        done += size
    return unpack_singleton(arrays)
