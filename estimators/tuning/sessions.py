"""What to change for a session."""

import os
from typing import Any

import tensorflow.compat.v1 as tf

from estimators import tuning
from estimators.compat.speed import tuned_sessions
from estimators.tuning import kernels, memory, processor

_MOST_CONSTANT_BYTES = 3 << 29  # A GraphDef holds 2 GiB.
_NEGLIGIBLE_BYTES = 16 << 20


def plan(
    session: tf.Session, given: tf.ConfigProto, target: bytes
) -> tuple[tf.ConfigProto, tuned_sessions.Rewrite | None]:
    """Returns the config to run with, and the rewrite for its graph. What the program has set stays."""
    config = tf.ConfigProto()
    config.CopyFrom(given)
    if not _runs_here(session.graph, target):
        return config, None
    if tuning.chosen.xla and not config.graph_options.optimizer_options.global_jit_level:
        config.graph_options.optimizer_options.global_jit_level = tf.OptimizerOptions.ON_1
    devices = tf.config.get_visible_devices() if target else session.list_devices()
    if not tuning.chosen.enabled or not all("CPU:" in device.name for device in devices):
        return config, None
    _optimize_sooner(config.graph_options.rewrite_options)
    has_rewrites = processor.is_x86() and tuned_sessions.uses_onednn()
    return config, _rewrite if has_rewrites and _is_worth_copying(session.graph) else None


def _runs_here(graph: tf.Graph, target: bytes) -> bool:
    """A cluster's worker runs its steps on a server in its own process."""
    is_own_server = target.startswith(b"grpc://localhost:") or bool(os.environ.get("TF_CONFIG"))
    return not target or (is_own_server and not any("TPU" in op.type for op in graph.get_operations()))


def _is_worth_copying(graph: tf.Graph) -> bool:
    constants = (op.outputs[0] for op in graph.get_operations() if op.type == "Const")
    size = sum((tensor.shape.num_elements() or 0) * tensor.dtype.size for tensor in constants)
    if kernels.has_convolutions(graph):
        return size < _MOST_CONSTANT_BYTES
    return not graph.finalized and size < _NEGLIGIBLE_BYTES  # They may come later.


def _rewrite(graph_def: tf.GraphDef, graph: tf.Graph) -> None:
    memory.rewrite(graph_def, graph)
    kernels.rewrite(graph_def, graph)


def _optimize_sooner(options: Any) -> None:
    """Grappler runs again for each new set of fetches. On a CPU, these parts of it only take time."""
    if options.ByteSize():
        return
    options.meta_optimizer_iterations = options.ONE
    options.layout_optimizer = options.OFF
    options.memory_optimization = options.NO_MEM_OPT
