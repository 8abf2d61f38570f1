"""Imports every built-in layer, so that a saved model finds them all by name."""

from estimators.compat.keras_legacy.engine import sequential
from estimators.compat.keras_legacy.layers import (
    advanced_activations,
    convolutional,
    core,
    function,
    merge,
    noise,
    normalization,
    pooling,
    recurrent,
    resizing,
    wrappers,
)

__all__ = [
    "advanced_activations",
    "convolutional",
    "core",
    "function",
    "merge",
    "noise",
    "normalization",
    "pooling",
    "recurrent",
    "resizing",
    "sequential",
    "wrappers",
]
