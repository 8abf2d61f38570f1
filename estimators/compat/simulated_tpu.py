"""Building a graph for a simulated TPU topology, and compiling the same step for the CPU."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.client.session import _DeviceAttributes
from tensorflow.python.ops import gen_tpu_ops
from tensorflow.python.tpu import tpu_function, tpu_system_metadata

from estimators.compat import internals, patches

_CORES_PER_HOST = 8
_TPU_CHECK = "`check_tpu` builds for a simulated TPU topology, and compiles the step of one core on the CPU."


@dataclasses.dataclass(frozen=True)
class Step:
    """What one core does."""

    model_fn: Callable[[Any, Any], Any]  # Of features and labels.
    batch: Any  # TensorSpecs, and None for absent labels.
    num_shards: int
    leaves_the_tpu: bool
    input_runs_python: bool = False


class _Built(BaseException):  # TPUEstimator would hold on to an Exception for some seconds.
    pass


def topology(cores: int) -> contextlib.AbstractContextManager[Any]:
    """Answers TPUEstimator's question about the topology, which would otherwise go to the TPU."""
    return _replaced(tpu_system_metadata, "_query_tpu_system_metadata", lambda *_, **__: metadata(cores))


def _replaced(owner: Any, name: str, value: Any) -> contextlib.AbstractContextManager[None]:
    return patches.replaced(owner, name, value, group="replicas", reason=_TPU_CHECK)


def metadata(cores: int) -> Any:
    hosts = max(cores // _CORES_PER_HOST, 1)
    per_host = cores // hosts
    devices = [
        _DeviceAttributes(f"/job:localhost/replica:0/task:{host}/device:{kind}:{number}", kind, 0, 0)
        for host in range(hosts)
        for kind, count in (("CPU", 1), ("TPU", per_host))
        for number in range(count)
    ]
    return tf.tpu.experimental.TPUSystemMetadata(cores, hosts, per_host, None, devices)


def build(estimator: Any, input_fn: Callable[..., Any], num_shards: int) -> Step:
    """Has TPUEstimator build its whole training graph, and stops it before it opens a session."""
    model_fn, batch_axis = internals.given_model_fn(estimator)
    steps = []

    def watched(features: Any, labels: Any, mode: str, params: Any, config: Any) -> Any:
        call = functools.partial(internals.call_with, model_fn, mode=mode, params=params, config=config)
        batch = tf.nest.map_structure(
            lambda t: t if t is None else tf.TensorSpec(t.shape, t.dtype), (features, labels)
        )
        spec = call(features=features, labels=labels)
        ops = tf.get_default_graph().get_operations()
        leaves = any("_xla_outside_compilation" in op.node_def.attr for op in ops)
        steps.append(Step(lambda x, y: call(features=x, labels=y), batch, num_shards, leaves))
        return spec

    def stop(spec: Any) -> Any:
        library = tf.get_default_graph().as_graph_def().library
        ops = {node.op for function in library.function for node in function.node_def}
        steps[0] = dataclasses.replace(steps[0], input_runs_python=any("PyFunc" in op for op in ops))
        raise _Built

    tpu_config = estimator.config.tpu_config._replace(num_shards=num_shards)
    on_tpu = tf.estimator.tpu.TPUEstimator(
        watched,
        config=tf.estimator.tpu.RunConfig(tpu_config, model_dir=estimator.model_dir),
        params=estimator.params,
        train_batch_size=internals.train_batch_size(estimator),
        batch_axis=batch_axis,
    )
    with (
        contextlib.suppress(_Built),
        internals.before_training_session(on_tpu, stop),
        internals.tf1_control_flow_on_tpu(on_tpu),
    ):
        on_tpu.train(input_fn, steps=1)
    return steps[0]


def compile_on_cpu(step: Step) -> None:
    """Compiles the step with XLA, in the default graph, as the body of a loop that runs zero times."""

    def body(count: tf.Tensor, *flat: tf.Tensor) -> Any:
        tensors = iter(flat)
        spec = step.model_fn(*tf.nest.map_structure(lambda s: s if s is None else next(tensors), step.batch))
        with tf.control_dependencies([spec.train_op, spec.loss]):
            return count - 1, *map(tf.identity, flat)

    specs = [spec for spec in tf.nest.flatten(step.batch) if spec is not None]
    count = tf.placeholder(tf.int32, [])
    with _as_one_core(step.num_shards):
        tf.train.create_global_step()
        (remaining,) = tf.xla.experimental.compile(
            lambda *inputs: tf.while_loop(lambda count, *_: count > 0, body, inputs)[0],
            [count, *(tf.zeros(spec.shape, spec.dtype) for spec in specs)],
        )
    variables = tf.global_variables() + tf.local_variables()
    blank = [
        variable.assign(tf.zeros(variable.shape, variable.dtype), read_value=False) for variable in variables
    ]
    with tf.Session(config=tf.ConfigProto(device_count={"GPU": 0})) as session:
        session.run(blank)
        session.run(remaining, {count: 0})


@contextlib.contextmanager
def _as_one_core(num_shards: int) -> Iterator[None]:
    with (
        _replaced(gen_tpu_ops, "cross_replica_sum", _unchanged),
        _replaced(gen_tpu_ops, "collective_permute", _unchanged),
        _replaced(gen_tpu_ops, "all_to_all", _rearranged),
        tpu_function.tpu_shard_context(num_shards),
        internals.tf1_control_flow(),
        tf.variable_scope(tf.get_variable_scope(), use_resource=True, auxiliary_name_scope=False),
    ):
        yield


def _unchanged(x: tf.Tensor, *args: Any, **kwargs: Any) -> tf.Tensor:
    return tf.identity(x)


def _rearranged(
    x: tf.Tensor, groups: Any, concat_dimension: int, split_dimension: int, split_count: int, name: Any = None
) -> tf.Tensor:
    return tf.concat(tf.split(x, split_count, split_dimension), concat_dimension)
