"""A TPU that is only described: enough for TPUEstimator to build its real graph."""

import tensorflow.compat.v1 as tf
from tensorflow.python.tpu import tpu_system_metadata
from tensorflow.python.training import monitored_session

from estimators.compat import simulated_tpu


class FakeResolver:
    def __init__(self, *args, **kwargs):
        self.given = (args, kwargs)

    def master(self):
        return ""

    def cluster_spec(self):
        return tf.train.ClusterSpec({})


class FakeResolverClass(FakeResolver):
    """Stands in for the class. Its objects fail `isinstance`, so TPUEstimator never polls the cloud."""

    def __new__(cls, *args, **kwargs):
        return FakeResolver(*args, **kwargs)


class _GraphBuiltError(Exception):
    pass


def describe_topology(monkeypatch, cores=8):
    metadata = simulated_tpu.metadata(cores)
    monkeypatch.setattr(tpu_system_metadata, "_query_tpu_system_metadata", lambda *args, **kwargs: metadata)
    monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", FakeResolverClass)


def graph_built_by(monkeypatch, run):
    """Returns the graph that `run` is about to open its first MonitoredSession on, hooks included."""
    graphs = []

    def stop(creator):
        creator._scaffold.finalize()
        graphs.append(tf.get_default_graph())
        raise _GraphBuiltError

    with monkeypatch.context() as patch:
        patch.setattr(monitored_session.ChiefSessionCreator, "create_session", stop)
        try:
            run()
        except _GraphBuiltError:
            return graphs[0]
    raise AssertionError("No session was opened.")


def ops_of_type(graph, op_type):
    return [op for op in graph.get_operations() if op.type == op_type]
