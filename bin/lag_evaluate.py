"""Scores a LAG run on every test image, beside pixel repetition and bicubic enlargement.

    tf1-estimators lag_evaluate --ckpt=<run directory>

It prints the three RMSEs, in levels of 255, as a JSON line, and adds it to the run's eval_results.jsonl.
"""

import json
from collections.abc import Sequence

import estimators
from bin.common import device_flags, flags
from params.lag import LagScoringParams


def main(argv: Sequence[str] | None = None) -> None:
    settings = LagScoringParams(**flags.parse(LagScoringParams, argv, __doc__, required=("ckpt",)))

    device_flags.load_tensorflow(settings)
    from bin.programs.lag import scoring

    for line in scoring.evaluate(settings):
        print(json.dumps(line), flush=True)


if __name__ == "__main__":
    estimators.run_command(main)
