"""Choosing the tensors to round, and naming their ranges, by TensorFlow 1.15's rules.

A layer is a convolution or a matrix product, then optionally a bias, a residual sum ("bypass"), an
activation, and a residual sum after that. An Identity counts as an activation. Names come from the ops' name
scopes, and are numbered in the order of insertion where they collide, so that order is part of the format.
"""

import dataclasses
from collections.abc import Iterator, Sequence

import tensorflow.compat.v1 as tf

from estimators.compat.contrib.quantize.folding import Fold
from estimators.compat.contrib.quantize.graph_edits import ADD_TYPES, LAYER_TYPES, scope_of
from estimators.compat.contrib.quantize.quantizers import Quantizers
from estimators.console import log
from estimators.errors import first_few

_RELUS = ("Relu", "Relu6")
_ACTIVATIONS = (*_RELUS, "Identity")
_TF1_VARIABLES = ("Variable", "VariableV2")
_KEEP_THE_RANGE = ("Reshape", "Identity", "BatchToSpaceND", "SpaceToBatchND", "MaxPool", "Max")


@dataclasses.dataclass(frozen=True)
class _Layer:
    op: tf.Operation
    output: tf.Operation  # Its activation, or its last op if it has none.
    bias: tf.Operation | None = None
    bypass: tf.Operation | None = None
    late_bypass: tf.Operation | None = None


def quantize(model_ops: Sequence[tf.Operation], folds: Sequence[Fold], quantizers: Quantizers) -> None:
    """Rounds the layers' kernels and outputs, then each sum or product of something that is rounded."""
    layers: dict[tf.Operation, _Layer] = {}
    for layer in _Finder(folds).layers(model_ops):
        layers.setdefault(layer.op, layer)
    for layer in layers.values():
        _quantize_layer(layer, quantizers)
    for op in model_ops:
        if _needs_a_range(op, quantizers):
            kind = (op.type in ADD_TYPES and quantizers.sum_name) or op.type
            quantizers.add_to_activation(op, f"{op.name}/activation_{kind}_quant", may_be_symmetric=False)

    handled = {*layers, *(fold.original for fold in folds)}
    candidates = [op for op in model_ops if _kernel_of(op) is not None and quantizers.covers(op)]
    if missed := [op.name for op in candidates if op not in handled]:
        log.warning(
            "These layers stay in float, because no bias, activation or batch norm directly follows them: "
            "%s. Batch norm counts only if its is_training is a Python bool.",
            first_few(missed),
        )


def _quantize_layer(layer: _Layer, quantizers: Quantizers) -> None:
    scope = scope_of(layer.op.name)
    if (kernel := _kernel_of(layer.op)) is not None:  # A shared kernel may be rounded already.
        quantizers.add_to_kernel(kernel, f"{scope}weights_quant")
    block = scope_of(scope.rstrip("/")) if layer.bypass else scope
    quantizers.add_to_activation(layer.output, f"{block}act_quant", starts_at_zero=True)
    if layer.bypass and layer.bias and quantizers.covers(*layer.bias.outputs[0].consumers()):
        quantizers.add_to_activation(layer.bias, f"{scope}conv_quant")
    # A runtime fuses a ReLU into the sum before it.
    if layer.late_bypass and not any(op.type in _RELUS for op in layer.late_bypass.outputs[0].consumers()):
        name = f"{scope_of(layer.late_bypass.name)}post_activation_bypass_quant"
        quantizers.add_to_activation(layer.late_bypass, name)


def _needs_a_range(op: tf.Operation, quantizers: Quantizers) -> bool:
    if op.type not in (*ADD_TYPES, "Mul"):
        return False
    consumers = op.outputs[0].consumers()
    if len(consumers) == 1 and consumers[0].type in _RELUS:
        return False
    sources = [_source_of_range(tensor.op) for tensor in op.inputs]
    return any(source in quantizers.outputs or source.type == "FakeQuantWithMinMaxVars" for source in sources)


def _source_of_range(op: tf.Operation) -> tf.Operation:
    return _source_of_range(op.inputs[0].op) if op.type in _KEEP_THE_RANGE else op


def _kernel_of(op: tf.Operation) -> tf.Tensor | None:
    """Returns a layer's input that is a variable, or a product such as a folded or masked kernel."""
    operands = reversed(op.inputs) if op.type in LAYER_TYPES else ()
    return next((t for t in operands if t.op.type in ("ReadVariableOp", "Mul") or _is_tf1_read(t.op)), None)


def _is_tf1_read(op: tf.Operation) -> bool:
    if op.type != "Identity":
        return False
    source = op.inputs[0].op
    if source.type == "ConcatV2":  # A partitioned variable.
        source = source.inputs[0].op
    return source.type in _TF1_VARIABLES or _is_tf1_read(source)


class _Finder:
    """Each method takes the last op of a pattern, and walks back to the layer."""

    def __init__(self, folds: Sequence[Fold]) -> None:
        self._folded = {fold.output: fold.layer for fold in folds}
        self._copies = [fold.layer for fold in folds]
        self._replaced = {fold.original for fold in folds}

    def layers(self, ops: Sequence[tf.Operation]) -> Iterator[_Layer]:
        """Yields the longest patterns first. A layer may come again, in a shorter one."""
        for op in ops:
            if op.type in ADD_TYPES:
                activated = filter(None, (self._activated(tensor.op) for tensor in reversed(op.inputs)))
                if layer := next(activated, None):
                    yield dataclasses.replace(layer, late_bypass=op)
        yield from filter(None, map(self._activated, ops))
        for op in (*ops, *self._folded):
            if found := self._biased(op):
                yield _Layer(found, op)
        for op in (*ops, *self._copies):  # The depthwise half of a separable convolution.
            if op.type in LAYER_TYPES and (found := self._among_inputs(op)):
                yield _Layer(found, found)

    def _activated(self, op: tf.Operation) -> _Layer | None:
        if op.type not in _ACTIVATIONS:
            return None
        source = op.inputs[0].op
        if found := self._biased(source):
            return _Layer(found, op, bias=source)
        for term in source.inputs if source.type in ADD_TYPES else ():
            if found := self._biased(term.op):
                return _Layer(found, op, bias=term.op, bypass=source)
        return _Layer(source, op) if self._is_layer(source) else None

    def _biased(self, op: tf.Operation) -> tf.Operation | None:
        if op in self._folded:
            return self._folded[op]
        return self._among_inputs(op) if op.type in (*ADD_TYPES, "BiasAdd") else None

    def _among_inputs(self, op: tf.Operation) -> tf.Operation | None:
        sources = (t.op.inputs[0].op if t.op.type == "BatchToSpaceND" else t.op for t in op.inputs)
        return next(filter(self._is_layer, sources), None)

    def _is_layer(self, op: tf.Operation) -> bool:
        return op not in self._replaced and _kernel_of(op) is not None
