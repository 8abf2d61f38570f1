"""Makes a small detection data set: bundled Fashion-MNIST items, placed on larger images.

tf1-estimators make_scenes --output_dir=scenes
tf1-estimators make_records --input_dir=scenes --output_dir=records
"""

from collections.abc import Sequence

import estimators
from bin.common import flags
from params.make_scenes import MakeScenesParams


def main(argv: Sequence[str] | None = None) -> None:
    given = flags.parse(MakeScenesParams, argv, __doc__, required=("output_dir",))

    from input_pipelines.detection.scenes import make_scenes

    make_scenes(MakeScenesParams(**given))


if __name__ == "__main__":
    estimators.run_command(main)
