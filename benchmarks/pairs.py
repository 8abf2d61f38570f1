"""Runs each pair of docs/speed.md in turn, in fresh processes, and writes the median ratios.

It is what `make bench` runs. Use a quiet machine.
"""

import argparse
import importlib.metadata
import json
import os
import pathlib
import platform
import statistics
import tempfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from benchmarks import photos, scaling
from benchmarks.measuring import figures_of, median_seconds, run_python

Round = dict[str, dict[str, float]]  # Side -> its figures.

_PHOTOS = 400
_PRODUCT_SIDE = 2048
_PASSES_PER_STEP = 3  # Each convolution has two gradients of its own size.


def _one_round(records: str, pytorch: str) -> Round:
    sides = {
        "inception_pytorch": ("pytorch_steps", "inception"),
        "inception_ours": ("inception_loops", "ours", records),
        "inception_stock": ("inception_loops", "stock", records),
        **{f"input_{side}": ("input_speed", side, records) for side in ("plain", "ours", "fused")},
        "ssd_pytorch": ("pytorch_steps", "ssdlite"),
        "ssd_ours": ("ssd_step",),
    }
    figures = {"machine": {"product_gflops": _product_gflops()}}
    for side, command in sides.items():
        options = {"python": pytorch} if side.endswith("pytorch") else {}
        figures[side] = _shown(side, figures_of(*command, **options))
    return figures


def _product_gflops() -> float:
    matrix = np.ones([_PRODUCT_SIDE] * 2, np.float32)
    return 2 * _PRODUCT_SIDE**3 / median_seconds(lambda: matrix @ matrix, at_least_secs=2) / 1e9


def _ratios(figures: Round) -> dict[str, float]:
    """Higher is better."""
    ours, stock = figures["inception_ours"], figures["inception_stock"]
    cycle, checkpoint = (stock[key] / ours[key] for key in ("cycle_lost_secs", "checkpoint_lost_secs"))
    gflop = _PASSES_PER_STEP * figures["inception_pytorch"]["forward_gflop"]

    def speed(side: str, other: str) -> float:
        return figures[side]["images_per_second"] / figures[other]["images_per_second"]

    return {
        "train_vs_pytorch": speed("inception_ours", "inception_pytorch"),
        "input_vs_plain": speed("input_ours", "input_plain"),
        "cycle_overhead_vs_stock": min(cycle, checkpoint),
        "first_step_vs_stock": stock["first_step_secs"] / ours["first_step_secs"],
        "ssd_train_vs_pytorch": speed("ssd_ours", "ssd_pytorch"),
        "train_vs_stock": speed("inception_ours", "inception_stock"),
        "input_vs_fused": speed("input_ours", "input_fused"),
        "train_and_evaluate_overhead_vs_stock": cycle,
        "continuous_evaluation_overhead_vs_stock": checkpoint,
        "share_of_matrix_product_rate": gflop
        * ours["images_per_second"]
        / figures["machine"]["product_gflops"],
    }


def _others(folder: str, records: str) -> Round:
    figures: Round = {"ours": {}, "stock": {}}
    for name in ("serving", "l2tl", "lag"):
        for side, found in figures.items():
            found.update(_shown(side, figures_of("other_speeds", name, side, folder, records)))
    figures["xla"] = _shown("xla", figures_of("other_speeds", "lag", "xla", folder, records))
    return figures


def _medians(rows: list[dict[str, float]]) -> dict[str, float]:
    return {key: statistics.median(row[key] for row in rows) for key in rows[0]}


def _shown(title: str, figures: dict[str, float]) -> dict[str, float]:
    print(f"{title}: {', '.join(f'{key} {value:.3g}' for key, value in figures.items())}", flush=True)
    return figures


def _write(path: pathlib.Path, results: Mapping[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(results, indent=2) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pytorch_python", required=True, help="a Python that has torchvision and timm")
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 100), metavar="N")
    parser.add_argument("--output", type=pathlib.Path, default="build/benchmarks.json")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = pathlib.Path(scratch)
        folder, records = str(work / "photos"), str(work / "records")
        photos.write_class_folders(work / "photos", _PHOTOS)
        run_python("-m", "bin.make_records", f"--input_dir={folder}", f"--output_dir={records}")
        rounds: list[Round] = []
        results: dict[str, Any] = {}
        for _ in range(options.rounds):
            rounds.append(_one_round(records, options.pytorch_python))
            results = {
                **_medians([_ratios(figures) for figures in rounds]),
                "machine": {"processor": platform.machine(), "cores": os.cpu_count()},
                "tensorflow": importlib.metadata.version("tensorflow"),
                "medians": {side: _medians([figures[side] for figures in rounds]) for side in rounds[0]},
                "ratios_by_round": [_ratios(figures) for figures in rounds],
            }
            _write(options.output, results)  # At once, in case the rest is not waited for.
        _shown("Medians", _medians(results["ratios_by_round"]))
        results["others"] = _others(folder, records)
        _write(options.output, results)
        results["scaling"] = {name: _shown(name, costs) for name, costs in scaling.measure(work).items()}
        _write(options.output, results)
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
