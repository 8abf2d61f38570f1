"""Recurrent layers: a cell, run over the time axis."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import tensorflow.compat.v1 as tf

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy import keras1
from estimators.compat.keras_legacy.api import regularizers
from estimators.compat.keras_legacy.engine import base_layer
from estimators.compat.keras_legacy.engine.base_layer import InputSpec
from estimators.compat.keras_legacy.generic_utils import has_arg, to_list, unpack_singleton
from estimators.compat.keras_legacy.layers import cells

_SWITCHES = ("return_sequences", "return_state", "go_backwards", "stateful", "unroll")


def _standardize_args(
    inputs: Any, initial_state: Any, constants: Any, num_constants: int | None
) -> tuple[Any, Any, Any]:
    """A model passes the states and the constants in the list of inputs. This takes them out again."""
    if isinstance(inputs, list):
        end = len(inputs) - (num_constants or 0)
        inputs, initial_state, constants = (
            inputs[0],
            inputs[1:end] or initial_state,
            inputs[end:] or constants,
        )
    return inputs, *(
        None if each is None else to_list(each, allow_tuple=True) for each in (initial_state, constants)
    )  # type: ignore[return-value]


class TakesStates(base_layer.Container):
    """A layer whose initial states and constants count as inputs if they come from other layers."""

    _num_constants: int | None = None

    def __call__(self, inputs: Any, initial_state: Any = None, constants: Any = None, **kwargs: Any) -> Any:
        inputs, initial_state, constants = _standardize_args(
            inputs, initial_state, constants, self._num_constants
        )
        further = [*(initial_state or ()), *(constants or ())]
        if not any(map(K.is_keras_tensor, further)):
            given = {"initial_state": initial_state, "constants": constants}
            return super().__call__(inputs, **kwargs, **{name: each for name, each in given.items() if each})
        if not all(map(K.is_keras_tensor, further)):
            raise ValueError(
                f"The states and constants of {self.name} must all come from Keras layers, or none."
            )
        self._num_constants = len(constants) if constants else None
        return super().__call__([inputs, *further], **kwargs)

    def assert_input_compatibility(self, inputs: Any) -> None:
        super().assert_input_compatibility(to_list(inputs)[0])

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            **({"num_constants": self._num_constants} if self._num_constants else {}),
        }


class _Looping(TakesStates):
    """What the layers with a cell share with Keras 2.0's `Recurrent`."""

    def __init__(
        self,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        unroll: bool = False,
        **kwargs: Any,
    ) -> None:
        keras1.join_input_shape(kwargs)
        self._num_constants = kwargs.pop("num_constants", None)
        super().__init__(**kwargs)
        self.return_sequences, self.return_state, self.go_backwards = (
            return_sequences,
            return_state,
            go_backwards,
        )
        self.stateful, self.unroll, self.supports_masking = stateful, unroll, True
        self.input_spec = [InputSpec(ndim=3)]
        self.state_spec = None

    def _step_shapes(self, input_shape: Any) -> list[Any]:
        """Returns the shape of one step's output, then those of the states."""
        raise NotImplementedError

    def compute_output_shape(self, input_shape: Any) -> Any:
        shape = to_list(input_shape)[0]
        output, *states = self._step_shapes(shape)
        output = (*shape[:2], *output[1:]) if self.return_sequences else output
        return [output, *states] if self.return_state else output

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        output = to_list(mask)[0] if self.return_sequences else None
        return [output, *[None] * len(self.states)] if self.return_state else output

    def get_initial_state(self, inputs: Any) -> list[Any]:
        shapes = self._step_shapes(K.int_shape(inputs))[1:]
        return [tf.zeros([K.shape(inputs)[0], *shape[1:]], inputs.dtype) for shape in shapes]

    def reset_states(self, states: Any = None) -> None:
        shape = self.input_spec[0].shape
        if not self.stateful:
            raise AttributeError(f"The layer {self.name} is not stateful, so it has no states to reset.")
        if not shape or not shape[0]:
            raise ValueError(
                "A stateful RNN needs to know its batch size. Give the model a batch_input_shape."
            )
        if self.states[0] is None:
            self.states: list[Any] = [K.zeros(each) for each in self._step_shapes(shape)[1:]]
            return
        values = [np.zeros(K.int_shape(state)) for state in self.states] if states is None else states
        base_layer.variables.assign_weights(
            self.states, to_list(values, allow_tuple=True), f"The state of {self.name}"
        )

    def _loop(
        self, step: Any, inputs: Any, sequence: Any, mask: Any, initial_state: Any, constants: Any
    ) -> Any:
        """`inputs` are the layer's, and `sequence` is what the steps read."""
        if initial_state is None:
            initial_state = self.states if self.stateful else self.get_initial_state(to_list(inputs)[0])
        if len(initial_state) != len(self.states):
            raise ValueError(
                f"{self.name} has {len(self.states)} states, but was given {len(initial_state)}."
            )
        steps = K.int_shape(to_list(inputs)[0])[1]
        last, outputs, states = K.rnn(
            step, sequence, initial_state, self.go_backwards, to_list(mask)[0], constants, self.unroll, steps
        )
        if self.stateful:
            self.add_update(list(zip(self.states, states, strict=True)), inputs)
        results = [outputs if self.return_sequences else last, *(states if self.return_state else ())]
        for result in results if last._uses_learning_phase else ():
            result._uses_learning_phase = True
        return unpack_singleton(results)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **{name: getattr(self, name) for name in _SWITCHES}}


