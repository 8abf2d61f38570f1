"""Trains, evaluates and exports an object detector from a pipeline.config, on this machine.

    tf1-estimators model_main --pipeline_config_path=ssd.config --model_dir=run
    tf1-estimators model_main --pipeline_config_path=ssd.config --model_dir=scores --checkpoint_dir=run

Running a command again resumes it. With --checkpoint_dir, it only evaluates.
"""

from collections.abc import Sequence

import estimators
from bin.common import command_line
from bin.programs.detection import planning
from params.detection.flags import ModelMainParams


def main(argv: Sequence[str] | None = None) -> None:
    command = command_line.parse(ModelMainParams, argv, __doc__, required=("pipeline_config_path",))
    plan = planning.make(command.flags, trains=not command.flags.checkpoint_dir, evaluates=True)

    command.load_tensorflow()
    from bin.programs.detection.program import LocalDetection

    LocalDetection(command, plan).run()


if __name__ == "__main__":
    estimators.run_command(main)
