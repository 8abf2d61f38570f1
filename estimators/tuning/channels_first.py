"""Running NCHW and NCDHW ops on a CPU, whose kernels take channels last only."""

import tensorflow.compat.v1 as tf

from estimators.tuning.editing import INT, Editor

_CHANNELS_LAST = {b"NCHW": b"NHWC", b"NCDHW": b"NDHWC"}
_FORWARD = [
    "AvgPool",
    "AvgPool3D",
    "Conv2D",
    "Conv3D",
    "DepthToSpace",
    "DepthwiseConv2dNative",
    "MaxPool",
    "MaxPool3D",
    "SpaceToDepth",
]
# Op type -> a letter for each input, and then for the output. I: a batch of images. S: its sizes. -: other.
_OPERANDS = {
    **dict.fromkeys(_FORWARD, "II"),
    **dict.fromkeys(["AvgPoolGrad", "AvgPool3DGrad"], "SII"),
    **dict.fromkeys(["MaxPoolGrad", "MaxPool3DGrad", "MaxPoolGradGrad"], "IIII"),
    **dict.fromkeys(
        ["Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput"], "S-II"
    ),
    **dict.fromkeys(
        ["Conv2DBackpropFilter", "Conv3DBackpropFilterV2", "DepthwiseConv2dNativeBackpropFilter"], "I-I-"
    ),
}
OP_TYPES = frozenset(_OPERANDS)


def is_unsupported(node: tf.NodeDef) -> bool:
    return (
        node.op in _OPERANDS and "data_format" in node.attr and node.attr["data_format"].s in _CHANNELS_LAST
    )


def transpose_around(editor: Editor) -> tf.NodeDef:
    """Replaces the editor's node by a channels-last one between transposes, and returns that."""
    inner = editor.copy()
    *inputs, output = list(_OPERANDS[inner.op])
    layout = inner.attr["data_format"].s
    order = [0, *range(2, len(layout)), 1]
    inner.attr["data_format"].s = _CHANNELS_LAST[layout]
    for name, width in (("strides", 1), ("dilations", 1), ("ksize", 1), ("explicit_paddings", 2)):
        if name in inner.attr and len(values := inner.attr[name].list.i) == width * len(order):
            values[:] = [values[width * axis + part] for axis in order for part in range(width)]
    dtype = inner.attr["T"]
    for index, kind in enumerate(inputs):
        source = inner.input[index]
        if kind == "I":
            axes = editor.constant(order, after=source)
            inner.input[index] = editor.add("Transpose", source, axes, T=dtype, Tperm=INT)
        elif kind == "S":
            size_type = inner.attr.get("Tshape", INT)
            axes = editor.constant(order, after=source)
            inner.input[index] = editor.add("Gather", source, axes, Tparams=size_type, Tindices=INT)
    if output == "I":
        back = editor.constant([0, len(order) - 1, *range(1, len(order) - 1)], after=inner.name)
        editor.become("Transpose", inner.name, back, T=dtype, Tperm=INT)
    else:
        editor.become("Identity", inner.name, T=dtype)
    return inner
