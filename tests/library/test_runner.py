"""`tf1-run`, as real processes. Those that import no TensorFlow are compared with `python` itself."""

import os
import re
import signal

import pytest

from tests.support import processes
from tests.support.model_dirs import checkpoint_steps, scalars
from tests.support.runner import PROGRAMS, RUNNER, tf1_run, write

DESCRIBE = """
import atexit, pickle, sys, __main__
import sibling
class Mine: pass
atexit.register(lambda: print("at exit", sys.argv, type(pickle.loads(pickle.dumps(Mine())))))
print(sys.argv, sys.path[0], __name__, __file__, __package__, __main__.Mine, sibling.__file__)
print(sorted(globals()))
print("tensorflow" in sys.modules, input())
"""
ENDINGS = {
    "return": "",
    "exit 7": "sys.exit(7)",
    "exit text": "sys.exit('why')",
    "exception": "def fail():\n    1 / 0\nfail()",
    "failed import": "try:\n    import broken\nexcept KeyError as e:\n    raise ValueError('b') from e",
    "missing import": "import no_such_module",
    "syntax": "def (",
    "Ctrl-C": "raise KeyboardInterrupt",
}


def same_as_python(tmp_path, *arguments):
    results = [
        processes.python(*runner, *arguments, cwd=tmp_path, input="typed\n") for runner in ((), RUNNER)
    ]
    expected, actual = ((result.returncode, result.stdout, result.stderr) for result in results)
    assert actual == expected
    return results[1]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_script_runs_as_under_python(tmp_path, ending):
    write(
        tmp_path / "my dír", {"run.py": DESCRIBE + ENDINGS[ending], "sibling.py": "", "broken.py": "{}['a']"}
    )
    result = same_as_python(tmp_path, "my dír/run.py", "--help", "-m", "a b", "--check")
    assert result.returncode == {"return": 0, "exit 7": 7, "Ctrl-C": -signal.SIGINT}.get(ending, 1)


@pytest.mark.parametrize("target", [("-m", "pkg.run"), ("-m", "pkg"), ("pkg",)])
def test_a_module_or_a_folder_runs_as_under_python(tmp_path, target):
    program = DESCRIBE + ENDINGS["exception"]
    files = {"pkg/__init__.py": "", "pkg/run.py": program, "pkg/__main__.py": program}
    write(tmp_path, {**files, "sibling.py": "", "pkg/sibling.py": ""})
    assert "ZeroDivisionError" in same_as_python(tmp_path, *target, "--flag").stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "give a script"),
        (["-m"], 2, "give a script"),
        (["missing.py"], 2, "Cannot open missing.py"),
        (["--chek", "a.py"], 2, "unrecognized arguments: --chek"),
        (["--check", "missing"], 2, "no Python source at missing"),
        (["-m", "missing"], 1, "No module named missing"),
        (["--help"], 0, "--check PATH"),
    ],
)
def test_mistakes_and_help_need_no_tensorflow(tmp_path, arguments, status, message):
    write(tmp_path, {"tensorflow.py": "raise SystemExit('TensorFlow was imported')"})
    result = processes.python(*RUNNER, *arguments, cwd=tmp_path)
    assert result.returncode == status
    assert message in result.stdout + result.stderr
    assert "Traceback" not in result.stderr


def installed(name, python):
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\nRequires-Python: {python}\n"
    return {
        f"site-packages/{name}/__init__.py": "import tensorflow as tf",
        f"site-packages/{name}-1.dist-info/METADATA": metadata,
        f"site-packages/{name}-1.dist-info/top_level.txt": name,
    }


