"""`Network`: a layer that is made of layers, either as a graph or as the attributes of a subclass."""

import copy
import io
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy import yaml_configs
from estimators.compat.keras_legacy.engine import base_layer, graph, saving, summary, weight_files
from estimators.compat.keras_legacy.engine.base_layer import InputLayer, Layer, Node
from estimators.compat.keras_legacy.generic_utils import has_arg, object_list_uid, to_list, unpack_singleton


class Network(Layer):
    optimizer: Any = None
    inputs: Any
    outputs: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        for old in kwargs.keys() & {"input", "output"}:  # Keras 1's names.
            kwargs[f"{old}s"] = kwargs.pop(old)
        if len(args) >= 2 or "outputs" in kwargs:
            self._init_graph_network(*args, **kwargs)
        else:
            self._base_init(**kwargs)
            self._is_graph_network = self.built = False
            self.inputs = self.outputs = None

    def _base_init(self, name: str | None = None) -> None:
        self._start_empty()
        kind = type(self).__name__.lower()
        self.name = name or f"{kind}_{K.get_uid(kind)}"
        self.trainable, self._is_compiled, self._initial_weights = True, False, None
        self._layers: list[Any] = []

    def _init_graph_network(self, inputs: Any, outputs: Any, name: str | None = None) -> None:
        self.inputs, self.outputs = (
            list(to_list(inputs, allow_tuple=True)),
            list(to_list(outputs, allow_tuple=True)),
        )
        _check_ends(self.inputs, self.outputs)
        self._base_init(name)
        self._is_graph_network = self.built = True
        self._input_coordinates = [tensor._keras_history for tensor in self.inputs]
        self._output_coordinates = [tensor._keras_history for tensor in self.outputs]
        self._input_layers = [layer for layer, _, _ in self._input_coordinates]
        self._output_layers = [layer for layer, _, _ in self._output_coordinates]
        self.input_names = [layer.name for layer in self._input_layers]
        self.output_names = [layer.name for layer in self._output_layers]
        self._feed_inputs = [layer.input for layer in self._input_layers if layer.is_placeholder]
        self._feed_input_names = [layer.name for layer in self._input_layers if layer.is_placeholder]
        self._feed_input_shapes = [K.int_shape(tensor) for tensor in self._feed_inputs]
        self._nodes_by_depth, self._layers_by_depth = graph.arrange(self.inputs, self.outputs)
        self._layers = [layer for layers in self._layers_by_depth.values() for layer in layers]
        self._nodes = {node: None for nodes in self._nodes_by_depth.values() for node in nodes}
        self._output_masks = [base_layer.mask_of(tensor) for tensor in self.outputs]
        self._calls: dict[str, tuple[Any, ...]] = {}
        base_layer.source_node(self, self.inputs, self.outputs)

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, Layer):
            if not hasattr(self, "_is_graph_network"):
                raise RuntimeError(
                    f"{type(self).__name__}.__init__ must call super().__init__() before it adds layers."
                )
            if not self._is_graph_network and value not in self._layers:
                self._layers.append(value)
        super().__setattr__(name, value)

    @property
    def layers(self) -> list[Any]:
        return self._layers

    def get_layer(self, name: str | None = None, index: int | None = None) -> Any:
        if index is not None:
            if index >= len(self.layers):
                raise ValueError(
                    f"There is no layer at index {index}: the model has {len(self.layers)} layers."
                )
            return self.layers[index]
        for layer in self.layers:
            if layer.name == name:
                return layer
        raise ValueError(f"No such layer: {name}")

    def _nodes_of(self, layer: Any) -> list[Node]:
        return [node for node in layer._inbound_nodes if node in self._nodes]

    @property
    def _network_nodes(self) -> set[str]:
        return {
            self._node_key(layer, layer._inbound_nodes.index(node))
            for layer in self._layers
            for node in self._nodes_of(layer)
        }

    def _gather(self, kind: str) -> Iterator[Any]:
        """Yields the layers' `losses` or `updates`, without those of their calls in other models."""
        for layer in self.layers:
            if not self._is_graph_network:
                yield from getattr(layer, kind)
                continue
            for inputs in [*(node.input_tensors for node in self._nodes_of(layer)), None]:
                yield from getattr(layer, f"get_{kind}_for")(inputs)

    @property
    def updates(self) -> list[Any]:
        return list(self._gather("updates")) if self.trainable or self.stateful else []

    @property
    def losses(self) -> list[Any]:
        terms = [*self._gather("losses"), *self.get_losses_for(None)]
        numbers = [term for term in terms if not K.is_tensor(term)]
        return [*dict.fromkeys(filter(K.is_tensor, terms)), *numbers]

    @property
    def uses_learning_phase(self) -> bool:
        return base_layer.uses_phase(self.outputs or ())

    @property
    def stateful(self) -> bool:  # type: ignore[override]
        return any(getattr(layer, "stateful", False) for layer in self.layers)

    @property
    def state_updates(self) -> list[Any]:
        return [update for layer in self.layers if layer.stateful for update in layer.updates]

    def reset_states(self) -> None:
        for layer in self.layers:
            if layer.stateful and hasattr(layer, "reset_states"):
                layer.reset_states()

    @property  # type: ignore[misc]
    def trainable_weights(self) -> list[Any]:
        return (
            [weight for layer in self.layers for weight in layer.trainable_weights] if self.trainable else []
        )

    @property  # type: ignore[misc]
    def non_trainable_weights(self) -> list[Any]:
        frozen = (
            [] if self.trainable else [weight for layer in self.layers for weight in layer.trainable_weights]
        )
        return frozen + [weight for layer in self.layers for weight in layer.non_trainable_weights]

    def _ordered_weights(self) -> list[Any]:
        return [weight for layer in self.layers for weight in layer.weights]

    def set_weights(self, weights: Sequence[Any]) -> None:
        """Sets the first weights. As in Keras, the list may be shorter or longer than the model's."""
        K.batch_set_value(list(zip(self._ordered_weights(), weights, strict=False)))

    @property
    def input_spec(self) -> Any:
        return unpack_singleton([None] * len(self.inputs)) if self._is_graph_network else None

    def call(self, inputs: Any, mask: Any = None) -> Any:
        if not self._is_graph_network:
            raise NotImplementedError(
                f"{type(self).__name__} must define call(inputs), or be given inputs and outputs."
            )
        return self._call_once(inputs, mask)[0]

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return self._call_once(inputs, mask)[1] if self._is_graph_network else None

    def _call_once(self, inputs: Any, mask: Any) -> tuple[Any, ...]:
        """Calls on the same tensors share their ops, and with them their dropout masks."""
        tensors = to_list(inputs)
        masks = [None] * len(tensors) if mask is None else to_list(mask)
        key = object_list_uid([*tensors, *masks])
        if key not in self._calls:  # The arguments are kept so that no other object gets their ids.
            self._calls[key] = (*self.run_internal_graph(tensors, masks), tensors, masks)
        return self._calls[key]

    def run_internal_graph(self, inputs: list[Any], masks: list[Any] | None = None) -> tuple[Any, Any, Any]:
        """Applies the layers to other inputs. Returns the outputs, their masks and their shapes."""
        given = zip(inputs, masks or [None] * len(inputs), strict=True)
        computed = {id(own): pair for own, pair in zip(self.inputs, given, strict=True)}
        for node in self._nodes:
            if node.inbound_layers:
                tensors, input_masks = zip(
                    *(computed[id(tensor)] for tensor in node.input_tensors), strict=True
                )
                results = _call_again(node, list(tensors), list(input_masks))
                computed.update(zip(map(id, node.output_tensors), results, strict=False))
                for source, target in ((list(tensors), inputs), (None, None)):
                    self.add_update(node.outbound_layer.get_updates_for(source), target)
                    self.add_loss(node.outbound_layer.get_losses_for(source), target)
        outputs, output_masks = ([computed[id(tensor)][part] for tensor in self.outputs] for part in (0, 1))
        shapes = [K.int_shape(output) for output in outputs]
        return unpack_singleton(outputs), unpack_singleton(output_masks), unpack_singleton(shapes)

    def compute_output_shape(self, input_shape: Any) -> Any:
        if not self._is_graph_network:
            raise NotImplementedError(
                f"To be used as a layer, {type(self).__name__} must define compute_output_shape."
            )
        for _, _, shapes, tensors, _ in self._calls.values():
            if [K.int_shape(tensor) for tensor in tensors] == to_list(input_shape):
                return shapes
        known = dict(zip(map(id, self.inputs), to_list(input_shape), strict=True))
        for node in self._nodes:
            if node.inbound_layers:
                shapes = unpack_singleton([known[id(tensor)] for tensor in node.input_tensors])
                shapes = to_list(node.outbound_layer.compute_output_shape(shapes))
                known.update(zip(map(id, node.output_tensors), shapes, strict=False))
        return unpack_singleton([known[id(tensor)] for tensor in self.outputs])

    def get_config(self) -> Any:
        if not self._is_graph_network:
            raise NotImplementedError("A subclassed model has no config. Save its weights with save_weights.")
        return copy.deepcopy(graph.to_config(self))

    @classmethod
    def from_config(cls, config: Any, custom_objects: Any = None) -> Any:
        inputs, outputs = graph.from_config(config, custom_objects)
        return cls(inputs=inputs, outputs=outputs, name=config.get("name"))

    def _updated_config(self) -> dict[str, Any]:
        return {**base_layer.serialize(self), **weight_files.WRITER}

    def to_json(self, **kwargs: Any) -> str:
        return json.dumps(self._updated_config(), default=saving.as_json, **kwargs)

    def to_yaml(self, **kwargs: Any) -> str:
        return yaml_configs.dump(json.loads(self.to_json()), **kwargs)

    def save(self, filepath: Any, overwrite: bool = True, include_optimizer: bool = True) -> None:
        saving.save_model(self, filepath, overwrite, include_optimizer)

    def save_weights(self, filepath: Any, overwrite: bool = True) -> None:
        saving.save_weights(self, filepath, overwrite)

    def load_weights(
        self, filepath: Any, by_name: bool = False, skip_mismatch: bool = False, reshape: bool = False
    ) -> None:
        saving.load_weights(self, filepath, by_name, skip_mismatch, reshape)

    def summary(
        self,
        line_length: int | None = None,
        positions: Any = None,
        print_fn: Callable[[str], Any] | None = None,
    ) -> None:
        if not self.built:
            raise ValueError(
                "This model has not yet been built. Give its first layer an input_shape, or call fit."
            )
        summary.print_summary(self, line_length, positions, print_fn)

    def __getstate__(self) -> dict[str, Any]:
        file = io.BytesIO()
        saving.save_model(self, file)
        return {"h5": file.getvalue(), "compiled": self.optimizer is not None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(saving.load_model(io.BytesIO(state["h5"]), compile=state["compiled"])))


