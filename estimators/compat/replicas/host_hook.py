"""Making what the host does reach every replica, as it does on a TPU."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.compat import patches
from estimators.compat.replicas import graph_walks
from estimators.compat.replicas.replicas import Replicas

_WHY = "What a hook feeds or assigns has to reach every replica, as it does on a TPU."


class HostHook(tf.train.SessionRunHook):
    """Passes feeds and assignments from replica 0 on to the other replicas.

    Restoring, warm starting and other hooks write replica 0's variables, and feed its placeholders. So before
    the first step, and after any run with such a write, its variables are copied to the others.
    This wrapper of `session.run` and that of `internals.on_failed_run` work in either order.
    """

    def __init__(
        self, replicas: Replicas, step: Collection[tf.Operation], initializers: Sequence[Any]
    ) -> None:
        self._replicas, self._initializers = replicas, initializers
        self._copy = replicas.variables.copy_to_others()
        self._harmless = {*step, self._copy}
        self._writes: dict[tf.Operation, bool] = {}

    def after_create_session(self, session: tf.Session, coord: Any) -> None:
        session.run(self._initializers)
        self._is_stale = True
        run = session.run

        def watched_run(fetches: Any, feed_dict: Any = None, *args: Any, **kwargs: Any) -> Any:
            results = run(fetches, feed_dict and self._for_every_replica(feed_dict), *args, **kwargs)
            self._is_stale |= self._may_write(fetches)
            return results

        patches.replace(session, "run", watched_run, group="replicas", reason=_WHY)

    def before_run(self, run_context: Any) -> None:
        if self._is_stale:
            self._is_stale = False
            run_context.session.run(self._copy)

    def _may_write(self, fetch: Any) -> bool:
        if isinstance(fetch, Mapping | list | tuple):  # tf.nest would sort a dict's keys, which may be hooks.
            return any(map(self._may_write, fetch.values() if isinstance(fetch, Mapping) else fetch))
        fetch = self._copy.graph.as_graph_element(fetch) if isinstance(fetch, str) else fetch
        op = getattr(fetch, "op", fetch)
        if not isinstance(op, tf.Operation):
            return False
        if op not in self._writes:
            needed = graph_walks.needed_for([op], beyond=self._harmless)
            self._writes[op] = any(any(graph_walks.variables_written_by(each)) for each in needed)
        return self._writes[op]

    def _for_every_replica(self, feeds: Mapping[Any, Any]) -> dict[Any, Any]:
        twins = self._replicas.placeholder_twins
        return {
            twin: value
            for fed, value in feeds.items()
            for twin in (fed, *twins.get(getattr(fed, "name", fed), ()))
        }
