"""Choosing the fastest way to compute each convolution, and each of its gradients, beside oneDNN on x86."""

import functools
import hashlib
import math
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat import tuned_sessions
from estimators.tuning import processor
from estimators.tuning.convolutions import Geometry, Lines, Method, Pointwise, Squares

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
    return any(op.type in _ROLES for op in graph.get_operations())


def rewrite(graph_def: tf.GraphDef, graph: tf.Graph) -> None:
    """Replaces nodes by others of the same name and value. `graph` has the nodes' shapes."""
    functions = {}
    for node in graph_def.node:
        if _is_plain_convolution(node) and (
            function := _replace(node, graph.get_operation_by_name(node.name))
        ):
            functions[function.signature.name] = function
    graph_def.library.function.extend(functions.values())


def _is_plain_convolution(node: tf.NodeDef) -> bool:
    return (
        node.op in _ROLES
        and node.attr["T"].type == tf.float32.as_datatype_enum
        and node.attr["data_format"].s == b"NHWC"
    )


def _replace(node: tf.NodeDef, op: tf.Operation) -> Any:
    """Returns the function that the node now calls, if any."""
    images, kernel, outputs = _shapes(op)
    if None in kernel or images[3] != kernel[2]:  # In groups, or not known to be otherwise.
        return None
    strides = op.get_attr("strides")[1:3]
    is_dilated = set(op.get_attr("dilations")) != {1}
    padding = None if is_dilated else _padding(op, images[1:3], kernel[:2], strides)
    if padding and strides == [1, 1] and None not in images[1:3] + outputs[1:3]:
        sides = (tuple(shape) for shape in (images[1:3], kernel[:2], outputs[1:3], padding[::2]))
        if method := _faster_method(op.type, Geometry(*sides, *kernel[2:]), images[0] or _UNKNOWN_BATCH):
            return _call_instead(node, _function(op.type, method))
    if processor.lacks_avx512():
        _use_eigen(node, op, images[0], padding)
    return None


def _shapes(op: tf.Operation) -> list[list[Any]]:
    """Of the convolution's input, kernel and output."""
    first, second, *third = op.inputs
    tensors = {
        _FORWARD: (first, second, *op.outputs),
        _INPUT_GRADIENT: (*op.outputs, second, *third),
        _KERNEL_GRADIENT: (first, *op.outputs, *third),
    }[op.type]
    return [tensor.shape.as_list() if tensor.shape.rank == 4 else [None] * 4 for tensor in tensors]


def _padding(op: tf.Operation, sides: list[Any], kernel: list[int], strides: list[int]) -> list[int] | None:
    """Returns top, bottom, left and right; or None if they depend on a size that is not known."""
    if op.get_attr("padding") != b"SAME":
        return op.get_attr("explicit_paddings")[2:6] or [0] * 4
    padding = []
    for side, taps, stride in zip(sides, kernel, strides, strict=True):
        if side is None and stride > 1:
            return None
        total = max(taps - ((side or 0) % stride or stride), 0)
        padding += [total // 2, total - total // 2]
    return padding


def _faster_method(op_type: str, geometry: Geometry, batch: int) -> Any:
    if not geometry.is_padded_by_less_than_the_kernel:
        return None
    if geometry.kernel == (1, 1):
        return Pointwise(geometry)
    if geometry.kernel == (3, 3):
        method: Method = Squares(geometry)
    elif 1 in geometry.kernel and max(geometry.inputs) <= _LONGEST_LINE:
        method = Lines(geometry)
    else:
        return None
    products, tile_size = method.transform.inputs.shape
    tiles, pairs = batch * method.tiles_per_image, geometry.input_depth * geometry.output_depth
    values = products * (tiles * (geometry.input_depth + geometry.output_depth) + pairs)
    cost = _PRODUCT_COST * products * tiles * pairs + (_TRANSFORMED_VALUE_COST + tile_size) * values
    direct = _DIRECT_COST[op_type] * batch * math.prod(geometry.outputs + geometry.kernel) * pairs
    return method if cost < direct and values <= _MOST_TRANSFORMED_VALUES else None


@functools.lru_cache(maxsize=1024)
def _function(op_type: str, method: Method) -> Any:
    geometry, role = method.geometry, _ROLES[op_type][0]
    images = [None, *geometry.inputs, geometry.input_depth]
    kernel = [*geometry.kernel, geometry.input_depth, geometry.output_depth]
    outputs = [None, *geometry.outputs, geometry.output_depth]
    shapes = [(images, kernel, outputs)[index] for index in _ROLES[op_type][1]]
    name = f"tuned_{role}_{hashlib.sha256(repr(method).encode()).hexdigest()[:16]}"
    function = tuned_sessions.function_def(name, getattr(method, role), shapes)
    # Inlined, the transformed tensors would be shared with the gradients, and held in memory until then.
    function.attr["_noinline"].b = True
    return function


def _call_instead(node: tf.NodeDef, function: Any) -> Any:
    taken = [node.input[index] for index in _ROLES[node.op][1]]
    node.input[:] = [*taken, *(source for source in node.input if source.startswith("^"))]
    node.op = "PartitionedCall"
    for name in [name for name in node.attr if not name.startswith("_")]:
        del node.attr[name]
    node.attr["f"].func.name = function.signature.name
    node.attr["Tin"].list.type.extend([tf.float32.as_datatype_enum] * len(taken))
    node.attr["Tout"].list.type.append(tf.float32.as_datatype_enum)
    return function


def _use_eigen(node: tf.NodeDef, op: tf.Operation, batch: int | None, padding: list[int] | None) -> None:
    """Uses forms of the ops that oneDNN does not take over.

    Without AVX-512, it is some 400 times slower on a batch of one, unless the kernel is a constant. Its
    gradient of a kernel is always slower than Eigen's, and 100 times so if that is taller than the input.
    """
    if op.type == _FORWARD and (batch or 1) == 1:
        node.op = "Conv"
        node.attr["data_format"].s = b"CHANNELS_LAST"
        del node.attr["use_cudnn_on_gpu"]
    elif op.type == _KERNEL_GRADIENT and padding:
        node.attr["padding"].s = b"EXPLICIT"
        node.attr["explicit_paddings"].list.i[:] = [0, 0, *padding, 0, 0]
