"""Trains, evaluates, exports and serves Inception v4, on a TPU or on this machine.

    tf1-estimators inception_main --data_dir=records --model_dir=run
    tf1-estimators inception_main --model_dir=run --mode=predict --images=photo.jpg

Running a command again resumes it. Sizes and classes come from the data and from model_dir.
"""

from collections.abc import Sequence

import estimators
from bin.common import command_line
from params.inception import InceptionParams


def main(argv: Sequence[str] | None = None) -> None:
    command = command_line.parse(InceptionParams, argv, __doc__)
    command.load_tensorflow()
    from bin.programs.inception.program import Inception

    Inception(command).run()


if __name__ == "__main__":
    estimators.run_command(main)
