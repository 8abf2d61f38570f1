"""For programs that print what they computed: `program.py OUTPUT.json [CASE_PATTERN]`."""

import json
import re
import sys
import traceback

import numpy as np
import tensorflow as tf


def wave(*shape, phase=0.0):
    return np.sin(phase + 1.3 * np.arange(int(np.prod(shape)))).reshape(shape).astype("float32")


def digest(arrays):
    """Returns each array's shape, and two sums that depend on every value and on its place."""
    if isinstance(arrays, (list, tuple)):
        return [digest(array) for array in arrays]
    values = np.asarray(arrays, "float64")
    weights = np.cos(0.7 * np.arange(values.size)) / max(values.size, 1) ** 0.5
    return [str(values.shape), float(values.ravel() @ weights), float(np.abs(values).mean())]


def start_afresh(backend):
    """Optimizing these tiny graphs would take most of the time."""
    config = tf.ConfigProto(
        inter_op_parallelism_threads=-1, intra_op_parallelism_threads=1, allow_soft_placement=True
    )
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    backend.clear_session()
    backend.set_session(tf.Session(config=config))
    np.random.seed(1)


def record(cases, backend):
    results = {}
    for name, case in cases.items():
        if re.search(sys.argv[2] if len(sys.argv) > 2 else "", name):
            start_afresh(backend)
            try:
                results[name] = case()
            except Exception:
                results[name] = traceback.format_exc()
    plain = json.loads(
        json.dumps(results, default=lambda value: value.tolist()),
        parse_float=lambda text: float("%.7g" % float(text)),
    )
    with open(sys.argv[1], "w") as file:
        file.write(
            "{\n" + ",\n".join(json.dumps(name) + ": " + json.dumps(plain[name]) for name in plain) + "\n}\n"
        )
