"""Variables as a TPU has them: each replica reads and writes its own copy, and replica 0's is saved."""

import contextlib
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import tensorflow.compat.v1 as tf
from tensorflow.python.distribute import values
from tensorflow.python.ops import variable_scope
from tensorflow.python.training import checkpoint_utils

_FIRST = tf.VariableAggregation.ONLY_FIRST_REPLICA


class ShardVariable(values.SyncOnReadVariable):
    @property
    def op(self) -> tf.Operation:
        """Programs pick variables by `op.name`, which must not end in `/replica_1`."""
        return self._primary.op

    @property
    def initializer(self) -> tf.Operation:
        return self._primary.initializer

    def _as_graph_element(self) -> tf.Tensor:
        return self._get_on_device_or_primary()._as_graph_element()


def _of_own_copy(method: str) -> property:
    return property(lambda self: getattr(self._get(), method))


for _name in ("add", "div", "max", "min", "mul", "sub", "update"):  # The base class refuses these.
    setattr(ShardVariable, f"scatter_{_name}", _of_own_copy(f"scatter_{_name}"))


class ShardVariables:
    """Outside `created`, the graph's collections hold only replica 0's plain variables.

    So whatever initializes, warm starts, saves or restores them needs to know nothing of replicas, as long as
    `copy_to_others` runs afterwards.
    """

    def __init__(self, strategy: Any) -> None:
        self._strategy = strategy
        self.all: list[ShardVariable] = []

    @contextlib.contextmanager
    def created(self) -> Iterator[None]:
        """Enter it inside the strategy's scope."""
        set_initializer = checkpoint_utils._set_checkpoint_initializer

        def initialize_first(variable: Any, *args: Any, **kwargs: Any) -> None:
            set_initializer(_first_copy(variable), *args, **kwargs)

        with (
            tf.variable_creator_scope(self._create),
            mock.patch.object(checkpoint_utils, "_set_checkpoint_initializer", initialize_first),
        ):
            yield
        _replace_everywhere(_first_copy)

    def adopt(self, variable: tf.Variable) -> None:
        """Gives the other replicas copies of a resource variable that exists already."""
        copies = [variable]
        for index, device in enumerate(self._strategy.extended.worker_devices[1:], 1):
            with tf.device(device):
                name = f"{variable.op.name}/replica_{index}/"
                start = tf.zeros(variable.shape, variable.dtype)
                copies.append(
                    tf.Variable(start, trainable=False, collections=[], name=name, use_resource=True)
                )
        shared = ShardVariable(self._strategy, copies, _FIRST)
        for copy in copies:
            copy._distributed_container = weakref.ref(shared)
        self.all.append(shared)
        _replace_everywhere(lambda item: shared if item is variable else item)

    def copy_to_others(self) -> tf.Operation:
        return tf.group(
            [
                other.assign(shared.values[0], read_value=False)
                for shared in self.all
                for other in shared.values[1:]
            ]
        )

    def _create(self, create: Callable[..., Any], **options: Any) -> Any:
        options.update(synchronization=tf.VariableSynchronization.ON_READ, aggregation=_FIRST)
        variable = create(**options)
        variable.__class__ = ShardVariable
        self.all.append(variable)
        return variable


def _first_copy(item: Any) -> Any:
    return item.values[0] if isinstance(item, ShardVariable) else item


def _replace_everywhere(replacement: Callable[[Any], Any]) -> None:
    lists: Sequence[list[Any]] = list(tf.get_default_graph()._collections.values())
    for items in lists:
        items[:] = map(replacement, items)
    by_name = variable_scope._get_default_variable_store()._vars
    by_name.update({name: replacement(variable) for name, variable in by_name.items()})
