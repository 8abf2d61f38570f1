"""Checkpoints: finding and verifying them, recovering a model directory, and loading their values."""

from estimators.checkpoints.finding import BASENAME, candidates, newest_intact, refuse_wildcards, resolve
from estimators.checkpoints.reading import (
    Checkpoint,
    UnreadableCheckpointError,
    checksums,
    file_sizes,
    peek,
    step_in_name,
    verify,
)

__all__ = [
    "BASENAME",
    "Checkpoint",
    "UnreadableCheckpointError",
    "candidates",
    "checksums",
    "file_sizes",
    "newest_intact",
    "peek",
    "refuse_wildcards",
    "resolve",
    "step_in_name",
    "verify",
]