MEANING = """
import os, sys
import numpy as np
from time import clock
assert np.int is int
assert "tensorflow" not in sys.modules

import tensorflow as tf
assert tf.__version__ == tf.VERSION == tf.version.VERSION == "1.15.5" and not tf.executing_eagerly()
assert not {"estimators.compat.contrib.rnn", "tf_slim"} & set(sys.modules)
x = tf.placeholder(tf.float32, [None, 3])
assert x.shape[1].value == 3 and {x: 1}[x] and tf.get_variable("v", []).op.type == "VariableV2"

import importlib, pickle
import tensorflow.compat.v1 as v1, tensorflow.compat.v2 as v2
import tensorflow.python.ops.math_ops
from tensorflow import gfile, keras, layers
from tensorflow.compat.v1 import estimator
from tensorflow.core.framework import graph_pb2
from tensorflow.keras.layers import Dense
from tensorflow.lite.python import lite
from tensorflow.train import AdamOptimizer
from tensorflow.app import flags
from tensorflow.nn import rnn_cell
from tensorflow.nn.rnn_cell import GRUCell
from tensorflow.layers import dense
assert flags is tf.app.flags and GRUCell is rnn_cell.GRUCell is tf.nn.rnn_cell.GRUCell
assert dense is layers.dense
flags.DEFINE_string("log_dir", "mine", "")
assert flags.FLAGS.log_dir == "mine"
assert importlib.import_module("tensorflow") is __import__("tensorflow") is tensorflow is tf
assert tensorflow.python.ops.math_ops.add is tf.add
assert v1.Session is tf.Session and not hasattr(v2, "Session")
assert AdamOptimizer is tf.train.AdamOptimizer and Dense is keras.layers.Dense
assert estimator.tpu and layers.dense
assert pickle.loads(pickle.dumps(tf.contrib.training.HParams(a=1))).a == 1

import tf_slim, tensorboard.summary.v2
from tensorboard.compat import tf as tensorboards_tf
assert not hasattr(tensorboards_tf, "Session")
import sibling, old_library, new_library, tensorflow_hub, forced_1, forced_2
modules = sibling, old_library, forced_1, new_library, tensorflow_hub, forced_2
print(*[hasattr(module.tf, "Session") for module in modules])
"""


def test_tensorflow_means_tf1_for_the_users_code_and_tf2_for_libraries(tmp_path):
    write(tmp_path, {"run.py": MEANING, "sibling.py": "import tensorflow as tf"})
    pythons = {
        "old_library": ">=2.7",
        "new_library": ">=3.9",
        "tensorflow_hub": "",
        "forced_1": ">=3.9",
        "forced_2": "",
    }
    for name, python in pythons.items():
        write(tmp_path, installed(name, python))
    path = os.pathsep.join([str(processes.ROOT), str(tmp_path / "site-packages")])
    options = ["--tf1_packages=forced_1", "--tf2_packages", "forced_2"]
    result = tf1_run(*options, "run.py", cwd=tmp_path, env={"PYTHONPATH": path})
    assert result.stdout == "True True True False False False\n"
    assert "WARNING:tensorflow" not in result.stderr


def test_the_users_own_modules_win_over_ours_which_still_work(tmp_path):
    program = """
        import estimators, params
        from model_fns import mine
        import tensorflow as tf
        from input_pipelines import imagenet  # Ours. It needs our `estimators` and `params`.
        print(estimators.WHOSE, params.WHOSE, mine.WHOSE, tf.contrib.training.HParams(a=1))
        examples = imagenet.InputPipeline(True).input_fn({"use_data": "fake", "batch_size": 2})
        print(examples.element_spec[1].shape)
    """
    mine = dict.fromkeys(["estimators.py", "params.py", "model_fns/mine.py"], "WHOSE = 'user'")
    write(tmp_path, {"run.py": program, **mine, "input_pipelines/notes.txt": ""})
    assert tf1_run("run.py", cwd=tmp_path).stdout == "user user user a=1\n(2,)\n"


def test_install_gives_the_same_from_inside_a_program(tmp_path):
    code = """
        import tensorflow as tf2
        import estimators
        estimators.install(tf1=True)
        estimators.install(tf1=True)
        import numpy as np, tensorflow as tf
        flat = tf.contrib.layers.flatten(tf.ones([1, 2, 1]))
        print(tf.Session().run(flat), np.float(1), hasattr(tf2, "Session"))
    """
    assert processes.run_code(code, cwd=tmp_path) == "[[1. 1.]] 1.0 False\n"


