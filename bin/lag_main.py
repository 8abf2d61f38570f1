"""Trains LAG, a super-resolution model that grows from 2x to --scale.

    tf1-estimators lag_main --dataset=photos --image_size=64 --scale=4
    tf1-estimators lag_main --dataset=celeba128 --data_dir=records --scale=8

It prints the run directory, which lag_evaluate and lag_candidates take as --ckpt.
Running a command again resumes it.
"""

from collections.abc import Sequence

import estimators
from bin.common import device_flags, flags
from params.lag import LagMainParams


def main(argv: Sequence[str] | None = None) -> None:
    given = flags.parse(LagMainParams, argv, __doc__)
    settings = LagMainParams(**given)

    device_flags.load_tensorflow(settings)
    from bin.programs.lag import runs

    runs.train(settings, given)


if __name__ == "__main__":
    estimators.run_command(main)
