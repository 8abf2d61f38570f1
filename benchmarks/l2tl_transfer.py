"""Compares four ways to learn five kinds of clothes from ten Fashion-MNIST images of each.

    python -m benchmarks.l2tl_transfer --fashion_mnist_dir=fashion-mnist --work_dir=build/l2tl

The source is 6,000 other images of all ten classes, and four of its classes have their labels shuffled among
them. One network is pre-trained on it. Each seed draws its own target images. Running it again resumes it.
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

CLASSES = (
    "T-shirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "ankle boot",
)
TARGET = ("T-shirt", "pullover", "dress", "coat", "shirt")
SHUFFLED = ("pullover", "shirt", "sandal", "bag")  # Two that the target has, and two that it has not.
PER_CLASS = {"source": 600, "l2l_train": 10, "l2l_valid": 100}

# As in the published MNIST-to-SVHN experiment, but shorter.
PRETRAINING = (
    "--train_steps=600",
    "--train_batch_size=64",
    "--target_base_learning_rate=0.02",
    "--lr_drop_steps=500",
)
SCHEDULE = ("--train_steps=600", "--lr_drop_steps=400", "--train_batch_size=8")
FINETUNING = ("--target_base_learning_rate=0.005", "--dataset_split=l2l_train")
JOINT = ("--learning_rate=0.005", "--rl_learning_rate=0.01", "--loss_weight_scale=100")
QUIET = ("--model_type=small", "--image_size=28", "--save_checkpoints_steps=1000", "--mode=train")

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
    images, labels = arrays["train", "images"], arrays["train", "labels"]
    rows_of = {name: np.flatnonzero(labels == label) for label, name in enumerate(CLASSES)}

    source_rows = np.concatenate([rows[: PER_CLASS["source"]] for rows in rows_of.values()])
    source_labels = np.array(labels[source_rows])
    is_shuffled = np.isin(source_labels, [CLASSES.index(name) for name in SHUFFLED])
    source_labels[is_shuffled] = np.random.RandomState(0).permutation(source_labels[is_shuffled])
    names = [f"{name} (shuffled)" if name in SHUFFLED else name for name in CLASSES]
    write_data_set(work_dir / "source", names, {"train": (images[source_rows], source_labels)})

    def examples(pixels: np.ndarray, rows: Sequence[np.ndarray]) -> Examples:
        return pixels[np.concatenate(rows)], np.repeat(range(len(rows)), [len(some) for some in rows])

    test_rows = [np.flatnonzero(arrays["validation", "labels"] == CLASSES.index(name)) for name in TARGET]
    for seed in seeds:
        rng, few = np.random.RandomState(seed), PER_CLASS["l2l_train"]
        drawn = [rng.permutation(rows_of[name][PER_CLASS["source"] :]) for name in TARGET]
        splits = {
            "l2l_train": examples(images, [rows[:few] for rows in drawn]),
            "l2l_valid": examples(images, [rows[few : few + PER_CLASS["l2l_valid"]] for rows in drawn]),
            "test": examples(arrays["validation", "images"], test_rows),
        }
        write_data_set(work_dir / f"target_{seed}", TARGET, splits)


def run_seed(work_dir: pathlib.Path, seed: int, eval_split: str) -> dict[str, float]:
    """Returns each method's top-1 accuracy."""
    warm = f"--warm_start_ckpt_path={work_dir / 'pretrained'}"
    joint = (*JOINT, warm, "--source_dataset=source")
    methods = {
        "from scratch": (finetune_main, FINETUNING),
        "fine-tuned": (finetune_main, (*FINETUNING, warm)),
        # With one candidate for each place, the controller cannot choose among the source's images either.
        "uniform weights": (l2tl_main, (*joint, "--uniform_weight=1", "--source_train_batch_multiplier=1")),
        "L2TL": (l2tl_main, (*joint, "--source_train_batch_multiplier=2")),
    }
    accuracies = {}
    for method, (command, arguments) in methods.items():
        model_dir = work_dir / f"{method}_{seed}"
        paths = (f"--data_dir={work_dir}", f"--target_dataset=target_{seed}", f"--model_dir={model_dir}")
        command.main([*paths, *QUIET, *SCHEDULE, *arguments, f"--random_seed={1000 * seed}"])
        command.main([*paths, "--mode=eval", f"--eval_split={eval_split}"])
        lines = map(json.loads, (model_dir / "eval_results.jsonl").read_text().splitlines())
        accuracies[method] = next(line["top_1_accuracy"] for line in lines if line["name"] == eval_split)
    return accuracies


def class_weights(model_dir: pathlib.Path) -> dict[str, float]:
    with open(model_dir / "class_weights.csv", newline="") as file:
        weights = {row["class"]: float(row["weight"]) for row in csv.DictReader(file)}
    shuffled = [weight for name, weight in weights.items() if "shuffled" in name]
    clean = [weight for name, weight in weights.items() if "shuffled" not in name]
    return {
        **dict(sorted(weights.items())),
        "shuffled minus clean": float(np.mean(shuffled) - np.mean(clean)),
    }


def print_table(heading: str, by_seed: Sequence[Mapping[str, float]], layout: str) -> None:
    print(f"\n| {heading} | Mean | Standard deviation | Each seed |\n|---|---|---|---|")
    for name in by_seed[0]:
        values = [seed[name] for seed in by_seed]
        spread = np.std(values, ddof=1) if len(values) > 1 else np.nan
        each = ", ".join(format(value, layout) for value in values)
        print(f"| {name} | {np.mean(values):{layout}} | {spread:{layout}} | {each} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--fashion_mnist_dir", required=True, help="The four IDX files.")
    parser.add_argument("--work_dir", type=pathlib.Path, default="build/l2tl")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--eval_split", default="test", help="Use l2l_valid while you try settings.")
    flags = parser.parse_args()

    estimators.install()
    make_data(flags.fashion_mnist_dir, flags.work_dir, flags.seeds)
    paths = (f"--target_dataset={flags.work_dir / 'source'}", f"--model_dir={flags.work_dir / 'pretrained'}")
    finetune_main.main([*paths, *QUIET, *PRETRAINING])
    accuracies = [run_seed(flags.work_dir, seed, flags.eval_split) for seed in flags.seeds]
    for seed in accuracies:
        seed["L2TL minus uniform weights"] = seed["L2TL"] - seed["uniform weights"]
    print_table(f"Top-1 on {flags.eval_split}", accuracies, ".1%")
    print_table(
        "Learnt weight", [class_weights(flags.work_dir / f"L2TL_{seed}") for seed in flags.seeds], ".3f"
    )
    print(f"\n{time.process_time():.0f} CPU-seconds")


if __name__ == "__main__":
    estimators.run_command(main)
