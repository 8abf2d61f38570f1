"""Trains L2TL's network on one data set: to pre-train on the source, or to fine-tune on the target.

    tf1-estimators finetune_main --target_dataset=big --model_dir=pre --train_steps=2000
    tf1-estimators finetune_main --target_dataset=few --model_dir=run --warm_start_ckpt_path=pre

The data set is a folder from make_records. Running a command again resumes it.
The defaults below are the ResNet's.
"""

from collections.abc import Sequence

import estimators
from bin.programs.l2tl import parsing
from params.l2tl import FinetuneParams


def main(argv: Sequence[str] | None = None) -> None:
    command = parsing.parse(FinetuneParams, argv, __doc__)
    command.load_tensorflow()
    from bin.programs.l2tl.program import L2tl

    L2tl(command).run()


if __name__ == "__main__":
    estimators.run_command(main)
