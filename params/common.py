"""Groups of settings that more than one program has."""

import dataclasses

from params.fields import setting

TRAIN_AND_EVAL, TRAIN, EVAL, PREDICT, EXPORT = "train_and_eval", "train", "eval", "predict", "export"
TRAINING = (TRAIN_AND_EVAL, TRAIN)
EVALUATING = (TRAIN_AND_EVAL, EVAL)
READING_DATA = (*TRAINING, EVAL)
ALL_MODES = (*READING_DATA, PREDICT, EXPORT)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TuningParams:
    tune: bool = setting(
        True, "Use the faster kernels, input and loops. Checkpoints are the same either way."
    )
    xla: bool = setting(False, "Let XLA compile the model, off a TPU. On a CPU that is usually slower.")


@dataclasses.dataclass(frozen=True)
class ReplicaParams(TuningParams):
    num_replicas: int | None = setting(
        None,
        "The number of replicas that split each training batch, off a TPU. By default, one for each GPU.",
        minimum=1,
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
    check_tpu: bool = setting(
        False, "Train nothing. Check, without a TPU, that training would work on one.", modes=TRAINING
    )


@dataclasses.dataclass(frozen=True)
class ContinuousEvalParams:
    # A trainer and its evaluator often share one file of flags, so the first two only get a warning.
    min_eval_interval: int = setting(
        180, "Seconds between evaluations in eval mode.", minimum=0, modes=(EVAL,), only_warns=True
    )
    eval_timeout: int | None = setting(
        None,
        "In eval mode, stop after this many seconds without a new checkpoint.",
        minimum=0,
        modes=(EVAL,),
        only_warns=True,
    )
    run_once: bool = setting(False, "In eval mode, evaluate the newest checkpoint and stop.", modes=(EVAL,))


@dataclasses.dataclass(frozen=True, kw_only=True)
class CheckpointParams:
    # A resume without these flags must not start to delete what the run has kept.
    keep_checkpoint_max: int = setting(
        5, "The number of recent checkpoints to keep; 0 for all.", minimum=0, resume="in_training"
    )
    keep_best_checkpoint: str | None = setting(
        None,
        "The name of a metric in eval_results.jsonl. The checkpoint that is best by it is copied to "
        "<model_dir>/best. Lower is better for a loss or an error, and higher for anything else.",
        modes=EVALUATING,
        only_warns=True,
        resume="in_training",
    )
    eval_all_checkpoints: bool = setting(
        False,
        "In eval mode, evaluate every kept checkpoint, from the oldest on, and not only the newest. "
        "With --run_once, stop after those that are there.",
        modes=(EVAL,),
    )


@dataclasses.dataclass(frozen=True)
class ProgramParams(CheckpointParams, ContinuousEvalParams, ReplicaParams):
    """The flags that `bin.common.program.Program` acts on. Add `DeviceParams` for a TPU.

    A program whose flags were fixed by its original takes single ones with `params.fields.like`.
    """

    mode: str = setting(TRAIN_AND_EVAL, "What the command does.", choices=READING_DATA)
    model_dir: str | None = setting(
        None,
        "The directory for checkpoints, summaries and evaluation results.",
        is_path=True,
        needed_in=ALL_MODES,
        unless=lambda settings: settings.checkpoint_path and settings.mode != EVAL,
    )
    checkpoint_path: str | None = setting(
        None,
        "Evaluate, predict with or export this checkpoint, not model_dir's newest.",
        is_path=True,
        modes=(EVAL, PREDICT, EXPORT),
    )
    random_seed: int | None = setting(
        None, "The seed for initial weights, shuffling and augmentation.", minimum=0
    )


@dataclasses.dataclass(frozen=True)
class OptionalParams:
    """Further flags that `Program` and `ImageClassifier` act on. Take those that apply with `like`."""

    train_steps: int = setting(1, "The global step at which training stops.", minimum=1, resume="in_eval")
    train_steps_per_eval: int = setting(2000, "Steps between evaluations in train_and_eval mode.", minimum=1)
    warm_start_from: str | None = setting(
        None,
        "A checkpoint to take the initial weights from: a prefix, a file or a directory.",
        is_path=True,
        modes=READING_DATA,  # An evaluator often shares its trainer's flags.
    )
    export_dir: str | None = setting(
        None, "Write a SavedModel into this directory at the end.", is_path=True, needed_in=(EXPORT,)
    )
    images: tuple[str, ...] = setting(
        (),
        "The images to classify in predict mode: files, folders or patterns, with commas between.",
        modes=(PREDICT,),
        needed_in=(PREDICT,),
    )
    top_k: int = setting(5, "The number of classes to show for each image in predict mode.", minimum=1)
    num_shards: int = setting(
        8, "The number of TPU cores. By default, a TPU that is reached gives its own.", minimum=1
    )
    iterations_per_loop: int = setting(100, "Steps that a TPU runs before it returns to the host.", minimum=1)


@dataclasses.dataclass(frozen=True)
class ReaderParams:
    """How TFRecord shards are read."""

    skip_bad_records: bool = setting(False, "Skip unreadable records, and report how many there were.")
    prefetch_enabled: bool = setting(True, "Read several training files at once.")
    prefetch_dataset_buffer_size: int = setting(8 << 20, "Bytes of read buffer for each file.", minimum=0)
    num_files_infeed: int = setting(8, "The number of training files to read at once.", minimum=1)
    num_parallel_calls: int = setting(
        64, "The number of images to preprocess at once. Off a TPU, at most two for each core.", minimum=1
    )
    initial_shuffle_buffer_size: int = setting(
        1024, "The size of the buffer that shuffles file names; 0 for none.", minimum=0
    )
    followup_shuffle_buffer_size: int = setting(
        1000, "The size of the buffer that shuffles records; 0 for none.", minimum=0
    )
