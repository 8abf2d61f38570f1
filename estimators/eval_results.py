"""`eval_results.jsonl`: one JSON line for each evaluation of a model directory."""

import contextlib
import json
import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from estimators import files

_FILE_NAME = "eval_results.jsonl"


def record(model_dir: str, name: str | None, metrics: Mapping[str, Any]) -> dict[str, Any]:
    """Appends the metrics, and returns them as written. Serialized summaries go to TensorBoard only."""
    line = {"global_step": int(metrics["global_step"]), **({"name": name} if name else {})}
    for key, value in metrics.items():
        if key not in line and not isinstance(value, bytes):
            line[key] = _plain(np.asarray(value))
    files.append_line(os.path.join(model_dir, _FILE_NAME), json.dumps(line, ensure_ascii=False, default=str))
    return line


def evaluated_steps(model_dir: str, name: str | None) -> set[int]:
    path = os.path.join(model_dir, _FILE_NAME)
    steps = set()
    for text in files.read_bytes(path).splitlines() if files.gfile.exists(path) else ():
        with contextlib.suppress(ValueError, KeyError, AttributeError):  # Half a line, from a killed writer.
            line = json.loads(text)
            if line.get("name") == name:
                steps.add(line["global_step"])
    return steps


def _plain(value: np.ndarray) -> Any:
    if value.ndim:
        return [_plain(np.asarray(item)) for item in value]
    if value.dtype.kind != "f":
        return value.item()
    # Through `str`, a float32 of 0.6 stays 0.6. JSON has no NaN.
    return float(str(value)) if math.isfinite(value) else None
