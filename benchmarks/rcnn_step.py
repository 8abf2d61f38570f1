"""A detector's training step and peak memory, from records to the update, here or in the original.

Usage:
    python -m benchmarks.rcnn_step ours faster_rcnn_resnet50_coco.config records
    tf1/bin/python benchmarks/rcnn_step.py original faster_rcnn_resnet50_coco.config records

`records` is the output of make_records. Both sides run the lines below, through their own `model_lib`. The
second needs TensorFlow 1.15 and the `object_detection` package, so this file keeps to Python 3.7.
"""

import argparse
import json
import resource
import statistics
import sys
import tempfile
import time
from typing import Any

_WARM_UP_STEPS = 2
_BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024


def _model_lib(side: str) -> Any:
    if side == "original":
        from object_detection import model_lib as original

        return original
    from estimators import tuning

    tuning.tune_own_program()  # As the commands do.
    from model_fns.object_detection import model_lib

    return model_lib


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("side", choices=["ours", "original"])
    parser.add_argument("config")
    parser.add_argument("records")
    parser.add_argument("--steps", type=int, default=3, help="that are timed")
    options = parser.parse_args()
    model_lib = _model_lib(options.side)
    import tensorflow.compat.v1 as tf

    seconds, cpu_seconds = [], []

    class Timer(tf.train.SessionRunHook):
        def before_run(self, run_context: Any) -> None:
            self._start, self._cpu_start = time.perf_counter(), time.process_time()

        def after_run(self, run_context: Any, run_values: Any) -> None:
            seconds.append(time.perf_counter() - self._start)
            cpu_seconds.append(time.process_time() - self._cpu_start)

    with tempfile.TemporaryDirectory() as model_dir:
        parts = model_lib.create_estimator_and_inputs(
            tf.estimator.RunConfig(model_dir, tf_random_seed=0, save_checkpoints_secs=None),
            pipeline_config_path=options.config,
            config_override='train_config { fine_tune_checkpoint: "" }',
            train_input_path=f"{options.records}/train-*",
            label_map_path=f"{options.records}/label_map.pbtxt",
        )
        parts["estimator"].train(
            parts["train_input_fn"], hooks=[Timer()], steps=_WARM_UP_STEPS + options.steps
        )
    figures = {
        "step_secs": statistics.median(seconds[_WARM_UP_STEPS:]),
        "step_cpu_secs": statistics.median(cpu_seconds[_WARM_UP_STEPS:]),
        "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _BYTES_PER_UNIT / 1e9,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
