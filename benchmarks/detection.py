"""The time of the walk-through in docs/detection.md, with its evaluator running beside the trainer."""

import concurrent.futures
import json
import os
import pathlib
import tempfile
import time

from benchmarks.measuring import run_python

_ROOT = pathlib.Path(__file__).resolve().parents[1]
_RUN = (
    "bin.model_tpu_main",
    f"--pipeline_config_path={_ROOT / 'examples' / 'fashion_ssd.config'}",
    "--model_dir=run",
)


def _step(module: str, *arguments: str) -> None:
    print(f"{module}: {run_python('-m', module, *arguments)}", flush=True)


def main() -> None:
    os.environ["PYTHONPATH"] = str(_ROOT)
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        _step("bin.make_scenes", "--output_dir=scenes")
        _step("bin.make_records", "--input_dir=scenes", "--output_dir=records")
        with concurrent.futures.ThreadPoolExecutor() as pool:
            evaluator = pool.submit(
                _step, *_RUN, "--mode=eval", "--min_eval_interval=60", "--eval_timeout=600"
            )
            _step(*_RUN, "--random_seed=0", "--save_checkpoints_secs=60")
            evaluator.result()
        _step("bin.export_inference_graph", "--trained_checkpoint_prefix=run", "--output_directory=exported")
        _step(
            "bin.draw_detections", "--export_dir=exported", "--images=scenes/validation", "--output_dir=drawn"
        )
        scores = json.loads(pathlib.Path("run/eval_results.jsonl").read_text().splitlines()[-1])
        os.chdir(_ROOT)
    print(f"All steps: {time.perf_counter() - start:.0f} s")
    print(f"mAP@0.5: {scores['DetectionBoxes_Precision/mAP@.50IOU']:.3f}")


if __name__ == "__main__":
    main()
