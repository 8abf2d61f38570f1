"""Lets a session run a tuned copy of its graph. The graph that a program sees and saves stays as it is.

A Python session wraps a C++ session, which is opened on the graph's C++ side. Before each run,
`BaseSession._extend_graph` hands it the nodes that have been added since. We wrap that method. At the first
run, since a program may open its session before it builds its model, we swap the C++ session for one on an
empty graph. From then on, new nodes are rewritten and imported into that graph. The C++ session finds feeds
and fetches by name, and the copy has every name of the original.
"""

import functools
import threading
import types
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.client import pywrap_tf_session as c_api
from tensorflow.python.client.session import BaseSession
from tensorflow.python.framework import c_api_util, graph_to_function_def, ops

from estimators.compat import patches

# Edits a GraphDef, given the graph that has its nodes.
Rewrite = Callable[[tf.GraphDef, tf.Graph], None]
# From a session, its config and its target, to the config to run with and the rewrite.
Plan = Callable[[tf.Session, tf.ConfigProto, bytes], tuple[tf.ConfigProto, Rewrite | None]]

_WHY = "A session on a CPU runs a copy of its graph, with faster kernels."

_lock = threading.RLock()


def apply(plan: Plan) -> None:
    """Patches every session. `plan` is called at a session's first run."""
    extend, set_up = BaseSession._extend_graph, BaseSession.partial_run_setup

    @functools.wraps(extend)
    def extend_the_copy(session: Any) -> None:
        if not hasattr(session, "_tuned_copy"):
            with _lock:
                if not hasattr(session, "_tuned_copy"):
                    session._tuned_copy = _reopen(session, plan)
        if session._tuned_copy:
            session._tuned_copy.catch_up()
        extend(session)

    @functools.wraps(set_up)
    def set_up_on_the_copy(session: Any, *args: Any, **kwargs: Any) -> Any:
        session._extend_graph()  # The original takes the session's handle before it does this.
        return set_up(session, *args, **kwargs)

    patches.replace(BaseSession, "_extend_graph", extend_the_copy, group="speed", reason=_WHY)
    patches.replace(BaseSession, "partial_run_setup", set_up_on_the_copy, group="speed", reason=_WHY)


def _reopen(session: Any, plan: Plan) -> "_Copy | None":
    """Gives a session a new C++ session, with the planned config and on a copy of its graph."""
    if session._closed:
        return None
    config, rewrite = plan(session, session._config, session._target or b"")
    copy = _Copy(session.graph, rewrite) if rewrite else None
    if copy or config != session._config:
        options = c_api.TF_NewSessionOptions(target=session._target, config=config)
        try:
            with (copy.graph if copy else session.graph)._c_graph.get() as c_graph:
                unused, session._session = session._session, c_api.TF_NewSessionRef(c_graph, options)
        finally:
            c_api.TF_DeleteSessionOptions(options)
        c_api.TF_CloseSession(unused)
        c_api.TF_DeleteSession(unused)
    return copy


class _Copy:
    """A rewritten copy of a graph. Only its C++ side is filled, which takes a fraction of the time."""

    def __init__(self, original: tf.Graph, rewrite: Rewrite) -> None:
        self.graph = tf.Graph()
        self._original, self._rewrite = original, rewrite
        self._version = -1
        self._nodes: dict[str, Any] = {}
        self._functions: set[str] = set()

    def catch_up(self) -> None:
        if self._version == self._original.version:
            return
        with _lock, self._original._session_run_lock():
            whole, version = self._original._as_graph_def()
            added = self._not_copied(whole) if self._nodes else whole
            self._rewrite(added, self._original)
            self._import(self._not_copied(added) if self._nodes else added)
            self._version = version

    def _not_copied(self, whole: tf.GraphDef) -> tf.GraphDef:
        part = tf.GraphDef(node=[node for node in whole.node if node.name not in self._nodes])
        part.versions.CopyFrom(whole.versions)
        part.library.function.extend(
            f for f in whole.library.function if f.signature.name not in self._functions
        )
        part.library.gradient.extend(
            g for g in whole.library.gradient if g.function_name not in self._functions
        )
        return part

    def _import(self, part: tf.GraphDef) -> None:
        """The importer refuses a name that is the scope of an earlier node, so that node is added by hand."""
        scopes = {name.rsplit("/", up)[0] for name in self._nodes for up in range(1, name.count("/") + 1)}
        late = next((node for node in part.node if node.name in scopes), None)
        if late is None:
            self._import_at_once(part)
            return
        others, sources, pending = {node.name: node for node in part.node}, [], list(late.input)
        while pending:
            if node := others.pop(pending.pop().lstrip("^").partition(":")[0], None):
                sources.append(node)
                pending += node.input
        self._import(tf.GraphDef(node=sources, versions=part.versions, library=part.library))
        self._add(late)
        self._import(self._not_copied(part))

    def _add(self, node: tf.NodeDef) -> None:
        data: list[Any] = []
        awaited: list[Any] = []
        for source in node.input:
            name, _, index = source.lstrip("^").partition(":")
            output = functools.partial(c_api_util.tf_output, self._nodes[name], int(index or 0))
            stand_in = types.SimpleNamespace(_c_op=self._nodes[name], _as_tf_output=output)
            (awaited if source.startswith("^") else data).append(stand_in)
        self._nodes[node.name] = ops._create_c_op(self.graph, node, data, awaited)

    def _import_at_once(self, part: tf.GraphDef) -> None:
        scoped = c_api_util.ScopedTFImportGraphDefOptions()
        c_api.TF_ImportGraphDefOptionsSetValidateColocationConstraints(scoped.options, False)
        with self.graph._c_graph.get() as c_graph, c_api_util.tf_buffer(part.SerializeToString()) as data:
            for source in {source for node in part.node for source in node.input} if self._nodes else ():
                name, _, index = source.removeprefix("^").partition(":")
                if name not in self._nodes:
                    continue
                op = self._nodes[name]
                if source.startswith("^"):
                    c_api.TF_ImportGraphDefOptionsRemapControlDependency(scoped.options, name, op)
                else:
                    output = c_api_util.tf_output(op, int(index or 0))
                    c_api.TF_ImportGraphDefOptionsAddInputMapping(scoped.options, name, output.index, output)
            c_api_util.ScopedTFImportGraphDefResults(
                c_api.TF_GraphImportGraphDefWithResults(c_graph, data, scoped.options)
            )
        self._nodes = {c_api.TF_OperationName(op): op for op in self.graph.new_operations()}
        self._functions.update(function.signature.name for function in part.library.function)


def function_def(name: str, body: Callable[..., tf.Tensor], shapes: Sequence[Sequence[int | None]]) -> Any:
    """Traces float32 tensors through `body`. `tf.function` would start the eager runtime, and is slower."""
    with tf.Graph().as_default() as graph:
        inputs = [tf.placeholder(tf.float32, shape) for shape in shapes]
        output = body(*(tf.ensure_shape(tensor, tensor.shape) for tensor in inputs))
    function = graph_to_function_def.graph_to_function_def(graph, graph.get_operations(), inputs, [output])
    function.signature.name = name
    return function
