"""Trains and evaluates an object detector from a pipeline.config, on a TPU or on this machine.

    python -m bin.model_tpu_main --pipeline_config_path=ssd.config --model_dir=run
    python -m bin.model_tpu_main --pipeline_config_path=ssd.config --model_dir=run --mode=eval

Running a command again resumes it. The second command follows the first, and evaluates its checkpoints.
"""

from collections.abc import Sequence

import estimators
from bin.common import device_flags, flags
from bin.programs.detection import planning
from params.detection import pipeline
from params.detection.flags import ModelTpuMainParams


def main(argv: Sequence[str] | None = None) -> None:
    given = flags.parse(ModelTpuMainParams, argv, __doc__, required=("pipeline_config_path",))
    settings = ModelTpuMainParams(**given)
    trains = settings.mode != "eval"
    # Evaluation never runs on a TPU, so an evaluator does not even look one up.
    device = device_flags.choose(settings, trains=trains, may_use_tpu=trains)
    plan = planning.make(settings, trains=trains, evaluates=settings.mode != "train")
    if device.use_tpu:
        with pipeline.errors_in(settings.pipeline_config_path):
            pipeline.check_fits_tpu(plan.pipeline, settings.num_shards)

    device_flags.load_tensorflow(settings)
    import tensorflow.compat.v1 as tf

    from bin.programs.detection.program import Job

    job = Job(plan, device, tf.estimator.tpu.TPUConfig(settings.iterations_per_loop, settings.num_shards))
    if trains:
        job.train()
    else:
        job.evaluate(plan.model_dir)


if __name__ == "__main__":
    estimators.run_command(main)
