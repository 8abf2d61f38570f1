"""Choosing between a TPU and this machine. TensorFlow is imported only once the choice is sound."""

import contextlib
import dataclasses
import functools
import importlib.util
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from absl import flags

from estimators.compat import install
from estimators.console import log, show_tensorflow_warnings
from estimators.distributed import accelerators, cluster
from estimators.errors import UsageError
from estimators.tuning import host_memory


class TpuSize(NamedTuple):
    cores: int
    hosts: int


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
        return None if self.use_tpu or _gpus() else host_memory.usable_bytes()

    def run_config(self, *, tpu_config: Any = None, **settings: Any) -> Any:
        """Returns a `tf.estimator.tpu.RunConfig` for this device, and logs which device that is.

        For a named Cloud TPU, this looks up its address on the network.
        """
        tf = _tensorflow()
        if not self.is_described:
            log.info("Running on %s.", self.describe())
        if self.is_described or self.tpu_name is None:
            return tf.estimator.tpu.RunConfig(tpu_config=tpu_config, **settings)
        with self._reaching_the_tpu():
            return tf.estimator.tpu.RunConfig(tpu_config=tpu_config, cluster=self._resolver, **settings)

    @functools.cached_property
    def tpu_size(self) -> TpuSize:
        """What the named TPU says of itself. It waits for a TPU that is still starting."""
        tf = _tensorflow()
        from estimators.compat import internals

        with self._reaching_the_tpu():
            config = tf.estimator.tpu.RunConfig(cluster=self._resolver)
            if config.master:
                log.info("Connecting to the TPU at %s.", config.master)
            size = TpuSize(*internals.tpu_cores_and_hosts(config))
        if not size.cores:
            advice = accelerators.tpu_advice() if self.tpu_name == "local" else "Check --tpu_name."
            raise UsageError(f"TensorFlow found no TPU cores at {self.tpu_name}. {advice}")
        return size

    @functools.cached_property
    def _resolver(self) -> Any:
        # TensorFlow tells of an unreachable or preempted TPU only in warnings.
        show_tensorflow_warnings()
        resolver = _tensorflow().distribute.cluster_resolver.TPUClusterResolver
        if self.tpu_name == "local":
            return resolver("local")
        # cloud-tpu-client reads a global flag when TPUEstimator asks whether the TPU was preempted.
        flags.FLAGS.mark_as_parsed()
        return resolver(self.tpu_name, zone=self.tpu_zone, project=self.gcp_project)

    @contextlib.contextmanager
    def _reaching_the_tpu(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Those of oauth2client and httplib2 have no narrower base class.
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


def gpu_memory_bytes() -> list[int]:
    """Returns the memory that TensorFlow may use on each of this machine's GPUs."""
    if not _gpus():
        return []
    tf = _tensorflow()
    with tf.Session(graph=tf.Graph()) as session:
        return [each.memory_limit_bytes for each in session.list_devices() if each.device_type == "GPU"]


def _tensorflow() -> Any:
    install()
    return importlib.import_module("tensorflow.compat.v1")


def _gpus() -> list[Any]:
    return _tensorflow().config.get_visible_devices("GPU")
