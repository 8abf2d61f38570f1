"""Choosing the fastest way to compute each convolution, and each of its gradients, beside oneDNN on x86."""

import functools
import hashlib
import math
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat.speed import tuned_sessions
from estimators.tuning import eigen
from estimators.tuning.convolutions import Direct, Geometry, Lines, Pointwise, Squares, Tiled

_FORWARD, _INPUT_GRADIENT, _KERNEL_GRADIENT = "Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"
# Op type -> the method that replaces it, and the op's inputs which that takes.
_ROLES = {
    _FORWARD: ("convolve", (0, 1)),
    _INPUT_GRADIENT: ("input_gradient", (2, 1)),
    _KERNEL_GRADIENT: ("kernel_gradient", (0, 2)),
}

# Times, in units of one multiply-add of a large matrix product. They were fitted on Inception's layers.
_DIRECT_COST = {_FORWARD: 1.05, _INPUT_GRADIENT: 1.05, _KERNEL_GRADIENT: 1.5}
_PRODUCT_COST = 1.2
_TRANSFORMED_VALUE_COST = 60

_UNKNOWN_BATCH = 4
_LONGEST_LINE = 80  # Rounding errors grow with the length.
_MOST_TRANSFORMED_VALUES = 64 << 20


def has_convolutions(graph: tf.Graph) -> bool:
    return bool(tuned_sessions.op_types(graph) & _ROLES.keys())


def rewrite(graph_def: tf.GraphDef, graph: tf.Graph) -> None:
    """Replaces nodes by others of the same name and value. `graph` has the nodes' shapes."""
    functions = []
    for node in filter(_is_plain_convolution, graph_def.node):
        op = graph.get_operation_by_name(node.name)
        batch = _shapes(op)[0][0]
        if method := _faster_method(op):
            functions.append(_call_instead(node, _function(op.type, method, is_batch_known=bool(batch))))
        elif eigen.is_better(node, batch):
            functions.append(eigen.move_into_function(node))
    for function in graph_def.library.function:
        for node in filter(_is_plain_convolution, function.node_def):
            if eigen.is_better(node, batch=None):
                functions.append(eigen.move_into_function(node))
    graph_def.library.function.extend({function.signature.name: function for function in functions}.values())


def _is_plain_convolution(node: tf.NodeDef) -> bool:
    return (
        node.op in _ROLES
        and node.attr["T"].type == tf.float32.as_datatype_enum
        and ("data_format" not in node.attr or node.attr["data_format"].s == b"NHWC")
    )


def _shapes(op: tf.Operation) -> list[list[Any]]:
    """Of the convolution's input, kernel and output."""
    first, second, *third = op.inputs
    tensors = {
        _FORWARD: (first, second, *op.outputs),
        _INPUT_GRADIENT: (*op.outputs, second, *third),
        _KERNEL_GRADIENT: (first, *op.outputs, *third),
    }[op.type]
    return [tensor.shape.as_list() if tensor.shape.rank == 4 else [None] * 4 for tensor in tensors]


def _geometry(op: tf.Operation) -> Geometry | None:
    """Returns None unless the sizes are known, and the convolution has no stride, dilation or groups."""
    images, kernel, outputs = _shapes(op)
    if None in images[1:] + kernel + outputs[1:] or images[3] != kernel[2]:
        return None
    if {*op.get_attr("strides"), *op.get_attr("dilations")} != {1}:
        return None
    if op.get_attr("padding") == b"SAME":
        top, left = ((taps - 1) // 2 for taps in kernel[:2])
    else:
        top, left = op.get_attr("explicit_paddings")[2:6:2] or (0, 0)
    height, width, input_depth, output_depth = kernel
    sides = (images[1], images[2]), (height, width), (outputs[1], outputs[2]), (top, left)
    return Geometry(*sides, input_depth, output_depth)


def _faster_method(op: tf.Operation) -> Tiled | Pointwise | None:
    geometry = _geometry(op)
    if not geometry or not geometry.is_padded_by_less_than_the_kernel:
        return None
    if geometry.kernel == (1, 1):
        return Pointwise(geometry)
    if geometry.kernel == (3, 3):
        method: Tiled = Squares(geometry)
    elif 1 in geometry.kernel and max(geometry.inputs) <= _LONGEST_LINE:
        method = Lines(geometry)
    else:
        return None
    batch, pairs = _shapes(op)[0][0] or _UNKNOWN_BATCH, geometry.input_depth * geometry.output_depth
    products, tile_size = method.transform.inputs.shape
    values = batch * method.values_per_image + products * pairs
    mixing = _PRODUCT_COST * products * batch * method.tiles_per_image * pairs
    direct = _DIRECT_COST[op.type] * batch * math.prod(geometry.outputs + geometry.kernel) * pairs
    is_faster = mixing + (_TRANSFORMED_VALUE_COST + tile_size) * values < direct
    return method if is_faster and batch <= _most_images(method) else None


def _most_images(method: Tiled) -> int:
    return _MOST_TRANSFORMED_VALUES // method.values_per_image


@functools.lru_cache(maxsize=1024)
def _function(op_type: str, method: Tiled | Pointwise, is_batch_known: bool) -> Any:
    geometry, (role, _) = method.geometry, _ROLES[op_type]
    images: list[Any] = [None, *geometry.inputs, geometry.input_depth]
    kernel: list[Any] = [*geometry.kernel, geometry.input_depth, geometry.output_depth]
    outputs: list[Any] = [None, *geometry.outputs, geometry.output_depth]
    shapes = {
        _FORWARD: (images, kernel),
        _INPUT_GRADIENT: (outputs, kernel),
        _KERNEL_GRADIENT: (images, outputs),
    }

    def body(batch: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
        fast = functools.partial(getattr(method, role), batch, other)
        if is_batch_known or isinstance(method, Pointwise):
            return fast()
        direct = functools.partial(getattr(Direct(geometry), role), batch, other)
        return tf.cond(tf.shape(batch)[0] <= _most_images(method), fast, direct)

    name = f"tuned_{role}_{hashlib.sha256(repr((method, is_batch_known)).encode()).hexdigest()[:16]}"
    function = tuned_sessions.function_def(name, body, shapes[op_type])
    # Inlined, the transformed tensors would be shared with the gradients, and held in memory until then.
    function.attr["_noinline"].b = True
    return function


def _call_instead(node: tf.NodeDef, function: Any) -> Any:
    taken = [node.input[index] for index in _ROLES[node.op][1]]
    # The sizes are still waited for: in a TF1 loop they may be all that ties the node to an iteration.
    awaited = {f"^{source.lstrip('^').partition(':')[0]}" for source in node.input if source not in taken}
    node.input[:] = [*taken, *sorted(awaited)]
    node.op = "PartitionedCall"
    for name in [name for name in node.attr if not name.startswith("_")]:
        del node.attr[name]
    node.attr["f"].func.name = function.signature.name
    node.attr["Tin"].list.type.extend([tf.float32.as_datatype_enum] * len(taken))
    node.attr["Tout"].list.type.append(tf.float32.as_datatype_enum)
    return function
