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
_FINGERPRINT = "fingerprint"


def record(
    model_dir: str, name: str | None, metrics: Mapping[str, Any], fingerprint: str | None = None
) -> dict[str, Any]:
    """Appends the metrics, and returns them as written. Serialized summaries go to TensorBoard only."""
    line = {"global_step": int(metrics["global_step"]), **({"name": name} if name else {})}
    for key, value in metrics.items():
        if key not in line and not isinstance(value, bytes):
            line[key] = _plain(np.asarray(value))
    stored = {**line, _FINGERPRINT: fingerprint} if fingerprint else line
    files.append_line(
        os.path.join(model_dir, _FILE_NAME), json.dumps(stored, ensure_ascii=False, default=str)
    )
    return line


def find(model_dir: str, fingerprint: str) -> dict[str, Any] | None:
    """Returns the latest line that was recorded with this fingerprint."""
    path = os.path.join(model_dir, _FILE_NAME)
    for text in reversed(files.read_bytes(path).splitlines()) if files.gfile.exists(path) else ():
        with contextlib.suppress(ValueError, TypeError, AttributeError):  # Half a line, from a killed writer.
            line = json.loads(text)
            if line.pop(_FINGERPRINT, None) == fingerprint:
                return line
    return None


def _plain(value: np.ndarray) -> Any:
    if value.ndim:
        return [_plain(np.asarray(item)) for item in value]
    if value.dtype.kind != "f":
        return value.item()
    # Through `str`, a float32 of 0.6 stays 0.6. JSON has no NaN.
    return float(str(value)) if math.isfinite(value) else None
