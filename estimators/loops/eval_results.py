"""`eval_results.jsonl`: one JSON line for each evaluation of a model directory."""

import contextlib
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from estimators import files
from estimators.distributed import cluster

_FILE_NAME = "eval_results.jsonl"
_EVALUATORS_FILE_NAME = "eval_results_evaluator.jsonl"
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
    files.append_line(_own_file(model_dir), json.dumps(stored, ensure_ascii=False, default=str))
    return line


def find(model_dir: str, fingerprint: str) -> dict[str, Any] | None:
    """Returns the latest line that was recorded with this fingerprint."""
    paths = [files.gfile.join(model_dir, name) for name in (_FILE_NAME, _EVALUATORS_FILE_NAME)]
    texts = [
        text for path in filter(files.gfile.exists, paths) for text in files.read_bytes(path).splitlines()
    ]
    for text in reversed(texts):
        with contextlib.suppress(ValueError, TypeError, AttributeError):  # Half a line, from a killed writer.
            line = json.loads(text)
            if line.pop(_FINGERPRINT, None) == fingerprint:
                return line
    return None


def _own_file(model_dir: str) -> str:
    """Returns the file to append to. A bucket's file is rewritten for that, so it needs a single writer."""
    member = cluster.member()
    chief_may_evaluate_too = member and member.job == cluster.EVALUATOR and not member.has_evaluator
    is_apart = chief_may_evaluate_too and not files.is_local(model_dir)
    return files.gfile.join(model_dir, _EVALUATORS_FILE_NAME if is_apart else _FILE_NAME)


def _plain(value: np.ndarray) -> Any:
    if value.ndim:
        return [_plain(np.asarray(item)) for item in value]
    if value.dtype.kind != "f":
        return value.item()
    # Through `str`, a float32 of 0.6 stays 0.6. JSON has no NaN.
    return float(str(value)) if math.isfinite(value) else None
