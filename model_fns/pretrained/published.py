"""A published model: its tensors, and what its config says about it."""

import dataclasses
import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import safetensors.numpy

from estimators import files
from estimators.errors import UsageError, first_few

_WEIGHTS, _CONFIG, _PREPROCESSOR = "model.safetensors", "config.json", "preprocessor_config.json"
_TRANSFORMERS_DEPTHS: dict[tuple[Any, ...], int] = {
    ("basic", 2, 2, 2, 2): 18,
    ("basic", 3, 4, 6, 3): 34,
    ("bottleneck", 3, 4, 6, 3): 50,
    ("bottleneck", 3, 4, 23, 3): 101,
    ("bottleneck", 3, 8, 36, 3): 152,
}
# What changes a transformers ResNet's numbers and leaves no trace in its tensors' shapes.
_TRANSFORMERS_DEFAULTS = {
    "downsample_in_bottleneck": False,
    "downsample_in_first_stage": False,
    "hidden_act": "relu",
}


@dataclasses.dataclass(frozen=True)
class Published:
    name: str  # As the user gave it.
    architecture: str  # timm's name for it.
    tensors: dict[str, np.ndarray]
    normalization: tuple[Sequence[float], Sequence[float]] | None  # The mean and deviation of its input.

    def layers(self, rank: int, sort_as: Mapping[str, str] | None = None) -> list[str]:
        """Returns the layers whose weight has this rank, in natural order: `2` comes before `10`.

        `sort_as` moves layers: what matches one of its patterns is sorted as that pattern's replacement.
        """

        def sort_key(layer: str) -> str:
            for pattern, replacement in (sort_as or {}).items():
                layer = re.sub(pattern, replacement, layer)
            return re.sub(r"\d+", lambda number: number[0].zfill(6), layer)

        names = [name for name, value in self.tensors.items() if value.ndim == rank]
        return sorted(
            (name.removesuffix(".weight") for name in names if name.endswith(".weight")), key=sort_key
        )


def load(name: str) -> Published:
    """Reads a folder, a `.safetensors` file with a `config.json` beside it, or a model of the Hub."""
    path = os.path.expanduser(name)
    if not os.path.exists(path):
        path = _download(name)
    folder, weights = (
        (path, os.path.join(path, _WEIGHTS)) if os.path.isdir(path) else (os.path.dirname(path), path)
    )
    config = _read_json(os.path.join(folder, _CONFIG))
    if not config:
        raise UsageError(
            f"{name} has no {_CONFIG}. Tensors alone do not say where a network's strides are or how its "
            "input is normalized, so keep the model's config beside them."
        )
    inputs = {**_read_json(os.path.join(folder, _PREPROCESSOR)), **config.get("pretrained_cfg", {})}
    mean, deviation = (inputs.get(key, inputs.get(f"image_{key}")) for key in ("mean", "std"))
    normalization = (mean, deviation) if mean and deviation else None
    return Published(name, _architecture(name, config), _read_tensors(weights), normalization)


def _download(name: str) -> str:
    import huggingface_hub

    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise UsageError(
            f"model is {name}, which is no folder or file, nor a name such as timm/resnet50.a1_in1k."
        )
    try:
        config = huggingface_hub.hf_hub_download(name, _CONFIG)
        is_timm = "pretrained_cfg" in _read_json(config)
        for file in (_WEIGHTS,) if is_timm else (_WEIGHTS, _PREPROCESSOR):
            huggingface_hub.hf_hub_download(name, file)
    except Exception as error:  # Its errors come from several libraries, and differ between releases.
        raise UsageError(
            f"model is {name}, which is no folder here and could not be fetched from the Hugging Face Hub "
            f"({str(error).strip().splitlines()[0]}). Check the name, or download its {_CONFIG} and "
            f"{_WEIGHTS} elsewhere and give their folder."
        ) from None
    return os.path.dirname(config)


def _architecture(name: str, config: dict[str, Any]) -> str:
    if config.get("model_args"):
        raise UsageError(f"{name} changes its architecture with model_args, so it cannot be converted.")
    if config.get("model_type") != "resnet":
        return str(config.get("architecture") or config.get("model_type"))
    if changed := [key for key, usual in _TRANSFORMERS_DEFAULTS.items() if config.get(key, usual) != usual]:
        raise UsageError(f"{name} is not the usual ResNet v1.5: its config changes {first_few(changed)}.")
    depth = _TRANSFORMERS_DEPTHS.get((config.get("layer_type"), *config.get("depths", ())))
    return f"resnet{depth}" if depth else f"a ResNet with {config.get('depths')} blocks"


def _read_json(path: str) -> dict[str, Any]:
    try:
        return dict(json.loads(files.read_bytes(path))) if os.path.exists(path) else {}
    except (ValueError, TypeError) as error:
        raise UsageError(f"{path} is not a JSON object ({error}). Download it again.") from None


def _read_tensors(path: str) -> dict[str, np.ndarray]:
    try:
        tensors = safetensors.numpy.load_file(path)
    except (OSError, safetensors.SafetensorError) as error:
        raise UsageError(
            f"Cannot read {path} as safetensors ({error}). "
            "Download it again, or run `git lfs pull` in a clone."
        ) from None
    return {
        name: value.astype(np.float32)
        for name, value in tensors.items()
        if not name.endswith("num_batches_tracked")
    }
