"""How time and memory grow with the data and with the length of a run."""

import pathlib
import subprocess

from benchmarks import photos
from benchmarks.measuring import Cost, run_python

_PHOTOS = 1200  # Enough to fill the shuffle buffer.
_SCENES = 2000
# The whole network, at a size where a leak would not hide behind the activations.
_SMALL_INCEPTION = (
    "--width=75",
    "--height=75",
    "--train_batch_size=8",
    "--eval_batch_size=8",
    "--eval_total_size=8",
)


def measure(work: pathlib.Path) -> dict[str, dict[str, float]]:
    """Returns the costs of each command for a small job, and for one ten times its size."""
    costs: dict[str, list[Cost]] = {"make_records": [], "check_data": [], "inception": []}
    _run("make_scenes", output_dir=work / "scenes", train_scenes=_SCENES, validation_scenes=1)
    _run("make_records", input_dir=work / "scenes", output_dir=work / "boxes", images_per_shard=_SCENES)
    for times in (1, 10):
        folder, records, boxes = (work / f"{name}_{times}" for name in ("photos", "records", "boxes"))
        photos.write_class_folders(folder, times * _PHOTOS)
        costs["make_records"].append(_run("make_records", input_dir=folder, output_dir=records))
        costs["check_data"].append(_run("check_data", records=_copies(work / "boxes", times, boxes)))
        cycles = {"train_steps": 4 * times, "train_steps_per_eval": 2}
        run = work / f"run_{times}"
        costs["inception"].append(
            _run("inception_main", *_SMALL_INCEPTION, data_dir=records, model_dir=run, **cycles)
        )
    return {
        name: {
            "small_secs": small.seconds,
            "large_secs": large.seconds,
            "small_peak_gb": small.peak_gb,
            "large_peak_gb": large.peak_gb,
        }
        for name, (small, large) in costs.items()
    }


def _run(command: str, *flags: str, **values: object) -> Cost:
    flags += tuple(f"--{name}={value}" for name, value in values.items())
    return run_python("-m", f"bin.{command}", *flags, quiet=True, output=subprocess.DEVNULL)


def _copies(records: pathlib.Path, count: int, folder: pathlib.Path) -> pathlib.Path:
    """Each copy is a split of its own, so that no id repeats within one."""
    folder.mkdir()
    (folder / "label_map.pbtxt").hardlink_to(records / "label_map.pbtxt")
    for number in range(count):
        (folder / f"part{number}.record").hardlink_to(next(records.glob("train-*")))
    return folder
