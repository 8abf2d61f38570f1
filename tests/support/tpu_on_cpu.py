"""Runs TPUEstimator's TPU path on the CPU: its own loop, infeed, outfeed, threads and hooks.

Only the device is replaced. Infeed and outfeed are a queue each. In evaluation the cores take turns, so every
example is scored. In training one core's batch stands for all. This shows nothing about XLA.
"""

import functools
import uuid

import tensorflow.compat.v1 as tf
from tensorflow.python.ops import gen_tpu_ops
from tensorflow.python.tpu import tpu, tpu_function, tpu_system_metadata
from tensorflow.python.tpu.ops import tpu_ops
from tensorflow_estimator.python.estimator.tpu import tpu_estimator

from tests.support import processes
from tests.support.tpu import FakeResolver

_QUEUES = ("tpu_on_cpu",)  # A key that is no string stays out of the saved graph.


@functools.cache
def _two_hosts():
    """Starts two servers on loopback, which last as long as the process. A real TPU's job has this name."""
    addresses = [f"127.0.0.1:{processes.free_port()}" for _ in range(2)]
    cluster = tf.train.ClusterSpec({"tpu_worker": addresses})
    return addresses, [tf.train.Server(cluster, "tpu_worker", task) for task in range(2)]


class _RemoteResolver:
    def master(self):
        return f"grpc://{_two_hosts()[0][0]}"

    def cluster_spec(self):
        return tf.train.ClusterSpec({"worker": _two_hosts()[0]})


def simulate(monkeypatch, cores=8, hosts=1):
    """Returns the flag that names the simulated TPU. With two hosts it is reached over gRPC."""

    class Resolver:  # Its objects fail `isinstance`, so TPUEstimator never polls the cloud.
        def __new__(cls, *args, **kwargs):
            return FakeResolver() if hosts == 1 else _RemoteResolver()

    device = _Device(cores, "/device:CPU:0" if hosts == 1 else "/job:worker/task:0/device:CPU:0")
    metadata = tf.tpu.experimental.TPUSystemMetadata(cores, hosts, cores // hosts, None, ())
    for owner, name, value in [
        (tf.distribute.cluster_resolver, "TPUClusterResolver", Resolver),
        (tpu_system_metadata, "_query_tpu_system_metadata", lambda *args, **kwargs: metadata),
        (tpu_ops, "infeed_enqueue_tuple", device.infeed_enqueue),
        (tpu_ops, "infeed_dequeue_tuple", device.infeed_dequeue),
        (tpu_ops, "outfeed_enqueue_tuple", device.outfeed_enqueue),
        (tpu_ops, "outfeed_dequeue_tuple", device.outfeed_dequeue),
        (tpu, "split_compile_and_shard", device.run),
        (tpu, "core", lambda number: None),
        (gen_tpu_ops, "cross_replica_sum", lambda x, *args, **kwargs: x * cores),
        (tpu_estimator, "_validate_tpu_training_graph", lambda context: None),  # It looks for that op.
        (tf.tpu, "initialize_system", lambda **kwargs: tf.no_op()),
        (tf.tpu, "shutdown_system", lambda **kwargs: tf.no_op()),
    ]:
        monkeypatch.setattr(owner, name, value)
    monkeypatch.setattr(tpu_estimator.tf.compat.v1, "tpu", tf.tpu)
    return "--tpu_name=local" if hosts == 1 else f"--tpu_name={_RemoteResolver().master()}"


class _Device:
    def __init__(self, cores, host):
        self._cores, self._host = cores, host
        self._cores_at_once = 1

    def run(self, computation, inputs, num_shards, **options):
        takes_turns = "eval" in computation.__name__
        self._cores_at_once = 1 if takes_turns else self._cores
        with (
            tf.device(self._host),
            tpu_function.tpu_shard_context(num_shards),
            tf.variable_scope(tf.get_variable_scope(), use_resource=True, auxiliary_name_scope=False),
        ):
            _, loss = tf.while_loop(
                lambda core, loss: core < (self._cores if takes_turns else 1),
                lambda core, loss: _after(computation(core)[0], core + 1),
                [0, 0.0],
                parallel_iterations=1,
            )
        return tf.no_op(), [loss]

    def infeed_enqueue(self, inputs, shapes, **options):
        return self._queue("infeed", [each.dtype for each in inputs], shapes).enqueue(inputs)

    def infeed_dequeue(self, dtypes, shapes, **options):
        batches = self._queue("infeed", dtypes, shapes).dequeue_many(self._cores_at_once)
        return [batch[0] for batch in tf.nest.flatten(batches)]

    def outfeed_enqueue(self, tensors):
        queue = self._queue("outfeed", [each.dtype for each in tensors], [each.shape for each in tensors])
        return queue.enqueue_many([tf.stack([each] * self._cores_at_once) for each in tensors])

    def outfeed_dequeue(self, dtypes, shapes, **options):
        return tf.nest.flatten(self._queue("outfeed", dtypes, shapes).dequeue())

    def _queue(self, name, dtypes, shapes):
        if not tf.get_collection((*_QUEUES, name)):
            with tf.control_dependencies(None), tf.device(None), tf.device(self._host):
                queue = tf.queue.FIFOQueue(-1, dtypes, shapes, shared_name=uuid.uuid4().hex)
            tf.add_to_collection((*_QUEUES, name), queue)
        return tf.get_collection((*_QUEUES, name))[0]


def _after(loss, next_core):
    with tf.control_dependencies([loss]):
        return tf.identity(next_core), loss
