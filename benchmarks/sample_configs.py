"""Has each sample config of the Object Detection API take a training step and evaluate.

Usage: python -m benchmarks.sample_configs '../shared/detection_configs/*.config'

It overrides only paths, and the sizes of the images, the batch and the proposals. The weights are random.
"""

import argparse
import glob
import json
import math
import os
import pathlib
import subprocess
import sys
import tempfile
import time

from bin import make_records, make_scenes
from params.detection import pipeline
from params.detection.edits import Configs

_ROOT = pathlib.Path(__file__).resolve().parents[1]
_SIDE = 96
_FEW_PROPOSALS = """first_stage_max_proposals: 2 second_stage_batch_size: 2
    second_stage_post_processing { batch_non_max_suppression { max_total_detections: 2 } }"""


def override_for(configs: Configs, train_path: str, eval_path: str, label_map_path: str) -> str:
    """Returns the `config_override`. An SSD keeps its image size, on which its layers depend."""
    batch_size = min(configs["train_config"].batch_size, 2)
    override = f'train_config {{ fine_tune_checkpoint: "" batch_size: {batch_size} }}'
    for block, path in (("train_input_reader", train_path), ("eval_input_reader", eval_path)):
        records = f'tf_record_input_reader {{ input_path: "{path}" }}'
        override += f'{block} {{ label_map_path: "{label_map_path}" {records} }}'
    if configs["model"].HasField("faster_rcnn"):
        resizer = (
            f"fixed_shape_resizer {{ height: {_SIDE} width: {_SIDE} }}"
            if configs["model"].faster_rcnn.image_resizer.HasField("fixed_shape_resizer")
            else f"keep_aspect_ratio_resizer {{ min_dimension: {_SIDE} }}"
        )
        override += f"model {{ faster_rcnn {{ image_resizer {{ {resizer} }} {_FEW_PROPOSALS} }} }}"
    return override


def _problem_of(path: str, records: str) -> str | None:
    with tempfile.TemporaryDirectory() as model_dir:
        override = override_for(
            pipeline.get_configs_from_pipeline_file(path),
            *(f"{records}/{name}" for name in ("train-*", "validation-*", "label_map.pbtxt")),
        )
        command = [sys.executable, "-m", "bin.model_tpu_main", "--mode=train_and_eval", "--num_train_steps=1"]
        command += [f"--pipeline_config_path={path}", f"--config_override={override}"]
        command += [f"--model_dir={model_dir}", "--random_seed=0"]
        run = subprocess.run(command, cwd=_ROOT, capture_output=True, text=True, check=False)
        if run.returncode:
            return f"exit {run.returncode}: {run.stderr.strip()[-1000:]}"
        scores = json.loads(pathlib.Path(model_dir, "eval_results.jsonl").read_text())
    has_run = scores["global_step"] == 1 and math.isfinite(scores["loss"])
    return None if has_run and any("mAP" in key for key in scores) else f"its evaluation gave {scores}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="+", help="files or patterns")
    paths = [
        os.path.abspath(p) for pattern in parser.parse_args().configs for p in sorted(glob.glob(pattern))
    ]
    if not paths:
        parser.error("no file matches.")
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        sizes = ["--train_scenes=8", "--validation_scenes=2", "--classes=Bag"]
        make_scenes.main([f"--output_dir={folder}/scenes", "--include_masks", *sizes])
        make_records.main(
            [f"--input_dir={folder}/scenes", f"--output_dir={folder}/records", "--include_masks"]
        )
        for path in paths:
            start = time.perf_counter()
            problem = _problem_of(path, f"{folder}/records")
            failures += problem is not None
            print(
                f"{pathlib.Path(path).stem} ({time.perf_counter() - start:.0f} s): {problem or 'ok'}",
                flush=True,
            )
    print(f"{len(paths) - failures} of {len(paths)} took a training step and evaluated.")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
