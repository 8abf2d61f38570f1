"""The TPU shutdown hook, with the workers' heartbeat op replaced by a recorder."""

import types

import pytest
import tensorflow.compat.v1 as tf
from tensorflow.core.util import event_pb2

from estimators.compat.required import session_support
from tests.support.model_dirs import checkpoint_steps


@pytest.fixture
def worker(monkeypatch):
    state = types.SimpleNamespace(requests=[], health=event_pb2.OK)

    def reply(request):
        state.requests.append(event_pb2.WorkerHeartbeatRequest.FromString(request))
        return event_pb2.WorkerHeartbeatResponse(health_status=state.health).SerializeToString()

    tpu = types.SimpleNamespace(name="/job:localhost/replica:0/task:0/device:TPU:0")
    monkeypatch.setattr(tf.Session, "list_devices", lambda session: [tpu])
    monkeypatch.setattr(
        tf.raw_ops, "WorkerHeartbeat", lambda request: tf.py_func(reply, [request], tf.string)
    )
    monkeypatch.setattr(session_support.time, "sleep", lambda seconds: None)
    return state


def test_a_worker_going_down_means_save_restart_and_carry_on(worker, tmp_path):
    def recover(*_):
        worker.health = event_pb2.OK

    reactions = [recover, session_support.ResetComputation()]
    hook = session_support.GracefulShutdownHook(str(tmp_path / "model.ckpt"), on_shutdown_hooks=reactions)
    with tf.Graph().as_default():
        advance = tf.assign_add(tf.train.create_global_step(), 1)
        creator = tf.train.ChiefSessionCreator(checkpoint_dir=str(tmp_path))
        with tf.train.MonitoredSession(creator, [hook]) as session:
            assert session.run(advance) == 1
            assert checkpoint_steps(tmp_path) == []
            worker.health = event_pb2.RECEIVED_SHUTDOWN_SIGNAL
            # Step 2 is saved, the session is made again from it, and the call is repeated.
            assert session.run(advance) == 3
    assert checkpoint_steps(tmp_path) == [2]
    assert worker.requests[0].shutdown_mode == event_pb2.WAIT_FOR_COORDINATOR
    (shutdown,) = [request for request in worker.requests if request.HasField("exit_code")]
    assert (shutdown.shutdown_mode, shutdown.exit_code.exit_code) == (event_pb2.SHUTDOWN_AFTER_TIMEOUT, 42)
