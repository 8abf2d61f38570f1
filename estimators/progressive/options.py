"""How a model is trained: what the original read from its global flags."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from estimators.errors import UsageError
from estimators.progressive.schedule import KIMG


@dataclasses.dataclass(frozen=True)
class TrainOptions:
    """The keywords of `Model.train` and `ModelPro.train`. None of them is part of the run's name.

    Attributes:
        batch: Images in a step. A model's own `batch` parameter, if it has one, is the default.
        total_kimg: The length of a run without a schedule.
        save_kimg: The period of the summaries.
        report_kimg: The period of `HookReport`'s lines.
        save_checkpoints_secs: With 0, save only when a phase ends or training stops.
        log_device_placement: Print the device of every op.
        num_replicas: Parts to cut each batch into, in a model that does so. By default, one for each GPU.
        random_seed: Seeds each graph, offset by the step that it starts from.
        keep_checkpoint_max: The number of recent checkpoints to keep in each stage; 0 for all.
        settings: Saved beside the checkpoints, with the model's parameters.
    """

    batch: int = 64
    total_kimg: int = 16384
    save_kimg: int = 64
    report_kimg: int = 64
    save_checkpoints_secs: float = 600
    log_device_placement: bool = False
    random_seed: int | None = None
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    num_replicas: int | None = None
    keep_checkpoint_max: int = 5

    def __post_init__(self) -> None:
        from_zero = ("total_kimg", "save_kimg", "report_kimg", "save_checkpoints_secs", "keep_checkpoint_max")
        minimums = {"batch": 1, **dict.fromkeys(from_zero, 0)}
        for name, minimum in minimums.items():
            if getattr(self, name) < minimum:
                raise UsageError(f"{name} is {getattr(self, name)}; it must be at least {minimum}.")

    @property
    def summary_steps(self) -> int:
        return max(self.save_kimg * KIMG // self.batch, 1)

    def seed_at(self, step: int) -> int | None:
        return None if self.random_seed is None else self.random_seed + step
