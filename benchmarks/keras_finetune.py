"""Trains MobileNet on five Fashion-MNIST classes, saves it, and fine-tunes that file on the other five.

    python -m benchmarks.keras_finetune IDX_DIR [--control]

IDX_DIR holds Fashion-MNIST's four IDX files. The score is on all 5,000 test images of the new classes.
--control also trains on the new classes from random weights, outside the timed part.
"""

import argparse
import json
import pathlib
import resource
import subprocess
import sys
import tempfile
import time

import numpy as np
import yaml
from PIL import Image

import estimators

TARGET = 0.85
OLD_CLASSES, NEW_CLASSES = range(5), range(5, 10)


def write_folders(idx_dir: str, root: pathlib.Path, classes: range, per_class: dict[str, int]) -> None:
    """Writes the first images of each class as `<split>/<class>/<row>.png`."""
    from input_pipelines.images import (
        idx_files,  # It loads TensorFlow, which run_command has to quieten first.
    )

    paths = idx_files.find(idx_dir)
    if len(paths) != 4:
        raise estimators.UsageError(f"{idx_dir} does not hold Fashion-MNIST's four IDX files.")
    for split, count in per_class.items():
        images, labels = (idx_files.read_array(paths[split, kind]) for kind in ("images", "labels"))
        for label in classes:
            folder = root / split / str(label)
            folder.mkdir(parents=True)
            for row in np.flatnonzero(labels == label)[:count]:
                Image.fromarray(images[row]).save(folder / f"{row}.png")


def train(data_dir: pathlib.Path, model_dir: pathlib.Path, epochs: int, *flags: str) -> float:
    """Runs the command as a user would, and returns the last epoch's accuracy."""
    config = {
        "dataset": {"dataset_dir": str(data_dir)},
        "model": {"name": "mobilenet", "input_shape": 32, "batch_norm_momentum": 0.9},
        "train": {
            "batch_size": 50,
            "num_epochs": epochs,
            "learning_rate": {"initial": 1e-3, "decay_factor": 0.3, "before_decay": 1},
        },
    }
    path = model_dir.with_suffix(".yaml")
    path.write_text(yaml.safe_dump(config))
    arguments = [f"--config={path}", f"--model_dir={model_dir}", "--random_seed=0", *flags]
    subprocess.run([sys.executable, "-m", "bin.estimator_gpus", *arguments], check=True)
    return json.loads((model_dir / "eval_results.jsonl").read_text().splitlines()[-1])["acc"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("idx_dir")
    parser.add_argument("--control", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root, started = pathlib.Path(scratch), time.monotonic()
        old, new, backbone = root / "old", root / "new", root / "backbone.h5"
        write_folders(options.idx_dir, old, OLD_CLASSES, {"train": 2000, "validation": 200})
        write_folders(options.idx_dir, new, NEW_CLASSES, {"train": 500, "validation": 1000})
        pretrained = train(old, root / "pretrained", 2, "--weights=none", f"--save_backbone={backbone}")
        tuned = train(new, root / "tuned", 2, f"--weights={backbone}")
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(f"Classes 0-4, from random weights: {pretrained:.1%}")
        print(f"Classes 5-9, fine-tuned:          {tuned:.1%}")
        print(
            f"{time.monotonic() - started:.0f} s; the runs took {usage.ru_utime + usage.ru_stime:.0f} CPU s"
        )
        if options.control:
            print(
                f"Classes 5-9, from random weights: {train(new, root / 'control', 2, '--weights=none'):.1%}"
            )
    if tuned < TARGET:
        raise estimators.Error(f"The target is {TARGET:.0%}.")


if __name__ == "__main__":
    estimators.run_command(main)
