"""The names of layers and of their variables, and `Lambda`."""

import contextlib
import functools
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat.keras_legacy import generic_utils, tf_keras_source
from estimators.compat.keras_legacy.tf_keras_v1 import patching

_utils = tf_keras_source.module("utils.generic_utils")


def apply() -> None:
    why = "Checkpoints are matched by name, and a `ConvLSTM2D` was `conv_lst_m2d`."
    patching.replace(_utils, "to_snake_case", generic_utils.to_snake_case, reason=why)
    why = "Checkpoints are matched by name, and a cell had no scope of its own: `lstm/kernel`."
    for path in ("layers.rnn.base_rnn", "layers.rnn.stacked_rnn_cells"):
        patching.replace_for(
            tf_keras_source.module(path), "backend", "name_scope", contextlib.nullcontext, reason=why
        )
    why = "A saved `Lambda` holds the bytecode of the Python that saved it."
    patching.replace(_utils, "func_load", _load_function, reason=why)
    patching.replace(_utils, "func_dump", _dump_function, reason=why)
    _let_lambdas_own_variables()


def _dump_function(func: Any) -> Any:
    from estimators.compat.keras_legacy import saved_functions

    return saved_functions.func_dump(func)


def _load_function(code: Any, defaults: Any = None, closure: Any = None, globs: Any = None) -> Any:
    from estimators.compat.keras_legacy import saved_functions

    # The function sees the globals of Keras's module, in which 1.15 had `K`, and `tf` is now TF2.
    scope = {"K": tf.keras.backend, **(globs or {})}
    if getattr(scope.get("tf"), "__name__", "").endswith("v2"):
        scope["tf"] = tf
    function = saved_functions.func_load(code, defaults, closure, scope)
    return function.as_plain_function() if isinstance(function, saved_functions.OldFunction) else function


def _let_lambdas_own_variables() -> None:
    layer = tf.keras.layers.Lambda
    original = layer.call

    @functools.wraps(original)
    def call(self: Any, inputs: Any, mask: Any = None, training: Any = None) -> Any:
        def once_by_name(create: Any, **options: Any) -> Any:
            made = vars(self).setdefault("_variables_by_name", {})
            if options["name"] not in made:
                variable = made[options["name"]] = create(**options)
                (self._trainable_weights if variable.trainable else self._non_trainable_weights).append(
                    variable
                )
                tf_keras_source.module("backend").track_variable(variable)
            return made[options["name"]]

        with tf.variable_creator_scope(once_by_name):
            return original(self, inputs, mask, training)

    patching.replace(layer, "call", call, reason="A variable that a `Lambda` made was one of its weights.")
