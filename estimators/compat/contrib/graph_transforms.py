"""`tensorflow.tools.graph_transforms`. TensorFlow still has the tool, and dropped only its Python module."""

from collections.abc import Iterable

import tensorflow.compat.v1 as tf
from tensorflow.python.util import _pywrap_transform_graph


def TransformGraph(
    input_graph_def: tf.GraphDef, inputs: Iterable[str], outputs: Iterable[str], transforms: Iterable[str]
) -> tf.GraphDef:
    """Returns a copy of the graph after the transforms, such as "strip_unused_nodes", in their order."""
    names = [",".join(inputs), ",".join(outputs), " ".join(transforms)]
    transformed = _pywrap_transform_graph.TransformGraphWithStringInputs(
        input_graph_def.SerializeToString(), *map(str.encode, names)
    )
    return tf.GraphDef.FromString(transformed)
