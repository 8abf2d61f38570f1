"""Choosing between a TPU and this machine. TensorFlow is imported only once the choice is sound."""

import contextlib
import dataclasses
import importlib.util
import os
from typing import Any

import psutil

from estimators.compat import install
from estimators.console import log
from estimators.distributed import cluster
from estimators.errors import UsageError


@dataclasses.dataclass(frozen=True)
class Device:
    """Where to run: the named TPU, or without a name this machine's GPUs or CPU."""

    tpu_name: str | None = None
    tpu_zone: str | None = None
    gcp_project: str | None = None
    is_described: bool = False  # A TPU to build for, named or not, which is never contacted.

    @property
    def use_tpu(self) -> bool:
        return self.is_described or self.tpu_name is not None

    def describe(self) -> str:
        if self.use_tpu:
            return f"TPU {self.tpu_name}"
        gpus = _gpus()
        if not gpus:
            return f"this machine's CPU ({os.cpu_count()} cores)"
        return "this machine's GPU" if len(gpus) == 1 else f"this machine's {len(gpus)} GPUs"

    def memory_bytes(self) -> int | None:
        """Returns the memory that a model may use on the CPU; None on an accelerator."""
        if self.use_tpu or _gpus():
            return None
        limits = [psutil.virtual_memory().total]
        for path in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
            with contextlib.suppress(OSError, ValueError), open(path) as file:  # A container's limit.
                limits.append(int(file.read()))
        return min(limits)

    def run_config(self, *, tpu_config: Any = None, **settings: Any) -> Any:
        """Returns a `tf.estimator.tpu.RunConfig` for this device, and logs which device that is.

        For a named Cloud TPU, this is the one call that uses the network.
        """
        tf = _tensorflow()
        if not self.is_described:
            log.info("Running on %s.", self.describe())
        if self.is_described or self.tpu_name is None:
            return tf.estimator.tpu.RunConfig(tpu_config=tpu_config, **settings)
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver
        try:
            if self.tpu_name == "local":
                cluster = resolver("local")
            else:
                cluster = resolver(self.tpu_name, zone=self.tpu_zone, project=self.gcp_project)
            return tf.estimator.tpu.RunConfig(tpu_config=tpu_config, cluster=cluster, **settings)
        except (OSError, RuntimeError, ValueError) as error:
            raise UsageError(
                f"Could not reach the TPU {self.tpu_name}: {error}. "
                "Check --tpu_name, --tpu_zone and --gcp_project."
            ) from error


def choose_device(
    use_tpu: bool | None = None,
    tpu_name: str | None = None,
    tpu_zone: str | None = None,
    gcp_project: str | None = None,
    *,
    only_describe: bool = False,
) -> Device:
    """Returns the TPU that `tpu_name` or `$TPU_NAME` gives, unless `use_tpu` is False; else this machine.

    With `only_describe` it is a TPU for `check_tpu`, which needs no name.
    """
    name = tpu_name or os.environ.get("TPU_NAME") or None
    cluster.member()  # Refuses a bad TF_CONFIG before TensorFlow loads.
    cluster.standardize_tf_config()
    if only_describe:
        return Device(name, is_described=True)
    if use_tpu and not name:
        raise UsageError(
            "--use_tpu is set, but no TPU is named. Pass --tpu_name (`local` on a TPU VM) or set TPU_NAME, "
            "or leave --use_tpu out to run on this machine."
        )
    if use_tpu is False or not name:
        return Device()
    needs_look_up = name != "local" and not name.startswith("grpc://")
    if needs_look_up and importlib.util.find_spec("cloud_tpu_client") is None:
        raise UsageError(
            f"Looking up the Cloud TPU {name} needs cloud-tpu-client. Install the extra [tpu] "
            '(pip install ".[tpu]" in the checkout), or give the TPU as grpc://<address>:8470.'
        )
    return Device(name, tpu_zone, gcp_project)


def for_replicas(num_replicas: int | None) -> list[str]:
    """Returns a device for each replica: by default every GPU, or the CPU."""
    gpus = len(_gpus())
    count = max(gpus, 1) if num_replicas is None else num_replicas
    if count < 1 or 0 < gpus < count:
        raise UsageError(
            f"num_replicas is {count}, and this machine has {gpus} GPU(s). Give from 1 to that many."
        )
    return [f"/device:{'GPU' if gpus else 'CPU'}:{index}" for index in range(count)]


def _tensorflow() -> Any:
    install()
    return importlib.import_module("tensorflow.compat.v1")


def _gpus() -> list[Any]:
    return _tensorflow().config.get_visible_devices("GPU")
