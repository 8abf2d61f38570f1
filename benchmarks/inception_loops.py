"""Inception v4 in our loops with tuning on, or in a plain Estimator's with it off.

Usage, through `measuring.figures_of`: inception_loops (ours | stock) RECORDS
"""

import dataclasses
import glob
import os
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import estimators
from benchmarks import workloads
from benchmarks.measuring import launched_at, report
from params.inception import InceptionParams

_STEPS_PER_CYCLE = 3
_EVAL_BATCHES, _EVAL_BATCH_SIZE = 3, 2  # Small, since only the time around them counts.


@dataclasses.dataclass(frozen=True)
class _Job:
    estimator: Any
    train_input: Any
    eval_input: Any

    def our_cycles(self) -> None:
        """The second cycle is measured. A third keeps the end of the run out of it."""
        training = estimators.Training(self.train_input, 2 * _STEPS_PER_CYCLE + 1)
        evaluations = [estimators.Evaluation(self.eval_input)]
        estimators.train_and_evaluate(self.estimator, training, evaluations, _STEPS_PER_CYCLE)

    def stock_cycles(self) -> None:
        for _ in range(2):
            self.estimator.train(self.train_input, steps=_STEPS_PER_CYCLE)
            self.estimator.evaluate(self.eval_input)

    def our_following(self, watched: str) -> Iterator[Any]:
        from estimators.loops.continuous_evaluation import continuous_results

        evaluations = [estimators.Evaluation(self.eval_input, name="following")]
        return continuous_results(self.estimator, evaluations, None, None, 0, watched)

    def stock_following(self, watched: str) -> Iterator[Any]:
        import tensorflow.compat.v1 as tf

        for path in tf.train.checkpoints_iterator(watched):
            yield self.estimator.evaluate(self.eval_input, checkpoint_path=path, name="following")


def _job(tune: bool, records: str, model_dir: str) -> _Job:
    from bin.common.command_line import CommandLine
    from bin.programs.inception.program import Inception
    from input_pipelines.imagenet import InputPipeline

    settings = InceptionParams(
        tune=tune,
        model_dir=model_dir,
        train_batch_size=workloads.BATCH_SIZE,
        eval_batch_size=_EVAL_BATCH_SIZE,
        eval_total_size=_EVAL_BATCHES * _EVAL_BATCH_SIZE,
    )
    estimator = Inception(CommandLine(settings, {}, estimators.Device())).estimator
    return _Job(estimator, InputPipeline(True, records).input_fn, InputPipeline(False, records).input_fn)


def _publish(model_dir: str, step: int, watched: str) -> None:
    """Makes a checkpoint appear, as if a trainer had just written it."""
    import tensorflow.compat.v1 as tf

    name = f"model.ckpt-{step}"
    for path in glob.glob(os.path.join(glob.escape(model_dir), f"{name}.*")):
        os.link(path, os.path.join(watched, os.path.basename(path)))
    tf.train.update_checkpoint_state(watched, os.path.join(watched, name))


def main() -> None:
    side, records = sys.argv[1:]
    is_ours = {"ours": True, "stock": False}[side]
    estimators.tuning.tune_own_program(is_ours)
    estimators.install()
    from benchmarks.step_log import StepLog

    log = StepLog()
    with tempfile.TemporaryDirectory() as model_dir, tempfile.TemporaryDirectory() as watched:
        job = _job(is_ours, records, model_dir)
        (job.our_cycles if is_ours else job.stock_cycles)()
        steps, last_batches = log.of(True), log.of(False)[_EVAL_BATCHES - 1 :: _EVAL_BATCHES]
        results = (job.our_following if is_ours else job.stock_following)(watched)
        for step in (_STEPS_PER_CYCLE, 2 * _STEPS_PER_CYCLE):
            _publish(model_dir, step, watched)
            next(results)
    report(
        first_step_secs=steps[0].end - launched_at(),
        images_per_second=workloads.BATCH_SIZE / log.warm_seconds(True),
        cycle_lost_secs=log.seconds_lost(*last_batches[:2]),
        checkpoint_lost_secs=log.seconds_lost(log.steps[-1 - _EVAL_BATCHES], log.steps[-1]),
        training_peak_gb=steps[_STEPS_PER_CYCLE - 1].peak_gb,
        cycles_peak_gb=last_batches[-1].peak_gb,
    )


if __name__ == "__main__":
    estimators.run_command(main)
