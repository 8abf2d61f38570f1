"""Writes docs/patches.md from the register: python -m tests.support.patches_page

It first uses every part of the library that patches something. With --check it writes nothing, and fails if
the page lacks a patch.
"""

import collections
import contextlib
import importlib
import re
import sys
import tempfile

import estimators
from estimators.compat import patches
from estimators.legacy import runner, table
from estimators.legacy.options import Options
from tests.support import processes

PAGE = processes.ROOT / "docs" / "patches.md"
MOST_TARGETS = 6
INTRODUCTION = """\
# What is patched

The library changes TensorFlow and a few other packages in memory, and edits no installed file. Each change is
recorded in a register, with its target, its reason and the original. To see those of your own process:

```python
from estimators.compat import patches

for patch in patches.applied():
    print(patch.group, patch.target, patch.reason)
```

A patch is applied once. Where two wrap the same function, the later one is the outer one. If a patch of
`install()` does not fit your TensorFlow, that raises `RepairError`. If one of `tune()` does not, you get a
warning, and the program runs without it.

`python -m tests.support.patches_page` writes this page from the register, here on TensorFlow {version}.
Older releases need fewer patches. A package that is not installed is not patched, and not listed.
"""
TITLES = {
    "required": "By `install()` and the loops",
    "runner": "By `tf1-run`",
    "replicas": "By `shard()` and `check_tpu()`",
    "speed": "By `tune()`",
}


def apply_every_patch(model_dir):
    estimators.tune()
    runner.start(Options(num_replicas=2))
    estimators.install()
    redirected = (
        importlib.import_module(home).module_name(name) for name, home in table.FOR_TF1_CODE.items()
    )
    for name in (*table.AFTER_IMPORT, *filter(None, redirected)):
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    tf = importlib.import_module("tensorflow.compat.v1")

    def model_fn(features, mode, params):
        loss = tf.reduce_mean(tf.square(tf.get_variable("w", initializer=0.0) - features))
        optimizer = tf.tpu.CrossShardOptimizer(tf.train.GradientDescentOptimizer(0.1))
        is_training = mode == tf.estimator.ModeKeys.TRAIN
        train_op = optimizer.minimize(loss, tf.train.get_global_step()) if is_training else None
        return tf.estimator.tpu.TPUEstimatorSpec(mode, loss=loss, train_op=train_op)

    def input_fn(params):
        return tf.data.Dataset.from_tensors(tf.ones([params["batch_size"]])).repeat(4)

    config = tf.estimator.tpu.RunConfig(model_dir=model_dir)
    estimator = tf.estimator.tpu.TPUEstimator(
        model_fn, config=config, use_tpu=False, train_batch_size=2, eval_batch_size=2
    )
    estimators.train_and_evaluate(
        estimator, estimators.Training(input_fn, 1), [estimators.Evaluation(input_fn, steps=1)], 1
    )
    simulated_tpu = importlib.import_module("estimators.compat.simulated_tpu")
    with simulated_tpu.topology(2):
        return tf.__version__


def short_name(target):
    """Drops the private folders from a path, so that a name reads as users know it."""
    public = re.sub(r"^tensorflow(\._api\.v2)?(\.compat\.v[12])*\.(?!python)", "tf.", target)
    return public if public.startswith("tf.") else ".".join(target.split(".")[-2:])


def page(version):
    targets = collections.defaultdict(set)
    for patch in patches.applied():
        targets[patch.group, patch.reason].add(short_name(patch.target))
    lines = [INTRODUCTION.format(version=version.rpartition(".")[0])]
    for group, title in TITLES.items():
        lines += [f"## {title}", "", "| Why | What |", "|---|---|"]
        for reason in sorted(reason for its_group, reason in targets if its_group == group):
            names = sorted(targets[group, reason])
            listed = ", ".join(f"`{name}`" for name in names[:MOST_TARGETS])
            rest = f" and {len(names) - MOST_TARGETS} more" if len(names) > MOST_TARGETS else ""
            lines.append(f"| {reason} | {listed}{rest} |")
        lines.append("")
    return "\n".join(lines)


def main():
    with tempfile.TemporaryDirectory() as model_dir:
        version = apply_every_patch(model_dir)
    if sys.argv[1:] != ["--check"]:
        PAGE.write_text(page(version))
    elif missing := {patch.reason for patch in patches.applied() if patch.reason not in PAGE.read_text()}:
        sys.exit(f"docs/patches.md lacks {sorted(missing)}. Run: python -m tests.support.patches_page")


if __name__ == "__main__":
    main()
