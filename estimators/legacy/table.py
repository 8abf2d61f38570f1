"""What the runner does when a program imports a module, or finds it missing.

Every value is the name of a module, which is imported only when its turn comes. So an entry costs a
program nothing until the program needs it.
"""

_KERAS = "estimators.compat.keras_legacy"
_LIBRARIES = "estimators.legacy.libraries"
_NUMPY_FILES = "arraypad arraysetops function_base index_tricks shape_base twodim_base type_check"
_SPARSE = "scipy.sparse.linalg"

# Once TensorFlow is loaded and in TF1's mode, the `apply()` of each of these modules runs, in order.
WITH_TENSORFLOW: list[str] = ["estimators.compat.tf1_core", f"{_KERAS}.tf_keras_v1"]

# Once anyone has imported the key, the `apply()` of the value runs, before that import returns.
AFTER_IMPORT: dict[str, str] = {
    "PIL": f"{_LIBRARIES}.pillow_names",
    "google._upb._message": f"{_LIBRARIES}.protobuf_calls",
    "h5py": f"{_LIBRARIES}.h5py_names",
    "numpy": f"{_LIBRARIES}.numpy_names",
    "scipy": f"{_LIBRARIES}.scipy_names",
    "yaml": f"{_LIBRARIES}.yaml_loader",
}

# If the key cannot be found, importing it gives the value. Missing parent packages are made up, empty.
IF_MISSING: dict[str, str] = {
    "imp": f"{_LIBRARIES}.imp_module",
    **{f"numpy.lib.{file}": "numpy" for file in _NUMPY_FILES.split()},
    "scipy.misc.pilutil": f"{_LIBRARIES}.scipy_images",
    "scipy.ndimage.io": f"{_LIBRARIES}.scipy_images",
    f"{_SPARSE}.dsolve.linsolve": _SPARSE,
    f"{_SPARSE}.eigen.arpack": _SPARSE,
    f"{_SPARSE}.eigen.arpack.arpack": _SPARSE,
}

# When TF1 code imports the key, or a module below it, the value's `module_name(name)` says what to import
# in its place. TensorFlow is loaded first. Libraries that keep TF2 get the real module.
FOR_TF1_CODE: dict[str, str] = {
    "keras": f"{_KERAS}.modules",
    "tensorflow.keras": f"{_KERAS}.tf_keras_v1.modules",
    "tensorflow.python.keras": f"{_KERAS}.tf_keras_v1.modules",
}


def use_current_keras() -> None:
    """Takes the old releases' Keras out of the tables. Call it before TensorFlow is loaded."""
    WITH_TENSORFLOW.remove(f"{_KERAS}.tf_keras_v1")
    del FOR_TF1_CODE["tensorflow.keras"], FOR_TF1_CODE["tensorflow.python.keras"]
    FOR_TF1_CODE["keras"] = f"{_KERAS}.current"
