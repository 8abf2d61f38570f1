"""Layers that apply another layer: at each time step, or in both directions."""

import copy
from collections.abc import Mapping
from typing import Any

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy.engine import base_layer
from estimators.compat.keras_legacy.generic_utils import has_arg, object_list_uid, to_list, unpack_singleton
from estimators.compat.keras_legacy.layers import recurrent

_MERGES = {
    "concat": lambda ahead, back: [K.concatenate([ahead, back])],
    "sum": lambda ahead, back: [ahead + back],
    "mul": lambda ahead, back: [ahead * back],
    "ave": lambda ahead, back: [(ahead + back) / 2],
    None: lambda ahead, back: [ahead, back],
}


def _accepted_by(layer: Any, **options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if has_arg(layer.call, name)}


class Wrapper(base_layer.Container):
    def __init__(self, layer: Any, **kwargs: Any) -> None:
        self.layer = layer
        self._input_map: dict[str, Any] = {}  # What the inner layer was called on, by the wrapper's input.
        super().__init__(**kwargs)  # As in Keras, this makes a frozen inner layer trainable.

    def _parts(self) -> list[Any]:
        return [self.layer]

    @property
    def trainable(self) -> bool:
        return self._parts()[0].trainable

    @trainable.setter
    def trainable(self, value: bool) -> None:
        for part in self._parts():
            part.trainable = value

    def build(self, input_shape: Any = None) -> None:
        self.built = True

    @property
    def activity_regularizer(self) -> Any:
        return getattr(self.layer, "activity_regularizer", None)

    def _ordered_weights(self) -> list[Any]:
        return [weight for part in self._parts() for weight in part._ordered_weights()]

    def get_updates_for(self, inputs: Any) -> list[Any]:
        inner = inputs if inputs is None else self._input_map.get(object_list_uid(inputs), inputs)
        own = base_layer.Layer.get_updates_for(self, inputs)
        return own + [update for part in self._parts() for update in part.get_updates_for(inner)]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "layer": base_layer.serialize(self.layer)}

    @classmethod
    def from_config(cls, config: Mapping[str, Any], custom_objects: Any = None) -> Any:
        options = dict(config)
        return cls(base_layer.deserialize(options.pop("layer"), custom_objects), **options)


def _sizes(tensor: Any, declared: Any, first_axis: int) -> list[Any]:
    """Returns the sizes from an axis on, each as a number if it is known."""
    return [size or K.shape(tensor)[axis] for axis, size in enumerate(declared, first_axis)]


def _without_time(tensor: Any) -> Any:
    return K.reshape(tensor, [-1, *_sizes(tensor, K.int_shape(tensor)[2:], 2)])


class TimeDistributed(Wrapper):
    def __init__(self, layer: Any, **kwargs: Any) -> None:
        super().__init__(layer, **kwargs)
        self.supports_masking = True

    def build(self, input_shape: Any = None) -> None:
        if len(input_shape) < 3:
            raise ValueError(
                f"{self.name} needs an input of [batch, time, ...], but its shape is {input_shape}."
            )
        self.input_spec = base_layer.InputSpec(shape=input_shape)
        if not self.layer.built:
            self.layer.build((input_shape[0], *input_shape[2:]))
            self.layer.built = True
        self.built = True

    def compute_output_shape(self, input_shape: Any) -> Any:
        batch, *sizes = self.layer.compute_output_shape((input_shape[0], *input_shape[2:]))
        return batch, input_shape[1], *sizes

    def call(self, inputs: Any, training: Any = None, mask: Any = None) -> Any:
        shape, options = K.int_shape(inputs), _accepted_by(self.layer, training=training)
        if shape[0]:  # With a fixed batch size, the inner layer sees one step at a time.
            last, outputs, _ = K.rnn(
                lambda x, _: (self.layer.call(x, **options), []), inputs, [], input_length=shape[1]
            )
            self._regularize_activity([inputs], [outputs])  # Keras counted it twice in this case.
        else:
            merged = self._input_map[object_list_uid(inputs)] = _without_time(inputs)
            if mask is not None:
                options.update(_accepted_by(self.layer, mask=_without_time(mask)))
            last = self.layer.call(merged, **options)
            outputs = self._with_time(last, self.compute_output_shape(shape)[2:], inputs)
        outputs._uses_learning_phase = base_layer.uses_phase([last])
        return outputs

    def _with_time(self, tensor: Any, declared: Any, inputs: Any) -> Any:
        return K.reshape(
            tensor, [-1, *_sizes(inputs, K.int_shape(inputs)[1:2], 1), *_sizes(tensor, declared, 1)]
        )

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        if K.int_shape(inputs)[0]:
            return mask
        merged = self._input_map[object_list_uid(inputs)]
        inner = self.layer.compute_mask(merged, None if mask is None else _without_time(mask))
        if inner is not None:
            return self._with_time(inner, K.int_shape(inner)[1:], inputs)
        return None if mask is None else K.any(mask, list(range(2, K.ndim(mask))))


