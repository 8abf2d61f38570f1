"""Trains a small LAG to enlarge Fashion-MNIST from 7 to 28 pixels, scores it, and draws its grid.

    python -m benchmarks.lag_fashion WORK_DIR [more flags of bin.lag_main]

It uses the sample that comes with the package: 3,400 training and 600 test images.
"""

import pathlib
import sys
import time

import estimators
from bin import lag_candidates, lag_evaluate, lag_main

_FLAGS = (
    "--image_size=28",
    "--grey",
    "--noflip",
    "--scale=4",
    "--random_seed=0",
    "--blocks=2",
    "--filters=32",
    "--filters_min=16",
    "--noise_dim=8",
    "--lr=0.004",
    "--weight_avg=0.99",
    "--training_kimg=6",
    "--transition_kimg=6",
    "--total_kimg=24",
    "--report_kimg=2",
    "--save_kimg=2",
)


def write_images(folder: pathlib.Path) -> None:
    from PIL import Image

    from input_pipelines.images import idx_files

    sample = idx_files.FASHION_MNIST_SAMPLE
    for split, stem in (("train", "train"), ("test", "t10k")):
        (folder / split).mkdir(parents=True, exist_ok=True)
        for number, pixels in enumerate(idx_files.read_array(str(sample / f"{stem}-images-idx3-ubyte.gz"))):
            Image.fromarray(pixels).save(folder / split / f"{number:04}.png")


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        raise estimators.UsageError(__doc__)
    work = pathlib.Path(sys.argv[1])
    write_images(work / "fashion")
    started, cpu_started = time.monotonic(), time.process_time()
    lag_main.main([f"--dataset={work / 'fashion'}", f"--train_dir={work}", *_FLAGS, *sys.argv[2:]])
    print(
        f"Training took {time.monotonic() - started:.0f} s, or {time.process_time() - cpu_started:.0f} CPU s."
    )

    newest = max(work.glob("*/*/LAG_*/tf/*/*.index"), key=lambda path: path.stat().st_mtime)
    run = f"--ckpt={newest.parents[2]}"
    lag_evaluate.main([run])
    lag_candidates.main([run, "--samples=0-7", "--ncand=5", "--bicubic", f"--save_to={work / 'grid.png'}"])


if __name__ == "__main__":
    estimators.run_command(main)
