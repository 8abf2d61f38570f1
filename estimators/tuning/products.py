"""Replacing a stride-1 convolution, or one of its gradients, by matrix products where that is faster.

For users' code, the default replaces only a kernel that is as wide as its input, by the same sums in another
order. Winograd and Fourier tiles leave rounding noise where a direct sum gives exactly 0.
"""

import functools
import hashlib
import math
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat.speed import tuned_sessions
from estimators.tuning import kernels, windows
from estimators.tuning.choice import chosen
from estimators.tuning.convolutions import Geometry, Lines, Pointwise, Squares, Tiled, WholeRows
from estimators.tuning.editing import FLOAT, Editor

Method = Pointwise | Tiled | WholeRows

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
_CALL_COST = 4  # As a multiple of the least work that is worth a oneDNN kernel.

_UNKNOWN_BATCH = 4
_LONGEST_LINE = 80  # Rounding errors grow with the length.
_MOST_TRANSFORMED_VALUES = 64 << 20


def choose(editor: Editor, op: tf.Operation, functions: dict[str, Any]) -> bool:
    """Makes the editor's node call a function, where that pays, and puts its FunctionDef in `functions`.

    Returns:
        Whether the editor's node is a direct op that is worth tuning: the same, or a copy for large batches.
    """
    window = windows.of(op) if op.type in _ROLES else None
    geometry = window and _geometry(window)
    method = window and geometry and _faster_method(op.type, geometry, window.images[0] or _UNKNOWN_BATCH)
    if not (window and geometry and method):
        return True
    # A graph that was saved with its shapes keeps them when it is imported for inputs of another size.
    least = [1, *geometry.inputs, geometry.input_depth]
    by_products, direct = window.select(editor, least, _most_images(method), chosen.is_own_program)
    if by_products:
        function = _function(op.type, method)
        functions[function.signature.name] = function
        _call_instead(by_products, function)
    if direct:
        editor.node = direct
    return direct is not None and (by_products is None or isinstance(method, Tiled))


def _geometry(window: windows.Window) -> Geometry | None:
    """Returns None unless the sizes are known, and the convolution has no stride."""
    images: Any = tuple(window.images[1:3])
    outputs: Any = tuple(window.outputs[1:3])
    if None in images + outputs or set(window.strides) != {1}:
        return None
    height, width = window.taps
    padding = ((height - 1) // 2, (width - 1) // 2) if window.padding == "SAME" else (0, 0)
    geometry = Geometry(images, (height, width), outputs, padding, window.input_depth, window.output_depth)
    return geometry if geometry.is_padded_by_less_than_the_kernel else None


def _faster_method(op_type: str, geometry: Geometry, batch: int) -> Method | None:
    pairs = geometry.input_depth * geometry.output_depth
    multiplications = batch * math.prod(geometry.outputs + geometry.kernel) * pairs
    if multiplications < _CALL_COST * kernels.least_multiplications:
        return None
    if WholeRows.fits(geometry):
        return WholeRows(geometry)
    if not chosen.tiled_convolutions:
        return None
    if geometry.kernel == (1, 1):
        return Pointwise(geometry)
    if geometry.kernel == (3, 3):
        method: Tiled = Squares(geometry)
    elif 1 in geometry.kernel and max(geometry.inputs) <= _LONGEST_LINE:
        method = Lines(geometry)
    else:
        return None
    products, tile_size = method.transform.inputs.shape
    values = batch * method.values_per_image + products * pairs
    mixing = _PRODUCT_COST * products * batch * method.tiles_per_image * pairs
    direct = _DIRECT_COST[op_type] * multiplications
    is_faster = mixing + (_TRANSFORMED_VALUE_COST + tile_size) * values < direct
    return method if is_faster and batch <= _most_images(method) else None


def _most_images(method: Method) -> int:
    if isinstance(method, Pointwise):
        return tf.int32.max  # It copies nothing.
    return _MOST_TRANSFORMED_VALUES // method.values_per_image


@functools.lru_cache(maxsize=1024)
def _function(op_type: str, method: Method) -> Any:
    geometry, (role, _) = method.geometry, _ROLES[op_type]
    images: list[Any] = [None, *geometry.inputs, geometry.input_depth]
    kernel: list[Any] = [*geometry.kernel, geometry.input_depth, geometry.output_depth]
    outputs: list[Any] = [None, *geometry.outputs, geometry.output_depth]
    shapes = {
        _FORWARD: (images, kernel),
        _INPUT_GRADIENT: (outputs, kernel),
        _KERNEL_GRADIENT: (images, outputs),
    }

    name = f"tuned_{role}_{hashlib.sha256(repr(method).encode()).hexdigest()[:16]}"
    function = tuned_sessions.function_def(name, getattr(method, role), shapes[op_type])
    kernels.use_for_products(function)
    # Inlined, the transformed tensors would be shared with the gradients, and held in memory until then.
    function.attr["_noinline"].b = True
    return function


def _call_instead(node: tf.NodeDef, function: Any) -> None:
    taken = [node.input[index] for index in _ROLES[node.op][1]]
    # The sizes are still waited for: in a TF1 loop they may be all that ties the node to an iteration.
    awaited = {f"^{source.lstrip('^').partition(':')[0]}" for source in node.input if source not in taken}
    node.input[:] = [*taken, *sorted(awaited)]
    node.op = "PartitionedCall"
    for name in [name for name in node.attr if not name.startswith("_")]:
        del node.attr[name]
    node.attr["f"].func.name = function.signature.name
    node.attr["Tin"].list.type.extend([FLOAT.type] * len(taken))
    node.attr["Tout"].list.type.append(FLOAT.type)
