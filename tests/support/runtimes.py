"""The converters and runtimes that exports are deployed with."""

import copy
import json
import pathlib
import warnings

import pytest
import tensorflow.compat.v1 as tf

from tests.golden import formula

# The attributes of each op in the registry of TensorFlow 1.15.5.
_TF1_OPS = json.loads((pathlib.Path(formula.__file__).parent / "tf1_op_attributes.json").read_text())


def unknown_to_tf1(graph):
    """Returns the ops and attributes that would stop TensorFlow 1.15 from loading a GraphDef."""
    functions = {function.signature.name: function.node_def for function in graph.library.function}
    nodes = [node for part in (graph.node, *functions.values()) for node in part if node.op not in functions]
    return {node.op for node in nodes if node.op not in _TF1_OPS} | {
        f"{node.op}.{key}"
        for node in nodes
        for key in node.attr
        if not key.startswith("_") and key not in _TF1_OPS.get(node.op, key).split()
    }


def read_graph(path):
    return tf.GraphDef.FromString(pathlib.Path(path).read_bytes())


def read_saved_model(folder):
    from tensorflow.python.saved_model import loader_impl

    return loader_impl.parse_saved_model(str(folder)).meta_graphs[0].graph_def


def run_tensorflow(graph, feeds, outputs):
    with tf.Session(graph=tf.Graph()) as session:
        tf.import_graph_def(copy.deepcopy(graph), name="")  # Importing fills in the default attributes.
        return session.run({key: f"{key}:0" for key in outputs}, {f"{k}:0": v for k, v in feeds.items()})


def tflite_interpreter(content):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        model = tf.lite.Interpreter(model_content=content)
    model.allocate_tensors()
    return model


def run_tflite(content, value):
    """Returns the outputs in order."""
    model = tflite_interpreter(content)
    model.set_tensor(model.get_input_details()[0]["index"], value)
    model.invoke()
    return [model.get_tensor(output["index"]) for output in model.get_output_details()]


def run_onnx(graph, feeds, outputs):
    """Converts a frozen graph as `python -m tf2onnx.convert --graphdef` does, and runs it."""
    tf2onnx, onnxruntime = pytest.importorskip("tf2onnx"), pytest.importorskip("onnxruntime")
    feeds, names = {f"{key}:0": value for key, value in feeds.items()}, [f"{key}:0" for key in outputs]
    model, _ = tf2onnx.convert.from_graph_def(graph, input_names=list(feeds), output_names=names, opset=13)
    results = onnxruntime.InferenceSession(model.SerializeToString()).run(names, feeds)
    return dict(zip(outputs, results, strict=True))
