"""The table that `Model.summary` prints."""

from collections.abc import Callable, Sequence
from typing import Any

from estimators.compat.keras_legacy.engine.variables import count_params


def print_summary(
    model: Any,
    line_length: int | None = None,
    positions: Any = None,
    print_fn: Callable[[str], Any] | None = None,
) -> None:
    show, is_chain = print_fn or print, _is_chain(model)
    width = line_length or (65 if is_chain else 98)
    ends = positions or ([0.45, 0.85, 1.0] if is_chain else [0.33, 0.55, 0.67, 1.0])
    ends = [int(width * end) for end in ends] if ends[-1] <= 1 else ends
    columns = 3 if is_chain else 4

    show("_" * width)
    show(_row(["Layer (type)", "Output Shape", "Param #", "Connected to"][:columns], ends))
    show("=" * width)
    for layer in model.layers:
        first, *others = [""] if is_chain else _sources(model, layer) or [""]
        shape = getattr(layer, "output_shape", "multiple")
        show(
            _row(
                [f"{layer.name} ({type(layer).__name__})", shape, count_params(layer.weights), first][
                    :columns
                ],
                ends,
            )
        )
        for source in others:
            show(_row(["", "", "", source], ends))
        show(("=" if layer is model.layers[-1] else "_") * width)
    trainable = count_params(getattr(model, "_collected_trainable_weights", model.trainable_weights))
    frozen = count_params(model.non_trainable_weights)
    show(f"Total params: {trainable + frozen:,}")
    show(f"Trainable params: {trainable:,}")
    show(f"Non-trainable params: {frozen:,}")
    show("_" * width)


def _is_chain(model: Any) -> bool:
    if not model._is_graph_network or type(model).__name__ == "Sequential":
        return True
    is_narrow = all(
        len(nodes) == 1 and len(nodes[0].inbound_layers) <= 1 for nodes in model._nodes_by_depth.values()
    )
    return is_narrow and all(len(model._nodes_of(layer)) <= 1 for layer in model.layers)


def _sources(model: Any, layer: Any) -> list[str]:
    return [
        f"{source.name}[{node_index}][{tensor_index}]"
        for node in model._nodes_of(layer)
        for source, node_index, tensor_index in zip(
            node.inbound_layers, node.node_indices, node.tensor_indices, strict=True
        )
    ]


def _row(cells: Sequence[Any], ends: Sequence[int]) -> str:
    line = ""
    for cell, end in zip(cells, ends, strict=False):
        line = f"{line[:-1]} {cell}" if line else str(cell)
        line = line[:end].ljust(end)
    return line
