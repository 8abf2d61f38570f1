"""Turns labelled images into the shuffled TFRecord shards that the training commands read.

    python -m bin.make_records --input_dir=photos --output_dir=records

The input is a folder for each class, with or without train/ and validation/ above them, or
MNIST-style IDX files.
"""

from collections.abc import Sequence

import estimators
from bin.support import flags
from params.make_records import MakeRecordsParams


def main(argv: Sequence[str] | None = None) -> None:
    given = flags.parse(MakeRecordsParams, argv, __doc__, required=("input_dir", "output_dir"))

    from input_pipelines.record_writer import make_records

    make_records(MakeRecordsParams(**given))


if __name__ == "__main__":
    estimators.run_command(main)
