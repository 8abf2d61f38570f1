"""Reading and rewiring a graph that is already built, which TensorFlow offers only in private methods."""

import collections
import re
from collections.abc import Iterable

import tensorflow.compat.v1 as tf

ADD_TYPES = ("Add", "AddV2")
LAYER_TYPES = ("Conv2D", "DepthwiseConv2dNative", "MatMul")

_REPLICA_PREFIX = re.compile(r"(replica_\d+/)?")


def own_operations() -> list[tf.Operation]:
    """Returns the default graph's ops in order of creation. Among replicas, only the calling replica's."""
    graph = tf.get_default_graph()
    if not tf.distribute.has_strategy():
        return graph.get_operations()
    replica = _replica_of(f"{graph.get_name_scope()}/")
    return [op for op in graph.get_operations() if _replica_of(op.name) == replica]


def _replica_of(name: str) -> str:
    return found[0] if (found := _REPLICA_PREFIX.match(name)) else ""


def scope_of(name: str) -> str:
    """Returns the name scope, with its final slash if there is one."""
    return name[: name.rfind("/") + 1]


def reroute(old: tf.Tensor, new: tf.Tensor, consumers: Iterable[tf.Operation]) -> None:
    """Makes these ops read `new` wherever they read `old`."""
    for consumer in consumers:
        for index, tensor in enumerate(consumer.inputs):
            if tensor is old:
                consumer._update_input(index, new)


def run_after(op: tf.Operation, earlier: tf.Operation) -> None:
    op._add_control_input(earlier)


def clone(op: tf.Operation, inputs: list[tf.Tensor]) -> tf.Tensor:
    """Repeats an op on other inputs, in the current name scope."""
    attrs = {key: value for key, value in op.node_def.attr.items() if not key.startswith("_")}
    name = f"{op.name.rpartition('/')[2]}_Fold"
    return op.graph.create_op(op.type, inputs, name=name, attrs=attrs).outputs[0]


def share_kernel_reads() -> None:
    """Makes all uses of a resource variable that is a kernel go through one read, as for a TF1 variable.

    The rewrite rounds each read apart. With one read, a shared kernel has one range, and its regularizer
    sees it rounded.
    """
    reads = collections.defaultdict(list)
    for op in own_operations():
        if op.type == "ReadVariableOp" and not op.control_inputs:
            reads[op.inputs[0].name].append(op.outputs[0])
    for tensors in reads.values():
        kernels = [tensor for tensor in tensors if any(op.type in LAYER_TYPES for op in tensor.consumers())]
        for tensor in tensors if kernels else ():
            if tensor is not kernels[0]:
                users = [op for op in tensor.consumers() if op.type in (*LAYER_TYPES, "L2Loss", "Abs")]
                reroute(tensor, kernels[0], users)
