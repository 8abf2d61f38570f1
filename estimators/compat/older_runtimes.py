"""Making a SavedModel that Estimator wrote loadable on TensorFlow 1.15, which servers in the field still run.

Current TensorFlow labels each variable's handle for debugging, and puts a hint about memory before each
read in the Saver. An older one rejects the graph for either, and no result depends on them.
"""

from tensorflow.core.protobuf import saved_model_pb2

from estimators import files

_MEMORY_HINT = "DisableCopyOnRead"


def adapt_saved_model(folder: str) -> None:
    path = files.gfile.join(folder, "saved_model.pb")
    model = saved_model_pb2.SavedModel.FromString(files.read_bytes(path))
    for meta_graph in model.meta_graphs:
        for node in meta_graph.graph_def.node:
            if node.op == "VarHandleOp":
                node.attr.pop("debug_name", None)
            elif node.op == _MEMORY_HINT:  # Others may wait for it, so it stays as a node.
                node.op = "NoOp"
                del node.input[0]
    files.write_atomically(path, model.SerializeToString())
