"""A config's `graph_rewriter`: quantization-aware training, and evaluation as an 8-bit runtime computes."""

import contextlib

import tensorflow.compat.v1 as tf

from estimators.checkpoints import variables
from estimators.compat.contrib import quantize
from estimators.compat.contrib.quantize import graph_edits
from estimators.compat.contrib.quantize.quantizers import Quantizers
from params.detection.quantization import GraphRewriter


def has_ranges(checkpoint_path: str) -> bool:
    return any(name.endswith("_quant/min") for name in variables.stored_shapes(checkpoint_path))


def rewrite(config: GraphRewriter, is_training: bool, checkpoint_path: str | None) -> None:
    """Rewrites the default graph. Call it once the network is built, before the losses.

    The ranges of sums are named as in the checkpoint, if any: up to TensorFlow 1.14 they had another name.
    """
    settings, stored = config.quantization, {}
    with contextlib.suppress(tf.errors.OpError, IndexError, RuntimeError):  # Restoring reports a damaged one.
        stored = variables.stored_shapes(checkpoint_path) if checkpoint_path else {}
    graph_edits.share_kernel_reads()
    quantize.rewrite(
        Quantizers(
            is_training,
            settings.weight_bits,
            settings.activation_bits,
            delay=settings.delay if is_training else None,
            sum_name="Add" if any("/activation_Add_quant/" in name for name in stored) else None,
        )
    )
