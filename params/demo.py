"""The settings of `bin.demo`, and its training recipe."""

import dataclasses

from params.common import TuningParams
from params.fields import setting

# Flags of bin.inception_main, chosen to learn the most from a few minutes of two CPU cores.
RECIPE = {
    "width": 75,
    "height": 75,
    "train_batch_size": 32,
    "eval_batch_size": 100,
    "optimizer": "adam",
    "learning_rate": 0.003,
    "learning_rate_decay": 0.8,
    "learning_rate_decay_epochs": 0.2,
    "cold_epochs": 0,
    "warmup_epochs": 0,
    # With most ReLUs open, gradients do not explode on their way back through so many batch norms.
    "initial_batch_norm_beta": 1,
    "batch_norm_decay": 0.8,  # The statistics have to keep up with a run this short.
    # The rest only guards against overfitting, for which there is no time.
    "moving_average": False,
    "weight_decay": 0,
    "dropout_keep_prob": 1,
    "min_crop_area": 0.7,
    "cb_distortion_range": 0,
    "cr_distortion_range": 0,
    "random_seed": 1,
}


@dataclasses.dataclass(frozen=True)
class DemoParams(TuningParams):
    output_dir: str = setting("build/demo", "Where the records, model, export and picture go.", is_path=True)
    train_steps: int = setting(
        160, "The step at which training stops. Run again with a higher one to train further.", minimum=1
    )
