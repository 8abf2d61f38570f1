"""The settings that give a detector's outputs their meaning without showing in any variable's shape."""

from collections.abc import Iterable
from typing import Any

from estimators.checkpoints import saved_settings
from estimators.console import log
from params import label_map
from params.detection import pipeline
from params.detection.edits import Configs

LABEL_MAP = "label_map"

# People change these on purpose, to run a model at another size.
_GEOMETRY = ("anchor_generator.", ".image_resizer.")


def of_model(configs: Configs) -> dict[str, Any]:
    return {path: value for path, value in pipeline.flattened(configs).items() if path.startswith("model.")}


def fixed(names: Iterable[str]) -> list[str]:
    """Returns those that may not change once there is a checkpoint."""
    return [name for name in names if name == LABEL_MAP or ".box_coder." in name]


def trained_classes(run_dir: str) -> dict[int, str]:
    """Is empty for a run that had no label map, and for one of the original."""
    return {int(id_): name for id_, name in saved_settings.load_settings(run_dir).get(LABEL_MAP, {}).items()}


def check_against(run_dir: str, configs: Configs, label_map_path: str = "") -> None:
    """Before evaluating or exporting a checkpoint of `run_dir`."""
    model = of_model(configs)
    saved_settings.refuse_changes(run_dir, model, fixed(model))
    if label_map_path:
        trained = {name: id_ for id_, name in trained_classes(run_dir).items()}
        label_map.load(label_map_path).check_numbered_like(
            trained, f"the map that {run_dir} was trained with"
        )
    geometry = {path: value for path, value in model.items() if any(part in path for part in _GEOMETRY)}
    if changed := saved_settings.changes(run_dir, geometry):
        log.warning("Changed since training, so the boxes may be off: %s.", "; ".join(changed.values()))
