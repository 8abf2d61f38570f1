"""Names under `tensorflow.python` that tf-slim and other TF1 code import, and that have moved."""

import importlib
import operator
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat import patches

# Module -> its former members, as paths under `tf.compat.v1`.
_PUBLIC = {
    "framework.graph_util": "graph_util.convert_variables_to_constants",
    "framework.graph_util_impl": "graph_util.convert_variables_to_constants",
    "framework.ops": "IndexedSlices Tensor convert_to_tensor_or_indexed_slices disable_tensor_equality "
    "enable_tensor_equality register_tensor_conversion_function",
    "layers.layers": "layers.BatchNormalization layers.InputSpec layers.batch_normalization",
    "ops.array_ops": "stack unstack",
    "ops.control_flow_ops": "Assert case cond switch_case while_loop",
    "ops.math_ops": "math.bessel_i0e math.bessel_i1e",
    "ops.nn": "nn.bidirectional_dynamic_rnn nn.dynamic_rnn nn.raw_rnn nn.static_rnn "
    "nn.static_state_saving_rnn",
    "ops.nn_impl": "nn.compute_average_loss nn.scale_regularization_loss",
    "ops.random_ops": "random_crop",
    "ops.standard_ops": "random_crop unstack",
    "ops.variable_scope": "disable_resource_variables enable_resource_variables resource_variables_enabled",
    "ops.variables": "is_variable_initialized",
    "pywrap_tensorflow": "train.NewCheckpointReader",
}
# Module -> {the private module that has them now: its former members}.
_PRIVATE = {
    "framework.ops": {
        "framework.indexed_slices": "IndexedSlicesValue convert_n_to_tensor_or_indexed_slices "
        "internal_convert_n_to_tensor_or_indexed_slices internal_convert_to_tensor_or_indexed_slices",
        "framework.stack": "default_session",
        "framework.tensor_conversion": "convert_to_tensor_v2",
    },
    "framework.tensor_util": {"ops.shape_util": "maybe_set_static_shape shape_tensor"},
    "ops.resource_variable_ops": {"ops.ref_variable": "_from_proto_fn _to_proto_fn"},
    "ops.variable_scope": {"ops.ref_variable": "default_variable_creator"},
    "ops.variables": {"ops.ref_variable": "RefVariable", "ops.variable_v1": "VariableV1"},
    "pywrap_tensorflow": {"client._pywrap_events_writer": "EventsWriter"},
    "saved_model.utils_impl": {
        "saved_model.path_helpers": "get_assets_dir get_or_create_assets_dir get_or_create_variables_dir "
        "get_variables_dir get_variables_path"
    },
}
_SHAPES = {
    "scalar": lambda: tf.TensorShape([]),
    "vector": lambda length: tf.TensorShape([length]),
    "matrix": lambda rows, cols: tf.TensorShape([rows, cols]),
}


def repair() -> None:
    for module, paths in _PUBLIC.items():
        for path in paths.split():
            patches.supply(_private(module), path.rpartition(".")[2], operator.attrgetter(path)(tf))
    for module, homes in _PRIVATE.items():
        for home, names in homes.items():
            for name in names.split():
                patches.supply(_private(module), name, getattr(_private(home), name))
    for name, function in _SHAPES.items():
        patches.supply(_private("framework.tensor_shape"), name, function)
    patches.supply(_private("ops.variable_scope"), "variable", tf.Variable)
    patches.supply(_private("util.nest"), "is_sequence", tf.nest.is_nested)


def _private(name: str) -> Any:
    return importlib.import_module(f"tensorflow.python.{name}")
