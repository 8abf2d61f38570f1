"""Variables as a TPU has them: each replica reads and writes its own copy, and replica 0's is saved."""

import contextlib
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.distribute import values
from tensorflow.python.ops import variable_scope
from tensorflow.python.training import checkpoint_utils

from estimators.compat import patches

_FIRST = tf.VariableAggregation.ONLY_FIRST_REPLICA
_WHY = "Each replica has its own copy of a variable, and only the first is initialized and saved."


def _of_own_copy(method: str) -> property:
    return property(lambda self: getattr(self._get(), method))


class ReplicaVariable(values.SyncOnReadVariable):
    """A variable of which each replica reads and writes its own copy."""

    # The base class refuses these.
    scatter_add = _of_own_copy("scatter_add")
    scatter_div = _of_own_copy("scatter_div")
    scatter_max = _of_own_copy("scatter_max")
    scatter_min = _of_own_copy("scatter_min")
    scatter_mul = _of_own_copy("scatter_mul")
    scatter_sub = _of_own_copy("scatter_sub")
    scatter_update = _of_own_copy("scatter_update")

    @property
    def op(self) -> tf.Operation:
        """Returns the first copy's op, since programs pick variables by `op.name`."""
        return self._primary.op

    @property
    def initializer(self) -> tf.Operation:
        return self._primary.initializer

    def _as_graph_element(self) -> tf.Tensor:
        return self._get_on_device_or_primary()._as_graph_element()


class ReplicaVariables:
    """Creates the replicas' variables, and keeps track of them.

    Outside `created`, the graph's collections hold only replica 0's plain variables. So whatever initializes,
    warm starts, saves or restores them needs to know nothing of replicas, as long as `copy_to_others` runs
    afterwards.
    """

    def __init__(self, strategy: Any) -> None:
        self._strategy = strategy
        self.all: list[ReplicaVariable] = []

    @contextlib.contextmanager
    def created(self) -> Iterator[None]:
        """Makes each new variable a ReplicaVariable. Enter it inside the strategy's scope."""
        set_initializer = checkpoint_utils._set_checkpoint_initializer

        def initialize_first(variable: Any, *args: Any, **kwargs: Any) -> None:
            set_initializer(_first_copy(variable), *args, **kwargs)

        with (
            tf.variable_creator_scope(self._create),
            patches.replaced(
                checkpoint_utils,
                "_set_checkpoint_initializer",
                initialize_first,
                group="replicas",
                reason=_WHY,
            ),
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
        shared = ReplicaVariable(self._strategy, copies, _FIRST)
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
        patches.replace(variable, "__class__", ReplicaVariable, group="replicas", reason=_WHY)
        self.all.append(variable)
        return variable


def _first_copy(item: Any) -> Any:
    return item.values[0] if isinstance(item, ReplicaVariable) else item


def _replace_everywhere(replacement: Callable[[Any], Any]) -> None:
    lists: Sequence[list[Any]] = list(tf.get_default_graph()._collections.values())
    for items in lists:
        items[:] = map(replacement, items)
    by_name = variable_scope._get_default_variable_store()._vars
    by_name.update({name: replacement(variable) for name, variable in by_name.items()})
