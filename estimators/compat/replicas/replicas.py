"""Building a piece of graph once for each replica of a tf.distribute strategy.

A strategy calls the model in one thread for each replica. It sums the gradients that enter an optimizer,
averages moving statistics, and has losses divided by the number of replicas. A TPU does none of that, and a
TPU program calls `cross_replica_sum` itself. So the strategy's reductions are replaced here, and the TPU's
cross-replica ops are sent through it.
"""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.distribute import values
from tensorflow.python.ops import gen_tpu_ops
from tensorflow.python.tpu import tpu_function

from estimators.compat import patches
from estimators.compat.replicas import own_view, replica_variables
from estimators.errors import UsageError

Result = TypeVar("Result")

_SUM, _MEAN = tf.distribute.ReduceOp.SUM, tf.distribute.ReduceOp.MEAN
_REDUCTIONS = "As on a TPU, the replicas' own strategy combines gradients and nothing else."
_TPU_OPS = "While replicas are built, `cross_replica_sum` and CrossShardOptimizer work without a TPU."


class Replicas:
    """Builds a model for each replica, and combines their results.

    As on a TPU, the model sees one replica, and only `cross_replica_sum` reaches the others.
    Unless `as_tpu`, gradients are also averaged on their way into an optimizer. Averaging gradients that are
    equal already changes nothing, so it happens exactly once, with or without `CrossShardOptimizer`.
    """

    def __init__(self, devices: Sequence[str], as_tpu: bool = False, cluster: Any = None) -> None:
        """Sets up replicas in the default graph. With `cluster`, a RunConfig, other workers take part."""
        self._strategy = _strategy(devices, cluster)
        self._as_tpu = as_tpu
        extended = self._strategy.extended
        self.count, self.local_count = self._strategy.num_replicas_in_sync, len(extended.worker_devices)
        self.variables = replica_variables.ReplicaVariables(self._strategy)
        self.combined: set[tf.Operation] = set()  # Their outputs are the same on every replica.
        self.by_group: set[tf.Operation] = set()  # Their outputs are sums over some replicas.
        self.placeholder_twins: dict[str, list[tf.Tensor]] = {}  # Replica 0's name -> the others' tensors.

        self._batch_reduce_to = extended.batch_reduce_to
        replace = functools.partial(patches.replace, group="replicas", reason=_REDUCTIONS)
        replace(extended, "batch_reduce_to", self._reduce_only_gradients)
        replace(
            extended, "reduce_to", lambda reduce_op, value, destinations, options=None: _left_apart(value)
        )
        # TensorFlow and Keras divide losses by this number, expecting gradients to be summed.
        as_one_replica = type("Replicas", (type(self._strategy),), {"num_replicas_in_sync": 1})
        replace(self._strategy, "__class__", as_one_replica)

    def build(self, build_one: Callable[[int], Result]) -> list[Result]:
        """Returns `build_one(i)` for each of this process's replicas."""
        for variable in tf.get_collection(tf.GraphKeys.GLOBAL_STEP):
            self.variables.adopt(variable)
        views = own_view.OwnViews(self.local_count)
        graph, results = tf.get_default_graph(), {}
        earlier_ops = len(graph.get_operations())

        @tf.autograph.experimental.do_not_convert
        def in_replica(index: int) -> None:
            with views.of_replica(index), tpu_function.tpu_shard_context(self.count):
                results[index] = build_one(index)

        with self._strategy.scope(), self.variables.created(), views.applied(), self._tpu_calls_redirected():
            indices = values.PerReplica(range(self.local_count))
            try:
                self._strategy.extended.call_for_each_replica(in_replica, (indices,))
            except RuntimeError as error:
                if "`merge_call` called while defining a new graph" not in str(error):
                    raise
                raise UsageError(
                    "Cross-replica ops are not supported inside tf.cond, loops or tf.function. The model "
                    "has an optimizer step, a moving average or a cross_replica_sum there. Move it outside."
                ) from error
        self._pair_placeholders(graph.get_operations()[earlier_ops:])
        return [results[index] for index in range(self.local_count)]

    def mean(self, per_replica: Sequence[tf.Tensor]) -> tf.Tensor:
        """Returns the mean over all replicas, given a tensor for each of this process's."""
        placed = []
        for device, tensor in zip(self._strategy.extended.worker_devices, per_replica, strict=True):
            with tf.device(device):
                placed.append(tf.identity(tensor))
        with self._strategy.scope():
            return self._reduce(_MEAN, [values.PerReplica(placed)])[0].values[0]

    def _pair_placeholders(self, built: Sequence[tf.Operation]) -> None:
        by_replica: list[list[tf.Tensor]] = [[] for _ in range(self.local_count)]
        for op in built:
            if op.type.startswith("Placeholder"):
                prefix = re.match(r"replica_(\d+)/", op.name)
                by_replica[int(prefix[1]) if prefix else 0].append(op.outputs[0])
        for first in by_replica[0]:
            # Keras's learning phase, for one, is made only once. Numbers at the end of a name may differ.
            kin = [[t for t in made if _stem(t) == _stem(first)] for made in by_replica]
            position = [tensor.name for tensor in kin[0]].index(first.name)
            self.placeholder_twins[first.name] = [made[position] for made in kin[1:] if position < len(made)]

    def _reduce(self, reduce_op: Any, per_replica: Sequence[Any]) -> list[Any]:
        """Reduces each value over all replicas. Call it in the main thread."""
        pairs = [(value, value) for value in map(self._spread, per_replica)]
        reduced = self._batch_reduce_to(reduce_op, pairs) if pairs else []
        marked = []
        for value in reduced:
            results, copies = self._spread(value).values, []
            # A collective op ends only once every replica's has begun, so a run must never prune one.
            every_replicas = tf.nest.flatten(results, expand_composites=True)
            for device, copy in zip(self._strategy.extended.worker_devices, results, strict=True):
                with tf.device(device), tf.control_dependencies(every_replicas):
                    copies.append(tf.nest.map_structure(self._marked, copy, expand_composites=True))
            marked.append(values.Mirrored(copies))
        return marked

    def _spread(self, value: Any) -> Any:
        is_spread = isinstance(value, values.DistributedValues)
        return values.PerReplica(value.values if is_spread else [value] * self.local_count)

    def _marked(self, tensor: tf.Tensor) -> tf.Tensor:
        tensor = tf.identity(tensor, "combined")
        self.combined.add(tensor.op)
        return tensor

    def _all_reduce(self, reduce_op: Any, tensors: list[Any]) -> list[Any]:
        """Reduces this replica's tensors with those of the others. Call it in a replica's thread."""
        context = tf.distribute.get_replica_context()
        return context.merge_call(
            lambda _, *per_replica: self._reduce(reduce_op, per_replica), tuple(tensors)
        )

    def _reduce_only_gradients(self, reduce_op: Any, pairs: Any, options: Any = None) -> list[Any]:
        def is_due(value: Any, destination: Any) -> bool:
            is_gradient = isinstance(destination, replica_variables.ReplicaVariable) and value is not None
            return is_gradient and not self._as_tpu and self._spread(value).values[0].op not in self.combined

        pairs = [(value, is_due(value, destination)) for value, destination in pairs]
        averaged = iter(self._reduce(_MEAN, [value for value, due in pairs if due]))
        return [next(averaged) if due else _left_apart(value) for value, due in pairs]

    def _cross_replica_sum(self, x: Any, group_assignment: Any, name: str | None = None) -> tf.Tensor:
        groups = np.asarray(tf.get_static_value(tf.convert_to_tensor(group_assignment)))
        if sorted(groups.flat) != list(range(self.count)):
            raise UsageError(
                f"The model sums over the groups {groups.tolist()}, but there are {self.count} replicas. "
                "Set the program's number of TPU cores to the number of replicas."
            )
        me = tf.distribute.get_replica_context()._replica_id
        mine = int(np.argwhere(groups == me)[0, 0])

        def summed(tensor: tf.Tensor) -> tf.Tensor:
            if len(groups) == 1:
                return self._all_reduce(_SUM, [tensor])[0]
            rows = [tensor if group == mine else tf.zeros_like(tensor) for group in range(len(groups))]
            total = self._all_reduce(_SUM, [tf.stack(rows)])[0][mine]
            self.by_group.add(total.op)
            return total

        @tf.custom_gradient
        def with_gradient(tensor: tf.Tensor) -> Any:
            return summed(tensor), lambda gradient: summed(tf.convert_to_tensor(gradient))

        return with_gradient(tf.convert_to_tensor(x))

    @contextlib.contextmanager
    def _tpu_calls_redirected(self) -> Iterator[None]:
        wrapper = tf.tpu.CrossShardOptimizer
        compute, apply = wrapper.compute_gradients, wrapper.apply_gradients

        def averages_late(optimizer: Any) -> bool:
            """Returns whether to average the gradients, where a TPU divides the loss and sums them."""
            return not self._as_tpu and optimizer._reduction == tf.losses.Reduction.MEAN

        def compute_gradients(optimizer: Any, *args: Any, **kwargs: Any) -> Any:
            if averages_late(optimizer) and optimizer._group_assignment is None:
                return optimizer._opt.compute_gradients(*args, **kwargs)
            return compute(optimizer, *args, **kwargs)

        def apply_gradients(
            optimizer: Any, grads_and_vars: Any, global_step: Any = None, name: Any = None
        ) -> Any:
            if optimizer._group_assignment is not None:
                return apply(optimizer, grads_and_vars, global_step, name)
            pairs = list(grads_and_vars)
            present = [gradient for gradient, _ in pairs if gradient is not None]
            if self._as_tpu:  # A TPU's sum makes them dense.
                present = list(map(tf.convert_to_tensor, present))
            combined = iter(self._all_reduce(_MEAN if averages_late(optimizer) else _SUM, present))
            pairs = [(None if gradient is None else next(combined), variable) for gradient, variable in pairs]
            return optimizer._opt.apply_gradients(pairs, global_step, name)

        replaced = functools.partial(patches.replaced, group="replicas", reason=_TPU_OPS)
        with (
            replaced(gen_tpu_ops, "cross_replica_sum", self._cross_replica_sum),
            replaced(wrapper, "compute_gradients", compute_gradients),
            replaced(wrapper, "apply_gradients", apply_gradients),
        ):
            yield


def _stem(tensor: tf.Tensor) -> str:
    return re.sub(r"^replica_\d+/|_\d+\b", "", tensor.op.name)


def _left_apart(value: Any) -> Any:
    """Lets each replica keep its own value, where tf.distribute would have combined them."""
    return values.Mirrored(value.values) if isinstance(value, values.DistributedValues) else value


def _strategy(devices: Sequence[str], cluster: Any) -> Any:
    on_cpu = "CPU" in devices[0]
    if cluster is None:
        return tf.distribute.MirroredStrategy(
            devices, tf.distribute.ReductionToOneDevice() if on_cpu else None
        )
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
        cluster.cluster_spec,
        task_type=cluster.task_type,
        task_id=cluster.task_id,
        num_accelerators={"GPU": 0 if on_cpu else len(devices)},
    )
    return tf.distribute.experimental.MultiWorkerMirroredStrategy(cluster_resolver=resolver)
