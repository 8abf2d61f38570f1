"""Spreading a training step over this machine's GPUs, or its CPU, and over a cluster's workers."""

from typing import Any

from estimators import devices
from estimators.compat import internals
from estimators.compat.replicas.estimator import Replication, is_replicated
from estimators.console import log
from estimators.distributed import cluster
from estimators.errors import UsageError


def shard(estimator: Any, num_replicas: int | None = None) -> None:
    """Makes an Estimator or a TPUEstimator train in replicas, as a TPU would. Its checkpoints stay the same.

    Each replica gets an equal part of the batch. A TPUEstimator that asks for a TPU gets the replicas in its
    place. If `TF_CONFIG` names workers and no parameter server, each of them has this many replicas.

    Args:
        estimator: It is changed in place.
        num_replicas: By default, one for each GPU. Without GPUs, the replicas share the CPU.
    """
    if is_replicated(estimator):
        raise UsageError("This estimator is sharded already.")
    if estimator.config.train_distribute:
        raise UsageError("The RunConfig has a train_distribute strategy. Use that or replicas, not both.")
    member = cluster.member()
    replicas = devices.for_replicas(num_replicas)
    if member and member.has_servers:
        if (num_replicas or 1) > 1:
            raise UsageError(
                f"num_replicas is {num_replicas}, but a parameter server's worker is one replica."
            )
        return
    if member and len(replicas) != len(devices.for_replicas(None)):
        raise UsageError(
            f"num_replicas is {num_replicas}, but a worker has one for each visible GPU, or one CPU."
        )
    workers, index = (member.workers, member.index) if member and member.trains else (1, 0)
    if workers * len(replicas) > 1 or internals.uses_tpu(estimator):
        Replication(estimator, replicas, workers, index)
        log.info("Each batch is shared by %d replica(s).", workers * len(replicas))


def is_in_shard() -> bool:
    """Returns whether the `model_fn` is being built for a TPU core or for a replica."""
    return internals.number_of_shards() is not None