class Recurrent(_Looping):
    """Keras 2.0's base class. A subclass sets `units` and `states`, and defines `step(inputs, states)`."""

    def __init__(self, *args: Any, implementation: int = 0, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.implementation, self.dropout, self.recurrent_dropout = implementation, 0.0, 0.0

    def _step_shapes(self, input_shape: Any) -> list[Any]:
        return [(input_shape[0], self.units)] * (1 + len(self.states))  # type: ignore[attr-defined]

    def step(self, inputs: Any, states: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define step(inputs, states).")

    def get_constants(self, inputs: Any, training: Any = None) -> list[Any]:
        return []

    def preprocess_input(self, inputs: Any, training: Any = None) -> Any:
        return inputs

    def call(self, inputs: Any, mask: Any = None, training: Any = None, initial_state: Any = None) -> Any:
        sequence, initial_state, _ = _standardize_args(inputs, initial_state, None, None)
        constants = self.get_constants(sequence, training=None)
        results = self._loop(
            self.step, inputs, self.preprocess_input(sequence, training=None), mask, initial_state, constants
        )
        if self.dropout + self.recurrent_dropout > 0:
            to_list(results)[0]._uses_learning_phase = True
        return results

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "implementation": self.implementation}


class RNN(_Looping):
    def __init__(self, cell: Any, *args: Any, **kwargs: Any) -> None:
        self.cell: Any = cells.StackedRNNCells(cell) if isinstance(cell, list | tuple) else cell
        if not hasattr(self.cell, "call") or not hasattr(self.cell, "state_size"):
            raise ValueError(f"An RNN's cell needs a `call` method and a `state_size`, but it is {cell!r}.")
        super().__init__(*args, **kwargs)
        self.states = [None] * len(cells.state_sizes(self.cell))

    def _parts(self) -> list[Any]:
        return [self.cell] if isinstance(self.cell, base_layer.Layer) else []

    def _step_shapes(self, input_shape: Any) -> list[Any]:
        return [
            (input_shape[0], size) for size in (cells.output_size(self.cell), *cells.state_sizes(self.cell))
        ]

    def build(self, input_shape: Any) -> None:
        shape, _, constants = _standardize_args(to_list(input_shape), None, None, self._num_constants)
        self.input_spec = [InputSpec(shape=(shape[0] if self.stateful else None, None, *shape[2:]))]
        step_shape = (shape[0], *shape[2:])
        for cell in self._parts():
            cell.build([step_shape, *constants] if constants else step_shape)
        if self.stateful:
            self.reset_states()
        self.built = True

    def call(
        self,
        inputs: Any,
        mask: Any = None,
        training: Any = None,
        initial_state: Any = None,
        constants: Any = None,
    ) -> Any:
        sequence, initial_state, constants = _standardize_args(
            inputs, initial_state, constants, self._num_constants
        )
        options = {"training": training} if has_arg(self.cell.call, "training") else {}
        if constants:
            options["constants"] = constants
        for cell in getattr(self.cell, "cells", [self.cell]):
            if hasattr(cell, "_dropout_mask"):  # Each call of the layer draws its own.
                cell._dropout_mask = cell._recurrent_dropout_mask = None
        return self._loop(
            lambda x, states: self.cell.call(x, states, **options),
            inputs,
            sequence,
            mask,
            initial_state,
            None,
        )

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "cell": base_layer.serialize(self.cell)}

    @classmethod
    def from_config(cls, config: Mapping[str, Any], custom_objects: Any = None) -> Any:
        if "cell" in config:
            config = {**config, "cell": base_layer.deserialize(config["cell"], custom_objects)}
        return cls(**config)


