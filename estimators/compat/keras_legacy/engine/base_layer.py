"""`Layer`, and the `Node` that records each call of one.

A tensor that a layer returned carries `_keras_history`, `_keras_shape` and `_uses_learning_phase`. Programs
read and write these, and the private lists of `Layer`, so the names are Keras's.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy import keras1
from estimators.compat.keras_legacy.api import initializers
from estimators.compat.keras_legacy.engine import variables
from estimators.compat.keras_legacy.generic_utils import (
    deserialize_keras_object,
    has_arg,
    is_all_none,
    object_list_uid,
    to_list,
    to_snake_case,
    unpack_singleton,
)

_LAYER_ARGUMENTS = {
    "batch_input_shape",
    "batch_size",
    "dtype",
    "input_dtype",
    "input_shape",
    "name",
    "trainable",
    "weights",
}
_BUILTIN: dict[str, Any] = {}  # What the class names in a saved model stand for.


@dataclasses.dataclass(eq=False)
class InputSpec:
    """What a layer requires of one input."""

    dtype: Any = None
    shape: Any = None
    ndim: int | None = None
    max_ndim: int | None = None
    min_ndim: int | None = None
    axes: Any = None

    def __post_init__(self) -> None:
        self.axes = self.axes or {}
        if self.shape is not None:
            self.ndim = len(self.shape)

    def _unmet_by(self, tensor: Any) -> str | None:
        rank, shape = K.ndim(tensor), K.int_shape(tensor)
        if self.dtype is not None and K.dtype(tensor) != self.dtype:
            return f"expected dtype={self.dtype}, found dtype={K.dtype(tensor)}"
        if rank is not None:
            for name, too_low, too_high in (("ndim", 1, 1), ("min_ndim", 1, 0), ("max_ndim", 0, 1)):
                bound = getattr(self, name)
                if bound is not None and ((too_low and rank < bound) or (too_high and rank > bound)):
                    return f"expected {name}={bound}, found ndim={rank}"
        if shape is not None:
            for axis, size in [*self.axes.items(), *zip(range(len(shape)), self.shape or (), strict=False)]:
                if size is not None and shape[int(axis)] not in (size, None):
                    return f"expected axis {axis} to have the size {size}, found shape={shape}"
        return None


class History(NamedTuple):
    """Where a tensor came from. The fields have tf.keras's names, so that `tf.layers` accepts the tensor."""

    layer: Any
    node_index: int
    tensor_index: int


@dataclasses.dataclass(eq=False, repr=False)
class Node:
    """One call of a layer. Making a node links it to the layers on both sides."""

    outbound_layer: Any
    inbound_layers: list[Any]
    node_indices: list[Any]
    tensor_indices: list[Any]
    input_tensors: list[Any]
    output_tensors: list[Any]
    input_masks: list[Any]
    output_masks: list[Any]
    input_shapes: list[Any]
    output_shapes: list[Any]
    arguments: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        self.outbound_layer._inbound_nodes.append(self)
        for layer in self.inbound_layers:
            if layer is not None:
                layer._outbound_nodes.append(self)

    def get_config(self) -> dict[str, Any]:
        return {
            "outbound_layer": self.outbound_layer.name,
            "inbound_layers": [layer and layer.name for layer in self.inbound_layers],
            "node_indices": self.node_indices,
            "tensor_indices": self.tensor_indices,
        }


def source_node(layer: Any, inputs: list[Any], outputs: list[Any]) -> Node:
    """Gives an input layer or a model its first node, which has no layers before it."""
    masks = [None] * len(inputs), [None] * len(outputs)
    shapes = [K.int_shape(tensor) for tensor in inputs], [K.int_shape(tensor) for tensor in outputs]
    return Node(layer, [], [], [], inputs, outputs, *masks, *shapes)


def mask_of(tensor: Any) -> Any:
    if not isinstance(getattr(tensor, "_keras_history", [None])[0], Layer):
        return None
    layer, node_index, tensor_index = tensor._keras_history
    return layer._inbound_nodes[node_index].output_masks[tensor_index]


def uses_phase(tensors: Sequence[Any]) -> bool:
    return any(getattr(tensor, "_uses_learning_phase", False) for tensor in tensors)


def _key(inputs: Any) -> str | None:
    return None if inputs is None or (isinstance(inputs, list) and not inputs) else object_list_uid(inputs)


def _node_getter(field: str) -> Any:
    def get(self: "Layer", node_index: int) -> Any:
        if node_index >= len(self._inbound_nodes):
            raise ValueError(
                f"The layer {self.name} has {len(self._inbound_nodes)} nodes, so no node {node_index}."
            )
        return unpack_singleton(getattr(self._inbound_nodes[node_index], field))

    return get


