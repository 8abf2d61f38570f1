"""The `train_config` block as typed values. See `typed` for how these classes are filled."""

import itertools
import re
from dataclasses import dataclass
from typing import Literal

from estimators.errors import UsageError
from params.detection.augmentations import Augmentation
from params.detection.typed import (
    Count,
    CountOrZero,
    Fraction,
    NonNegative,
    Positive,
    require,
)


@dataclass(frozen=True)
class ConstantRate:
    learning_rate: NonNegative


@dataclass(frozen=True)
class ExponentialDecay:
    initial_learning_rate: NonNegative
    decay_steps: Count
    decay_factor: Positive
    staircase: bool
    burnin_learning_rate: NonNegative
    burnin_steps: CountOrZero
    min_learning_rate: NonNegative


@dataclass(frozen=True)
class ManualStep:
    step: CountOrZero
    learning_rate: NonNegative


@dataclass(frozen=True)
class ManualSteps:
    initial_learning_rate: NonNegative
    schedule: tuple[ManualStep, ...]
    warmup: bool

    def __post_init__(self) -> None:
        for earlier, later in itertools.pairwise(self.schedule):
            require(earlier.step < later.step, f"step {later.step} follows {earlier.step}. Steps must rise.")


@dataclass(frozen=True)
class CosineDecay:
    learning_rate_base: NonNegative
    total_steps: Count
    warmup_learning_rate: NonNegative
    warmup_steps: CountOrZero
    hold_base_rate_steps: CountOrZero

    def __post_init__(self) -> None:
        require(
            self.warmup_steps <= self.total_steps,
            f"warmup_steps is {self.warmup_steps}, beyond total_steps ({self.total_steps}). Lower it.",
        )
        require(
            self.warmup_learning_rate <= self.learning_rate_base or not self.warmup_steps,
            "warmup_learning_rate is above learning_rate_base. Lower it.",
        )


Schedule = ConstantRate | ExponentialDecay | ManualSteps | CosineDecay


@dataclass(frozen=True)
class RmsProp:
    learning_rate: Schedule
    momentum_optimizer_value: Fraction
    decay: Fraction
    epsilon: NonNegative


@dataclass(frozen=True)
class Momentum:
    learning_rate: Schedule
    momentum_optimizer_value: Fraction


@dataclass(frozen=True)
class Adam:
    learning_rate: Schedule
    epsilon: Positive


@dataclass(frozen=True)
class Optimizer:
    optimizer: RmsProp | Momentum | Adam
    use_moving_average: bool
    moving_average_decay: Fraction


@dataclass(frozen=True)
class TrainConfig:
    batch_size: Count
    num_steps: CountOrZero
    optimizer: Optimizer
    gradient_clipping_by_norm: float
    data_augmentation_options: tuple[Augmentation, ...]
    update_trainable_variables: tuple[str, ...]
    freeze_variables: tuple[str, ...]
    fine_tune_checkpoint: str
    fine_tune_checkpoint_type: Literal["", "classification", "detection"]
    from_detection_checkpoint: bool
    load_all_detection_checkpoint_vars: bool
    add_regularization_loss: bool
    use_bfloat16: bool
    summarize_gradients: bool
    retain_original_images: bool
    merge_multiple_label_boxes: bool
    keep_checkpoint_every_n_hours: Positive | None
    # The original's Estimator path ignores these too. The last one changes shapes there, and no result.
    NO_EFFECT = (
        "sync_replicas",
        "startup_delay_steps",
        "replicas_to_aggregate",
        "batch_queue_capacity",
        "num_batch_queue_threads",
        "prefetch_queue_capacity",
        "bias_grad_multiplier",
        "max_number_of_boxes",
        "run_fine_tune_checkpoint_dummy_computation",
        "unpad_groundtruth_tensors",
    )

    def __post_init__(self) -> None:
        for pattern in (*self.update_trainable_variables, *self.freeze_variables):
            try:
                re.compile(pattern)
            except re.error as error:
                raise UsageError(f"{pattern!r} is not a regular expression ({error}). Fix it.") from None
