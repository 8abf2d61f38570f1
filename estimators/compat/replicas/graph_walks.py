"""Following a graph's edges."""

from collections.abc import Collection, Iterable, Iterator

import tensorflow.compat.v1 as tf

_WRITES = ("Assign", "ResourceApply", "ResourceSparseApply", "ResourceScatter", "ResourceStridedSliceAssign")
_CALLS = frozenset({"Case", "If", "StatefulPartitionedCall", "While"})


def needed_for(ops: Iterable[tf.Operation], beyond: Collection[tf.Operation] = ()) -> set[tf.Operation]:
    """Returns the ops that run when these do, without entering `beyond`."""
    pending, found = list(ops), set()
    while pending:
        op = pending.pop()
        if op not in found and op not in beyond:
            found.add(op)
            pending += [*(tensor.op for tensor in op.inputs), *op.control_inputs]
    return found


def variables_written_by(op: tf.Operation) -> Iterator[tf.Operation]:
    if op.type.startswith(_WRITES):
        read_only = []
    elif op.type in _CALLS and "_read_only_resource_inputs" in op.node_def.attr:
        read_only = op.get_attr("_read_only_resource_inputs")
    else:
        return
    for position, tensor in enumerate(op.inputs):
        if tensor.dtype == tf.resource and position not in read_only:
            while tensor.op.type in ("Enter", "Identity", "Switch"):
                tensor = tensor.op.inputs[0]
            yield tensor.op
