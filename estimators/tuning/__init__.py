"""The faster ways to run a model, and the switch for them. Importing it imports no TensorFlow."""

import gc
import importlib
import os

from estimators import compat
from estimators.compat import onednn
from estimators.tuning.choice import chosen

__all__ = ["allow_channels_first", "chosen", "tune", "tune_own_program"]

_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


def tune(enabled: bool = True, *, xla: bool = False, tiled_convolutions: bool = False) -> None:
    """Turns the tuning on or off for this process. Call it before TensorFlow is imported, then `install`.

    Variables, checkpoints and exports are the same either way. By default only the order of sums changes, so
    exact zeros, ties, shapes and errors stay as they are.

    Args:
        enabled: On a CPU, run sessions' convolutions, batch norms and matrix products on oneDNN where that is
            right and faster. Shorten repeated calls of `Session.run`, and cache the loops' evaluation graphs.
        xla: Let XLA compile the graphs of this machine's sessions.
        tiled_convolutions: Also use Winograd and Fourier convolutions. They leave rounding noise where a
            direct sum gives exactly 0, which changes masks, lengths and ties computed from their outputs.
    """
    chosen.enabled, chosen.xla = enabled, xla
    chosen.tiled_convolutions, chosen.is_own_program = enabled and tiled_convolutions, False
    onednn.switch_off_by_default()
    if enabled:
        _reuse_buffers()
    if xla and "tf_xla_cpu_global_jit" not in (flags := os.environ.get("TF_XLA_FLAGS", "")):
        os.environ["TF_XLA_FLAGS"] = f"{flags} --tf_xla_cpu_global_jit".strip()
    if enabled or xla:
        compat.after_install(_patch_sessions)


def tune_own_program(enabled: bool = True, *, xla: bool = False) -> None:
    """Is `tune` with the less exact rewrites too, for this project's models, whose goldens check them."""
    tune(enabled, xla=xla, tiled_convolutions=True)
    chosen.is_own_program = enabled
    if enabled:
        # A graph is millions of objects that all stay alive. Searching them for garbage only takes time.
        gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)


def allow_channels_first() -> None:
    """Lets sessions run NCHW ops on a CPU even with the tuning off."""
    chosen.needs_channels_first = True
    compat.after_install(_patch_sessions)


def _reuse_buffers() -> None:
    """Picks TensorFlow's pooling allocator. With malloc, each step's large tensors are paged in anew."""
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    os.environ.setdefault("TF_CPU_BFC_MEM_LIMIT_IN_MB", str(1 << 24))  # Its default is 64 GiB.


def _patch_sessions() -> None:
    with compat.optional_speed_patch("sessions"):
        importlib.import_module(f"{__name__}.sessions").apply()
    with compat.optional_speed_patch("Session.run"):
        from estimators.compat.speed import repeated_runs

        repeated_runs.apply(lambda: chosen.enabled)
