"""Turns labelled images into the shuffled TFRecord shards that the training commands read.

    tf1-estimators make_records --input_dir=photos --output_dir=records

For classification, the input is a folder for each class, with or without train/ and validation/
above them; MNIST-style IDX files; or SVHN's .mat files. For detection, it is images with annotations
in COCO JSON, Pascal VOC XML, CSV or YOLO's text format.
"""

from collections.abc import Sequence

import estimators
from bin.common import flags
from params.make_records import MakeRecordsParams


def main(argv: Sequence[str] | None = None) -> None:
    given = flags.parse(MakeRecordsParams, argv, __doc__, required=("input_dir", "output_dir"))
    settings = MakeRecordsParams(**given)

    from input_pipelines.make_records import make_records

    make_records(settings)


if __name__ == "__main__":
    estimators.run_command(main)
