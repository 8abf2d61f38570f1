"""Choosing the nodes that run on oneDNN. All others keep TensorFlow's own kernels.

`benchmarks.random_graphs` checks these rules for results, and `benchmarks.shape_sweep` for speed.
"""

import math
import operator
from typing import Any, cast

import tensorflow.compat.v1 as tf

from estimators.compat import onednn
from estimators.tuning import processor, windows
from estimators.tuning.editing import FLOAT, Editor
from estimators.tuning.windows import Window

_BATCH_NORMS = [f"FusedBatchNorm{kind}{version}" for kind in ("", "Grad") for version in ("", "V2", "V3")]
_PRODUCTS = {"MatMul": "_MklMatMul", "BatchMatMul": "_MklBatchMatMul", "BatchMatMulV2": "_MklBatchMatMulV2"}
_KERNELS = {**_PRODUCTS, **{name: f"_MklNative{name}" for name in (*_BATCH_NORMS, *windows.OP_TYPES)}}
OP_TYPES = frozenset(_KERNELS)

# On less work than this, setting oneDNN up takes longer than it saves. The random graphs set it to 0.
least_multiplications = 2_000_000
_DEPTHWISE_COST = 4  # Of a multiplication that is no part of a matrix product.
_NORMALIZING_COST = 64  # Of one value in a batch norm.
_UNKNOWN_SIZE = 8
_LEAST_POSITIONS = 512  # Over which a kernel's gradient is summed.
_LEAST_POSITIONS_IN_3D = 64  # That repay the reordering of a kernel.
_LEAST_MATRIX_VALUES = 4096
_LONGEST_KERNEL = 11  # Beyond it, as in a text CNN, oneDNN's gradients are up to 100 times slower.
_VECTOR_LENGTH = 8
_LARGEST_TINY_SIDE = 3
_LEAST_DEEP_CHANNELS = 256


def choose(editor: Editor, op: tf.Operation) -> None:
    """Gives the editor's node to oneDNN, for the shapes on which that is right and faster.

    `op` is the node in the program's graph, which knows the shapes.
    """
    node = editor.node
    if node.attr["T"].type != FLOAT.type or not onednn.has_kernel(node, _KERNELS[node.op]):
        return
    if op.type in windows.OP_TYPES:
        window = windows.of(op)
        node = window.select(editor, _least_input(window))[0] if window and _suits(window) else None
    elif not (_is_large_product(op) if op.type in _PRODUCTS else _is_plain_batch_norm(op)):
        return
    if node:
        onednn.use_kernel(node, _KERNELS[node.op])


def use_for_products(function: Any) -> None:
    """Gives oneDNN every matrix product in one of our own FunctionDefs, since all of those are large."""
    for node in function.node_def:
        if node.op in _PRODUCTS and onednn.has_kernel(node, _PRODUCTS[node.op]):
            onednn.use_kernel(node, _PRODUCTS[node.op])


def _is_large_product(op: tf.Operation) -> bool:
    """Returns whether one of the three matrices is large. One unknown side, often the batch, counts as 1."""
    shapes = [tensor.shape for tensor in (*op.inputs, *op.outputs)]
    if any(shape.rank is None for shape in shapes):
        return op.type == "MatMul"
    matrices = [shape.as_list()[-2:] for shape in shapes]
    if op.type != "MatMul" and least_multiplications:
        # oneDNN wakes its threads for even the smallest stack of matrices.
        sides = [size or _UNKNOWN_SIZE for sides in matrices for size in sides]
        count = math.prod(size or _UNKNOWN_SIZE for size in shapes[-1].as_list()[:-2])
        is_large = count * math.sqrt(math.prod(sides)) >= least_multiplications
        return [None, None] in matrices or (is_large and min(sides) >= _VECTOR_LENGTH)
    largest = max(math.prod(size or 1 for size in sides) for sides in matrices)
    return [None, None] in matrices or largest >= min(_LEAST_MATRIX_VALUES, least_multiplications)


