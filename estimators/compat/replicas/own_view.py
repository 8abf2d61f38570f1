"""Giving each replica's thread the view of the graph that it would have if it were alone.

tf.distribute builds all replicas in one graph. Left at that, replica 1 would find replica 0's losses and
update ops in the collections, and none of its own under the scope that it asks for.

A graph keeps its collections, and the store behind `get_variable`, in the dict `Graph._collections`. Keras
numbers its layers in a dict for each graph, and slim has one stack of `arg_scope`s for the process. While the
replicas are built, each of these is replaced by one that depends on the calling thread.
"""

import collections
import contextlib
import copy
import functools
import importlib
import re
import threading
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.ops import variable_scope

from estimators.compat import patches

_VARIABLE_STORE = variable_scope._VARSTORE_KEY
_SLIM_SCOPES = importlib.import_module("tf_slim.ops.arg_scope")
_WHY = "While replicas are built, each has its own collections, layer numbers and `arg_scope`s."
_NEEDED_TO_START = (
    tf.GraphKeys.TABLE_INITIALIZERS,
    tf.GraphKeys.QUEUE_RUNNERS,
    tf.GraphKeys.RESOURCES,
    tf.GraphKeys.LOCAL_RESOURCES,
)


class _PerThread(MutableMapping[Any, Any]):
    """A mapping that is `shared`, except in a thread that has been given a mapping of its own."""

    def __init__(self, shared: MutableMapping[Any, Any]) -> None:
        self.shared, self.local = shared, threading.local()

    @property
    def _mine(self) -> MutableMapping[Any, Any]:
        return getattr(self.local, "mapping", self.shared)

    def __getitem__(self, key: Any) -> Any:
        return self._mine[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._mine[key] = value

    def __delitem__(self, key: Any) -> None:
        del self._mine[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._mine)

    def __len__(self) -> int:
        return len(self._mine)


class OwnViews:
    """Replica 0 and the main thread keep the real collections. Each other replica works on a copy."""

    def __init__(self, count: int) -> None:
        self._graph = tf.get_default_graph()
        self._collections = _PerThread(self._graph._collections)
        self._copies = [_copy_of(self._graph._collections) for _ in range(1, count)]
        self._layer_numbers = _PerThread(_keras_backend().get_default_graph_uid_map())
        self._first_layer_numbers = collections.defaultdict(int, self._layer_numbers.shared)
        self._first_arg_stack = _SLIM_SCOPES._get_arg_stack()
        self._keys: dict[int, list[Any]] = {}  # A variable's id -> the collections that it is in.
        self._main_thread = threading.current_thread()
        self._local = threading.local()

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        replaced = functools.partial(patches.replaced, group="replicas", reason=_WHY)
        layer_numbers = _keras_backend().PER_GRAPH_OBJECT_NAME_UIDS.copy()
        layer_numbers[self._graph] = self._layer_numbers
        with (
            replaced(self._graph, "_collections", self._collections),
            replaced(self._graph, "get_collection", self._get_collection),
            replaced(_keras_backend(), "PER_GRAPH_OBJECT_NAME_UIDS", layer_numbers),
            replaced(_SLIM_SCOPES, "_get_arg_stack", self._arg_stack),
            tf.variable_creator_scope(self._note_collections),
        ):
            yield
        for key in _NEEDED_TO_START:
            items = self._graph.get_collection_ref(key)
            known = set(map(id, items))
            items += [item for own in self._copies for item in own.get(key, ()) if id(item) not in known]

    def _arg_stack(self) -> list[Any]:
        """Returns this thread's own stack of `arg_scope`s."""
        return vars(self._local).setdefault("arg_stack", list(self._first_arg_stack))

    @contextlib.contextmanager
    def of_replica(self, index: int) -> Iterator[None]:
        """Gives the calling thread the view of replica `index`."""
        if not index:
            yield
            return
        self._collections.local.mapping = self._copies[index - 1]
        self._layer_numbers.local.mapping = self._first_layer_numbers.copy()
        self._local.prefix = f"{self._graph.get_name_scope()}/"
        # With reuse on, it would get replica 0's variables without building their regularizers.
        tf.get_variable_scope()._reuse = False
        with tf.variable_creator_scope(self._as_if_created):
            yield

    def _note_collections(self, create: Callable[..., Any], **options: Any) -> Any:
        variable = create(**options)
        self._keys[id(variable)] = [
            key for key, items in self._collections.shared.items() if items and items[-1] is variable
        ]
        if threading.current_thread() is self._main_thread:  # An optimizer's slot, made once for all.
            for own in self._copies:
                self._enlist(variable, own)
        return variable

    def _as_if_created(self, find: Callable[..., Any], name: str | None = None, **options: Any) -> Any:
        variable = find(name=name and name.replace(self._local.prefix, "", 1), **options)
        self._enlist(variable, self._collections)
        return variable

    def _enlist(self, variable: Any, own: MutableMapping[Any, Any]) -> None:
        for key in self._keys[id(variable)]:
            own.setdefault(key, []).append(variable)

    def _get_collection(self, name: Any, scope: str | None = None) -> list[Any]:
        items = list(self._collections.get(name, ()))
        if scope is None:
            return items
        prefix = getattr(self._local, "prefix", "")
        pattern = re.compile(scope.removeprefix(prefix))
        return [
            item for item in items if hasattr(item, "name") and pattern.match(item.name.removeprefix(prefix))
        ]


def _copy_of(shared: MutableMapping[Any, Any]) -> dict[Any, list[Any]]:
    own = {key: list(items) for key, items in shared.items()}
    store = copy.copy(variable_scope._get_default_variable_store())
    store._vars, store._partitioned_vars = dict(store._vars), dict(store._partitioned_vars)
    return {**own, _VARIABLE_STORE: [store]}


def _keras_backend() -> Any:
    return importlib.import_module(tf.keras.backend.get_uid.__module__)
