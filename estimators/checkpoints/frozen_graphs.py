"""Frozen graphs: writing them for other runtimes, and reading weights back out of them."""

import copy
import os
from collections.abc import Sequence

import numpy as np
import tensorflow.compat.v1 as tf
from google.protobuf.message import DecodeError

from estimators import checkpoints, files
from estimators.errors import UsageError

FILE_NAME = "frozen_inference_graph.pb"

# Importers such as OpenCV's read the file without TensorFlow, so they do not know these defaults.
_ALWAYS_WRITTEN = ("data_format", "dilations", "epsilon")


def freeze(session: tf.Session, output_nodes: Sequence[str], inputs: Sequence[tf.Tensor] = ()) -> tf.GraphDef:
    """Returns what the outputs need of the graph, with each variable as a constant of the same name.

    `inputs` are inner tensors that become placeholders. Attributes that have their default value are left
    out, because an older TensorFlow rejects the newer ones.
    """
    graph, cut = session.graph.as_graph_def(), {tensor.op.name: tensor for tensor in inputs}
    for node in graph.node:
        if node.name in cut:
            with tf.Graph().as_default():
                node.CopyFrom(
                    tf.placeholder(cut[node.name].dtype, cut[node.name].shape, node.name).op.node_def
                )
    full = tf.graph_util.convert_variables_to_constants(session, graph, output_nodes)
    _bypass_identities(full, output_nodes)
    with tf.Graph().as_default():
        stripped = tf.train.export_meta_graph(graph_def=full, strip_default_attrs=True, clear_devices=True)
    original = {node.name: node.attr for node in full.node}
    for node in stripped.graph_def.node:
        for key in filter(original[node.name].__contains__, _ALWAYS_WRITTEN):
            node.attr[key].CopyFrom(original[node.name][key])
    return stripped.graph_def


def from_saved_model(folder: str, signature_key: str, output_key: str) -> tf.GraphDef:
    """Freezes one output of a signature, as a node named by its key."""
    with tf.Session(graph=tf.Graph()) as session:
        signature = tf.saved_model.load(session, [tf.saved_model.SERVING], folder).signature_def[
            signature_key
        ]
        find = session.graph.get_tensor_by_name
        output = tf.identity(find(signature.outputs[output_key].name), output_key)
        return freeze(session, [output.op.name], [find(info.name) for info in signature.inputs.values()])


def _bypass_identities(graph: tf.GraphDef, output_nodes: Sequence[str]) -> None:
    """Removes each Identity of a constant or of another Identity. OpenCV's script trips on two in a row."""
    sources = {node.name for node in graph.node if node.op in ("Const", "Identity")}
    bypassed = {
        node.name: node.input[0]
        for node in graph.node
        if node.op == "Identity" and sources.issuperset(node.input) and node.name not in output_nodes
    }

    def source_of(name: str) -> str:
        if name.startswith("^"):  # A control input.
            return f"^{source_of(name[1:])}"
        return source_of(bypassed[name]) if name in bypassed else name

    kept = [node for node in graph.node if node.name not in bypassed]
    for node in kept:
        node.input[:] = [source_of(name) for name in node.input]
    del graph.node[:]
    graph.node.extend(kept)


def write(path: str, frozen: tf.GraphDef) -> None:
    """Writes a frozen graph whose loops stay whole ops. tf2onnx cannot convert them once they are lowered."""
    written = copy.deepcopy(frozen)
    for nodes in (written.node, *(function.node_def for function in written.library.function)):
        for node in nodes:
            node.attr.pop("_lower_using_switch_merge", None)
    files.write_atomically(path, written.SerializeToString())


def is_frozen_graph(path: str) -> bool:
    return path.endswith(".pb")


def resolve(location: str, setting: str) -> checkpoints.Checkpoint:
    """Returns the weights that a user means: as `checkpoints.resolve` does, or a frozen graph's."""
    location = os.path.expanduser(location)
    if not is_frozen_graph(location) or files.gfile.isdir(location):
        return checkpoints.resolve(location, setting)
    if not files.gfile.exists(location):
        raise UsageError(f"{setting} is {location}, but there is no such file. Check the path.")
    return checkpoints.Checkpoint(location, step=0)


class Reader:
    """Reads a frozen graph's constants through the methods of TensorFlow's checkpoint reader."""

    def __init__(self, path: str) -> None:
        try:
            nodes = tf.GraphDef.FromString(files.read_bytes(path)).node
        except DecodeError:
            nodes = []
        self._tensors = {node.name: node.attr["value"].tensor for node in nodes if node.op == "Const"}
        if not self._tensors:
            raise UsageError(
                f"{path} is not a frozen graph, or is damaged. Give a checkpoint, or a file such as "
                f"{FILE_NAME}, which holds the weights as constants."
            )

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {name: [dim.size for dim in value.tensor_shape.dim] for name, value in self._tensors.items()}

    def get_tensor(self, name: str) -> np.ndarray:
        return tf.make_ndarray(self._tensors[name])
