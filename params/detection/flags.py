"""The flags of `bin.model_tpu_main` and `bin.model_main`."""

import dataclasses

from estimators.errors import UsageError
from params.common import (
    EVAL,
    TRAIN,
    TRAIN_AND_EVAL,
    CheckpointParams,
    ContinuousEvalParams,
    DeviceParams,
    OptionalParams,
    ProgramParams,
    ReaderParams,
    ReplicaParams,
)
from params.fields import converted, like, setting


@dataclasses.dataclass(frozen=True)
class RunParams(CheckpointParams, ContinuousEvalParams, ReplicaParams):
    pipeline_config_path: str = setting(
        "", "The pipeline.config file, which describes the model, its data and its training.", is_path=True
    )
    config_override: str = setting("", "Text in the config's format, which is merged over it.")
    model_dir: str = setting(
        "",
        "The directory for checkpoints, summaries and evaluation results. "
        "By default, train_<the config's name>.",
        is_path=True,
    )
    num_train_steps: int | None = setting(
        None, "The global step at which training stops. By default, the config's num_steps.", minimum=1
    )
    train_batch_size: int | None = setting(
        None,
        "Images in a training step, over all shards. By default, the config's batch_size.",
        minimum=1,
        resume="in_training",
    )
    train_steps_per_eval: int = setting(2000, "Steps between evaluations during training.", minimum=1)
    eval_training_data: bool = setting(False, "Evaluate on the training data.")
    sample_1_of_n_eval_examples: int = setting(1, "Evaluate on every n-th validation record.", minimum=1)
    sample_1_of_n_eval_on_train_examples: int = setting(
        5, "With --eval_training_data, evaluate on every n-th training record.", minimum=1
    )
    max_eval_retries: int = setting(
        0, "How often to retry an evaluation after an InvalidArgumentError; negative for no limit."
    )
    save_checkpoints_secs: int = setting(
        600, "Seconds between checkpoints; with 0, save only to evaluate and to stop.", minimum=0
    )
    skip_bad_records: bool = like(ReaderParams, "skip_bad_records")
    random_seed: int | None = like(ProgramParams, "random_seed")
    num_eval_steps: int | None = setting(
        None, "Evaluate on only this many batches. By default, on all the records.", minimum=1
    )
    hparams_overrides: str = setting(
        "", "With load_pretrained=false, the config's fine_tune_checkpoint is not read."
    )

    def __post_init__(self) -> None:
        _ = self.load_pretrained  # Refuses a mistake in the text.

    @property
    def load_pretrained(self) -> bool:
        """The one hyperparameter that `hparams_overrides` can set."""
        value = True
        for pair in filter(str.strip, self.hparams_overrides.split(",")):
            name, _, text = pair.partition("=")
            if name.strip() != "load_pretrained":
                raise UsageError(
                    f"hparams_overrides has {pair!r}, but its only name is load_pretrained. "
                    "Change the config with --config_override."
                )
            value = converted(bool, text, "load_pretrained")
        return value


@dataclasses.dataclass(frozen=True)
class ModelTpuMainParams(DeviceParams, RunParams):
    mode: str = like(ProgramParams, "mode", default=TRAIN, choices=(TRAIN, EVAL, TRAIN_AND_EVAL))
    num_shards: int = like(OptionalParams, "num_shards")
    iterations_per_loop: int = like(OptionalParams, "iterations_per_loop")


@dataclasses.dataclass(frozen=True)
class ModelMainParams(RunParams):
    checkpoint_dir: str = setting(
        "",
        "Only evaluate, following the checkpoints in this directory. The results go to model_dir.",
        is_path=True,
    )

    @property
    def mode(self) -> str:
        return EVAL if self.checkpoint_dir else TRAIN_AND_EVAL