# Were the runner to let the resolver look for a TPU, this would be its client, and no socket is near.
TPU_CLIENT = {
    "cloud_tpu_client/__init__.py": "",
    "cloud_tpu_client/client.py": """
        class Client:
            def __init__(self, **options):
                raise SystemExit("looked up a TPU")
    """,
}
ONE_AFTER_ANOTHER = """
    import runpy, sys
    import tensorflow as tf
    for command in sys.argv[1:]:
        sys.argv = command.split("|")
        try:
            with tf.Graph().as_default():
                runpy.run_path(sys.argv[0], run_name="__main__")
        except SystemExit as stop:
            print(stop.code or "", end="")
        for stream in (sys.stdout, sys.stderr):
            print("\\f", end="", file=stream, flush=True)
    try:
        from tensorflow.contrib import kafka
    except ImportError:
        pass
    kafka.KafkaDataset
"""


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Runs several programs in one process, and gives each one's standard output and error."""
    folder = tmp_path_factory.mktemp("programs")
    named = "import tensorflow as tf; tf.contrib.cluster_resolver.TPUClusterResolver('my-tpu')"
    write(folder, {**TPU_CLIENT, "all.py": ONE_AFTER_ANOTHER, "named.py": named})
    (folder / "slim").mkdir()
    commands = {
        "tpu": f"{PROGRAMS}/tpu_estimator.py|tpu",  # First: after `tf.app.run`, each line is logged twice.
        "canned": f"{PROGRAMS}/canned_estimator.py|--model_dir=canned",
        "slim": f"{PROGRAMS}/slim_loop.py|slim",
        "named": "named.py",
    }
    result = processes.python(*RUNNER, "all.py", *commands.values(), cwd=folder)
    assert result.stdout.count("\f") == len(commands), result.stderr
    outputs = zip(result.stdout.split("\f"), result.stderr.split("\f"), strict=True)
    return {"folder": folder, **dict(zip([*commands, "ending"], outputs, strict=True))}


def test_a_canned_estimator_trains_exports_and_predicts(programs):
    accuracy, *classes = programs["canned"][0].split()
    assert float(accuracy) > 0.9
    assert classes == ["1", "0"]


def test_a_slim_loop_trains(programs):
    assert float(programs["slim"][0]) < 0.1
    assert checkpoint_steps(programs["folder"] / "slim")[-1] == 60


def test_a_tpu_program_runs_off_tpu_without_a_look_up_and_logs_its_loss(programs):
    output, log = programs["tpu"]
    step, loss = output.split()
    assert (step, float(loss)) == ("25", pytest.approx(0, abs=1e-6))
    # As under a plain Estimator, the step may be read before its update or after.
    assert re.findall(r"loss = [\d.e-]+, step = (\d?)[01]\b", log) == ["", "1", "2"]
    assert log.count("examples/sec") == 2
    assert len(scalars(str(programs["folder"] / "tpu"))["host_loss"]) > 10


def test_a_named_tpu_is_still_looked_up(programs):
    assert programs["named"][0] == "looked up a TPU"


def test_a_refusal_that_the_program_caught_is_mentioned_when_it_dies(programs):
    *_, error, note = programs["ending"][1].splitlines()
    assert error.startswith("NameError")
    assert re.match("tf1-run: Earlier, .* tf.contrib.kafka is not supplied", note)


def test_with_num_replicas_a_program_that_asks_for_a_tpu_gets_them_without_a_look_up(tmp_path, model_dir):
    program = """
        import sys, tensorflow as tf
        from tensorflow.contrib import cluster_resolver, tpu
        tf.logging.set_verbosity(tf.logging.INFO)
        def model_fn(features, mode, params):
            assert params["use_tpu"] and features.shape[0].value == params["batch_size"] == 1
            loss = tf.square(tf.get_variable("w", initializer=0.0) - features[0]) / 2
            optimizer = tpu.CrossShardOptimizer(tf.train.GradientDescentOptimizer(0.1))
            train_op = optimizer.minimize(loss, tf.train.get_global_step())
            return tpu.TPUEstimatorSpec(mode, loss=loss, train_op=train_op)
        config = tpu.RunConfig(cluster=cluster_resolver.TPUClusterResolver("my-tpu"), model_dir=sys.argv[1])
        model = tpu.TPUEstimator(model_fn, config=config, train_batch_size=2)
        model.train(lambda params: tf.data.Dataset.from_tensors([2.0, 4.0]).repeat(), max_steps=5)
        print(model.get_variable_value("w"))
    """
    write(tmp_path, {"run.py": program, **TPU_CLIENT})
    result = tf1_run("--num_replicas", "2", "run.py", model_dir, cwd=tmp_path)
    assert float(result.stdout) == pytest.approx(3 - 3 * 0.9**5)
    assert "loss = " in result.stderr  # The second wrapper of TPUEstimator's constructor saw the replicas.
