"""The faster ways to run a model, and the switch for them. Importing it imports no TensorFlow."""

import dataclasses
import os

from estimators.tuning import processor


@dataclasses.dataclass
class _Choice:
    enabled: bool = False
    xla: bool = False


chosen = _Choice()


def tune(enabled: bool = True, *, xla: bool = False) -> None:
    """Turns the tuning on or off for this process. Call it before TensorFlow is imported, then `install`.

    Variables, checkpoints and exports are the same either way, and results differ only by rounding.

    Args:
        enabled: Use oneDNN and faster convolutions on a CPU, and keep evaluation sessions open in the loops.
        xla: Let XLA compile the graphs of this machine's sessions.
    """
    chosen.enabled, chosen.xla = enabled, xla
    if enabled:
        prefer_onednn()
    if xla and "tf_xla_cpu_global_jit" not in (flags := os.environ.get("TF_XLA_FLAGS", "")):
        os.environ["TF_XLA_FLAGS"] = f"{flags} --tf_xla_cpu_global_jit".strip()


def prefer_onednn() -> None:
    """TensorFlow leaves it off on all but recent Intel processors, and reads this once, as it loads."""
    if processor.is_x86():
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
