"""`keras.callbacks`, without `TensorBoard`."""

import csv
import json
import math
import os
import urllib.parse
import urllib.request
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy.api.data_utils import Progbar

_EVENTS = [f"on_{span}_{end}" for span in ("epoch", "batch", "train") for end in ("begin", "end")]


class Logs(dict[str, Any]):
    """Also answers to Keras 2.3's "accuracy" for "acc"."""

    def __missing__(self, key: Any) -> Any:
        if isinstance(key, str) and key.endswith("accuracy") and key.removesuffix("uracy") in self:
            return self[key.removesuffix("uracy")]
        raise KeyError(key)

    def get(self, key: Any, default: Any = None) -> Any:
        try:
            return self[key]
        except KeyError:
            return default


class Callback:
    validation_data: Any = None
    model: Any = None

    def set_params(self, params: dict[str, Any]) -> None:
        self.params = params

    def set_model(self, model: Any) -> None:
        self.model = model

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None: ...
    def on_epoch_end(self, epoch: int, logs: Any = None) -> None: ...
    def on_batch_begin(self, batch: int, logs: Any = None) -> None: ...
    def on_batch_end(self, batch: int, logs: Any = None) -> None: ...
    def on_train_begin(self, logs: Any = None) -> None: ...
    def on_train_end(self, logs: Any = None) -> None: ...


class CallbackList(Callback):
    """Passes each event on to several callbacks."""

    def __init__(self, callbacks: Any = None, queue_length: int = 10) -> None:
        self.callbacks, self.queue_length = list(callbacks or ()), queue_length

    def __iter__(self) -> Iterator[Any]:
        return iter(self.callbacks)

    def append(self, callback: Any) -> None:
        self.callbacks.append(callback)

    def _tell(self, method: str, *args: Any) -> None:
        for callback in self.callbacks:
            getattr(callback, method)(*args)

    def set_params(self, params: dict[str, Any]) -> None:
        self._tell("set_params", params)

    def set_model(self, model: Any) -> None:
        self._tell("set_model", model)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._tell("on_epoch_begin", epoch, logs or Logs())

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._tell("on_epoch_end", epoch, logs or Logs())

    def on_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._tell("on_batch_begin", batch, logs or Logs())

    def on_batch_end(self, batch: int, logs: Any = None) -> None:
        self._tell("on_batch_end", batch, logs or Logs())

    def on_train_begin(self, logs: Any = None) -> None:
        self._tell("on_train_begin", logs or Logs())

    def on_train_end(self, logs: Any = None) -> None:
        self._tell("on_train_end", logs or Logs())


class LambdaCallback(Callback):
    def __init__(self, *handlers: Any, **kwargs: Any) -> None:
        given = {**dict(zip(_EVENTS, handlers, strict=False)), **kwargs}
        vars(self).update(
            {name: value for name, value in given.items() if value is not None or name not in _EVENTS}
        )


class BaseLogger(Callback):
    """Puts each metric's mean over the epoch into the epoch's logs; or a stateful metric's last value."""

    def __init__(self, stateful_metrics: Any = None) -> None:
        self.stateful_metrics = set(stateful_metrics or ())

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.seen = 0
        self.totals: dict[str, Any] = {}

    def on_batch_end(self, batch: int, logs: Any = None) -> None:
        size = logs.get("size", 0)
        self.seen += size
        for name, value in logs.items():
            is_stateful = name in self.stateful_metrics
            self.totals[name] = value if is_stateful else self.totals.get(name, 0) + np.float64(value) * size

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        for name in (name for name in self.params["metrics"] if name in self.totals):
            logs[name] = self.totals[name] if name in self.stateful_metrics else self.totals[name] / self.seen


class History(Callback):
    def on_train_begin(self, logs: Any = None) -> None:
        self.epoch: list[int] = []
        self.history = Logs()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.epoch.append(epoch)
        for name, value in (logs or {}).items():
            self.history.setdefault(name, []).append(value)


