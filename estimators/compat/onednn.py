"""TensorFlow's process-wide oneDNN switch, and its oneDNN kernels. Importing this imports no TensorFlow.

With the switch on, which is TensorFlow's default on recent processors, it hands many ops to oneDNN and fuses
others. Some of those give wrong numbers or shapes without an error, so we turn the switch off. The kernels
are registered either way, under names of their own, and a graph can ask for one node by node.
"""

import functools
import hashlib
import os
from typing import Any

from estimators.console import log

_SWITCH = "TF_ENABLE_ONEDNN_OPTS"
_OUR_OFF = "faLSE"  # TensorFlow ignores the case. We and child processes tell it from a user's by spelling.
_LABEL = "MklNameChangeOp"


def switch_off_by_default() -> None:
    """Turns the switch off, unless the user has set it. TensorFlow reads it once, as it loads."""
    os.environ.setdefault(_SWITCH, _OUR_OFF)


def is_refused_by_user() -> bool:
    value = os.environ.get(_SWITCH, "")
    return value != _OUR_OFF and value.lower() in ("0", "false")


def is_switched_on() -> bool:
    """It is if the user asked for that, or imported TensorFlow before us on a recent processor."""
    from tensorflow.python.util import _pywrap_util_port

    return _pywrap_util_port.IsMklEnabled()


def warn_if_switched_on() -> None:
    if is_switched_on():
        log.warning(
            "TensorFlow was loaded with its oneDNN optimizations on. On a CPU they silently give wrong "
            "results for some graphs, such as the gradient of a strided 1 x 1 convolution. Set %s=0, or "
            "leave it unset and call estimators.install() before TensorFlow is imported.",
            _SWITCH,
        )


def has_kernel(node: Any, kernel: str) -> bool:
    """Returns whether this TensorFlow has the oneDNN kernel, and that takes all of a NodeDef's attributes."""
    accepted = _attributes_of(kernel)
    return bool(accepted) and all(name in accepted or name.startswith("_") for name in node.attr)


def use_kernel(node: Any, kernel: str) -> None:
    """Makes a NodeDef run on the oneDNN kernel of this name."""
    node.op = kernel
    node.attr["_kernel"].s = _LABEL.encode()


def hide_in_function(node: Any) -> Any:
    """Keeps a NodeDef on TensorFlow's own kernel although the switch is on, which sees no plain call's body.

    Returns:
        The FunctionDef that the node now calls.
    """
    from tensorflow.core.framework import function_pb2
    from tensorflow.python.framework import op_def_registry

    function, op = function_pb2.FunctionDef(), op_def_registry.get(node.op)
    signature = function.signature
    for arguments, typed in ((op.input_arg, signature.input_arg), (op.output_arg, signature.output_arg)):
        for argument in arguments:
            typed.add(name=argument.name, type=argument.type or node.attr[argument.type_attr].type)
    body = function.node_def.add(name="op", op=node.op, input=[argument.name for argument in op.input_arg])
    for name in [name for name in node.attr if not name.startswith("_")]:
        body.attr[name].CopyFrom(node.attr[name])
        del node.attr[name]
    function.ret.update({argument.name: f"op:{argument.name}:0" for argument in op.output_arg})
    function.attr["_noinline"].b = True
    digest = hashlib.sha256(function.SerializeToString(deterministic=True)).hexdigest()
    node.op = signature.name = f"plain_{node.op}_{digest[:16]}"
    return function


@functools.cache
def _attributes_of(kernel: str) -> frozenset[str]:
    from tensorflow.python.framework import kernels, op_def_registry

    if not any(each.label == _LABEL for each in kernels.get_registered_kernels_for_op(kernel).kernel):
        return frozenset()
    return frozenset(attribute.name for attribute in op_def_registry.get(kernel).attr)