def _check_ends(inputs: list[Any], outputs: list[Any]) -> None:
    for tensor in inputs:
        if not isinstance(getattr(tensor, "_keras_history", [None])[0], InputLayer):
            raise ValueError(f"The inputs of a Model must come from keras.layers.Input, but one is {tensor}.")
    if len(set(inputs)) != len(inputs):
        raise ValueError(f"A Model takes each input only once, but the inputs are {inputs}.")
    for tensor in outputs:
        if not isinstance(getattr(tensor, "_keras_history", [None])[0], Layer):
            raise ValueError(
                f"The outputs of a Model must be outputs of keras layers, but one is {tensor}. "
                "Put plain ops in a Lambda layer, and do not mix keras with tf.keras."
            )


def _call_again(node: Node, inputs: list[Any], masks: list[Any]) -> list[tuple[Any, Any]]:
    """Repeats a node's call on other tensors, without recording a node. Returns each output with its mask."""
    layer, mask = node.outbound_layer, unpack_singleton(masks)
    arguments = {**({"mask": mask} if has_arg(layer.call, "mask") else {}), **(node.arguments or {})}
    with K.name_scope(layer.name):
        outputs = to_list(layer.call(unpack_singleton(list(inputs)), **arguments))
        output_mask = layer.compute_mask(unpack_singleton(inputs), mask)
        layer._regularize_activity(inputs, outputs)
    if all(hasattr(tensor, "_keras_shape") for tensor in inputs):
        shapes = layer.compute_output_shape(unpack_singleton([tensor._keras_shape for tensor in inputs]))
        for output, shape in zip(outputs, to_list(shapes), strict=False):
            output._keras_shape = shape
            output._uses_learning_phase = base_layer.uses_phase([output, *inputs])
    output_masks = output_mask if isinstance(output_mask, list) else [output_mask] * len(outputs)
    return list(zip(outputs, output_masks, strict=False))