class ProgbarLogger(Callback):
    def __init__(self, count_mode: str = "samples", stateful_metrics: Any = None) -> None:
        if count_mode not in ("samples", "steps"):
            raise ValueError(f"count_mode must be 'samples' or 'steps', not {count_mode!r}.")
        self.use_steps, self.stateful_metrics = count_mode == "steps", set(stateful_metrics or ())

    def on_train_begin(self, logs: Any = None) -> None:
        self.verbose, self.epochs = self.params["verbose"], self.params["epochs"]

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self.verbose:
            print(f"Epoch {epoch + 1}/{self.epochs}")
        self.target, self.seen = self.params["steps" if self.use_steps else "samples"], 0
        self.progbar = Progbar(self.target, verbose=self.verbose, stateful_metrics=self.stateful_metrics)

    def _shown(self, logs: Any) -> list[tuple[str, Any]]:
        return [(name, logs[name]) for name in self.params["metrics"] if name in logs]

    def on_batch_end(self, batch: int, logs: Any = None) -> None:
        self.seen += 1 if self.use_steps else logs.get("size", 0)
        self.progbar.update(self.seen, self._shown(logs), finalize=False)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.progbar.update(self.seen, self._shown(logs), finalize=True)


class TerminateOnNaN(Callback):
    def on_batch_end(self, batch: int, logs: Any = None) -> None:
        if not math.isfinite((logs or {}).get("loss", 0)):
            print(f"Batch {batch}: Invalid loss, terminating training")
            self.model.stop_training = True


