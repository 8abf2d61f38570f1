"""Finding weights that would be updated from one shard's data alone."""

from collections.abc import Collection, Iterable, Iterator

import tensorflow.compat.v1 as tf

from estimators.errors import UsageError, first_few

_WRITES = ("Assign", "ResourceApply", "ResourceSparseApply", "ResourceScatter", "ResourceStridedSliceAssign")
_CALLS = frozenset({"Case", "If", "StatefulPartitionedCall", "While"})
_IGNORES_VALUES = frozenset({"OnesLike", "Rank", "Shape", "ShapeN", "Size", "ZerosLike"})


def refuse(first_shard: Iterable[tf.Tensor], combined: Collection[tf.Operation], as_tpu: bool) -> None:
    """Follows replica 0's input through the graph, up to the ops in `combined`, which join the shards."""
    weights = {weight.op for weight in tf.trainable_variables()}
    pending = [consumer for tensor in first_shard for consumer in tensor.consumers()]
    reached: set[tf.Operation] = set()
    while pending:
        op = pending.pop()
        if op in reached or op in combined or op.type in _IGNORES_VALUES:
            continue
        reached.add(op)
        if op not in weights:  # Other variables pass the data on, as an accumulator of gradients does.
            pending += [consumer for tensor in op.outputs for consumer in tensor.consumers()]
            pending += _variables_written_by(op)
    if names := sorted(weight.name for weight in weights & reached):
        advice = (
            "Wrap the optimizer in CrossShardOptimizer, or sum the gradients with cross_replica_sum."
            if as_tpu
            else "The optimizer assigns its variables itself, so its gradients cannot be averaged for it. "
            "Pass use_tpu, so that the program adds CrossShardOptimizer; it still runs on this machine."
        )
        raise UsageError(f"Each shard would update {first_few(names, 3)} from its own data alone. {advice}")


def _variables_written_by(op: tf.Operation) -> Iterator[tf.Operation]:
    if op.type.startswith(_WRITES):
        read_only = []
    elif op.type in _CALLS and "_read_only_resource_inputs" in op.node_def.attr:
        read_only = op.get_attr("_read_only_resource_inputs")
    else:
        return
    for position, tensor in enumerate(op.inputs):
        if tensor.dtype == tf.resource and position not in read_only:
            while tensor.op.type in ("Enter", "Identity", "Switch"):
                tensor = tensor.op.inputs[0]
            yield tensor.op
