import importlib.util
import logging

import pytest
import tensorflow.compat.v1 as tf
from absl import flags

import estimators
from estimators import Device, UsageError, choose_device, console
from tests.support import processes, tpu


@pytest.fixture
def has_client(monkeypatch, request):
    find_spec = importlib.util.find_spec
    found = object() if getattr(request, "param", True) else None
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name: found if name == "cloud_tpu_client" else find_spec(name)
    )


def test_without_a_name_it_is_this_machine_and_one_line_says_so(capsys):
    config = choose_device().run_config()
    assert (config.cluster, config.master) == (None, "")
    assert capsys.readouterr().err.count("Running on this machine's") == 1


def test_the_environment_can_name_the_tpu_and_flags_win(monkeypatch):
    monkeypatch.setenv("TPU_NAME", "local")
    assert choose_device() == Device("local")
    assert choose_device(tpu_name="grpc://127.0.0.1:1").tpu_name == "grpc://127.0.0.1:1"
    assert not choose_device(use_tpu=False).use_tpu


def test_use_tpu_without_a_name_is_a_usage_error():
    with pytest.raises(UsageError, match="no TPU is named"):
        choose_device(use_tpu=True)


@pytest.mark.parametrize("has_client", [False], indirect=True)
def test_only_a_cloud_tpu_needs_the_extra(has_client):
    with pytest.raises(UsageError, match=r"extra \[tpu\]"):
        choose_device(tpu_name="my-tpu")
    assert choose_device(tpu_name="local").use_tpu


@pytest.mark.parametrize(
    ("name", "given"),
    [("my-tpu", (("my-tpu",), {"zone": "zone-a", "project": "proj"})), ("local", (("local",), {}))],
)
def test_the_resolver_gets_the_names(monkeypatch, has_client, name, given):
    tpu.describe_topology(monkeypatch)
    assert choose_device(None, name, "zone-a", "proj").run_config().cluster.given == given


def test_a_failed_look_up_is_a_usage_error(monkeypatch):
    def fail(*args, **kwargs):
        raise Exception("Could not lookup TPU metadata")

    monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", fail)
    with pytest.raises(UsageError, match=r"my-tpu: Could not lookup.*--tpu_zone"):
        Device("my-tpu").run_config()


def test_a_tpu_without_cores_gets_advice_on_the_wheel(monkeypatch):
    monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", tpu.FakeResolverClass)
    with pytest.raises(UsageError, match=r"no TPU cores at local.*tensorflow-tpu"):
        _ = Device("local").tpu_size


def test_with_a_tpu_tensorflows_warnings_show_and_its_client_can_read_flags(monkeypatch, caplog):
    tpu.describe_topology(monkeypatch)
    monkeypatch.setattr(flags, "FLAGS", flags.FlagValues())
    monkeypatch.setattr(logging.getLogger("tensorflow"), "filters", [])
    monkeypatch.setattr(console, "_tensorflow_level", console._LevelFilter())
    console.hide_tensorflow_log()
    tf.logging.warning("hidden")
    Device("my-tpu").run_config()
    tf.logging.warning("Retrying")
    assert ("hidden" in caplog.text, "Retrying" in caplog.text) == (False, True)
    assert flags.FLAGS.is_parsed()


def test_output_that_the_code_page_lacks_is_escaped():
    code = "import estimators; estimators.run_command(lambda: print('\\u732b'))"
    assert processes.run_code(code, env={"PYTHONIOENCODING": "cp1252"}) == "\\u732b\n"


def test_a_tpu_graph_gets_our_hooks_in_place_of_the_default_saver(monkeypatch, model_dir):
    def model_fn(features, labels, mode, params):
        loss = tf.losses.mean_squared_error(labels, tf.layers.dense(features, 1))
        optimizer = tf.tpu.CrossShardOptimizer(tf.train.GradientDescentOptimizer(0.1))
        step = tf.train.get_global_step()
        host_call = estimators.scalar_host_call(model_dir, step, {"loss": loss})
        return tf.estimator.tpu.TPUEstimatorSpec(
            mode, loss=loss, train_op=optimizer.minimize(loss, step), host_call=host_call
        )

    def input_fn(params):
        return (
            tf.data.Dataset.from_tensors(([1.0], [2.0]))
            .repeat()
            .batch(params["batch_size"], drop_remainder=True)
        )

    hooks = []
    session_init = tf.train.MonitoredSession.__init__

    def note_hooks(session, **options):
        hooks.extend(options["hooks"])
        session_init(session, **options)

    monkeypatch.setattr(tf.train.MonitoredSession, "__init__", note_hooks)
    tpu.describe_topology(monkeypatch)
    config = Device("local").run_config(model_dir=model_dir, save_checkpoints_secs=5)
    estimator = tf.estimator.tpu.TPUEstimator(model_fn, config=config, train_batch_size=16)
    graph = tpu.graph_built_by(
        monkeypatch, lambda: estimators.train(estimator, estimators.Training(input_fn, 5))
    )

    assert len(tpu.ops_of_type(graph, "CrossReplicaSum")) == 2
    assert len(tpu.ops_of_type(graph, "OutfeedDequeueTuple")) == 8
    names = [type(hook).__name__ for hook in hooks]
    assert {"SaverHook", "GracefulShutdownHook", "TPUInfeedOutfeedSessionHook"} <= set(names)
    assert "CheckpointSaverHook" not in names
    # A fetch from inside the TPU's loop would only fail on a real one.
    (guard,) = [hook for hook in hooks if type(hook).__name__ == "FiniteLossHook"]
    assert guard.before_run(None).fetches[1] == {}
