"""What a member of a cluster does around training: serving, waiting for the others, and leaving."""

import contextlib
import copy
import hashlib
import threading
import time
from collections.abc import Iterator
from typing import Any

import tensorflow.compat.v1 as tf

from estimators import files
from estimators.checkpoints import Checkpoint, checksums
from estimators.compat import internals
from estimators.console import log
from estimators.distributed import cluster
from estimators.errors import UsageError
from estimators.signals import StopSignals

_POLL_SECS = 0.5
_GRACE_SECS = 60
_SECS_TO_SAY_GOODBYE = 10
_JOBS_THAT_TRAIN = (cluster.CHIEF, cluster.WORKER)
_CHIEF_TASK = "/job:chief/task:0"

_servers: dict[str, Any] = {}  # By address. TensorFlow cannot stop one, so it is kept for the next run.


def serve_parameters(config: Any, member: cluster.Member, signals: StopSignals) -> None:
    """Holds variables until the chief leaves or a signal comes. Then it waits a while for the workers."""
    session_config = _session_config(config, member)
    server = _server(config, session_config)
    log.info("Serving parameters to %d worker(s).", member.workers)
    signals.deferred = True
    with tf.Session(server.target, tf.Graph(), session_config) as session:
        chief, others = (_queue(job, f"/job:ps/task:{member.index}").size() for job in _JOBS_THAT_TRAIN)
        while not signals.received and not session.run(chief):
            time.sleep(_POLL_SECS)
        deadline = time.monotonic() + _GRACE_SECS
        while sum(session.run([chief, others])) < member.workers and time.monotonic() < deadline:
            time.sleep(_POLL_SECS)
    time.sleep(_POLL_SECS)  # The last worker is still closing its session.
    signals.raise_if_received()
    log.info("The chief has left, so this server does too.")


@contextlib.contextmanager
def as_worker(estimator: Any, member: cluster.Member | None, checkpoint: Checkpoint | None) -> Iterator[None]:
    """Inside, the estimator trains through this task's server, and writes only if it is the chief."""
    if member is None:
        yield
        return
    config = estimator.config
    session_config = _session_config(config, member, internals.session_config(estimator))
    server = _server(config, session_config)
    log.info("This is %s %d. Waiting for the rest of the cluster.", config.task_type, config.task_id)
    if member.has_servers and config.is_chief:
        # Without filters, a session waits for every task. So none can start after the others have left.
        with tf.Session(server.target, tf.Graph()) as session:
            session.list_devices()
    elif not member.has_servers:
        _agree_on_start(server.target, config, member, checkpoint)
    # Without parameter servers every worker has variables of its own, to initialize or restore.
    owns_variables = config.is_chief or not member.has_servers
    try:
        with internals.in_cluster(estimator, server.target, session_config, owns_variables):
            yield
    finally:
        _leave(server.target, session_config, member)


def _agree_on_start(target: str, config: Any, member: cluster.Member, checkpoint: Checkpoint | None) -> None:
    """Refuses to train unless all workers found the same checkpoint, which each restores for itself."""
    mine = hashlib.sha256(checksums(checkpoint.path) if checkpoint else b"").hexdigest()
    with tf.Session(
        target, tf.Graph(), tf.ConfigProto(device_filters=[_CHIEF_TASK, _own_task(config)])
    ) as session:
        offers, answers = (_queue(name, _CHIEF_TASK) for name in ("offers", "answers"))
        if config.is_chief:
            others = range(member.workers - 1)
            agreed = {session.run(offers.dequeue()).decode() for _ in others} <= {mine}
            session.run([answers.enqueue(str(agreed)) for _ in others])
            while session.run(answers.size()):
                time.sleep(_POLL_SECS)
        else:
            session.run(offers.enqueue(mine))
            agreed = session.run(answers.dequeue()) == b"True"
    if not agreed:
        time.sleep(_POLL_SECS if config.is_chief else 0)  # The others are closing their sessions.
        raise UsageError(
            f"The workers found different checkpoints in {config.model_dir}. Give them a shared directory."
        )


def _leave(target: str, session_config: tf.ConfigProto, member: cluster.Member) -> None:
    def tell_servers() -> None:
        with (
            contextlib.suppress(tf.errors.OpError),
            tf.Session(target, tf.Graph(), session_config) as session,
        ):
            session.run([_queue(member.job, f"/job:ps/task:{i}").enqueue("") for i in range(member.servers)])

    if member.has_servers:  # One that has gone would keep the call waiting for ever.
        thread = threading.Thread(target=tell_servers, daemon=True)
        thread.start()
        thread.join(_SECS_TO_SAY_GOODBYE)


def _session_config(config: Any, member: cluster.Member, base: Any = None) -> tf.ConfigProto:
    session_config = copy.deepcopy(base) if base else tf.ConfigProto()
    session_config.allow_soft_placement = True
    servers = ["/job:ps"] if member.has_servers and member.trains else []
    session_config.device_filters[:] = [_own_task(config), *servers]
    if not member.has_servers:
        session_config.experimental.collective_group_leader = "/job:chief/replica:0/task:0"
    return session_config


def _own_task(config: Any) -> str:
    return f"/job:{config.task_type}/task:{config.task_id}"


def _server(config: Any, session_config: tf.ConfigProto) -> Any:
    jobs = {job: tasks for job, tasks in config.cluster_spec.as_dict().items() if job != cluster.EVALUATOR}
    address = jobs[config.task_type][config.task_id]
    if address not in _servers:
        try:
            _servers[address] = tf.distribute.Server(
                jobs, config.task_type, config.task_id, "grpc", session_config
            )
        except tf.errors.OpError as error:
            raise UsageError(
                f"Cannot listen on {address} ({files.reason(error)}). Is that task running already?"
            ) from None
    return _servers[address]


def _queue(name: str, task: str) -> tf.FIFOQueue:
    with tf.device(task):
        return tf.FIFOQueue(-1, tf.string, shared_name=f"estimators_{name}")
