"""Deciding what to take from a `fine_tune_checkpoint`."""

import re

from estimators import UsageError, WarmStart
from estimators.checkpoints import frozen_graphs, variables
from estimators.console import log
from model_fns.object_detection.detector import Detector
from params.detection import paths
from params.detection.training import TrainConfig

FIELD = "train_config.fine_tune_checkpoint"


def warm_start(config: TrainConfig, detector: Detector) -> WarmStart:
    """A detector's checkpoint has the backbone under its scope, and a classifier's has it bare."""
    paths.check(config.fine_tune_checkpoint, FIELD)
    path = frozen_graphs.resolve(config.fine_tune_checkpoint, FIELD).path
    prefixes = tuple(f"{scope}/" for scope in detector.backbone_scopes)
    is_detector = any(name.startswith(prefixes) for name in variables.stored_shapes(path))
    kind = "detection" if is_detector else "classification"
    declared = config.fine_tune_checkpoint_type or ("detection" if config.from_detection_checkpoint else None)
    if declared is None:
        log.info(
            "No fine_tune_checkpoint_type is given. By its variables, %s is a %s checkpoint.", path, kind
        )
    elif declared != kind:
        raise UsageError(
            f"{FIELD} is {path}, which the config takes for a {declared} checkpoint. By its variables "
            f'it is not one, so set fine_tune_checkpoint_type: "{kind}".'
        )
    outside_backbone = f"^(?!{'|'.join(map(re.escape, prefixes))})"
    return WarmStart(
        path,
        exclude=() if is_detector and config.load_all_detection_checkpoint_vars else (outside_backbone,),
        rename=None if is_detector else detector.name_in_classifier,
        setting=FIELD,
    )
