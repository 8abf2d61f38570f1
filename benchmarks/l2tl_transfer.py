"""Measures whether L2TL finds the ten helpful classes among fifty, and what that gains.

    python -m benchmarks.l2tl_transfer

The target is Fashion-MNIST's ten classes, with five images of each. The source has those classes too, in
other images; twenty classes of scrambled pixels; and twenty of real images with random labels. Each seed
draws its own target images. It writes `build/l2tl_transfer.json`. Running it again resumes it.
"""

import argparse
import csv
import io
import json
import pathlib
import time
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image

import estimators
from bin import finetune_main, l2tl_main
from params import dataset_info

CLASSES = ("T-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot")
SIDE = 14
SOURCE_PER_CLASS = 600
TARGET_PER_CLASS = {"l2l_train": 5, "l2l_valid": 100, "validation": 400}

COMMON = ("--model_type=small", f"--image_size={SIDE}", "--train_batch_size=16", "--mode=train")
QUIET = ("--save_checkpoints_steps=1000", "--skip_host_call")
SCHEDULE = ("--train_steps=1000", "--lr_drop_steps=800")
PRETRAINING = (*SCHEDULE, "--target_base_learning_rate=0.01")
FINETUNING = ("--train_steps=300", "--target_base_learning_rate=0.003", "--dataset_split=l2l_train")
# With loss_type 1 the source's loss has a fixed scale, so the methods differ only in the class weights.
JOINT = (*SCHEDULE, "--learning_rate=0.01", "--loss_type=1", "--num_choices=10")
# With one candidate for each place, the controller cannot choose among the source's images either.
FIXED = (*JOINT, "--uniform_weight=1", "--source_train_batch_multiplier=1", "--target_batch_multiplier=1")
LEARNT = (*JOINT, "--source_dataset=source", "--first_pretrain_steps=150", "--rl_learning_rate=0.02")
JOINT_METHODS = {
    "uniform": (*FIXED, "--source_dataset=source"),
    "oracle": (*FIXED, "--source_dataset=helpful", "--src_num_classes=50"),  # Weights of 1 and 0.
    "l2tl_accuracy": (*LEARNT, "--target_batch_multiplier=8"),
    "l2tl": (*LEARNT, "--reward=mutual_information"),
}

Examples = tuple[np.ndarray, np.ndarray]  # Images, and class numbers from 0.


def write_data_set(folder: pathlib.Path, class_names: Sequence[str], splits: Mapping[str, Examples]) -> None:
    """`bin.make_records` cuts splits by fractions; an experiment needs exact ones."""
    import tensorflow as tf

    from input_pipelines.tfrecord import imagenet_records

    if (folder / dataset_info.FILE_NAME).exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    for split, (images, labels) in splits.items():
        with tf.io.TFRecordWriter(str(folder / f"{split}-00000-of-00001")) as writer:
            for index in np.random.RandomState(0).permutation(len(labels)):
                jpeg, image, label = io.BytesIO(), Image.fromarray(images[index]), int(labels[index])
                image.save(jpeg, "JPEG", quality=100, subsampling=0)
                writer.write(
                    imagenet_records.serialize(jpeg.getvalue(), image.size, label, class_names[label], "")
                )
    counts = {split: len(labels) for split, (_, labels) in splits.items()}
    info = dataset_info.DatasetInfo(tuple(class_names), 0, counts)
    (folder / dataset_info.FILE_NAME).write_text(json.dumps(info.to_json()))


