"""Writes what `tf.contrib` computes for fixed inputs, as one JSON file for each `<module>_cases.py`.

Usage: python contrib_values OUTPUT_DIR [MODULE ...]

tests/golden/contrib holds this program's output on TensorFlow 1.15.5 and Python 3.7.
"""

import importlib
import json
import pathlib
import sys

import numpy as np
import tensorflow as tf
from common import CASES


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (np.ndarray, np.generic)):
        return plain(value.tolist())
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return float("%.7g" % value)
    return value.decode() if isinstance(value, bytes) else value


def write(module, output_dir):
    lines = []
    for function in CASES[importlib.import_module(module + "_cases").__name__]:
        with tf.Graph().as_default():
            lines.append('"%s": %s' % (function.__name__, json.dumps(plain(function()), sort_keys=True)))
    pathlib.Path(output_dir, module + ".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main(output_dir, *modules):
    files = sorted(pathlib.Path(__file__).parent.glob("*_cases.py"))
    for module in modules or [file.stem[: -len("_cases")] for file in files]:
        write(module, output_dir)


if __name__ == "__main__":
    main(*sys.argv[1:])
