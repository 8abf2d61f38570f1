"""What to change for a session: its config, and the nodes of the graph that it runs."""

import functools
import os
from collections.abc import Iterator
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat import onednn
from estimators.compat.speed import tuned_sessions
from estimators.tuning import channels_first, huge_pages, kernels, memory, processor, products
from estimators.tuning.choice import chosen
from estimators.tuning.editing import Editor

_MOST_CONSTANT_BYTES = 3 << 29  # A GraphDef holds 2 GiB.
_NEGLIGIBLE_BYTES = 16 << 20
_NODES_OF_A_LARGE_NETWORK = 5000
_REWRITTEN = kernels.OP_TYPES | channels_first.OP_TYPES


def apply() -> None:
    tuned_sessions.apply(_plan)


def _plan(
    session: tf.Session, given: tf.ConfigProto, target: bytes
) -> tuple[tf.ConfigProto, tuned_sessions.Rewrite | None]:
    """Returns the config to run with, and the rewrite for its graph. What the program has set stays."""
    if not (chosen.enabled or chosen.xla or chosen.needs_channels_first) or not _runs_here(
        session.graph, target
    ):
        return given, None
    config = tf.ConfigProto()
    config.CopyFrom(given)
    optimizer = config.graph_options.optimizer_options
    if chosen.xla and not optimizer.global_jit_level:
        optimizer.global_jit_level = tf.OptimizerOptions.ON_1
    devices = tf.config.get_visible_devices() if target else session.list_devices()
    if not (chosen.enabled or chosen.needs_channels_first) or not all(
        "CPU:" in each.name for each in devices
    ):
        return config, None
    if chosen.enabled:
        rewrites = config.graph_options.rewrite_options
        is_large_network = chosen.is_own_program and session.graph.version >= _NODES_OF_A_LARGE_NETWORK
        _optimize_sooner(rewrites, skip=is_large_network and not target)
        if is_large_network:
            huge_pages.ask_for_the_pool()
        if onednn.is_switched_on() and not rewrites.remapping:
            rewrites.remapping = rewrites.OFF  # Some of oneDNN's fusions are wrong.
    uses_onednn = chosen.enabled and not chosen.xla and processor.is_x86() and not onednn.is_refused_by_user()
    return config, functools.partial(_rewrite, uses_onednn) if _is_worth_copying(session.graph) else None


def _runs_here(graph: tf.Graph, target: bytes) -> bool:
    """Returns whether the session runs in this process, as a cluster's worker does on its own server."""
    is_own_server = target.startswith(b"grpc://localhost:") or bool(os.environ.get("TF_CONFIG"))
    return not target or (is_own_server and not any("TPU" in op.type for op in graph.get_operations()))


def _is_worth_copying(graph: tf.Graph) -> bool:
    ops = graph.get_operations()
    constants = (op.outputs[0] for op in ops if op.type == "Const")
    size = sum((tensor.shape.num_elements() or 0) * tensor.dtype.size for tensor in constants)
    if any(op.type in _REWRITTEN for op in ops):
        return size < _MOST_CONSTANT_BYTES
    return not graph.finalized and size < _NEGLIGIBLE_BYTES  # Such ops may come later.


def _rewrite(uses_onednn: bool, graph_def: tf.GraphDef, graph: tf.Graph) -> None:
    """Replaces nodes by others of the same name and value. `graph` has the nodes' shapes."""
    if chosen.is_own_program:
        memory.rewrite(graph_def, graph)
    nodes = [node for node in graph_def.node if node.op in _REWRITTEN]
    functions: dict[str, Any] = {}
    for node in nodes:
        if _is_taken(node):
            continue
        op = graph.get_operation_by_name(memory.original_name(node))
        editor = Editor(graph_def, node, op)
        if channels_first.is_unsupported(node):
            editor.node = channels_first.transpose_around(editor)
        if uses_onednn and not products.choose(editor, op, functions):
            continue
        if uses_onednn and op.type in kernels.OP_TYPES:
            kernels.choose(editor, op)
    if chosen.enabled and not chosen.xla and onednn.is_switched_on():
        functions.update({function.signature.name: function for function in _hide_from_onednn(graph_def)})
    graph_def.library.function.extend(functions.values())


def _hide_from_onednn(graph_def: tf.GraphDef) -> Iterator[Any]:
    """With its switch on, oneDNN would also take the convolutions and poolings that were not given to it."""
    for nodes in (graph_def.node, *(function.node_def for function in graph_def.library.function)):
        for node in nodes:
            if (
                node.op in channels_first.OP_TYPES
                and not _is_taken(node)
                and not channels_first.is_unsupported(node)
            ):
                yield onednn.hide_in_function(node)


def _is_taken(node: tf.NodeDef) -> bool:
    """Returns whether a node is meant for a compiler, or has been given its kernel."""
    return any(name.startswith(("_Xla", "_xla", "_tpu", "_kernel")) for name in node.attr)


def _optimize_sooner(options: Any, skip: bool) -> None:
    """Turns off the parts of Grappler that only take time on a CPU. It runs for each new set of fetches.

    `skip` is for our large networks, whose steps it does not shorten at all.
    """
    if options.ByteSize():
        return
    options.disable_meta_optimizer = skip
    options.meta_optimizer_iterations = options.ONE
    options.layout_optimizer = options.OFF
    options.memory_optimization = options.NO_MEM_OPT
