"""`tf.contrib.quantize`: rewrites a finished graph for quantization-aware training, or for its evaluation.

The range variables have the names that TensorFlow 1.15 gave them, so checkpoints move both ways.
"""

import re

import tensorflow.compat.v1 as tf

from estimators.compat.contrib.quantize import folding, graph_edits, placement
from estimators.compat.contrib.quantize.quantizers import Quantizers

_OPTIMIZER_OP = re.compile(r"(Resource)?(Sparse)?Apply[A-Z]\w+")


def create_training_graph(input_graph: tf.Graph | None = None, quant_delay: int = 0) -> None:
    """Simulates 8-bit inference in a training graph. Call it before the optimizer is added."""
    experimental_create_training_graph(input_graph, quant_delay=quant_delay)


def create_eval_graph(input_graph: tf.Graph | None = None) -> None:
    """Simulates 8-bit inference in an evaluation graph, with the ranges that training stored."""
    experimental_create_eval_graph(input_graph)


def experimental_create_training_graph(
    input_graph: tf.Graph | None = None,
    weight_bits: int = 8,
    activation_bits: int = 8,
    symmetric: bool = False,
    quant_delay: int | None = 0,
    freeze_bn_delay: int | None = None,
    scope: str | None = None,
) -> None:
    """Rewrites a training graph, with every option.

    Args:
        input_graph: By default, the default graph.
        weight_bits: The precision of kernels.
        activation_bits: The precision of activations.
        symmetric: Whether the layers' ranges are centered on zero.
        quant_delay: The step from which values are rounded. Ranges are tracked from the start.
        freeze_bn_delay: The step from which batch norm uses its moving statistics, and leaves them alone.
        scope: Quantizes only the ops under this name scope. Batch norm is folded everywhere.
    """
    quantizers = Quantizers(True, weight_bits, activation_bits, symmetric, quant_delay, scope)
    rewrite(quantizers, input_graph, freeze_bn_delay)


def experimental_create_eval_graph(
    input_graph: tf.Graph | None = None,
    weight_bits: int = 8,
    activation_bits: int = 8,
    symmetric: bool = False,
    quant_delay: int | None = None,
    scope: str | None = None,
) -> None:
    """Rewrites an evaluation graph. The arguments are those of `experimental_create_training_graph`."""
    rewrite(Quantizers(False, weight_bits, activation_bits, symmetric, quant_delay, scope), input_graph)


def rewrite(
    quantizers: Quantizers, graph: tf.Graph | None = None, freeze_bn_delay: int | None = None
) -> None:
    """Folds batch norm, then inserts the quantizers."""
    with (graph or tf.get_default_graph()).as_default():
        model_ops = graph_edits.own_operations()
        if updates := sorted({op.type for op in model_ops if _OPTIMIZER_OP.fullmatch(op.type)}):
            raise ValueError(
                f"Training op found in graph: {', '.join(updates)}. The gradients would miss the "
                "quantization, so rewrite the graph before calling the optimizer."
            )
        is_frozen = None if freeze_bn_delay is None else lambda: quantizers.step >= freeze_bn_delay
        folds = folding.fold_batch_norms(model_ops, is_frozen)
        placement.quantize(model_ops, folds, quantizers)
