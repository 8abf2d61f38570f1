"""The graph of layers between a model's inputs and outputs: its order, and its config."""

import collections
import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from estimators.compat.keras_legacy.engine import base_layer
from estimators.compat.keras_legacy.engine.base_layer import Node
from estimators.compat.keras_legacy.generic_utils import unpack_singleton


def _node_of(tensor: Any) -> Node:
    layer, node_index, _ = tensor._keras_history
    return layer._inbound_nodes[node_index]


def _parents(node: Node) -> Iterator[Node]:
    for layer, index in zip(node.inbound_layers, node.node_indices, strict=True):
        if layer is None:
            raise ValueError(
                f"An input of the layer {node.outbound_layer.name} is not the output of a Keras layer. "
                "Put the ops that compute it in a Lambda layer."
            )
        yield layer._inbound_nodes[index]


def _walk(ends: Sequence[Node]) -> tuple[list[Node], list[Node]]:
    """Searches depth first, without recursion.

    Returns the nodes as they were entered, and as they were left.
    """
    entered: dict[Node, None] = {}
    left: list[Node] = []
    path: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(ends))]
    while path:
        node, parents = path[-1]
        parent = next((each for each in parents if each not in entered), None)
        if parent is not None:
            entered[parent] = None
            path.append((parent, _parents(parent)))
        else:
            path.pop()
            left += [node] if node else []
    return list(entered), left


def get_source_inputs(tensor: Any, layer: Any = None, node_index: int | None = None) -> Any:
    """Returns the input tensors from which a tensor is computed."""
    if not hasattr(tensor, "_keras_history"):
        return tensor
    entered, _ = _walk([_node_of(tensor)])
    return [source for node in entered if not node.inbound_layers for source in node.input_tensors]


def arrange(
    inputs: Sequence[Any], outputs: Sequence[Any]
) -> tuple[dict[int, list[Node]], dict[int, list[Any]]]:
    """Returns the nodes and the layers by their depth, the distance to the outputs, deepest first.

    Files of weights list the layers in this order, so it has to be exactly Keras's.
    """
    entered, left = _walk([_node_of(output) for output in outputs])
    node_depths: dict[Node, int] = {}
    layer_depths = dict.fromkeys((node.outbound_layer for node in entered), 0)
    for node in reversed(left):
        depth = max(node_depths.get(node, 0), layer_depths[node.outbound_layer])
        node_depths[node] = layer_depths[node.outbound_layer] = depth
        for parent in _parents(node):
            node_depths[parent] = max(node_depths.get(parent, 0), depth + 1)
    for node in entered:
        if not node.inbound_layers and not any(node.input_tensors[0] is tensor for tensor in inputs):
            raise ValueError(
                f"Graph disconnected: the outputs depend on the input {node.outbound_layer.name!r}, "
                "which is not among the model's inputs."
            )
    for name, count in collections.Counter(layer.name for layer in layer_depths).items():
        if count > 1:
            raise ValueError(
                f'The name "{name}" is used {count} times in the model. All layer names should be unique.'
            )
    return _by_depth(node_depths), _by_depth(layer_depths)


def _by_depth(depths: Mapping[Any, int]) -> dict[int, list[Any]]:
    groups: dict[int, list[Any]] = {depth: [] for depth in sorted(set(depths.values()), reverse=True)}
    for item, depth in depths.items():
        groups[depth].append(item)
    return groups


def to_config(model: Any) -> dict[str, Any]:
    own = {layer: model._nodes_of(layer) for layer in model.layers}
    # The file numbers only the calls within this model. A nested model's node 0 is its own definition.
    numbers = {
        node: number
        for layer, nodes in own.items()
        for number, node in enumerate(nodes, start=int(hasattr(layer, "_is_graph_network")))
    }

    def address(layer: Any, node_index: int, tensor_index: int) -> list[Any]:
        return [layer.name, numbers.get(layer._inbound_nodes[node_index], 0), tensor_index]

    def sources(node: Node) -> list[Any]:
        arguments = _saved_arguments(node)
        histories = zip(node.inbound_layers, node.node_indices, node.tensor_indices, strict=True)
        return [[*address(*history), arguments] for history in histories]

    def entry(layer: Any) -> dict[str, Any]:
        calls = [sources(node) for node in own[layer] if node.inbound_layers]
        return {"name": layer.name, **base_layer.serialize(layer), "inbound_nodes": calls}

    return {
        "name": model.name,
        "layers": [entry(layer) for layer in model.layers],
        "input_layers": [address(*history) for history in model._input_coordinates if history[0] in own],
        "output_layers": [address(*history) for history in model._output_coordinates if history[0] in own],
    }


def _saved_arguments(node: Node) -> dict[str, Any]:
    try:
        return json.loads(json.dumps(node.arguments or {}))
    except TypeError:
        warnings.warn(
            f"The layer {node.outbound_layer.name} was called with keyword arguments that cannot be saved: "
            f"{node.arguments}. The loaded model will call it without them.",
            stacklevel=2,
        )
        return {}


def from_config(config: Mapping[str, Any], custom_objects: Any) -> tuple[list[Any], list[Any]]:
    """Makes and connects the layers. Returns the inputs and the outputs."""
    layers = {entry["name"]: base_layer.deserialize(entry, custom_objects) for entry in config["layers"]}
    waiting = {entry["name"]: collections.deque(entry["inbound_nodes"]) for entry in config["layers"]}

    def exists(address: Sequence[Any]) -> bool:
        return address[0] in layers and address[1] < len(layers[address[0]]._inbound_nodes)

    def tensor(address: Sequence[Any]) -> Any:
        return layers[address[0]]._inbound_nodes[address[1]].output_tensors[address[2]]

    while remaining := sum(map(len, waiting.values())):
        for name, calls in waiting.items():
            # A shared layer's calls are made in the order of their numbers.
            while calls and all(map(exists, calls[0])):
                sources = calls.popleft()
                arguments = sources[-1][3] if len(sources[-1]) > 3 else {}
                layers[name](unpack_singleton([tensor(source) for source in sources]), **arguments)
        if remaining == sum(map(len, waiting.values())):
            stuck = ", ".join(name for name, calls in waiting.items() if calls)
            raise ValueError(f"The saved model is damaged: nothing in it computes the inputs of {stuck}.")
    return [tensor(each) for each in config["input_layers"]], [
        tensor(each) for each in config["output_layers"]
    ]
