"""Rewrites that change no value, and lower the peak of memory in training."""

import collections
from operator import attrgetter

import tensorflow.compat.v1 as tf

_LEAST_VALUES_WORTH_A_COPY = 16_384
_LEAST_VALUES_WORTH_RECOMPUTING = 300_000
_REPEATED_NORM = "FusedBatchNormV3"


def original_name(node: tf.NodeDef) -> str:
    """Returns the name of the program's op that a node stands for. A repeated batch norm has its first's."""
    return node.name.removesuffix(f"/tuned_{_REPEATED_NORM}")


def rewrite(graph_def: tf.GraphDef, graph: tf.Graph) -> None:
    """`graph` has the nodes' shapes."""
    nodes = _Nodes(graph_def)
    # Other programs may feed a concatenation, to see what a layer does.
    is_training_loop = graph.finalized and graph.get_collection(tf.GraphKeys.TRAIN_OP)
    for node in list(graph_def.node):
        if node.op == "AddN":
            _delay_weight_decay(node, nodes)
        elif node.op == "ReluGrad" and is_training_loop:
            _read_from_concatenation(node, nodes)
        elif node.op == "Relu" and is_training_loop:
            _recompute_for_gradients(node, nodes, graph)
        elif node.op == "AssignVariableOp" and node.name == f"{node.input[0]}/Assign":
            _unshare_initial_value(node, nodes, graph)


class _Nodes:
    def __init__(self, graph_def: tf.GraphDef) -> None:
        self._graph_def = graph_def
        self._by_name = {node.name: node for node in graph_def.node}
        self.users: dict[str, list[tf.NodeDef]] = collections.defaultdict(list)
        for node in graph_def.node:
            for source in node.input:
                self.users[source].append(node)

    def find(self, source: str, op: str, past_identities: bool = False) -> tf.NodeDef | None:
        """Returns the node whose first output `source` is, if it is of that type."""
        node = self._by_name.get(source)
        while past_identities and node and node.op == "Identity":
            node = self._by_name.get(node.input[0])
        return node if node and node.op == op else None

    def add(self, beside: tf.NodeDef, op: str, inputs: list[str], **attributes: tf.AttrValue) -> str:
        name = f"{beside.name}/tuned_{op}"
        self._graph_def.node.append(
            tf.NodeDef(name=name, op=op, input=inputs, device=beside.device, attr=attributes)
        )
        return name


def _delay_weight_decay(total: tf.NodeDef, nodes: _Nodes) -> None:
    """Its gradient needs no data, so it would be computed first, and held beside all the activations."""
    gradients = (nodes.find(source, "Conv2DBackpropFilter", past_identities=True) for source in total.input)
    if gradient := next(filter(None, gradients), None):
        for source in total.input:
            if "/L2Loss" in source and len(nodes.users[source]) == 1 and (decay := nodes.find(source, "Mul")):
                decay.input.append(f"^{gradient.name}")


def _read_from_concatenation(gradient: tf.NodeDef, nodes: _Nodes) -> None:
    """A branch's activations need not be kept for its ReLU's gradient, since their concatenation is kept."""
    activations = gradient.input[1]
    users = [user for user in nodes.users[activations] if user.name != gradient.name]
    part = nodes.find(gradient.input[0], "Slice", past_identities=True)
    if not part or [user.op for user in users] != ["ConcatV2"]:
        return
    # Only the concatenation's own gradient is sure to cut at this branch's place.
    position = list(users[0].input).index(activations)
    begin = part.input[1].partition(":")
    if begin[0].endswith(f"/{users[0].name}_grad/ConcatOffset") and int(begin[2] or 0) == position:
        inputs = [users[0].name, *part.input[1:], f"^{part.name}"]
        gradient.input[1] = nodes.add(gradient, "Slice", inputs, T=part.attr["T"], Index=part.attr["Index"])


def _recompute_for_gradients(relu: tf.NodeDef, nodes: _Nodes, graph: tf.Graph) -> None:
    """Activations between a batch norm and a convolution need not be kept, since the batch norm's input is.

    The same kernels compute them again, when the gradient reaches the convolution.
    """
    norm = nodes.find(relu.input[0], _REPEATED_NORM, past_identities=True)
    users = sorted((user for user in nodes.users[relu.name] if "Shape" not in user.op), key=attrgetter("op"))
    if not norm or [user.op for user in users] != ["Conv2D", "Conv2DBackpropFilter", "ReluGrad"]:
        return
    _, kernel_gradient, relu_gradient = users
    arriving = kernel_gradient.input[2]
    input_gradient = nodes.find(relu_gradient.input[0], "Conv2DBackpropInput", past_identities=True)
    size = graph.get_operation_by_name(relu.name).outputs[0].shape.num_elements() or 0
    # Both gradients wait for `arriving` anyway, so this makes no cycle.
    if input_gradient and input_gradient.input[2] == arriving and size >= _LEAST_VALUES_WORTH_RECOMPUTING:
        normalized = nodes.add(norm, norm.op, [*norm.input, f"^{arriving.partition(':')[0]}"], **norm.attr)
        kernel_gradient.input[0] = relu_gradient.input[1] = nodes.add(relu, "Relu", [normalized], **relu.attr)


def _unshare_initial_value(assign: tf.NodeDef, nodes: _Nodes, graph: tf.Graph) -> None:
    """Gives a large variable its own buffer from the start.

    Otherwise it shares one with a constant, which the session keeps for good, or with the variable that it
    averages. Its own then comes in the first step, amid the activations, and fragments their space.
    """
    value = graph.get_operation_by_name(assign.name).inputs[1]
    if (value.shape.num_elements() or 0) >= _LEAST_VALUES_WORTH_A_COPY:
        # The copy is stateful, so nothing after it is folded into a constant or merged with its like.
        user = nodes.find(assign.input[1], "Fill") or assign
        user.input[1] = nodes.add(assign, "DeepCopy", [user.input[1]], T=assign.attr["dtype"])
