"""Runs the pairs of docs/speed.md in turn, in fresh processes, and writes the median ratios.

It is what `make bench` runs. Use a quiet machine. A run of some pairs keeps the figures of the others.
"""

import argparse
import dataclasses
import importlib.metadata
import json
import os
import pathlib
import platform
import statistics
import tempfile
from collections.abc import Callable
from typing import Any

from benchmarks import photos, scaling
from benchmarks.measuring import figures_of, run_python

Figures = dict[str, float]

_PHOTOS = 400
_PASSES_PER_STEP = 3  # Each convolution has two gradients of its own size.
_LOST_TIMES = ("cycle_lost_secs", "checkpoint_lost_secs")

# Side -> its module and arguments.
_SIDES = {
    **{
        f"{name}_pytorch": ("pytorch_steps", name, "{photos}")
        for name in ("inception", "evaluation", "ssdlite", "faster_rcnn", "product")
    },
    **{f"inception_{side}": ("inception_loops", side, "{records}") for side in ("ours", "stock")},
    **{f"input_{side}": ("input_speed", side, "{records}") for side in ("ours", "plain", "fused")},
    **{
        f"{name}_{side}": ("detector_step", name, side)
        for name in ("ssdlite", "faster_rcnn")
        for side in ("ours", "stock")
    },
    **{
        f"{name}_{side}": ("other_speeds", name, side, "{photos}", "{records}")
        for name in ("evaluation", "l2tl", "lag")
        for side in ("ours", "stock")
    },
    "product_ours": ("other_speeds", "product", "ours", "{photos}", "{records}"),
}


@dataclasses.dataclass(frozen=True)
class _Pair:
    sides: tuple[str, ...]
    ratio: Callable[..., float]  # Of the sides' figures. Higher is better.


def _faster(name: str, other: str, rate: str = "images_per_second") -> _Pair:
    return _Pair((f"{name}_ours", f"{name}_{other}"), lambda ours, theirs: ours[rate] / theirs[rate])


def _sooner(name: str, *times: str) -> _Pair:
    """With several times, the ratio is the lowest of theirs."""
    sides = (f"{name}_ours", f"{name}_stock")
    return _Pair(sides, lambda ours, stock: min(stock[time] / ours[time] for time in times))


def _share_of_limit(ours: Figures, counted: Figures, *products: Figures) -> float:
    gflops = _PASSES_PER_STEP * counted["forward_gflop"] * ours["images_per_second"]
    return gflops / max(rate for rates in products for rate in rates.values())


_PAIRS = {
    "train_vs_pytorch": _faster("inception", "pytorch"),
    "eval_vs_pytorch": _faster("evaluation", "pytorch"),
    "ssd_train_vs_pytorch": _faster("ssdlite", "pytorch"),
    "rcnn_train_vs_pytorch": _faster("faster_rcnn", "pytorch"),
    "first_step_vs_stock": _sooner("inception", "first_step_secs"),
    "input_vs_plain": _faster("input", "plain"),
    "cycle_overhead_vs_stock": _sooner("inception", *_LOST_TIMES),
    "train_and_evaluate_overhead_vs_stock": _sooner("inception", _LOST_TIMES[0]),
    "continuous_evaluation_overhead_vs_stock": _sooner("inception", _LOST_TIMES[1]),
    "input_vs_fused": _faster("input", "fused"),
    "train_vs_stock": _faster("inception", "stock"),
    "eval_vs_stock": _faster("evaluation", "stock"),
    "export_vs_stock": _faster("evaluation", "stock", "export_images_per_second"),
    "ssd_train_vs_stock": _faster("ssdlite", "stock"),
    "rcnn_train_vs_stock": _faster("faster_rcnn", "stock"),
    "l2tl_vs_stock": _sooner("l2tl", "step_secs"),
    "lag_vs_stock": _sooner("lag", "step_secs"),
    "share_of_matrix_product_rate": _Pair(
        ("inception_ours", "inception_pytorch", "product_ours", "product_pytorch"), _share_of_limit
    ),
}
_SCALING = "scaling"


def _one_round(keys: list[str], pytorch_python: str, **paths: pathlib.Path) -> dict[str, Figures]:
    """Returns the figures of each side that these pairs need."""
    figures = {}
    for side in dict.fromkeys(side for key in keys for side in _PAIRS[key].sides):
        options = {"python": pytorch_python} if side.endswith("pytorch") else {}
        figures[side] = _shown(side, figures_of(*(part.format(**paths) for part in _SIDES[side]), **options))
    return figures


def _add_summary(results: dict[str, Any], keys: list[str], rounds: list[dict[str, Figures]]) -> None:
    for key in keys:
        pair = _PAIRS[key]
        ratios = [pair.ratio(*(figures[side] for side in pair.sides)) for figures in rounds]
        results[key], results.setdefault("ratios", {})[key] = statistics.median(ratios), ratios
    for side, names in rounds[0].items():
        results.setdefault("medians", {})[side] = {
            name: statistics.median(figures[side][name] for figures in rounds) for name in names
        }


def _shown(title: str, figures: Figures) -> Figures:
    print(f"{title}: {', '.join(f'{key} {value:.3g}' for key, value in figures.items())}", flush=True)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choices = [*_PAIRS, _SCALING]
    parser.add_argument("--pairs", nargs="+", choices=choices, default=choices, help="by default, all")
    parser.add_argument("--pytorch_python", help="a Python that has torchvision and timm")
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 100), metavar="N")
    parser.add_argument("--output", type=pathlib.Path, default="build/benchmarks.json")
    options = parser.parse_args()
    keys = [key for key in options.pairs if key != _SCALING]
    if not options.pytorch_python and any("pytorch" in side for key in keys for side in _PAIRS[key].sides):
        parser.error("these pairs need --pytorch_python.")
    options.output.parent.mkdir(parents=True, exist_ok=True)
    results = json.loads(options.output.read_text()) if options.output.exists() else {}
    results["machine"] = {"processor": platform.machine(), "cores": os.cpu_count()}
    results["tensorflow"] = importlib.metadata.version("tensorflow")

    def write() -> None:
        options.output.write_text(json.dumps(results, indent=2) + "\n")

    with tempfile.TemporaryDirectory() as scratch:
        work = pathlib.Path(scratch)
        folder, records = work / "photos", work / "records"
        photos.write_class_folders(folder, _PHOTOS)
        run_python("-m", "bin.make_records", f"--input_dir={folder}", f"--output_dir={records}")
        rounds = []
        for _ in range(options.rounds):
            rounds.append(_one_round(keys, options.pytorch_python, photos=folder, records=records))
            _add_summary(results, keys, rounds)
            write()  # At once, in case the rest is not waited for.
        _shown("Medians", {key: results[key] for key in keys})
        if _SCALING in options.pairs:
            results[_SCALING] = {name: _shown(name, costs) for name, costs in scaling.measure(work).items()}
            write()
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
