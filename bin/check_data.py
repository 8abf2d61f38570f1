"""Reads every detection record, and reports by file and record what would spoil training.

    python -m bin.check_data --records=records --label_map_path=records/label_map.pbtxt --num_classes=10

It exits with status 2 if it finds anything.
"""

from collections.abc import Sequence

import estimators
from bin.support import flags
from params import label_map
from params.detection_tools import CheckDataParams


def main(argv: Sequence[str] | None = None) -> None:
    settings = CheckDataParams(
        **flags.parse(CheckDataParams, argv, __doc__, required=("records",), rest="records")
    )
    labels = label_map.load(settings.label_map_path) if settings.label_map_path else None

    from input_pipelines.detection import checking

    checking.full_check(settings.records, labels, settings.num_classes, settings.max_shown)


if __name__ == "__main__":
    estimators.run_command(main)
