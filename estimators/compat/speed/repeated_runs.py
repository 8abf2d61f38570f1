"""Lets `Session.run` skip the checks that it has already made for the same fetches and feeds.

For each call, `BaseSession._run` looks up every fetch and feed in the graph, checks it, and builds a tree of
objects that arranges the results. On a small model that takes longer than the step. Here the first call goes
through TensorFlow's code, and its look-ups are kept until the graph grows. Any unusual call, and any value
that does not fit, also goes through TensorFlow's code, so errors are its own.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.client.session import BaseSession
from tensorflow.python.ops import ref_variable, resource_variable_ops

from estimators.compat import patches

_WHY = "A repeated `Session.run` skips the look-ups and checks of its fetches and feeds."
_MOST_PLANS = 256
_VALUES = (np.ndarray, np.generic, float, int, list, tuple)
_VARIABLES = (ref_variable.RefVariable, resource_variable_ops.ResourceVariable)


class _UnusualError(Exception):
    """The call is left to TensorFlow."""


@dataclasses.dataclass
class _Feed:
    tensor: tf.Tensor
    output: Any
    dtype: Any
    checked_shape: tuple[int, ...] | None = None

    def array(self, value: Any) -> np.ndarray:
        if not isinstance(value, _VALUES):
            raise _UnusualError
        try:
            array = np.asarray(value, self.dtype)
        except Exception as error:
            raise _UnusualError from error
        if isinstance(value, int) and (array.dtype == object or array.item() != value):
            raise _UnusualError
        if array.shape != self.checked_shape:
            if not self.tensor.shape.is_compatible_with(array.shape):
                raise _UnusualError
            self.checked_shape = array.shape
        return array


class _Plan:
    """What TensorFlow's C API needs for one set of fetches and feeds."""

    def __init__(self, graph: tf.Graph, leaves: list[Any], feed_keys: list[Any]) -> None:
        self._kept_alive = leaves, feed_keys  # Plans are found by the ids of these.
        fetched, fed = ([graph.as_graph_element(item) for item in items] for items in (leaves, feed_keys))
        tensors = {item.name: item for item in fetched if isinstance(item, tf.Tensor)}
        has_handles = any(tensor.op.type.startswith("GetSessionHandle") for tensor in tensors.values())
        if not fetched or has_handles or any(tensor.name in tensors for tensor in fed):
            raise _UnusualError
        self.feeds = [_Feed(tensor, tensor._as_tf_output(), tensor.dtype.as_numpy_dtype) for tensor in fed]
        if len({tensor.name for tensor in fed}) < len(fed):
            raise _UnusualError
        self.outputs = [tensor._as_tf_output() for tensor in tensors.values()]
        self.targets = list({op.name: op._c_op for op in fetched if isinstance(op, tf.Operation)}.values())
        position = {name: index for index, name in enumerate(tensors)}
        self.positions = [position.get(item.name) for item in fetched]  # None for an op.


def apply(is_wanted: Callable[[], bool]) -> None:
    """Patches every session. `is_wanted` is asked at each call."""
    run = BaseSession._run
    do_call, call_c_api = BaseSession._do_call, BaseSession._call_tf_sessionrun

    @functools.wraps(run)
    def run_as_before(
        session: Any, handle: Any, fetches: Any, feed_dict: Any, options: Any, run_metadata: Any
    ) -> Any:
        key = plan = None
        leaves: list[Any] = []
        feed_keys: list[Any] = []
        try:
            if handle is None and not session._closed and is_wanted():
                fed = feed_dict or {}
                key = _signature(fetches, leaves), tuple([_leaf(item, feed_keys) for item in fed])
                plans = _plans_of(session)
                if plan := plans.get(key):
                    pairs = zip(plan.feeds, fed.values(), strict=True)
                    feeds = {feed.output: feed.array(value) for feed, value in pairs}
        except _UnusualError:
            key = plan = None
        if plan:
            values = do_call(
                session, call_c_api, session, options, feeds, plan.outputs, plan.targets, run_metadata
            )
            return _arranged(fetches, (None if at is None else values[at] for at in plan.positions))
        results = run(session, handle, fetches, feed_dict, options, run_metadata)
        if key is not None and key not in plans:
            with contextlib.suppress(_UnusualError):
                plans[key] = _Plan(session.graph, leaves, feed_keys)
        return results

    patches.replace(BaseSession, "_run", run_as_before, group="speed", reason=_WHY)


def _plans_of(session: Any) -> dict[Hashable, _Plan]:
    version, plans = getattr(session, "_run_plans", (None, {}))
    if version != session._graph.version or len(plans) > _MOST_PLANS:
        _, plans = session._run_plans = session._graph.version, {}
    return plans


def _signature(fetches: Any, leaves: list[Any]) -> Hashable:
    """Returns a key for the fetches' leaves, in order, and appends those to `leaves`."""
    kind = type(fetches)
    if kind is dict:
        return tuple([_signature(item, leaves) for item in fetches.values()])
    if kind is list or kind is tuple or (isinstance(fetches, tuple) and hasattr(kind, "_fields")):
        return tuple([_signature(item, leaves) for item in fetches])
    return _leaf(fetches, leaves)


def _leaf(item: Any, leaves: list[Any]) -> Hashable:
    leaves.append(item)
    if type(item) is str:
        return item
    kind: type = type(item)
    if _is_graph_element(kind):
        return id(item)
    raise _UnusualError


@functools.cache
def _is_graph_element(kind: type) -> bool:
    return kind in _VARIABLES or issubclass(kind, tf.Tensor | tf.Operation)


def _arranged(fetches: Any, values: Iterator[Any]) -> Any:
    """Returns the values in the structure of the fetches."""
    kind = type(fetches)
    if kind is dict:
        return {name: _arranged(item, values) for name, item in fetches.items()}
    if kind is list or isinstance(fetches, tuple):
        items = [_arranged(item, values) for item in fetches]
        return items if kind is list else tuple(items) if kind is tuple else kind(*items)
    return next(values)
