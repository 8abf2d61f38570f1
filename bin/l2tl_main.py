"""Learning to Transfer Learn: trains on a source and a target, and learns which source classes help.

    tf1-estimators l2tl_main --source_dataset=big --target_dataset=few --model_dir=run
    tf1-estimators l2tl_main --model_dir=run --mode=weights

The data sets are folders from make_records; the target needs its --l2l_valid_fraction.
Running a command again resumes it. The defaults below are the ResNet's.
"""

from collections.abc import Sequence

import estimators
from bin.programs.l2tl import parsing
from params.l2tl import JointParams


def main(argv: Sequence[str] | None = None) -> None:
    command = parsing.parse(JointParams, argv, __doc__)
    command.load_tensorflow()
    from bin.programs.l2tl.program import L2tl

    L2tl(command).run()


if __name__ == "__main__":
    estimators.run_command(main)
