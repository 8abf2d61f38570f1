"""`keras.optimizers`, with Keras 2.2.4's defaults, formulas and variables."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import tensorflow.compat.v1 as tf

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy import keras1
from estimators.compat.keras_legacy.engine.variables import assign_weights
from estimators.compat.keras_legacy.generic_utils import deserialize_keras_object, serialize_keras_object

_CLIPPING = ("clipnorm", "clipvalue")


def clip_norm(g: Any, c: float, n: Any) -> Any:
    """Scales the gradient `g` so that the norm `n` of all gradients is at most `c`."""
    return tf.scalar_mul(c / tf.maximum(n, c), g) if c > 0 else g


class Optimizer:
    """The base class. A subclass defines `get_updates`, and lists its variables in `weights`."""

    def __init__(self, **kwargs: Any) -> None:
        if unknown := kwargs.keys() - set(_CLIPPING):
            raise TypeError(f"{type(self).__name__} got unexpected keyword arguments: {sorted(unknown)}.")
        vars(self).update(kwargs)
        self.updates: list[Any] = []
        self.weights: list[Any] = []

    def get_updates(self, loss: Any, params: Sequence[Any]) -> list[Any]:
        raise NotImplementedError(f"{type(self).__name__} must define get_updates(loss, params).")

    def get_gradients(self, loss: Any, params: Sequence[Any]) -> list[Any]:
        gradients = K.gradients(loss, params)
        if cut_off := [
            param.name for param, gradient in zip(params, gradients, strict=True) if gradient is None
        ]:
            raise ValueError(
                f"An operation has `None` for gradient: the loss has none for {', '.join(cut_off)}. "
                "Either it does not use them, or an op on the way has no gradient, as K.argmax and K.round."
            )
        if (limit := getattr(self, "clipnorm", None) or 0) > 0:
            norm = K.sqrt(sum(K.sum(K.square(gradient)) for gradient in gradients))
            gradients = [clip_norm(gradient, limit, norm) for gradient in gradients]
        if (limit := getattr(self, "clipvalue", None) or 0) > 0:
            gradients = [K.clip(tf.convert_to_tensor(gradient), -limit, limit) for gradient in gradients]
        return gradients

    def get_weights(self) -> list[Any]:
        return K.batch_get_value(self.weights)

    def set_weights(self, weights: Sequence[Any]) -> None:
        assign_weights(self.weights, weights, f"The optimizer {type(self).__name__}")

    def get_config(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _CLIPPING if hasattr(self, name)}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "Optimizer":
        return cls(**config)


class _Builtin(Optimizer):
    """An optimizer that updates each weight, and that weight's slots, by one formula: `_step`."""

    _SLOTS: ClassVar[int] = 1
    _SAVES_ITERATIONS: ClassVar[bool] = True
    lr: Any
    decay: Any
    iterations: Any

    def _define(self, kwargs: dict[str, Any], variables: dict[str, Any], **constants: Any) -> None:
        variables["lr"] = kwargs.pop("learning_rate", variables["lr"])  # Its name from Keras 2.3 on.
        Optimizer.__init__(self, **kwargs)
        with K.name_scope(type(self).__name__):
            self.iterations = K.variable(0, "int64", "iterations")
            for name, value in variables.items():
                setattr(self, name, K.variable(value, name=name))
        if constants.get("epsilon", 0) is None:
            constants["epsilon"] = K.epsilon()
        vars(self).update(constants, initial_decay=variables.get("decay", 0))
        self._settings = [*variables, *constants]

    def __getattr__(self, name: str) -> Any:
        if name == "learning_rate":
            return self.lr
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def get_config(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self._settings}
        values = {
            name: float(K.get_value(value)) if K.is_tensor(value) else value for name, value in values.items()
        }
        return {**super().get_config(), **values}

    @keras1.legacy_get_updates_support
    def get_updates(self, loss: Any, params: Sequence[Any]) -> list[Any]:
        gradients = [tf.convert_to_tensor(gradient) for gradient in self.get_gradients(loss, params)]
        slots = [[self._make_slot(index, param) for param in params] for index in range(self._SLOTS)]
        self.weights = [self.iterations] * self._SAVES_ITERATIONS + [slot for kind in slots for slot in kind]
        steps_done = K.cast(self.iterations, K.floatx())
        lr = self.lr / (1.0 + self.decay * steps_done) if self.initial_decay > 0 else self.lr
        shared, assignments = self._prepare(lr, steps_done + 1)
        for param, gradient, *own in zip(params, gradients, *slots, strict=True):
            change, *new_slots = self._step(gradient, shared, *own)
            constraint = getattr(param, "constraint", None)
            assignments.append((param, constraint(param - change) if constraint else param - change))
            assignments += zip(own, new_slots, strict=False)
        # TF1's variables change in place. Keras let the writes race with the reads, so that Adam, for one,
        # took some steps with the count of the next. Here every read comes first.
        with tf.control_dependencies([steps_done, *(value for _, value in assignments)]):
            all_read = tf.no_op()
        with tf.control_dependencies([all_read]):
            self.updates = [K.update_add(self.iterations, 1), *(K.update(*each) for each in assignments)]
        return self.updates

    def _make_slot(self, index: int, param: Any) -> Any:
        return K.zeros(K.int_shape(param), K.dtype(param))

    def _prepare(self, lr: Any, step: Any) -> tuple[Any, list[Any]]:
        """Returns what all weights share in this step, counted from 1, and any further assignments."""
        return lr, []

    def _step(self, gradient: Any, shared: Any, *slots: Any) -> Sequence[Any]:
        """Returns what to subtract from the weight, then the slots' new values."""
        raise NotImplementedError


