"""Trains L2TL's network on one data set: to pre-train on the source, or to fine-tune on the target.

    python -m bin.finetune_main --target_dataset=big --model_dir=pre --train_steps=2000
    python -m bin.finetune_main --target_dataset=few --model_dir=run --warm_start_ckpt_path=pre

The data set is a folder from bin.make_records. Running a command again resumes it.
The defaults below are the ResNet's.
"""

from collections.abc import Sequence

import estimators
from bin.programs.l2tl import parsing
from params.l2tl import FinetuneParams


def main(argv: Sequence[str] | None = None) -> None:
    parsing.run(FinetuneParams, argv, __doc__)


if __name__ == "__main__":
    estimators.run_command(main)
