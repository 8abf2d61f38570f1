"""A data set with a graph and a session of its own, so that it outlives the graph of each phase."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow.compat.v1 as tf

from estimators.errors import UsageError
from estimators.hooks import bad_records
from estimators.progressive import hardware


@dataclasses.dataclass
class DataSet:
    """Make it inside the `with tf.Graph().as_default()` in which `train` and `test` were built.

    Attributes:
        train: Single examples without end, each a dict such as {x, label}.
        test: One ordered pass of the same.
        train_after: Optional. Builds `train` for a run that has seen this many images, 0 included.
    """

    name: str
    train: tf.data.Dataset
    test: tf.data.Dataset
    height: int
    width: int
    colors: int
    nclass: int = 0
    train_after: Callable[[int], tf.data.Dataset] | None = None

    def __post_init__(self) -> None:
        if tf.executing_eagerly():
            raise UsageError(
                "Build a DataSet, and its tf.data pipelines, inside `with tf.Graph().as_default():`."
            )
        self.graph = tf.get_default_graph()
        self.sess = tf.Session(config=hardware.session_config())


def as_iterator(data: tf.data.Dataset, sess: tf.Session) -> Iterator[Any]:
    """Yields the elements of a pipeline in `sess`'s graph as NumPy values. A bad record is a UsageError."""
    with sess.graph.as_default():
        iterator = tf.data.make_initializable_iterator(data)
        element = iterator.get_next()

    def elements() -> Iterator[Any]:
        sess.run(iterator.initializer)
        while True:
            try:
                with bad_records.as_usage_errors():
                    value = sess.run(element)
            except tf.errors.OutOfRangeError:
                return
            yield value

    return elements()


def report_skipped(dataset: DataSet) -> int:
    """Warns of the bad records that the data set has skipped so far, and returns their number."""
    hook = bad_records.SkippedRecordsHook()
    with dataset.graph.as_default():
        hook.begin()
    hook.end(dataset.sess)
    return hook.count