class _WithOwnCell(RNN):
    """Takes its cell's arguments, and shows them as attributes."""

    _cell_class: ClassVar[Any]
    _last_positions: ClassVar[Sequence[str]] = _SWITCHES

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        own = list(self._cell_class._arguments)
        positions = [name for name in own if name != "reset_after"] + list(self._last_positions)
        positions.insert(own.index("kernel_constraint"), "activity_regularizer")
        kwargs.update(zip(positions, self._cell_class._from_keras_1(args, kwargs), strict=False))
        keras1.rename(kwargs, own)
        regularizer = regularizers.get(kwargs.pop("activity_regularizer", None))
        if kwargs.get("implementation") == 0:  # Keras 2.0's default.
            kwargs["implementation"] = 1
        RNN.__init__(
            self, self._cell_class(**{name: kwargs.pop(name) for name in own if name in kwargs}), **kwargs
        )
        self.activity_regularizer = regularizer

    def __getattr__(self, name: str) -> Any:
        if "cell" in vars(self) and name in (
            *self._cell_class._arguments,
            "kernel",
            "recurrent_kernel",
            "bias",
        ):
            return getattr(self.cell, name)
        return inspect.getattr_static(self, name).__get__(
            self
        )  # Raises the property's own error, if it is one.

    def get_config(self) -> dict[str, Any]:
        of_cell = {
            name: value
            for name, value in self.cell.get_config().items()
            if name in self._cell_class._arguments
        }
        regularizer = regularizers.serialize(self.activity_regularizer)
        return {**_Looping.get_config(self), **of_cell, "activity_regularizer": regularizer}


class SimpleRNN(_WithOwnCell):
    _cell_class = cells.SimpleRNNCell


class GRU(_WithOwnCell):
    _cell_class, _last_positions = cells.GRUCell, (*_SWITCHES, "reset_after")


class LSTM(_WithOwnCell):
    _cell_class = cells.LSTMCell


class _CuDNNRNN(_WithOwnCell):
    _last_positions = ("return_sequences", "return_state", "stateful")

    def get_config(self) -> dict[str, Any]:
        return {name: value for name, value in super().get_config().items() if name != "unroll"}


class CuDNNGRU(_CuDNNRNN):
    _cell_class = cells._CuDNNGRUCell


class CuDNNLSTM(_CuDNNRNN):
    _cell_class = cells._CuDNNLSTMCell


class ConvRNN2D(RNN):
    def assert_input_compatibility(self, inputs: Any) -> None:
        if self.input_spec[0].shape is None:
            self.input_spec = [InputSpec(ndim=5)]
        super().assert_input_compatibility(inputs)

    def _step_shapes(self, input_shape: Any) -> list[Any]:
        shape = cells.Windowed.compute_output_shape(self.cell, (input_shape[0], *input_shape[2:]))
        return [shape] * (1 + len(self.states))

    def get_initial_state(self, inputs: Any) -> list[Any]:
        return [self.cell._zero_state(inputs)] * len(self.states)


class ConvLSTM2D(_WithOwnCell, ConvRNN2D):
    _cell_class, _last_positions = cells.ConvLSTM2DCell, ()
