"""Times the training steps of `benchmarks.everyday_steps` under `tf1-run` and on TensorFlow 1.15.

Usage: python -m benchmarks.against_tf1 --tf1_python=PATH [--rounds=N] [--seconds=S] [-- OPTIONS OF tf1-run]

The two sides take turns, in fresh processes, and each model keeps its best round. Use a quiet machine.
"""

import argparse
import json
import pathlib
import statistics
import sys
import tempfile

from benchmarks.measuring import run_python

_PROGRAM = str(pathlib.Path(__file__).with_name("everyday_steps.py"))


def _step_seconds(python: str, *arguments: str) -> dict[str, float]:
    with tempfile.TemporaryFile("w+") as output:
        run_python(*arguments, quiet=True, python=python, output=output)
        output.seek(0)
        return json.loads(output.readlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tf1_python", required=True, help="a Python that has TensorFlow 1.15")
    parser.add_argument("--rounds", type=int, default=2, choices=range(1, 100), metavar="N")
    parser.add_argument("--seconds", type=float, default=1.5, help="for each model, in each round")
    parser.add_argument("runner_options", nargs="*")
    options = parser.parse_args()
    program = _PROGRAM, str(options.seconds)
    old, ours = [], []
    for _ in range(options.rounds):
        old.append(_step_seconds(options.tf1_python, *program))
        ours.append(_step_seconds(sys.executable, "-m", "bin.run_legacy", *options.runner_options, *program))
    print(f"{'Model':14}{'1.15, ms':>10}{'Ours, ms':>10}{'Speed':>8}")
    ratios = []
    for model in old[0]:
        before, now = (1000 * min(seconds[model] for seconds in side) for side in (old, ours))
        ratios.append(before / now)
        print(f"{model:14}{before:10.2f}{now:10.2f}{ratios[-1]:8.2f}")
    print(f"Geometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}.")


if __name__ == "__main__":
    main()
