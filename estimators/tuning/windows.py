"""The sizes of a convolution, one of its gradients or an average pooling, and tests of those sizes."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Literal

import tensorflow.compat.v1 as tf

from estimators.tuning.editing import FLOAT, INT, Editor

Shape = list[int | None]
Role = Literal["forward", "input_gradient", "kernel_gradient"]

# The forward op -> its gradients with respect to the input and the kernel.
_GRADIENTS = {
    "Conv2D": ("Conv2DBackpropInput", "Conv2DBackpropFilter"),
    "Conv3D": ("Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"),
    "DepthwiseConv2dNative": ("DepthwiseConv2dNativeBackpropInput", "DepthwiseConv2dNativeBackpropFilter"),
    "AvgPool": (),
}
_ROLES: tuple[Role, ...] = ("forward", "input_gradient", "kernel_gradient")
OP_TYPES = {
    op_type: (family, role)
    for family, gradients in _GRADIENTS.items()
    for op_type, role in zip((family, *gradients), _ROLES, strict=False)
}


@dataclasses.dataclass(frozen=True)
class Window:
    """Describes the forward op, with channels last. Sizes that the graph does not know are None."""

    family: str  # The type of the forward op.
    role: Role
    images: Shape
    outputs: Shape
    taps: list[int]  # For each spatial axis, as are the next two.
    strides: list[int]
    padding: str
    input_depth: int
    output_depth: int

    @property
    def data_input(self) -> int:
        """The index of an input that is a batch of images."""
        return 2 if self.role == "input_gradient" else 0

    @property
    def multiplications_per_output(self) -> int:
        """For one position, with all its channels."""
        mixes_channels = self.family.startswith("Conv")
        return math.prod(self.taps) * self.output_depth * (self.input_depth if mixes_channels else 1)

    def output_shape(self, images: Sequence[int | None]) -> Shape:
        terms = zip(images, *self._offsets_and_divisors, strict=True)
        return [None if size is None else (size + offset) // divisor for size, offset, divisor in terms]

    def select(
        self, editor: Editor, least: Sequence[int], most_images: int | None = None, trusts_graph: bool = True
    ) -> tuple[tf.NodeDef | None, tf.NodeDef | None]:
        """Tells apart the runs whose input is at least of shape `least`, and whose shapes fit together.

        With `most_images`, the input has to be of that very shape, but for a batch of up to that size.

        Returns:
            The node for those runs, and the node for all others. If the graph knows the shapes and is
            trusted, one is the editor's own node, and the other is None. Otherwise each run tests its shapes.
        """
        is_too_small = any(
            size is not None and size < bound for size, bound in zip(self.images, least, strict=True)
        )
        pairs = zip(self.output_shape(self.images), self.outputs, strict=True)
        is_mismatched = any(None not in pair and pair[0] != pair[1] for pair in pairs)
        if is_too_small or is_mismatched or (most_images is not None and (self.images[0] or 1) > most_images):
            return None, editor.node
        if trusts_graph and None not in self.images + self.outputs:
            return editor.node, None

        def shape_of(index: int) -> str:
            return editor.add("Shape", editor.node.input[index], T=FLOAT, out_type=INT)

        def combined(op: str, vector: str, constants: Sequence[int]) -> str:
            return editor.add(op, vector, editor.constant(constants, after=vector), T=INT)

        images = editor.node.input[0] if self.role == "input_gradient" else shape_of(0)
        conditions = [combined("GreaterEqual", images, least)]
        if most_images is not None:
            conditions.append(combined("LessEqual", images, [most_images, *least[1:]]))
        if self.role != "forward":
            offsets, divisors = self._offsets_and_divisors
            expected = combined("FloorDiv", combined("AddV2", images, offsets), divisors)
            conditions.append(editor.add("Equal", expected, shape_of(2), T=INT))
        return editor.branch(conditions, self.data_input)

    @property
    def _offsets_and_divisors(self) -> tuple[list[int], list[int]]:
        """The outputs' shape is (the input's + offsets) // divisors."""
        steps = zip(self.taps, self.strides, strict=True)
        offsets = [stride - (1 if self.padding == "SAME" else taps) for taps, stride in steps]
        return [0, *offsets, self.output_depth - self.input_depth], [1, *self.strides, 1]


def of(op: tf.Operation) -> Window | None:
    """Returns None unless the op is float32 of known depth, without dilation, groups or explicit padding."""
    family, role = OP_TYPES[op.type]
    rank = 5 if family == "Conv3D" else 4
    is_pooling, is_channels_first = family == "AvgPool", op.get_attr("data_format").startswith(b"NC")

    def channels_last(values: Sequence[int | None]) -> list:
        return [values[0], *values[2:], values[1]] if is_channels_first else list(values)

    inputs, output = op.inputs, op.outputs[0]
    padding, strides = op.get_attr("padding").decode(), op.get_attr("strides")
    if output.dtype != tf.float32 or padding == "EXPLICIT" or len(strides) != rank or min(strides) < 1:
        return None
    tensors = (output if role == "input_gradient" else inputs[0], output if role == "forward" else inputs[-1])
    if any(tensor.shape.rank != rank for tensor in tensors):
        return None
    if role == "input_gradient" and (inputs[0].dtype != tf.int32 or inputs[0].shape != [rank]):
        return None
    images, outputs = (channels_last(tensor.shape.as_list()) for tensor in tensors)
    first, *strides, last = channels_last(strides)
    known_depth = (images if role == "forward" else outputs)[-1]
    if is_pooling:
        across_images, *taps, across_channels = channels_last(op.get_attr("ksize"))
        input_depth = output_depth = known_depth
        is_plain = across_images == across_channels == 1
    else:
        kernel = (output if role == "kernel_gradient" else inputs[1]).shape
        if kernel.rank != rank or not kernel.is_fully_defined():
            return None
        *taps, input_depth, output_depth = kernel.as_list()
        output_depth *= input_depth if family == "DepthwiseConv2dNative" else 1
        is_plain = set(op.get_attr("dilations")) == {1}
    if not (is_plain and first == last == 1 and known_depth and min(*taps, input_depth, output_depth) > 0):
        return None
    if images[-1] not in (None, input_depth) or outputs[-1] not in (None, output_depth):
        return None
    return Window(family, role, images, outputs, taps, strides, padding, input_depth, output_depth)
