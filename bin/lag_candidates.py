"""Draws what a LAG run makes of some test images.

    tf1-estimators lag_candidates --ckpt=<run directory> --samples=0,3-7 --save_to=grid.png

Each row has the original, the low-resolution input, and --ncand outputs with more and more noise.
"""

from collections.abc import Sequence

import estimators
from bin.common import device_flags, flags
from params.lag import LagCandidatesParams


def main(argv: Sequence[str] | None = None) -> None:
    settings = LagCandidatesParams(**flags.parse(LagCandidatesParams, argv, __doc__, required=("ckpt",)))
    indices = settings.sample_indices()

    device_flags.load_tensorflow(settings)
    from bin.programs.lag import candidates

    candidates.draw_candidates(settings, indices)


if __name__ == "__main__":
    estimators.run_command(main)