def _average(old: Any, new: Any, keep: Any) -> Any:
    return keep * old + (1.0 - keep) * new


class SGD(_Builtin):
    def __init__(
        self,
        lr: float = 0.01,
        momentum: float = 0.0,
        decay: float = 0.0,
        nesterov: bool = False,
        **kwargs: Any,
    ) -> None:
        self._define(kwargs, {"lr": lr, "momentum": momentum, "decay": decay}, nesterov=nesterov)

    def _step(self, gradient: Any, lr: Any, *slots: Any) -> Sequence[Any]:
        velocity = self.momentum * slots[0] - lr * gradient
        return lr * gradient - self.momentum * velocity if self.nesterov else -velocity, velocity


class RMSprop(_Builtin):
    _SAVES_ITERATIONS = False

    def __init__(
        self,
        lr: float = 0.001,
        rho: float = 0.9,
        epsilon: float | None = None,
        decay: float = 0.0,
        **kwargs: Any,
    ) -> None:
        self._define(kwargs, {"lr": lr, "rho": rho, "decay": decay}, epsilon=epsilon)

    def _step(self, gradient: Any, lr: Any, *slots: Any) -> Sequence[Any]:
        squares = _average(slots[0], K.square(gradient), self.rho)
        return lr * gradient / (K.sqrt(squares) + self.epsilon), squares


class Adagrad(_Builtin):
    _SAVES_ITERATIONS = False

    def __init__(
        self, lr: float = 0.01, epsilon: float | None = None, decay: float = 0.0, **kwargs: Any
    ) -> None:
        self._define(kwargs, {"lr": lr, "decay": decay}, epsilon=epsilon)

    def _step(self, gradient: Any, lr: Any, *slots: Any) -> Sequence[Any]:
        squares = slots[0] + K.square(gradient)
        return lr * gradient / (K.sqrt(squares) + self.epsilon), squares


class Adadelta(_Builtin):
    _SLOTS, _SAVES_ITERATIONS = 2, False

    def __init__(
        self,
        lr: float = 1.0,
        rho: float = 0.95,
        epsilon: float | None = None,
        decay: float = 0.0,
        **kwargs: Any,
    ) -> None:
        self._define(kwargs, {"lr": lr, "decay": decay}, rho=rho, epsilon=epsilon)

    def _step(self, gradient: Any, lr: Any, *slots: Any) -> Sequence[Any]:
        squares = _average(slots[0], K.square(gradient), self.rho)
        change = gradient * K.sqrt(slots[1] + self.epsilon) / K.sqrt(squares + self.epsilon)
        return lr * change, squares, _average(slots[1], K.square(change), self.rho)


class Adam(_Builtin):
    _SLOTS = 3

    def __init__(
        self,
        lr: float = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float | None = None,
        decay: float = 0.0,
        amsgrad: bool = False,
        **kwargs: Any,
    ) -> None:
        variables = {"lr": lr, "beta_1": beta_1, "beta_2": beta_2, "decay": decay}
        self._define(kwargs, variables, epsilon=epsilon, amsgrad=amsgrad)

    def _make_slot(self, index: int, param: Any) -> Any:
        is_unused = index == 2 and not self.amsgrad  # Saved files have one number in its place.
        return K.zeros(1) if is_unused else super()._make_slot(index, param)

    def _prepare(self, lr: Any, step: Any) -> tuple[Any, list[Any]]:
        return lr * (K.sqrt(1.0 - self.beta_2**step) / (1.0 - self.beta_1**step)), []

    def _step(self, gradient: Any, lr: Any, *slots: Any) -> Sequence[Any]:
        new = [_average(slots[0], gradient, self.beta_1), _average(slots[1], K.square(gradient), self.beta_2)]
        if self.amsgrad:
            new.append(K.maximum(slots[2], new[1]))
        return lr * new[0] / (K.sqrt(new[-1]) + self.epsilon), *new


