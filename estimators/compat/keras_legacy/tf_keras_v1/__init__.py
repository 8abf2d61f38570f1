"""Gives `tf.keras` back the losses, variable names, arguments and members of TensorFlow 1.15."""

import warnings

from estimators.compat.keras_legacy.tf_keras_v1 import arguments, layers, losses, optimizers, removed

# Advice for TF2 code, about what is the usual way in TF1.
_NOTICES = (
    "`Model.state_updates` will be removed",
    "`layer.updates` will be removed",
    "You are saving your model as an HDF5",
)


def apply() -> None:
    for notice in _NOTICES:
        warnings.filterwarnings("ignore", notice)
    for part in (arguments, layers, losses, optimizers, removed):
        part.apply()