class Bidirectional(Wrapper, recurrent.TakesStates):
    def __init__(
        self, layer: Any, merge_mode: str | None = "concat", weights: Any = None, **kwargs: Any
    ) -> None:
        if merge_mode not in _MERGES:
            raise ValueError(f"merge_mode must be one of {list(_MERGES)}, not {merge_mode!r}.")
        self.merge_mode, self._num_constants = merge_mode, kwargs.pop("num_constants", None)
        self.forward_layer = copy.copy(layer)
        self.backward_layer = type(layer).from_config(
            {**layer.get_config(), "go_backwards": not layer.go_backwards}
        )
        self.forward_layer.name, self.backward_layer.name = f"forward_{layer.name}", f"backward_{layer.name}"
        super().__init__(layer, weights=weights, **kwargs)
        self.stateful, self.return_sequences, self.return_state = (
            layer.stateful,
            layer.return_sequences,
            layer.return_state,
        )
        self.supports_masking, self.input_spec = True, layer.input_spec

    def _parts(self) -> list[Any]:
        return [self.forward_layer, self.backward_layer]

    def build(self, input_shape: Any = None) -> None:
        for part in self._parts():
            part._num_constants = self._num_constants
            with K.name_scope(part.name):
                part.build(input_shape)
        self.built = True

    def call(
        self,
        inputs: Any,
        mask: Any = None,
        training: Any = None,
        initial_state: Any = None,
        constants: Any = None,
    ) -> Any:
        sequence, states, constants = recurrent._standardize_args(
            inputs, initial_state, constants, self._num_constants
        )
        self._input_map[object_list_uid(inputs)] = sequence
        half, odd = divmod(len(states or ()), 2)
        if odd:
            raise ValueError(
                f"{self.name} needs the initial states of both directions, but got {len(states)}."
            )
        options = _accepted_by(self.layer, mask=mask, training=training, constants=constants)
        starts = [{"initial_state": each} for each in (states[:half], states[half:])] if states else [{}, {}]
        (ahead, *ahead_states), (back, *back_states) = (
            to_list(part.call(sequence, **options, **start))
            for part, start in zip(self._parts(), starts, strict=True)
        )
        outputs = _MERGES[self.merge_mode](ahead, K.reverse(back, 1) if self.return_sequences else back)
        for output in outputs:
            output._uses_learning_phase = base_layer.uses_phase([ahead, back])
        return unpack_singleton([*outputs, *ahead_states, *back_states])

    def compute_output_shape(self, input_shape: Any) -> Any:
        output, *states = to_list(self.forward_layer.compute_output_shape(input_shape))
        if self.merge_mode == "concat":
            output = (*output[:-1], 2 * output[-1])
        return unpack_singleton([output] * (1 if self.merge_mode else 2) + states * 2)

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        output = to_list(mask)[0] if self.return_sequences else None
        states = [None] * (2 * len(self.forward_layer.states) if self.return_state else 0)
        return unpack_singleton([output] * (1 if self.merge_mode else 2) + states)

    def reset_states(self) -> None:
        for part in self._parts():
            part.reset_states()

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "merge_mode": self.merge_mode}
