"""Trains a softmax regression on the pixels of shrunken images.

    python -m examples.softmax_regression --data_dir=records --model_dir=run

The data is a folder from `tf1-estimators make_records`. Running a command again resumes it.
"""

from collections.abc import Sequence

import estimators
from bin.common import command_line
from examples.softmax_regression.params import SoftmaxParams


def main(argv: Sequence[str] | None = None) -> None:
    command = command_line.parse(SoftmaxParams, argv, __doc__)
    command.load_tensorflow()
    from examples.softmax_regression.program import SoftmaxRegression

    SoftmaxRegression(command).run()


if __name__ == "__main__":
    estimators.run_command(main)
