"""A warning for the batch-norm statistics that Estimator's `warm_start_from` leaves behind, as in TF1.

By default it loads only trainable variables. The numbers stay those of TF1, which said nothing.
"""

import functools
import posixpath
from typing import Any

import tensorflow as tf

from estimators.compat import patches
from estimators.console import log
from estimators.errors import first_few

_WHY = "`warm_start_from` gets a warning when it leaves batch-norm statistics at their initial values."
_STATISTICS = ("moving_mean", "moving_variance")
_PATTERN = f".*(kernel|weights|bias|biases|gamma|beta|{'|'.join(_STATISTICS)}):0"


def repair() -> None:
    original = tf.compat.v1.train.warm_start

    @functools.wraps(original)
    def warm_start(*args: Any, **kwargs: Any) -> None:
        variables = tf.compat.v1.global_variables()
        initializers = [variable.initializer for variable in variables]
        original(*args, **kwargs)  # It gives each variable that it loads another initializer.
        is_loaded = {
            variable.name.removesuffix(":0"): variable.initializer is not before
            for variable, before in zip(variables, initializers, strict=True)
        }
        _warn_of_statistics(is_loaded)

    patches.replace(tf.compat.v1.train, "warm_start", warm_start, group="required", reason=_WHY)


def _warn_of_statistics(is_loaded: dict[str, bool]) -> None:
    loaded_layers = {posixpath.dirname(name) for name, loaded in is_loaded.items() if loaded}
    left = [
        name
        for name, loaded in is_loaded.items()
        if not loaded and posixpath.basename(name) in _STATISTICS and posixpath.dirname(name) in loaded_layers
    ]
    if left:
        log.warning(
            "The warm start leaves the batch-norm statistics %s at their initial values, as TF1 did. To load "
            'them, give tf.estimator.WarmStartSettings a list, such as vars_to_warm_start=["%s"].',
            first_few(left, 2),
            _PATTERN,
        )
