"""The program's flags, which are also the keys of its `model_fn`'s params."""

import dataclasses

from params.common import READING_DATA, OptionalParams, ProgramParams, ReaderParams
from params.fields import like, setting


@dataclasses.dataclass(frozen=True)
class SoftmaxParams(ReaderParams, ProgramParams):
    data_dir: str = setting(
        "",
        "The directory of the train-* and validation-* shards.",
        is_path=True,
        needed_in=READING_DATA,
        affects_metrics=True,
    )
    warm_start_from: str | None = like(OptionalParams, "warm_start_from")
    train_steps: int = like(OptionalParams, "train_steps", default=1000)
    train_steps_per_eval: int = like(OptionalParams, "train_steps_per_eval", default=500)
    num_classes: int = setting(
        2, "The number of logits. By default, taken from the data.", minimum=2, resume="fixed"
    )
    image_size: int = setting(16, "Input image width and height in pixels.", minimum=1, resume="fixed")
    batch_size: int = setting(32, "Images in a step.", minimum=1, resume="in_training")
    learning_rate: float = setting(
        0.05, "The learning rate of gradient descent.", above=0, resume="in_training"
    )