def _is_plain_batch_norm(op: tf.Operation) -> bool:
    """oneDNN refuses three spatial axes, and is slower on few values, or channels that fill no vectors."""
    images = op.inputs[0].shape
    if images.rank != 4:
        return False
    values = math.prod(size or _UNKNOWN_SIZE for size in images.as_list())
    if None not in images.as_list()[1:] and values * _NORMALIZING_COST < least_multiplications:
        return False
    depth = images.as_list()[op.get_attr("data_format").index(b"C")]
    scale = op.inputs[2 if "Grad" in op.type else 1].shape
    return bool(depth) and depth % _VECTOR_LENGTH == 0 and scale.rank == 1 and scale.as_list() == [depth]


def _suits(window: Window) -> bool:
    is_strided, skips_inputs = max(window.strides) > 1, any(map(operator.gt, window.strides, window.taps))
    if max(window.taps) > _LONGEST_KERNEL:
        return False
    if window.role == "kernel_gradient" and skips_inputs:
        return False  # With a 1 x 1 kernel on a few channels it is wrong, and may crash.
    is_mixing_kernel_gradient = window.role == "kernel_gradient" and window.family.startswith("Conv")
    if is_mixing_kernel_gradient and processor.lacks_avx512():
        return window.family == "Conv3D" and window.padding == "VALID"  # Others can be 100 times slower.
    if window.family == "DepthwiseConv2dNative":
        is_fast = window.role != "kernel_gradient" or window.taps == [3, 3]
        return is_fast and window.input_depth == window.output_depth
    if window.role == "kernel_gradient":
        reads_little = math.prod(window.taps) * window.input_depth < 4 * _VECTOR_LENGTH
        return not (reads_little and window.output_depth > 8 * _VECTOR_LENGTH)
    if window.family == "Conv2D" and window.role == "input_gradient":
        is_thin = window.input_depth < _VECTOR_LENGTH or (
            is_strided and window.output_depth < 2 * _VECTOR_LENGTH
        )
        return not (skips_inputs or is_thin)
    return True


def _least_input(window: Window) -> list[int]:
    """Returns the smallest shape for oneDNN.

    It gives an empty batch the wrong shape. It can be very slow on an input that is smaller than the kernel,
    or whose output is one column, and without AVX-512 on a batch of one.
    """
    batch = 1
    if None not in (sides := window.output_shape(window.images)[1:-1]) and least_multiplications:
        positions = max(math.prod(cast(list[int], sides)), 1)
        work = positions * window.multiplications_per_output
        is_product = window.family == "Conv2D" or (
            window.family == "Conv3D" and window.role != "kernel_gradient"
        )
        work *= 1 if is_product else _DEPTHWISE_COST
        batch = math.ceil(least_multiplications * (3 if processor.lacks_avx512() else 1) / work)
        if window.family == "Conv3D" and is_product:
            batch = max(batch, math.ceil(_LEAST_POSITIONS_IN_3D / positions))
        if window.family == "Conv2D" and window.role == "kernel_gradient":
            batch = max(2 * batch - 1, math.ceil(_LEAST_POSITIONS / positions))
    if window.family == "Conv2D" and processor.lacks_avx512():
        batch = max(batch, 2)
    if _is_deep_input_gradient_on_tiny_images(window):
        return [batch, 1, 1, 1]
    *taps, width = window.taps
    two_columns = window.strides[-1] + (1 if window.padding == "SAME" else width)
    return [batch, *taps, max(width, two_columns), 1]


def _is_deep_input_gradient_on_tiny_images(window: Window) -> bool:
    """As in VGG's last layers on CIFAR, where TensorFlow's own kernel takes up to 40 times as long."""
    return (
        (window.family, window.role, window.padding) == ("Conv2D", "input_gradient", "SAME")
        and max(window.strides) == 1
        and all(side and side <= _LARGEST_TINY_SIDE for side in (*window.images[1:-1], *window.taps))
        and min(window.input_depth, window.output_depth) >= _LEAST_DEEP_CHANNELS
    )