def make_data(fashion_mnist_dir: str, work_dir: pathlib.Path, seeds: Sequence[int]) -> None:
    from input_pipelines.images import idx_files

    arrays = {key: idx_files.read_array(path) for key, path in idx_files.find(fashion_mnist_dir).items()}
    images, labels = shrunk(arrays["train", "images"]), np.array(arrays["train", "labels"], int)
    rows_of = [np.flatnonzero(labels == label) for label in range(len(CLASSES))]
    random = np.random.RandomState(0)

    def take(rows: Sequence[np.ndarray], start: int, count: int) -> Examples:
        chosen = np.concatenate([some[start : start + count] for some in rows])
        return images[chosen], labels[chosen]

    helpful = take(rows_of, 0, SOURCE_PER_CLASS)
    groups, names = [helpful], list(CLASSES)
    for copy in (1, 2):
        scrambled = helpful[0].reshape(-1, SIDE * SIDE)[:, random.permutation(SIDE * SIDE)]
        others, their_labels = take(rows_of, copy * SOURCE_PER_CLASS, SOURCE_PER_CLASS)
        groups += [
            (scrambled.reshape(-1, SIDE, SIDE), helpful[1]),
            (others, random.permutation(their_labels)),
        ]
        names += [f"scrambled {name} {copy}" for name in CLASSES]
        names += [f"random labels {copy}.{number}" for number in range(len(CLASSES))]
    source = (
        np.concatenate([pixels for pixels, _ in groups]),
        np.concatenate([classes + index * len(CLASSES) for index, (_, classes) in enumerate(groups)]),
    )
    write_data_set(work_dir / "source", names, {"train": source})
    write_data_set(work_dir / "helpful", CLASSES, {"train": helpful})

    for seed in seeds:
        random = np.random.RandomState(seed)
        unused = [random.permutation(rows[3 * SOURCE_PER_CLASS :]) for rows in rows_of]
        splits, start = {"test": (shrunk(arrays["validation", "images"]), arrays["validation", "labels"])}, 0
        for split, count in TARGET_PER_CLASS.items():
            splits[split], start = take(unused, start, count), start + count
        write_data_set(work_dir / f"target_{seed}", CLASSES, splits)


def shrunk(images: np.ndarray) -> np.ndarray:
    return np.reshape(images, (-1, SIDE, 2, SIDE, 2)).mean((2, 4)).round().astype(np.uint8)


def run_seed(work_dir: pathlib.Path, seed: int, eval_split: str) -> dict[str, float]:
    """Returns each method's top-1 accuracy in percent, and the learnt weights."""
    methods = {
        "finetuned": (finetune_main, (*FINETUNING, f"--warm_start_ckpt_path={work_dir / 'pretrained'}")),
        **{name: (l2tl_main, arguments) for name, arguments in JOINT_METHODS.items()},
    }
    figures = {}
    for method, (command, arguments) in methods.items():
        model_dir = work_dir / f"{method}_{seed}"
        paths = (f"--data_dir={work_dir}", f"--target_dataset=target_{seed}", f"--model_dir={model_dir}")
        command.main([*paths, *COMMON, *QUIET, *arguments, f"--random_seed={1000 * seed}"])
        command.main([*paths, "--mode=eval", f"--eval_split={eval_split}"])
        lines = map(json.loads, (model_dir / "eval_results.jsonl").read_text().splitlines())
        figures[method] = 100 * next(line["top_1_accuracy"] for line in lines if line["name"] == eval_split)
    for method, suffix in (("l2tl", ""), ("l2tl_accuracy", "_accuracy")):
        with open(work_dir / f"{method}_{seed}" / "class_weights.csv", newline="") as file:
            weights = {row["class"]: float(row["weight"]) for row in csv.DictReader(file)}
        figures[f"helpful_weight{suffix}"] = float(np.mean([weights.pop(name) for name in CLASSES]))
        figures[f"harmful_weight{suffix}"] = float(np.mean(list(weights.values())))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--fashion_mnist_dir",
        default="/usr/share/datasets/fashion-mnist",
        help="The four IDX files. By default, those of Debian's dataset-fashion-mnist.",
    )
    parser.add_argument("--output", type=pathlib.Path, default="build/l2tl_transfer.json")
    parser.add_argument("--work_dir", type=pathlib.Path, default="build/l2tl")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--eval_split", default="test", help="Use validation while you try settings.")
    flags = parser.parse_args()

    estimators.install()
    make_data(flags.fashion_mnist_dir, flags.work_dir, flags.seeds)
    paths = (f"--target_dataset={flags.work_dir / 'source'}", f"--model_dir={flags.work_dir / 'pretrained'}")
    finetune_main.main([*paths, *COMMON, *QUIET, *PRETRAINING])
    by_seed = [run_seed(flags.work_dir, seed, flags.eval_split) for seed in flags.seeds]
    figures = {name: [round(seed[name], 3) for seed in by_seed] for name in by_seed[0]}
    flags.output.parent.mkdir(parents=True, exist_ok=True)
    flags.output.write_text(json.dumps(figures, indent=2) + "\n")
    print("\n| Figure | Mean | Each seed |\n|---|---|---|")
    for name, values in figures.items():
        print(f"| {name} | {np.mean(values):.2f} | {', '.join(f'{value:.2f}' for value in values)} |")
    print(f"\n{time.process_time():.0f} CPU-seconds")


if __name__ == "__main__":
    estimators.run_command(main)
