"""Taking a convolution away from oneDNN, where TensorFlow 2.22's is very slow or wrong."""

import hashlib
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.tuning import processor

_INPUT_TYPES = {
    "Conv2D": (tf.float32, tf.float32),
    "Conv2DBackpropFilter": (tf.float32, tf.int32, tf.float32),
}


def is_better(node: tf.NodeDef, batch: int | None) -> bool:
    if node.op == "Conv2D":  # Without AVX-512, oneDNN is some 400 times slower on a batch of one.
        return processor.lacks_avx512() and (batch or 1) == 1
    if node.op != "Conv2DBackpropFilter" or set(node.attr["dilations"].list.i) - {1}:
        return False
    # Its gradient is slower there too, by 100 times for a kernel that is taller than its input. That of a
    # strided 1 x 1 kernel on a few channels is wrong, so no strided one is left to it on any processor.
    return processor.lacks_avx512() or set(node.attr["strides"].list.i) != {1}


def move_into_function(node: tf.NodeDef) -> Any:
    """Returns the function that the node now calls. oneDNN does not look inside a plain call."""
    function = tf.GraphDef().library.function.add()
    for number, dtype in enumerate(_INPUT_TYPES[node.op]):
        function.signature.input_arg.add(name=f"input_{number}", type=dtype.as_datatype_enum)
    function.signature.output_arg.add(name="output", type=tf.float32.as_datatype_enum)
    body = function.node_def.add(
        name="op", op=node.op, input=[arg.name for arg in function.signature.input_arg]
    )
    for name in [name for name in node.attr if not name.startswith("_")]:
        body.attr[name].CopyFrom(node.attr[name])
        del node.attr[name]
    function.ret["output"] = "op:output:0"
    function.attr["_noinline"].b = True
    digest = hashlib.sha256(function.SerializeToString(deterministic=True)).hexdigest()
    node.op = function.signature.name = f"eigen_{node.op}_{digest[:16]}"
    return function
