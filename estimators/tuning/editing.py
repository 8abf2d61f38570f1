"""Adding nodes to a GraphDef, beside one that is being replaced."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

BOOL, FLOAT, INT = (tf.AttrValue(type=dtype.as_datatype_enum) for dtype in (tf.bool, tf.float32, tf.int32))


class Editor:
    """Adds nodes under the name of `node`, and on its device."""

    def __init__(self, graph_def: tf.GraphDef, node: tf.NodeDef, op: tf.Operation) -> None:
        self._graph_def, self.node, self._op = graph_def, node, op
        self._name, self._count = node.name, 0

    def add(self, op: str, *inputs: str, **attributes: tf.AttrValue) -> str:
        return self._new(op, input=inputs, attr=attributes).name

    def constant(self, value: Any, after: str) -> str:
        """Adds an int32 constant. Waiting for the tensor `after` puts it in the same loop.

        Outside a loop it does not wait, since that would run the op of `after` even when the tensor is fed.
        """
        array = np.asarray(value, "<i4")
        awaited = [f"^{after.partition(':')[0]}"] if self._is_in_loop else []
        name = self.add("Const", *awaited, dtype=INT)
        tensor = self._graph_def.node[-1].attr["value"].tensor
        tensor.dtype, tensor.tensor_content = INT.type, array.tobytes()
        tensor.tensor_shape.CopyFrom(tf.TensorShape(array.shape).as_proto())
        return name

    def copy(self) -> tf.NodeDef:
        """Adds a copy of the node."""
        return self._new(self.node.op, input=self.node.input, attr=self.node.attr)

    def become(self, op: str, *inputs: str, **attributes: tf.AttrValue) -> None:
        """Turns the node into another op. It keeps its name, and so its consumers, feeds and fetches."""
        node = self.node
        node.CopyFrom(tf.NodeDef(name=node.name, op=op, input=inputs, device=node.device, attr=attributes))

    def branch(self, conditions: Sequence[str], data_input: int) -> tuple[tf.NodeDef, tf.NodeDef]:
        """Replaces a float32 node that has one output by two copies, of which each run takes one.

        Returns:
            The copy that runs if all the boolean vectors `conditions` are true throughout, and the other.
        """
        both = conditions[0]
        for condition in conditions[1:]:
            both = self.add("LogicalAnd", both, condition)
        is_true = self.add("All", both, self.constant(0, after=both), Tidx=INT)
        switch = self.add("Switch", self.node.input[data_input], is_true, T=FLOAT)
        if_true, if_false = self.copy(), self.copy()
        if_true.input[data_input], if_false.input[data_input] = f"{switch}:1", switch
        self.become("Merge", if_true.name, if_false.name, T=FLOAT, N=tf.AttrValue(i=2))
        return if_true, if_false

    @functools.cached_property
    def _is_in_loop(self) -> bool:
        """Any path back to a source leaves every TF1 loop that the node is in."""
        op, depth = self._op, 0
        while op is not None and depth <= 0:
            sources = [*(tensor.op for tensor in op.inputs), *op.control_inputs]
            depth += op.type.endswith("Enter") - op.type.endswith("Exit")
            op = next((source for source in sources if not source.type.endswith("NextIteration")), None)
        return depth > 0

    def _new(self, op: str, **fields: Any) -> tf.NodeDef:
        self._count += 1
        name = f"{self._name}/tuned_{self._count}_{op}"
        self._graph_def.node.append(tf.NodeDef(name=name, op=op, device=self.node.device, **fields))
        return self._graph_def.node[-1]
