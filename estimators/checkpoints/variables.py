"""Comparing a graph's variables with a checkpoint, and loading values into them."""

import collections
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
import tensorflow.compat.v2 as tf2

from estimators.checkpoints import frozen_graphs
from estimators.compat import internals
from estimators.errors import UsageError, first_few


def _reader(path: str) -> Any:
    return (frozen_graphs.Reader if frozen_graphs.is_frozen_graph(path) else tf.train.NewCheckpointReader)(
        path
    )


def stored_shapes(checkpoint_path: str) -> dict[str, list[int]]:
    return _reader(checkpoint_path).get_variable_to_shape_map()


def shapes_of(variables: Iterable[tf.Variable]) -> dict[str, list[int]]:
    """Returns checkpoint name -> shape. The parts of a partitioned variable count as one."""
    return {name: shape for name, shape, _ in map(internals.stored_as, variables)}


def read(checkpoint_path: str, names: Iterable[str]) -> dict[str, np.ndarray]:
    """Returns these tensors, read in their stored order, since a bucket fetches anew at each jump."""
    reader = _reader(checkpoint_path)
    return {name: reader.get_tensor(name) for name in sorted(set(names))}


def load(session: tf.Session, checkpoint_path: str, sources: Mapping[str, str]) -> None:
    """Sets each variable named by a key to the checkpoint's tensor named by its value."""
    values = read(checkpoint_path, sources.values())
    assign(session, {name: values[source] for name, source in sources.items()})


def assign(session: tf.Session, values: Mapping[str, np.ndarray]) -> None:
    """Sets the variables of these checkpoint names. It adds no op, so it works on a finalized graph."""
    # An initializer is fed its value. Those that share the tensor to feed need a run each.
    users: dict[str, list[tuple[tf.Operation, np.ndarray]]] = collections.defaultdict(list)
    for variable in session.graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES):
        name, _, part = internals.stored_as(variable)
        if name in values:
            for copy in copies_of(variable):
                users[copy.initializer.inputs[1].name].append(
                    (copy.initializer, np.asarray(values[name])[part])
                )
    for turn in range(max(map(len, users.values()), default=0)):
        due = {tensor: waiting[turn] for tensor, waiting in users.items() if turn < len(waiting)}
        session.run([op for op, _ in due.values()], {tensor: value for tensor, (_, value) in due.items()})


def copies_of(variable: tf.Variable) -> Sequence[tf.Variable]:
    """Returns the plain variables behind one that is distributed: one for each replica."""
    return variable.values if isinstance(variable, tf2.distribute.DistributedValues) else [variable]


def check_fits(
    checkpoint_path: str, scaffold: Any, changed_settings: Iterable[str] = (), unused: Container[str] = ()
) -> None:
    """Raises a UsageError unless the default graph can be restored from the checkpoint."""
    stored = stored_shapes(checkpoint_path)
    wanted = shapes_of(v for v in tf.global_variables() if v.shape.is_fully_defined())
    problems = [
        f"{name} has shape {stored[name]} there and {shape} here"
        for name, shape in wanted.items()
        if stored.get(name, shape) != shape
    ]
    if _restores_every_name(scaffold) and "_CHECKPOINTABLE_OBJECT_GRAPH" not in stored:
        problems += [f"{name} is not there" for name in wanted if name not in stored and name not in unused]
    if problems:
        changed = "; ".join(changed_settings)
        raise UsageError(
            f"Checkpoint {checkpoint_path} does not fit this model: {first_few(problems, 3, '; ')}. "
            + (f"Changed since it was written: {changed}. " if changed else "")
            + "Use the settings that it was trained with, or warm start from it into a new model_dir."
        )


def _restores_every_name(scaffold: Any) -> bool:
    """Whether every variable is restored by its name. A model's own Saver may rename some, or omit them."""
    savers = [scaffold.saver] if scaffold.saver else tf.get_collection(tf.GraphKeys.SAVERS)
    return all(getattr(saver, "restores_every_name", False) for saver in savers)
