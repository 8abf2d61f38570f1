"""The converters and runtimes that exports are deployed with."""

import copy
import importlib
import json
import os
import pathlib
import re
import sys
import tempfile
import warnings
from unittest import mock

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf import saved_model_pb2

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
    content = pathlib.Path(folder, "saved_model.pb").read_bytes()
    return saved_model_pb2.SavedModel.FromString(content).meta_graphs[0].graph_def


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
    model = tflite_interpreter(content)
    model.set_tensor(model.get_input_details()[0]["index"], value)
    model.invoke()
    return {output["name"]: model.get_tensor(output["index"]) for output in model.get_output_details()}


def _deployment_module(name):
    """These come with the extra `deploy-tests`. `make` sets the variable, so that it cannot skip them."""
    is_required = os.environ.get("REQUIRE_DEPLOYMENT_RUNTIMES") == "1"
    return importlib.import_module(name) if is_required else pytest.importorskip(name)


def run_onnx(source, inputs, outputs, value):
    """Converts a frozen graph or a SavedModel's folder by `python -m tf2onnx.convert`, and runs it."""
    convert, onnxruntime = _deployment_module("tf2onnx.convert"), _deployment_module("onnxruntime")
    arguments = [f"--saved-model={source}"]
    if source.is_file():
        names = ",".join(f"{name}:0" for name in outputs)
        arguments = [f"--graphdef={source}", f"--inputs={inputs}:0", f"--outputs={names}"]
    with tempfile.TemporaryDirectory() as folder:
        command = ["tf2onnx", *arguments, "--opset=13", f"--output={folder}/model.onnx"]
        # The command sets up logging for the whole process.
        with mock.patch.object(sys, "argv", command), mock.patch.object(convert.logging, "basicConfig"):
            convert.main()
        session = onnxruntime.InferenceSession(f"{folder}/model.onnx")
    results = session.run(None, {session.get_inputs()[0].name: value})
    return {info.name.removesuffix(":0"): r for info, r in zip(session.get_outputs(), results, strict=True)}


def run_opencv(path, images, outputs, keep=None):
    """Runs a frozen graph, or the part of it that `keep` leaves of its nodes. Images are NHWC."""
    dnn = _deployment_module("cv2").dnn
    with tempfile.TemporaryDirectory() as folder:
        text = pathlib.Path(folder, "graph.pbtxt")
        if keep:
            dnn.writeTextGraph(str(path), str(text))
            nodes = {node.name: node for node in read_graph(path).node}
            in_its_order = [nodes[name] for name in re.findall(r'^  name: "(.+)"$', text.read_text(), re.M)]
            text.write_text("".join(f"node {{ {node} }}\n" for node in keep(in_its_order)))
        net = dnn.readNetFromTensorflow(str(path), str(text) if keep else "")
    net.setInput(np.ascontiguousarray(images.transpose(0, 3, 1, 2), np.float32))
    return net.forward(outputs)
