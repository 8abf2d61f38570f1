"""What to change for a session on this machine."""

from typing import Any

import tensorflow.compat.v1 as tf

from estimators import tuning
from estimators.compat import tuned_sessions
from estimators.tuning import kernels, memory, processor


def plan(session: tf.Session) -> tuple[tf.ConfigProto, tuned_sessions.Rewrite | None]:
    """Returns the config to run with, and the rewrite for its graph. What the program has set stays."""
    config = tf.ConfigProto()
    config.CopyFrom(tuned_sessions.given_config(session))
    compiler = config.graph_options.optimizer_options
    if tuning.chosen.xla and not compiler.global_jit_level:
        compiler.global_jit_level = compiler.ON_1
    if not tuning.chosen.enabled or any(
        device.device_type not in ("CPU", "XLA_CPU") for device in session.list_devices()
    ):
        return config, None
    _optimize_sooner(config.graph_options.rewrite_options)
    has_work = processor.is_x86() and tuned_sessions.uses_onednn() and kernels.has_convolutions(session.graph)
    return config, _rewrite if has_work else None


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
