"""Members that `tf.keras` has lost."""

import json
import posixpath
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat.keras_legacy import tf_keras_source
from estimators.compat.keras_legacy.api import data_utils, scikit_learn
from estimators.compat.keras_legacy.tf_keras_v1 import patching

_ARCHITECTURE, _WEIGHTS = "assets/saved_model.json", "variables/variables"


def apply() -> None:
    for path in ("engine.base_layer", "engine.base_layer_v1"):
        patching.supply(tf_keras_source.module(path).Layer, "apply", _apply)
    schedules = tf_keras_source.module("optimizers.schedules.learning_rate_schedule")
    members = {
        tf.keras.Sequential: [predict_classes, predict_proba],
        patching.public("utils"): [
            data_utils.HDF5Matrix,
            patching.at_first_use("api.model_utils", "convert_all_kernels_in_model"),
            patching.at_first_use("api.model_utils", "multi_gpu_model"),
        ],
        patching.public("experimental"): [
            export_saved_model,
            load_from_saved_model,
            schedules.LinearCosineDecay,
            schedules.NoisyLinearCosineDecay,
        ],
    }
    for owner, values in members.items():
        for value in values:
            patching.supply(owner, value.__name__, value)
    patching.supply_module("wrappers")
    wrappers = {name: getattr(scikit_learn, name) for name in ("KerasClassifier", "KerasRegressor")}
    patching.supply_module("wrappers.scikit_learn", **wrappers)
    why = "Keras dropped YAML because it read it unsafely. This reads only plain data."
    patching.replace(tf.keras.Model, "to_yaml", _to_yaml, reason=why)
    source = tf_keras_source.module("saving.legacy.model_config")
    patching.replace_function(source, "model_from_yaml", _from_yaml, "models", reason=why)


def _apply(self: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
    return self(inputs, *args, **kwargs)


def predict_proba(self: Any, x: Any, batch_size: int = 32, verbose: int = 0) -> Any:
    return self.predict(x, batch_size, verbose)


def predict_classes(self: Any, x: Any, batch_size: int = 32, verbose: int = 0) -> Any:
    probabilities = self.predict(x, batch_size, verbose)
    return probabilities.argmax(-1) if probabilities.shape[-1] > 1 else (probabilities > 0.5).astype("int32")


def _to_yaml(self: Any, **kwargs: Any) -> str:
    from estimators.compat.keras_legacy import yaml_configs

    return yaml_configs.dump(json.loads(self.to_json()), **kwargs)


def _from_yaml(yaml_string: str, custom_objects: Any = None) -> Any:
    from estimators.compat.keras_legacy import yaml_configs

    return tf.keras.models.model_from_json(json.dumps(yaml_configs.load(yaml_string)), custom_objects)


def export_saved_model(
    model: Any,
    saved_model_path: str,
    custom_objects: Any = None,
    as_text: bool = False,
    input_signature: Any = None,
    serving_only: bool = False,
) -> None:
    """Writes the graph for serving, and the architecture. 1.15 also wrote graphs to train and to evaluate."""
    if as_text or input_signature is not None:
        raise ValueError(
            "export_saved_model no longer takes as_text or input_signature. Use tf.saved_model.save."
        )
    model.save(saved_model_path, include_optimizer=False, save_format="tf")
    tf.io.gfile.makedirs(posixpath.join(saved_model_path, "assets"))
    with tf.io.gfile.GFile(posixpath.join(saved_model_path, _ARCHITECTURE), "w") as file:
        file.write(model.to_json())


def load_from_saved_model(saved_model_path: Any, custom_objects: Any = None) -> Any:
    folder = tf.compat.as_str_any(saved_model_path)
    with tf.io.gfile.GFile(posixpath.join(folder, _ARCHITECTURE)) as file:
        model = tf.keras.models.model_from_json(file.read(), custom_objects)
    model.load_weights(posixpath.join(folder, _WEIGHTS)).expect_partial()
    return model
