"""What `import keras` gives under `tf1-run --current_keras`: the installed Keras 2."""

from estimators.compat.keras_legacy import tf_keras_source


def module_name(name: str) -> str:
    """Keras 3 cannot build a TF1 graph, so the package is the one behind `tf.keras`."""
    return tf_keras_source.module("backend").__name__.partition(".")[0] + name.removeprefix("keras")