class _Watcher(Callback):
    """Keeps the best value of one metric."""

    min_delta = 0.0

    def _watch(self, monitor: str, mode: str, verbose: int) -> None:
        if mode not in ("auto", "min", "max"):
            warnings.warn(f"The mode {mode!r} is unknown, so 'auto' is used.", RuntimeWarning, stacklevel=3)
        self.monitor, self.mode, self.verbose = monitor, mode, verbose
        self._rises = mode == "max" or (mode != "min" and "acc" in monitor)
        self.monitor_op: Any = np.greater if self._rises else np.less
        self._forget()

    def _forget(self) -> None:
        self.best, self.wait = -math.inf if self._rises else math.inf, 0

    def get_monitor_value(self, logs: Any) -> Any:
        value = (logs or {}).get(self.monitor)
        if value is None:
            message = (
                f"{type(self).__name__} watches `{self.monitor}`, but the metrics are {list(logs or ())}."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return value

    def _is_new_best(self, value: Any) -> bool:
        if not self.monitor_op(value - self.min_delta if self._rises else value + self.min_delta, self.best):
            return False
        self.best, self.wait = value, 0
        return True

    def _say(self, epoch: int, message: str) -> None:
        if self.verbose:
            print(f"\nEpoch {epoch + 1:05d}: {message}")


class ModelCheckpoint(_Watcher):
    def __init__(
        self,
        filepath: Any,
        monitor: str = "val_loss",
        verbose: int = 0,
        save_best_only: bool = False,
        save_weights_only: bool = False,
        mode: str = "auto",
        period: int = 1,
    ) -> None:
        self._watch(monitor, "max" if mode == "auto" and monitor.startswith("fmeasure") else mode, verbose)
        self.filepath, self.save_best_only, self.save_weights_only = (
            filepath,
            save_best_only,
            save_weights_only,
        )
        self.period, self.epochs_since_last_save = period, 0

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.epochs_since_last_save += 1
        if self.epochs_since_last_save < self.period:
            return
        self.epochs_since_last_save = 0
        path, reason = os.fspath(self.filepath).format_map(Logs(logs or {}, epoch=epoch + 1)), ""
        if self.save_best_only:
            before, value = self.best, self.get_monitor_value(logs)
            if value is None or not self._is_new_best(value):
                self._say(epoch, f"{self.monitor} did not improve from {before:.5f}")
                return
            reason = f"{self.monitor} improved from {before:.5f} to {value:.5f}, "
        self._say(epoch, f"{reason}saving model to {path}")
        (self.model.save_weights if self.save_weights_only else self.model.save)(path, overwrite=True)


class EarlyStopping(_Watcher):
    def __init__(
        self,
        monitor: str = "val_loss",
        min_delta: float = 0,
        patience: int = 0,
        verbose: int = 0,
        mode: str = "auto",
        baseline: float | None = None,
        restore_best_weights: bool = False,
    ) -> None:
        self._watch(monitor, mode, verbose)
        self.min_delta, self.patience, self.baseline = min_delta, patience, baseline
        self.restore_best_weights, self.stopped_epoch = restore_best_weights, 0
        self.best_weights: Any = None

    def on_train_begin(self, logs: Any = None) -> None:
        self._forget()
        self.best, self.stopped_epoch = self.best if self.baseline is None else self.baseline, 0

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if (value := self.get_monitor_value(logs)) is None:
            return
        if self._is_new_best(value):
            self.best_weights = self.model.get_weights() if self.restore_best_weights else None
            return
        self.wait += 1
        if self.wait >= self.patience:
            self.stopped_epoch, self.model.stop_training = epoch, True
            self._say(epoch, "early stopping")
            if self.best_weights is not None:
                self.model.set_weights(self.best_weights)


class ReduceLROnPlateau(_Watcher):
    def __init__(
        self,
        monitor: str = "val_loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 0,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0,
        **kwargs: Any,
    ) -> None:
        if factor >= 1:
            raise ValueError(f"The factor of ReduceLROnPlateau must be below 1, not {factor}.")
        self._watch(monitor, mode, verbose)
        self.factor, self.patience, self.min_delta = factor, patience, kwargs.get("epsilon", min_delta)
        self.cooldown, self.cooldown_counter, self.min_lr = cooldown, 0, min_lr

    def on_train_begin(self, logs: Any = None) -> None:
        self._forget()
        self.cooldown_counter = 0

    def in_cooldown(self) -> bool:
        return self.cooldown_counter > 0

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        rate = logs["lr"] = K.get_value(self.model.optimizer.lr)
        if (value := self.get_monitor_value(logs)) is None:
            return
        if self.in_cooldown():
            self.cooldown_counter, self.wait = self.cooldown_counter - 1, 0
        if self._is_new_best(value) or self.in_cooldown():
            return
        self.wait += 1
        if self.wait >= self.patience and float(rate) > self.min_lr:
            lower = max(float(rate) * self.factor, self.min_lr)
            K.set_value(self.model.optimizer.lr, lower)
            self._say(epoch, f"ReduceLROnPlateau reducing learning rate to {lower}.")
            self.cooldown_counter, self.wait = self.cooldown, 0


class LearningRateScheduler(Callback):
    def __init__(self, schedule: Any, verbose: int = 0) -> None:
        self.schedule, self.verbose = schedule, verbose

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        try:
            rate = self.schedule(epoch, float(K.get_value(self.model.optimizer.lr)))
        except TypeError:  # The older form takes only the epoch.
            rate = self.schedule(epoch)
        K.set_value(self.model.optimizer.lr, float(rate))
        if self.verbose:
            print(f"\nEpoch {epoch + 1:05d}: LearningRateScheduler setting learning rate to {rate}.")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if logs is not None:
            logs["lr"] = K.get_value(self.model.optimizer.lr)


class CSVLogger(Callback):
    def __init__(self, filename: Any, separator: str = ",", append: bool = False) -> None:
        self.filename, self.sep, self.append = filename, separator, append
        self.keys: Any = None

    def on_train_begin(self, logs: Any = None) -> None:
        with open(self.filename, "a" if self.append else "w") as file:
            self.append_header = file.tell() == 0

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.keys = self.keys or sorted(logs)
        values = [logs.get(name, "NA") for name in self.keys]
        cells = [f'"[{", ".join(map(str, value))}]"' if np.ndim(value) else value for value in values]
        with open(self.filename, "a", newline="") as file:
            csv.writer(file, delimiter=self.sep).writerows(
                [["epoch", *self.keys]] * self.append_header + [[epoch, *cells]]
            )
        self.append_header = False


class RemoteMonitor(Callback):
    """Posts each epoch's logs to a server."""

    def __init__(
        self,
        root: str = "http://localhost:9000",
        path: str = "/publish/epoch/end/",
        field: str = "data",
        headers: Any = None,
        send_as_json: bool = False,
    ) -> None:
        self.root, self.path, self.field, self.headers, self.send_as_json = (
            root,
            path,
            field,
            headers,
            send_as_json,
        )

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        text = json.dumps({"epoch": epoch, **(logs or {})}, default=lambda value: value.tolist())
        body = text if self.send_as_json else urllib.parse.urlencode({self.field: text})
        headers = {
            **({"Content-Type": "application/json"} if self.send_as_json else {}),
            **(self.headers or {}),
        }
        try:
            urllib.request.urlopen(
                urllib.request.Request(self.root + self.path, body.encode(), headers)
            ).close()
        except OSError as error:
            warnings.warn(f"RemoteMonitor could not reach {self.root}: {error}", stacklevel=2)
