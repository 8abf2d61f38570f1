"""`tf.contrib.tfprof`, on `tf.profiler`, and `tf.contrib.memory_stats`."""

from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

_Options = tf.profiler.ProfileOptionBuilder
_DEFAULT = 0  # What tf.profiler takes for "no options given".

# Programs edit these in place.
TRAINABLE_VARS_PARAMS_STAT_OPTIONS = {**_Options.trainable_variables_parameter(), "dump_to_file": ""}
FLOAT_OPS_OPTIONS = {**_Options.float_operation(), "dump_to_file": ""}
PRINT_ALL_TIMING_MEMORY = {**_Options.time_and_memory(), "dump_to_file": ""}


def print_model_analysis(
    graph: tf.Graph,
    run_meta: Any = None,
    op_log: Any = None,
    tfprof_cmd: str = "scope",
    tfprof_options: Any = _DEFAULT,
) -> Any:
    """Prints a profile of the graph, and returns it as a proto."""
    return tf.profiler.profile(graph, run_meta, op_log, tfprof_cmd, tfprof_options)


def advise(graph: tf.Graph, run_meta: Any = None, tfprof_options: Any = _DEFAULT) -> Any:
    """Prints the profiler's advice, and returns it as a proto."""
    return tf.profiler.advise(graph, run_meta, tfprof_options)


def BytesInUse() -> tf.Tensor:
    """Returns the bytes that TensorFlow has allocated on the current device."""
    return _memory("current")


def MaxBytesInUse() -> tf.Tensor:
    """Returns the most bytes that TensorFlow has had allocated on the current device."""
    return _memory("peak")


def _memory(figure: str) -> tf.Tensor:
    place = tf.DeviceSpec.from_string(tf.no_op().device)
    kind = place.device_type or ("GPU" if tf.config.get_visible_devices("GPU") else "CPU")
    device = f"{kind}:{place.device_index or 0}"
    with tf.device("/device:CPU:0"):
        count = tf.py_func(
            lambda: np.int64(tf.config.experimental.get_memory_info(device)[figure]), [], tf.int64
        )
        return tf.reshape(count, [])
