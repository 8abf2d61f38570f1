"""Trains, evaluates and exports an object detector from a pipeline.config, on this machine.

    python -m bin.model_main --pipeline_config_path=ssd.config --model_dir=run
    python -m bin.model_main --pipeline_config_path=ssd.config --model_dir=scores --checkpoint_dir=run

Running a command again resumes it. With --checkpoint_dir, it only evaluates.
"""

from collections.abc import Sequence

import estimators
from bin.common import device_flags, flags
from bin.programs.detection import planning
from params.detection.flags import ModelMainParams

_EVAL_NAME_IN_TRAINING = "0"  # The original numbers its eval specs.


def main(argv: Sequence[str] | None = None) -> None:
    settings = ModelMainParams(
        **flags.parse(ModelMainParams, argv, __doc__, required=("pipeline_config_path",))
    )
    plan = planning.make(settings, trains=not settings.checkpoint_dir, evaluates=True)

    device_flags.load_tensorflow(settings)
    from bin.programs.detection.program import Job

    job = Job(plan, estimators.Device())
    if settings.checkpoint_dir:
        job.evaluate(settings.checkpoint_dir, named=not settings.run_once)
    else:
        has_trained = job.train(_EVAL_NAME_IN_TRAINING)
        job.export(even_if_done=has_trained)


if __name__ == "__main__":
    estimators.run_command(main)
