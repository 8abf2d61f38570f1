"""From a compiled Keras model to an Estimator that starts from exactly its weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

import estimators
from estimators.checkpoints import variables
from estimators.compat import keras_model_fn
from estimators.errors import UsageError, first_few
from model_fns.keras_finetune import optimizers

Modes = tf.estimator.ModeKeys


def model_to_estimator(keras_model: Any, model_dir: str | None = None, config: Any = None) -> Any:
    """Returns an Estimator for a model from `assemble` or `assemble_gpus`.

    It runs the `model_fn` of `tf.keras.estimator.model_to_estimator`. That function passes the weights on
    through a checkpoint in `model_dir`, which it never renews, and from which it takes no batch-norm
    statistics. Here they are all set from memory, whenever `model_dir` has no checkpoint.
    """
    if not getattr(keras_model, "optimizer", None):
        raise UsageError("The Keras model is not compiled. Make it with assemble or assemble_gpus.")
    clone_fn = keras_model_fn.for_model(keras_model)
    names = variables.shapes_of(keras_model.weights)
    weights = dict(zip(names, keras_model.get_weights(), strict=True))

    def model_fn(features: Any, labels: Any, mode: str) -> Any:
        spec = clone_fn(features, labels, mode)
        spec = spec._replace(scaffold=_starting_from(weights))
        (probabilities,) = spec.predictions.values()
        if mode == Modes.TRAIN:
            for rate in tf.get_collection(optimizers.RATES)[:1]:
                tf.summary.scalar("learning_rate", rate)
            return spec
        if mode == Modes.EVAL:
            # TF1's Keras shortened the metric's name.
            metrics = {"acc" if name == "accuracy" else name: op for name, op in spec.eval_metric_ops.items()}
            metrics[estimators.EXAMPLE_MEAN_LOSS] = tf.metrics.mean(spec.loss, tf.shape(probabilities)[0])
            return spec._replace(eval_metric_ops=metrics)
        outputs = {"probabilities": probabilities, "classes": tf.argmax(probabilities, axis=1)}
        signature = tf.estimator.export.PredictOutput(outputs)
        return spec._replace(
            predictions={**spec.predictions, **outputs},
            export_outputs={"classify": signature, "serving_default": signature},
        )

    return tf.estimator.Estimator(model_fn, model_dir, config)


def _starting_from(weights: Mapping[str, np.ndarray]) -> tf.train.Scaffold:
    """The values are fed, so that they stay out of the graph and its files."""
    in_graph = variables.shapes_of(tf.global_variables())
    if absent := [name for name in weights if name not in in_graph]:
        raise UsageError(
            f"The Estimator's copy of the Keras model has no {first_few(absent, 3)}. "
            "Use a model from assemble or assemble_gpus, built outside any name scope."
        )
    return tf.train.Scaffold(init_fn=lambda scaffold, session: variables.assign(session, weights))
