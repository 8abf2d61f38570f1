"""Trains and evaluates an object detector from a pipeline.config, on a TPU or on this machine.

    tf1-estimators model_tpu_main --pipeline_config_path=ssd.config --model_dir=run
    tf1-estimators model_tpu_main --pipeline_config_path=ssd.config --model_dir=run --mode=eval

Running a command again resumes it. The second command follows the first, and evaluates its checkpoints.
"""

from collections.abc import Sequence

import estimators
from bin.common import command_line
from bin.programs.detection import planning
from params.common import EVALUATING, TRAINING
from params.detection import pipeline
from params.detection.flags import ModelTpuMainParams


def main(argv: Sequence[str] | None = None) -> None:
    # Evaluation never runs on a TPU, so an evaluator does not even look one up.
    command = command_line.parse(
        ModelTpuMainParams, argv, __doc__, required=("pipeline_config_path",), tpu_modes=TRAINING
    )
    flags = command.flags
    plan = planning.make(flags, trains=flags.mode in TRAINING, evaluates=flags.mode in EVALUATING)
    if command.device.use_tpu:
        # Without these two flags, the TPU and the checkpoint have yet to give the numbers.
        is_known = {"num_shards", "train_batch_size"} <= command.given.keys()
        with pipeline.errors_in(flags.pipeline_config_path):
            pipeline.check_fits_tpu(plan.pipeline, flags.num_shards if is_known else 1)

    command.load_tensorflow()
    from bin.programs.detection.program import Detection

    Detection(command, plan).run()


if __name__ == "__main__":
    estimators.run_command(main)