def _only_value(field: str, name: str) -> Any:
    """Makes a property such as `output`, which means something only if the layer's calls agree on it."""

    def get(self: "Layer") -> Any:
        values = [getattr(node, field) for node in self._inbound_nodes]
        if not values:
            raise AttributeError(f"The layer {self.name} has never been called, so it has no {name}.")
        if len(values) > 1 and (not name.endswith("shape") or any(value != values[0] for value in values)):
            raise AttributeError(
                f"The layer {self.name} has multiple inbound nodes, so its {name} is ambiguous. "
                f"Use get_{name}_at(node_index)."
            )
        return unpack_singleton(values[0])

    return property(get)


class Layer:
    """The base class of layers. A subclass defines `build`, `call` and `compute_output_shape`."""

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith(__package__.rpartition(".")[0]):
            _BUILTIN[cls.__name__] = cls

    def __init__(self, **kwargs: Any) -> None:
        if unknown := kwargs.keys() - _LAYER_ARGUMENTS:
            raise TypeError(
                f"Keyword argument not understood by {type(self).__name__}: {', '.join(sorted(unknown))}"
            )
        self._start_empty()
        self.input_spec: Any = None
        self.stateful = False
        self.built = False
        kind = type(self).__name__
        self.name = kwargs.get("name") or f"{to_snake_case(kind)}_{K.get_uid(kind)}"
        self.trainable = kwargs.get("trainable", True)
        self.dtype = kwargs.get("dtype") or kwargs.get("input_dtype") or K.floatx()
        self._initial_weights = kwargs.get("weights")
        if kwargs.get("batch_input_shape") is not None:
            self.batch_input_shape = tuple(kwargs["batch_input_shape"])
        elif kwargs.get("input_shape") is not None:
            self.batch_input_shape = (kwargs.get("batch_size"), *kwargs["input_shape"])

    def _start_empty(self) -> None:
        self.supports_masking = False
        self._trainable_weights: list[Any] = []
        self._non_trainable_weights: list[Any] = []
        self._losses: list[Any] = []
        self._updates: list[Any] = []
        self._per_input_losses: dict[str | None, list[Any]] = {}
        self._per_input_updates: dict[str | None, list[Any]] = {}
        self._inbound_nodes: list[Node] = []
        self._outbound_nodes: list[Node] = []

    def build(self, input_shape: Any) -> None:
        self.built = True

    def call(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return inputs

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        if self.supports_masking:
            return mask
        if not is_all_none(mask):
            raise TypeError(
                f"Layer {self.name} does not support masking, but was passed an input_mask: {mask}"
            )
        return None

    def __call__(self, inputs: Any, **kwargs: Any) -> Any:
        inputs = list(inputs) if isinstance(inputs, list) else inputs
        tensors = list(to_list(inputs))  # A copy, since `call` may change its list.
        with K.name_scope(self.name):
            self.assert_input_compatibility(inputs)
            shapes = [K.int_shape(tensor) for tensor in tensors]
            if not self.built:
                self.build(unpack_singleton(list(shapes)))
                self.built = True
                if self._initial_weights is not None:
                    self.set_weights(self._initial_weights)
                self.assert_input_compatibility(inputs)
            masks = [mask_of(tensor) for tensor in tensors]
            mask = unpack_singleton(masks)
            passes_mask = not is_all_none(masks) and has_arg(self.call, "mask")
            results = to_list(self.call(inputs, **({"mask": mask, **kwargs} if passes_mask else kwargs)))
            output_mask = self.compute_mask(inputs, mask)
            # An input that is returned as it is must keep its own history.
            outputs = [
                K.identity(each) if any(each is tensor for tensor in tensors) else each for each in results
            ]
            if None in shapes:
                output_shapes = [None] * len(outputs)
            else:
                output_shapes = to_list(self.compute_output_shape(unpack_singleton(list(shapes))))
            if not isinstance(output_mask, list | tuple):
                output_mask = [output_mask] * len(outputs)
            self._add_inbound_node(tensors, outputs, masks, list(output_mask), shapes, output_shapes, kwargs)
            self._regularize_activity(tensors, outputs)
        return unpack_singleton(list(outputs))

    def _add_inbound_node(
        self,
        input_tensors: Any,
        output_tensors: Any,
        input_masks: Any,
        output_masks: Any,
        input_shapes: Any,
        output_shapes: Any,
        arguments: dict[str, Any] | None = None,
    ) -> None:
        fields = (input_tensors, output_tensors, input_masks, output_masks, input_shapes, output_shapes)
        inputs, outputs, masks, new_masks, shapes, new_shapes = map(to_list, fields)
        if len(new_shapes) < len(outputs):
            raise ValueError(
                f"The layer {self.name} returned {len(outputs)} tensors, but its compute_output_shape "
                f"gave {len(new_shapes)} shapes."
            )
        histories = [getattr(tensor, "_keras_history", (None, None, None)) for tensor in inputs]
        layers, nodes, places = ([history[part] for history in histories] for part in range(3))
        Node(self, layers, nodes, places, inputs, outputs, masks, new_masks, shapes, new_shapes, arguments)
        inherits_phase = getattr(self, "uses_learning_phase", False) or uses_phase(inputs)
        for index, output in enumerate(outputs):
            output._keras_history = History(self, len(self._inbound_nodes) - 1, index)
            output._keras_shape = new_shapes[index]
            output._uses_learning_phase = inherits_phase or uses_phase([output])

    def _regularize_activity(self, inputs: list[Any], outputs: list[Any]) -> None:
        if (regularizer := getattr(self, "activity_regularizer", None)) is not None:
            with K.name_scope("activity_regularizer"):
                self.add_loss([regularizer(output) for output in outputs], inputs)

    def assert_input_compatibility(self, inputs: Any) -> None:
        tensors = to_list(inputs)
        for tensor in tensors:
            if not K.is_tensor(tensor):
                raise ValueError(
                    f"Layer {self.name} was called with an input that isn't a symbolic tensor, but a "
                    f"{type(tensor).__name__}. Pass a tensor or a list of tensors."
                )
        specs = to_list(self.input_spec or [], allow_tuple=True)
        if specs and len(specs) != len(tensors):
            raise ValueError(
                f"Layer {self.name} expects {len(specs)} inputs, but it received {len(tensors)}."
            )
        for index, (spec, tensor) in enumerate(zip(specs, tensors, strict=False)):
            if spec is not None and (problem := spec._unmet_by(tensor)):
                raise ValueError(f"Input {index} is incompatible with layer {self.name}: {problem}")

    get_input_at, input = _node_getter("input_tensors"), _only_value("input_tensors", "input")
    get_output_at, output = _node_getter("output_tensors"), _only_value("output_tensors", "output")
    get_input_mask_at, input_mask = _node_getter("input_masks"), _only_value("input_masks", "input_mask")
    get_output_mask_at, output_mask = _node_getter("output_masks"), _only_value("output_masks", "output_mask")
    get_input_shape_at, input_shape = _node_getter("input_shapes"), _only_value("input_shapes", "input_shape")
    get_output_shape_at, output_shape = (
        _node_getter("output_shapes"),
        _only_value("output_shapes", "output_shape"),
    )

    @staticmethod
    def _node_key(layer: "Layer", node_index: int) -> str:
        return f"{layer.name}_ib-{node_index}"

    @keras1.legacy_add_weight_support
    def add_weight(
        self,
        name: str | None = None,
        shape: Any = None,
        dtype: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        trainable: bool = True,
        constraint: Any = None,
    ) -> Any:
        initialize = initializers.get(initializer or "glorot_uniform")
        shape = () if shape is None else shape
        is_other_type = dtype not in (None, K.floatx()) and has_arg(initialize, "dtype")
        weight = K.variable(
            initialize(shape, dtype=dtype) if is_other_type else initialize(shape), dtype, name, constraint
        )
        if regularizer is not None:
            with K.name_scope("weight_regularizer"):
                self.add_loss(regularizer(weight))
        (self._trainable_weights if trainable else self._non_trainable_weights).append(weight)
        return weight

    @property
    def trainable_weights(self) -> list[Any]:
        return self._trainable_weights if getattr(self, "trainable", True) else []

    @trainable_weights.setter
    def trainable_weights(self, weights: list[Any]) -> None:
        self._trainable_weights = weights

    @property
    def non_trainable_weights(self) -> list[Any]:
        if getattr(self, "trainable", True):
            return self._non_trainable_weights
        return self._trainable_weights + self._non_trainable_weights

    @non_trainable_weights.setter
    def non_trainable_weights(self, weights: list[Any]) -> None:
        self._non_trainable_weights = weights

    @property
    def weights(self) -> list[Any]:
        return self.trainable_weights + self.non_trainable_weights

    def _ordered_weights(self) -> list[Any]:
        """Returns the weights in the order of `get_weights`."""
        return self.weights

    def get_weights(self) -> list[Any]:
        return K.batch_get_value(self._ordered_weights())

    def set_weights(self, weights: Sequence[Any]) -> None:
        variables.assign_weights(self._ordered_weights(), weights, f"The layer {self.name}")

    def count_params(self) -> int:
        if not self.built:
            raise RuntimeError(f"The layer {self.name} is not built yet, so it has no weights to count.")
        return variables.count_params(self.weights)

    @property
    def losses(self) -> list[Any]:
        return self._losses

    @property
    def updates(self) -> list[Any]:
        return self._updates if self.trainable or self.stateful else []

    def add_loss(self, losses: Any, inputs: Any = None) -> None:
        """Adds terms to the loss of the models that call this layer on `inputs`; with None, of all."""
        if losses is not None:
            self._losses += to_list(losses)
            self._per_input_losses.setdefault(_key(inputs), []).extend(to_list(losses))

    def add_update(self, updates: Any, inputs: Any = None) -> None:
        if updates is not None:
            self._updates += to_list(updates)
            self._per_input_updates.setdefault(_key(inputs), []).extend(to_list(updates))

    def get_losses_for(self, inputs: Any) -> list[Any]:
        return list(self._per_input_losses.get(_key(inputs), ()))

    def get_updates_for(self, inputs: Any) -> list[Any]:
        return list(self._per_input_updates.get(_key(inputs), ())) if self.trainable or self.stateful else []

    def get_config(self) -> dict[str, Any]:
        config = {"name": self.name, "trainable": self.trainable}
        if hasattr(self, "batch_input_shape"):
            config.update(batch_input_shape=self.batch_input_shape, dtype=self.dtype)
        return config

    @classmethod
    def from_config(cls, config: Any) -> Any:
        return cls(**config)


class Container(Layer):
    """A layer whose weights, losses and updates include those of the layers that it applies by `call`."""

    def _parts(self) -> list[Any]:
        return []

    def _all_trainable(self) -> list[Any]:
        return [
            weight for part in self._parts() for weight in part.trainable_weights
        ] + self._trainable_weights

    @property
    def trainable_weights(self) -> list[Any]:
        return self._all_trainable() if self.trainable else []

    @trainable_weights.setter
    def trainable_weights(self, weights: list[Any]) -> None:
        self._trainable_weights = weights

    @property  # type: ignore[misc]
    def non_trainable_weights(self) -> list[Any]:
        fixed = [weight for part in self._parts() for weight in part.non_trainable_weights]
        return [*([] if self.trainable else self._all_trainable()), *fixed, *self._non_trainable_weights]

    @property
    def losses(self) -> list[Any]:
        return [loss for part in self._parts() for loss in part.losses] + self._losses

    @property
    def updates(self) -> list[Any]:
        return [update for part in self._parts() for update in part.updates] + super().updates

    def get_losses_for(self, inputs: Any) -> list[Any]:
        return [
            loss for part in self._parts() for loss in part.get_losses_for(inputs)
        ] + super().get_losses_for(inputs)


class InputLayer(Layer):
    """The start of a model: a placeholder, or a tensor that is given."""

    @keras1.legacy_support
    def __init__(
        self,
        input_shape: Any = None,
        batch_size: int | None = None,
        batch_input_shape: Any = None,
        dtype: Any = None,
        input_tensor: Any = None,
        sparse: bool = False,
        name: str | None = None,
    ) -> None:
        if input_shape and batch_input_shape:
            raise ValueError("Give an InputLayer either input_shape or batch_input_shape, not both.")
        if input_tensor is not None:
            batch_input_shape = batch_input_shape or K.int_shape(input_tensor)
            dtype = dtype or K.dtype(input_tensor)
        if batch_input_shape is None and input_shape is None:
            raise ValueError("An input needs a shape: without the batch axis, or with it as the batch shape.")
        name = name or f"input_{K.get_uid('input')}"
        super().__init__(
            name=name,
            dtype=dtype,
            batch_input_shape=batch_input_shape,
            input_shape=input_shape,
            batch_size=batch_size,
        )
        self.trainable, self.built, self.supports_masking = False, True, True
        self.sparse, self.is_placeholder = sparse, input_tensor is None
        if input_tensor is None:
            input_tensor = K.placeholder(self.batch_input_shape, dtype=self.dtype, sparse=sparse, name=name)
        input_tensor._keras_shape, input_tensor._keras_history = self.batch_input_shape, History(self, 0, 0)
        input_tensor._uses_learning_phase = False
        source_node(self, [input_tensor], [input_tensor])

    def get_config(self) -> dict[str, Any]:
        dtype = getattr(self.dtype, "name", self.dtype)
        return {
            "batch_input_shape": self.batch_input_shape,
            "dtype": dtype,
            "sparse": self.sparse,
            "name": self.name,
        }


def Input(
    shape: Any = None,
    batch_shape: Any = None,
    name: str | None = None,
    dtype: Any = None,
    sparse: bool = False,
    tensor: Any = None,
) -> Any:
    if shape is not None and not batch_shape:
        batch_shape = (None, *shape)
    return InputLayer(None, None, batch_shape, dtype or K.floatx(), tensor, sparse, name).output


def deserialize(config: Any, custom_objects: Mapping[str, Any] | None = None) -> Any:
    return deserialize_keras_object(config, _BUILTIN, custom_objects, "layer")


def serialize(layer: Layer) -> dict[str, Any]:
    return {"class_name": type(layer).__name__, "config": layer.get_config()}
