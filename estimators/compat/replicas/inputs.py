"""Getting a batch for each replica from an `input_fn`, in the way that a TPU's host does."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf
import tensorflow.compat.v2 as tf2

from estimators.distributed.cluster import check_divides
from estimators.errors import UsageError

Batch = tuple[Any, Any]  # Features, and labels or None.


@dataclasses.dataclass(frozen=True)
class Context:
    """Stands in for TPUEstimator's `params['context']`. A worker counts as a host."""

    num_hosts: int
    current_host: int
    num_of_replicas_per_host: int
    calls_per_host: int = 1
    call: int = 0

    @property
    def num_replicas(self) -> int:
        return self.num_hosts * self.num_of_replicas_per_host

    def current_input_fn_deployment(self) -> tuple[str, int, int, int]:
        """Returns the device, this call's number, the number of calls, and the replicas that each feeds."""
        number = self.current_host * self.calls_per_host + self.call
        fed = self.num_of_replicas_per_host // self.calls_per_host
        return "/device:CPU:0", number, self.num_hosts * self.calls_per_host, fed


class Feed:
    """Makes a batch for each of this process's replicas.

    `call_input_fn(context, parts)` calls the `input_fn` for one of `parts` parts of the whole batch.
    """

    def __init__(self, call_input_fn: Callable[[Context, int], Any], context: Context) -> None:
        self._call_input_fn, self._context = call_input_fn, context
        self._count = context.num_of_replicas_per_host
        self.initializers: list[tf.Operation] = []

    def split(self, batch_axis: Any) -> list[Batch]:
        """Reads one batch for the host, and splits it."""
        batch = self._source(self._call_input_fn(self._context, self._context.num_hosts))()
        halves = map(self._split_all, batch, batch_axis or (0, 0))
        return list(zip(*halves, strict=True))

    def in_turn(self) -> list[Batch]:
        """Makes one pipeline, whose batches go to one replica after another."""
        result = self._call_input_fn(self._context, self._context.num_replicas)
        if not _is_dataset(result) and self._count > 1:
            raise UsageError("With PER_HOST_V2 or BROADCAST input, the input_fn must return a Dataset.")
        next_batch = self._source(result)
        batches: list[Batch] = []
        for _ in range(self._count):
            earlier = tf.nest.flatten(batches[-1:], expand_composites=True)
            with tf.control_dependencies([item for item in earlier if isinstance(item, tf.Tensor)]):
                batches.append(next_batch())
        return batches

    def each_its_own(self) -> list[Batch]:
        """Makes a pipeline for each replica."""
        contexts = (
            dataclasses.replace(self._context, calls_per_host=self._count, call=i) for i in range(self._count)
        )
        return [self._source(self._call_input_fn(context, context.num_replicas))() for context in contexts]

    def _source(self, result: Any) -> Callable[[], Batch]:
        if not _is_dataset(result):
            return lambda: _as_pair(result)
        iterator = tf.data.make_initializable_iterator(result)
        self.initializers.append(iterator.initializer)
        return lambda: _as_pair(iterator.get_next())

    def _split_all(self, structure: Any, axes: Any) -> list[Any]:
        if structure is None:
            return [None] * self._count
        if not tf.nest.is_nested(axes):
            axes = tf.nest.map_structure(lambda _: axes, structure)
        pieces = list(map(self._split_one, tf.nest.flatten(structure), tf.nest.flatten(axes)))
        return list(map(functools.partial(tf.nest.pack_sequence_as, structure), zip(*pieces, strict=True)))

    def _split_one(self, tensor: Any, axis: int) -> list[tf.Tensor]:
        if not isinstance(tensor, tf.Tensor) or tensor.shape.rank == 0:
            raise UsageError(
                f"The input holds {tensor}, which cannot be split between replicas. "
                "Return dense tensors with a batch axis."
            )
        size = tf.dimension_value(tensor.shape[axis])
        if size is None:  # A short last batch is filled up with its own first examples.
            size = tf.shape(tensor)[axis]
            tensor = tf.gather(tensor, tf.range(size + -size % self._count) % size, axis=axis)
        else:
            check_divides(size, self._count)
        return tf.split(tensor, self._count, axis)


def mapped(function: Callable[[tf.Tensor], tf.Tensor], batch: Batch) -> Batch:
    return tf.nest.map_structure(
        lambda item: function(item) if isinstance(item, tf.Tensor) else item, batch, expand_composites=True
    )


def _is_dataset(result: Any) -> bool:
    return isinstance(result, tf2.data.Dataset)


def _as_pair(batch: Any) -> Batch:
    return (batch[0], batch[1]) if isinstance(batch, tuple | list) and len(batch) == 2 else (batch, None)
