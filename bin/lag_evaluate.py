"""Scores a LAG run on every test image, beside pixel repetition and bicubic enlargement.

    tf1-estimators lag_evaluate --ckpt=<run directory>

It prints the three RMSEs, in levels of 255, as a JSON line, and adds it to the run's eval_results.jsonl.
"""

import json
from collections.abc import Sequence

import estimators
from bin.common import device_flags, flags
from params.lag import LagEvalParams


def main(argv: Sequence[str] | None = None) -> None:
    settings = LagEvalParams(**flags.parse(LagEvalParams, argv, __doc__, required=("ckpt",)))

    device_flags.load_tensorflow(settings)
    from bin.programs.lag import outputs

    print(json.dumps(outputs.evaluate(settings)))


if __name__ == "__main__":
    estimators.run_command(main)
