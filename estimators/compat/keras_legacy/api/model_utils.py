"""Functions of whole models: cloning, replicating on GPUs, converting weights, and drawing."""

import functools
import os
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from estimators.compat.keras_legacy import backend as K
from estimators.compat.keras_legacy.backend import session
from estimators.compat.keras_legacy.engine.base_layer import Input
from estimators.compat.keras_legacy.engine.sequential import Sequential
from estimators.compat.keras_legacy.engine.training import Model
from estimators.compat.keras_legacy.engine.weight_formats import convert_kernel
from estimators.compat.keras_legacy.generic_utils import CustomObjectScope, to_list, unpack_singleton
from estimators.compat.keras_legacy.layers import function, merge


def _fresh(layer: Any) -> Any:
    if isinstance(layer, Model):
        return clone_model(layer)
    if type(layer) is function.Lambda:  # Through its config, the function would lose its globals.
        options = {name: value for name, value in layer.get_config().items() if not name.endswith("_type")}
        return function.Lambda(
            **{**options, "function": layer.function, "output_shape": layer._output_shape}, mask=layer.mask
        )
    inner = [getattr(layer, name) for name in ("layer", "cell") if hasattr(layer, name)]
    with CustomObjectScope({type(each).__name__: type(each) for each in inner}):
        return type(layer).from_config(layer.get_config())


def clone_model(model: Any, input_tensors: Any = None) -> Any:
    """Returns a model of new layers with the same settings, and so with new weights."""
    given = [] if input_tensors is None else to_list(input_tensors, allow_tuple=True)
    inputs = [each if K.is_keras_tensor(each) else Input(tensor=each) for each in given]
    if isinstance(model, Sequential):
        first = [each._keras_history.layer for each in inputs]
        clone = Sequential([*first, *map(_fresh, model.layers)], model.name)
        if model.inputs and not clone.inputs:
            clone.build(model.input_shape)
        return clone
    inputs = inputs or [_fresh(layer).output for layer in model._input_layers]
    clone_of = functools.cache(_fresh)  # A shared layer stays shared.
    tensors = dict(zip(map(id, model.inputs), inputs, strict=True))
    for node in (node for node in model._nodes if node.inbound_layers):
        arguments = unpack_singleton([tensors[id(tensor)] for tensor in node.input_tensors])
        outputs = to_list(clone_of(node.outbound_layer)(arguments, **(node.arguments or {})))
        tensors.update(zip(map(id, node.output_tensors), outputs, strict=True))
    return Model(inputs, [tensors[id(tensor)] for tensor in model.outputs], name=model.name)


def _share_of_batch(data: Any, i: int, parts: int) -> Any:
    size = tf.shape(data)[0] // parts
    return data[i * size :] if i == parts - 1 else data[i * size : (i + 1) * size]


def multi_gpu_model(
    model: Any, gpus: Any = None, cpu_merge: bool = True, cpu_relocation: bool = False
) -> Any:
    """Returns a model that splits each batch over several GPUs, and shares the weights of `model`."""
    present = len(session._get_available_gpus())
    numbers = list(gpus) if isinstance(gpus, list | tuple) else list(range(gpus or present))
    if len(numbers) < 2 or max(numbers) >= present:
        raise ValueError(
            f"multi_gpu_model needs 2 or more GPUs. It was given gpus={gpus}, and this machine has {present}."
        )
    clone, new_model, apply, join = clone_model, Model, function.Lambda, merge.concatenate
    if not isinstance(model, Model):  # It is tf.keras's.
        clone, new_model = tf.keras.models.clone_model, tf.keras.Model
        apply, join = tf.keras.layers.Lambda, tf.keras.layers.concatenate
    if cpu_relocation:
        with tf.device("/cpu:0"):
            model = clone(model)
    replicas = []
    for index, number in enumerate(numbers):
        with tf.device(f"/gpu:{number}"), tf.name_scope(f"replica_{number}"):
            arguments = {"i": index, "parts": len(numbers)}
            shares = [
                apply(_share_of_batch, K.int_shape(x)[1:], arguments=arguments)(x) for x in model.inputs
            ]
            replicas.append(to_list(model(unpack_singleton(shares))))
    names = model.output_names
    names = [
        f"{name}_{names[: i + 1].count(name)}" if names.count(name) > 1 else name
        for i, name in enumerate(names)
    ]
    with tf.device("/cpu:0" if cpu_merge else f"/gpu:{numbers[0]}"):
        outputs = [join(parts, 0, name=name) for name, *parts in zip(names, *replicas, strict=True)]
    return new_model(model.inputs, outputs)


def convert_all_kernels_in_model(model: Any) -> None:
    """Mirrors the kernels of the convolutions, between Theano's form and TensorFlow's."""
    kinds = ("Conv1D", "Conv2D", "Conv3D", "Conv2DTranspose")
    for layer in (layer for layer in model.layers if type(layer).__name__ in kinds):
        kernel, *others = layer.get_weights()
        layer.set_weights([convert_kernel(kernel), *others])


def convert_dense_weights_data_format(
    dense: Any, previous_feature_map_shape: Any, target_data_format: str = "channels_first"
) -> None:
    """Reorders a kernel for a flattened feature map. The map's shape is given in the target's format."""
    kernel, *others = dense.get_weights()
    to_first = K.normalize_data_format(target_data_format) == "channels_first"
    maps = kernel.reshape(*np.roll(previous_feature_map_shape, -1 if to_first else 1), -1)
    dense.set_weights([np.moveaxis(maps, *((2, 0) if to_first else (0, 2))).reshape(kernel.shape), *others])


def model_to_dot(
    model: Any, show_shapes: bool = False, show_layer_names: bool = True, rankdir: str = "TB"
) -> Any:
    try:
        import pydot
    except ImportError:
        raise ImportError("Drawing a model needs pydot (`pip install pydot`) and Graphviz.") from None
    dot = pydot.Dot(rankdir=rankdir, concentrate=True)
    dot.set_node_defaults(shape="record")
    for layer in model._layers:
        label = f"{layer.name}: " * show_layer_names + type(layer).__name__
        if show_shapes:
            shapes = (getattr(layer, name, "multiple") for name in ("input_shape", "output_shape"))
            label += "|{{input:|output:}}|{{{{{}}}|{{{}}}}}".format(*shapes)
        dot.add_node(pydot.Node(str(id(layer)), label=label))
    for node in getattr(model, "_nodes", ()):
        for source in node.inbound_layers:
            dot.add_edge(pydot.Edge(str(id(source)), str(id(node.outbound_layer))))
    return dot


def plot_model(
    model: Any,
    to_file: Any = "model.png",
    show_shapes: bool = False,
    show_layer_names: bool = True,
    rankdir: str = "TB",
) -> None:
    dot = model_to_dot(model, show_shapes, show_layer_names, rankdir)
    dot.write(os.fspath(to_file), format=os.path.splitext(to_file)[1][1:] or "png")