class Adamax(_Builtin):
    _SLOTS = 2

    def __init__(
        self,
        lr: float = 0.002,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float | None = None,
        decay: float = 0.0,
        **kwargs: Any,
    ) -> None:
        self._define(kwargs, {"lr": lr, "beta_1": beta_1, "beta_2": beta_2, "decay": decay}, epsilon=epsilon)

    def _prepare(self, lr: Any, step: Any) -> tuple[Any, list[Any]]:
        return lr / (1.0 - self.beta_1**step), []

    def _step(self, gradient: Any, lr: Any, *slots: Any) -> Sequence[Any]:
        mean, largest = (
            _average(slots[0], gradient, self.beta_1),
            K.maximum(self.beta_2 * slots[1], K.abs(gradient)),
        )
        return lr * mean / (largest + self.epsilon), mean, largest


class Nadam(_Builtin):
    _SLOTS = 2

    def __init__(
        self,
        lr: float = 0.002,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float | None = None,
        schedule_decay: float = 0.004,
        **kwargs: Any,
    ) -> None:
        variables = {"m_schedule": 1.0, "lr": lr, "beta_1": beta_1, "beta_2": beta_2}
        self._define(kwargs, variables, epsilon=epsilon, schedule_decay=schedule_decay)
        self._settings.remove("m_schedule")

    def _prepare(self, lr: Any, step: Any) -> tuple[Any, list[Any]]:
        now, then = (
            self.beta_1 * (1.0 - 0.5 * 0.96 ** (at * self.schedule_decay)) for at in (step, step + 1)
        )
        product = self.m_schedule * now
        factors = (1.0 - now) / (1.0 - product), then / (1.0 - product * then), 1.0 - self.beta_2**step
        return factors, [(self.m_schedule, product)]

    def _step(self, gradient: Any, shared: Any, *slots: Any) -> Sequence[Any]:
        of_gradient, of_mean, correction = shared
        mean, squares = (
            _average(slots[0], gradient, self.beta_1),
            _average(slots[1], K.square(gradient), self.beta_2),
        )
        direction = of_gradient * gradient + of_mean * mean
        return self.lr * direction / (K.sqrt(squares / correction) + self.epsilon), mean, squares


class TFOptimizer(Optimizer):
    """Lets a model train with one of `tf.train`'s optimizers. Its state is not saved with the model."""

    def __init__(self, optimizer: Any) -> None:
        super().__init__()
        self.optimizer = optimizer
        with K.name_scope(type(self).__name__):
            self.iterations = K.variable(0, "int64", "iterations")

    @keras1.legacy_get_updates_support
    def get_updates(self, loss: Any, params: Sequence[Any]) -> list[Any]:
        step = self.optimizer.apply_gradients(self.optimizer.compute_gradients(loss, params), self.iterations)
        with tf.control_dependencies([step]):  # As in Keras, `iterations` advances twice in a step.
            self.updates = [K.update_add(self.iterations, 1), step]
        return self.updates


sgd, rmsprop, adagrad, adadelta, adam, adamax, nadam = SGD, RMSprop, Adagrad, Adadelta, Adam, Adamax, Nadam
_BY_NAME = {cls.__name__.lower(): cls for cls in _Builtin.__subclasses__()}


def serialize(optimizer: Optimizer) -> Any:
    return serialize_keras_object(optimizer)


def deserialize(config: dict[str, Any], custom_objects: Mapping[str, Any] | None = None) -> Any:
    name = config["class_name"]
    return deserialize_keras_object(config, {name: _BY_NAME.get(name.lower())}, custom_objects, "optimizer")


def get(identifier: Any) -> Any:
    if isinstance(identifier, tf.train.Optimizer):
        return TFOptimizer(identifier)
    if isinstance(identifier, str | dict):
        return deserialize(
            {"class_name": identifier, "config": {}} if isinstance(identifier, str) else identifier
        )
    if not hasattr(identifier, "get_updates"):
        raise ValueError(f"Could not interpret optimizer identifier: {identifier!r}.")
    return identifier
