"""Refusing replicas that would silently train wrongly."""

from collections.abc import Collection, Sequence

import tensorflow.compat.v1 as tf

from estimators.compat.replicas import graph_walks
from estimators.errors import UsageError, first_few

_REPLICA_INPUTS = ("__estimators_replica_inputs",)
_IGNORES_VALUES = frozenset({"OnesLike", "Rank", "Shape", "ShapeN", "Size", "ZerosLike"})
_DIFFERS_BY_REPLICA = ("IteratorGetNext", "Multinomial", "Random", "TruncatedNormal")


def refuse_uncombined_gradients(
    step: Collection[tf.Operation], combined: Collection[tf.Operation], as_tpu: bool
) -> None:
    """Raises an error if a weight's update depends on one replica's data alone.

    It follows the step's data and random numbers up to the ops in `combined`, which join the replicas.
    """
    weights = {weight.op for weight in tf.trainable_variables()}
    pending = [op for op in step if op.type.startswith(_DIFFERS_BY_REPLICA) or _is_replica_input(op)]
    reached: set[tf.Operation] = set()
    while pending:
        op = pending.pop()
        if op in reached or op not in step or op in combined or op.type in _IGNORES_VALUES:
            continue
        reached.add(op)
        if op not in weights:  # Other variables pass the data on, as an accumulator of gradients does.
            pending += [consumer for tensor in op.outputs for consumer in tensor.consumers()]
            pending += graph_walks.variables_written_by(op)
    if names := sorted(weight.name for weight in weights & reached):
        advice = (
            "Wrap the optimizer in CrossShardOptimizer, or sum the gradients with cross_replica_sum."
            if as_tpu
            else "The optimizer assigns its variables itself, so its gradients cannot be averaged for it. "
            "Pass use_tpu, so that the program adds CrossShardOptimizer; it still runs on this machine."
        )
        raise UsageError(f"Each replica would update {first_few(names, 3)} from its own data alone. {advice}")


def refuse_different_models(losses: Sequence[tf.Tensor], combined: Collection[tf.Operation]) -> None:
    """Raises an error if the replicas compute their losses differently.

    A TPU calls the `model_fn` once. Here each replica does, and global state could set them apart.
    """
    for loss in losses[1:]:
        pending, seen = [(losses[0].op, loss.op)], set()
        while pending:
            pair = first, other = pending.pop()
            if pair in seen or (first in combined and other in combined):
                continue
            seen.add(pair)
            if not _are_alike(first, other):
                raise UsageError(
                    f"The replicas built different models: {first.name} ({first.type}) does not match "
                    f"{other.name} ({other.type}). The model_fn runs once for each, so it must not depend on "
                    "global state, such as NumPy's random numbers or a tensor that is found by its name."
                )
            if not _is_replica_input(first):
                pending += [(a.op, b.op) for a, b in zip(first.inputs, other.inputs, strict=True)]


def as_replica_input(tensor: tf.Tensor) -> tf.Tensor:
    marked = tf.identity(tensor, "replica_input")
    tf.add_to_collection(_REPLICA_INPUTS, marked.op)
    return marked


def _is_replica_input(op: tf.Operation) -> bool:
    return op.type == "Identity" and op in tf.get_collection_ref(_REPLICA_INPUTS)


def _are_alike(first: tf.Operation, other: tf.Operation) -> bool:
    if first is other:
        return not _is_replica_input(first)
    if (first.type, len(first.inputs)) != (other.type, len(other.inputs)):
        return False
    is_number = first.type == "Const" and first.outputs[0].dtype != tf.string  # Messages hold op names.
    return not is_number or first.get_attr("value") == other.get_attr("value")
