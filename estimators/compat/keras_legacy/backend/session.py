"""The backend's state: its session, the learning phase, the layers' numbers, and running the graph."""

import collections
import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

_SESSION: Any = None
_manual_initialization = False
# Keys of graph collections, so that the values go when their graph does. A key that is not a string is
# left out of an exported graph.
_PHASE, _COUNTS = ("__keras_learning_phase",), ("__keras_name_counts",)


def backend() -> str:
    return "tensorflow"


def get_uid(prefix: str = "") -> int:
    """Counts the uses of a name in the default graph, from 1."""
    kept = tf.get_collection_ref(_COUNTS)
    if not kept:
        kept.append(collections.Counter())
    kept[0][prefix] += 1
    return kept[0][prefix]


def reset_uids() -> None:
    tf.get_collection_ref(_COUNTS).clear()


def learning_phase() -> Any:
    """Returns the tensor that is true in training, or the 0 or 1 of `set_learning_phase`."""
    kept = tf.get_collection_ref(_PHASE)
    if not kept:
        with tf.control_dependencies(None):  # Outside any loop or condition, where it can be fed.
            kept.append(tf.placeholder_with_default(False, (), name="keras_learning_phase"))
    return kept[0]


def set_learning_phase(value: int) -> None:
    if value not in (0, 1):
        raise ValueError(f"The learning phase must be 0 (test) or 1 (training), not {value!r}.")
    tf.get_collection_ref(_PHASE)[:] = [value]


def clear_session() -> None:
    tf.reset_default_graph()
    set_session(None)
    learning_phase()


def manual_variable_initialization(value: bool) -> None:
    global _manual_initialization
    _manual_initialization = value


def set_session(session: Any) -> None:
    global _SESSION
    _SESSION = session


def get_session() -> Any:
    """Returns the default session, or else Keras's own, with every new global variable initialized."""
    session = tf.get_default_session() or _SESSION
    if session is None:
        threads = int(os.environ.get("OMP_NUM_THREADS") or 0)
        session = tf.Session(
            config=tf.ConfigProto(allow_soft_placement=True, intra_op_parallelism_threads=threads)
        )
        set_session(session)
    if not _manual_initialization:
        _initialize_new_variables(session)
    return session


def _initialize_new_variables(session: Any) -> None:
    variables = session.graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES)
    new = [variable for variable in variables if not getattr(variable, "_is_initialized_by_keras", False)]
    if not new:
        return
    with session.graph.as_default():
        have_values = session.run([tf.is_variable_initialized(variable) for variable in new])
    session.run([each.initializer for each, has_value in zip(new, have_values, strict=True) if not has_value])
    for variable in new:  # Not tf.keras's mark, since that has a session of its own.
        variable._is_initialized_by_keras = True


def _get_available_gpus() -> list[str]:
    return [device.name for device in get_session().list_devices() if device.device_type == "GPU"]


def get_value(x: Any) -> Any:
    return get_session().run(x)


def eval(x: Any) -> Any:
    return get_value(tf.keras.backend.to_dense(x))


def batch_get_value(ops: Sequence[Any]) -> list[Any]:
    return get_session().run(ops) if ops else []


def set_value(x: Any, value: Any) -> None:
    batch_set_value([(x, value)])


def batch_set_value(tuples: Iterable[tuple[Any, Any]]) -> None:
    assignments, feeds = [], {}
    for variable, value in tuples:
        if not hasattr(variable, "_assign_op"):  # Made once, so that the graph does not grow with each call.
            with variable.graph.as_default():
                variable._assign_placeholder = tf.placeholder(variable.dtype.base_dtype, np.shape(value))
                variable._assign_op = variable.assign(variable._assign_placeholder)
        assignments.append(variable._assign_op.op)
        feeds[variable._assign_placeholder] = np.asarray(value)
    if assignments:
        get_session().run(assignments, feeds)


class Function:
    """Computes `outputs` from values for `inputs`, and runs `updates`: ops, or (variable, value) pairs."""

    def __init__(
        self, inputs: Any, outputs: Any, updates: Any = None, name: str | None = None, **session_kwargs: Any
    ) -> None:
        for argument, value in (("inputs", inputs), ("outputs", outputs), ("updates", updates or [])):
            if not isinstance(value, list | tuple):
                raise TypeError(f"The `{argument}` of a backend function must be a list or a tuple.")
        if unknown := session_kwargs.keys() - {"feed_dict", "fetches", "options", "run_metadata"}:
            raise ValueError(f"A backend function does not take the arguments {sorted(unknown)}.")
        self.inputs, self.outputs, self.name = list(inputs), list(outputs), name
        pairs = [update for update in updates or [] if isinstance(update, tuple)]
        ops = [update for update in updates or [] if not isinstance(update, tuple)]
        # A pair is assigned last, since the other updates may still read its variable, such as an RNN's
        # state.
        with tf.control_dependencies(
            [*self.outputs, *ops, *(value for _, value in pairs if tf.is_tensor(value))]
        ):
            self.updates_op = tf.group(tf.no_op(), *(tf.assign(*pair) for pair in pairs))
        self.feed_dict = session_kwargs.pop("feed_dict", {})
        self.fetches = tf.nest.flatten(session_kwargs.pop("fetches", []))
        self.session_kwargs = session_kwargs

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        if not isinstance(inputs, list | tuple):
            raise TypeError("A backend function takes a list or a tuple with one value for each input.")
        session = get_session()
        # Programs pass a learning phase to functions that have no input for it, and the reverse.
        feeds = {
            tensor: value for tensor, value in zip(self.inputs, inputs, strict=False) if value is not None
        }
        if symbolic := {tensor: value for tensor, value in feeds.items() if tf.is_tensor(value)}:
            feeds.update(zip(symbolic, session.run(list(symbolic.values())), strict=True))
        feeds = {tensor: _as_fed(tensor, value) for tensor, value in feeds.items()}
        fetches = [*self.outputs, self.updates_op, *self.fetches]
        return session.run(fetches, {**self.feed_dict, **feeds}, **self.session_kwargs)[: len(self.outputs)]


def _as_fed(tensor: Any, value: Any) -> Any:
    if isinstance(tensor, tf.SparseTensor):
        if not hasattr(value, "tocoo"):
            return value
        matrix = value.tocoo()
        return np.stack([matrix.row, matrix.col], axis=1), matrix.data, matrix.shape
    return np.asarray(value.toarray() if hasattr(value, "toarray") else value, tensor.dtype.as_numpy_dtype)


def function(inputs: Any, outputs: Any, updates: Any = None, **kwargs: Any) -> Function:
    return Function(inputs, outputs, updates, **kwargs)
