"""Groups of settings that more than one program has."""

import dataclasses

from params.fields import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class TuningParams:
    tune: bool = setting(
        True, "Use the faster kernels, input and loops. Checkpoints are the same either way."
    )
    xla: bool = setting(False, "Let XLA compile the model, off a TPU. On a CPU that is usually slower.")


@dataclasses.dataclass(frozen=True)
class ReplicaParams(TuningParams):
    num_replicas: int | None = setting(
        None, "Parts to cut each training batch into, off a TPU. By default, one for each GPU.", minimum=1
    )


@dataclasses.dataclass(frozen=True)
class DeviceParams(ReplicaParams):
    use_tpu: bool | None = setting(None, "Run on a TPU. By default, only if one is named.")
    tpu_name: str | None = setting(
        None,
        "A Cloud TPU's name, grpc://<address>:8470, or `local`. By default, $TPU_NAME.",
        aliases=("tpu",),
    )
    tpu_zone: str | None = setting(None, "The Cloud TPU's zone. By default, this VM's.")
    gcp_project: str | None = setting(None, "The Cloud TPU's project. By default, this VM's.")
    check_tpu: bool = setting(False, "Train nothing. Check, without a TPU, that training would work on one.")


@dataclasses.dataclass(frozen=True)
class ContinuousEvalParams:
    min_eval_interval: int = setting(180, "Seconds between evaluations in eval mode.", minimum=0)
    eval_timeout: int | None = setting(
        None, "In eval mode, stop after this many seconds without a new checkpoint.", minimum=0
    )
    run_once: bool = setting(False, "In eval mode, evaluate the newest checkpoint and stop.")


@dataclasses.dataclass(frozen=True)
class ReaderParams:
    """How TFRecord shards are read."""

    skip_bad_records: bool = setting(False, "Go on past unreadable records, and report how many there were.")
    prefetch_enabled: bool = setting(True, "Read several training files at once.")
    prefetch_dataset_buffer_size: int = setting(8 << 20, "Bytes of read buffer for each file.", minimum=0)
    num_files_infeed: int = setting(8, "Training files to read at once.", minimum=1)
    num_parallel_calls: int = setting(
        64, "Images to prepare at once. Off a TPU, at most two for each core.", minimum=1
    )
    initial_shuffle_buffer_size: int = setting(
        1024, "Buffer for shuffling file names; 0 for none.", minimum=0
    )
    followup_shuffle_buffer_size: int = setting(1000, "Buffer for shuffling records; 0 for none.", minimum=0)
