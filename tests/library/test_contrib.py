"""`tf.contrib`: every form of import, the documented coverage, and what has no golden value."""

import importlib
import itertools
import re
import threading

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tf_slim
from hypothesis import given
from hypothesis import strategies as st
from tensorflow import contrib

from estimators.compat.contrib import table
from tests.support import processes
from tests.support.model_dirs import checkpoint_steps


def listed(module, written_here):
    sources = table.PUBLIC[module]
    chosen = [source for source in sources if source.path.startswith(table.WRITTEN_HERE) == written_here]
    return {name for source in chosen for name in source.members or [f"{source.path}.*"]}


def test_the_coverage_table_in_the_manual_is_true():
    manual = (processes.ROOT / "docs" / "contrib.md").read_text().replace("`tf.", "`tensorflow.compat.v1.")
    rows = re.findall(
        r"^\| `([\w.]+)` \|(.*)\|(.*)\|$", manual.split("## Coverage")[1].split("\n## ")[0], re.M
    )
    documented = {
        f"contrib.{module}": [set(re.findall("`(.+?)`", cell)) for cell in cells] for module, *cells in rows
    }
    assert documented == {module: [listed(module, False), listed(module, True)] for module in table.PUBLIC}


def test_every_name_in_the_table_resolves():
    for key, sources in table.ASSEMBLED.items():
        module = importlib.import_module(f"tensorflow.{key}")
        assert dir(module), key
        for name in (name for source in sources for name in source.members):
            assert getattr(module, name) is not None
    for key, home in table.MOVED.items():
        module = importlib.import_module(f"tensorflow.{key}")
        if module.__name__ != f"tensorflow.{key}" or not vars(module).get("__file__"):  # 2.15 still has some.
            assert module is importlib.import_module(home)


def test_every_form_of_import_gives_the_same_objects():
    import tensorflow.contrib.framework.python.ops.arg_scope
    import tensorflow.contrib.slim.learning as learning
    import tensorflow.contrib.slim.nets.inception
    from tensorflow.contrib.framework.python.ops import arg_scope
    from tensorflow.contrib.layers.python.layers.regularizers import l2_regularizer
    from tensorflow.contrib.slim.python.slim.nets.inception_v3 import inception_v3_base
    from tensorflow.contrib.tpu.python.tpu import tpu_estimator
    from tensorflow.python.estimator.model_fn import ModeKeys

    starred = {}
    exec("from tensorflow.contrib.layers import *", starred)
    assert tensorflow.contrib is tf.contrib is contrib
    assert starred["l2_regularizer"] is l2_regularizer is contrib.slim.l2_regularizer
    assert arg_scope is contrib.framework.arg_scope is tf_slim.arg_scope
    assert learning is tf_slim.learning
    assert inception_v3_base is contrib.slim.nets.inception.inception_v3_base
    assert tpu_estimator.TPUEstimator is contrib.tpu.TPUEstimator is tf.estimator.tpu.TPUEstimator
    assert ModeKeys is tf.estimator.ModeKeys


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("contrib.cloud.BigtableClient", AttributeError, "tf.contrib.cloud is not supplied.*TFRecords"),
        ("contrib.distribute.TPUStrategy", AttributeError, "Use tf.contrib.tpu.TPUEstimator"),
        ("contrib.layers.fuly_connected", AttributeError, "Did you mean fully_connected"),
        ("from tensorflow.contrib import tensorrt", ImportError, "not supplied.*docs/contrib.md"),
        (
            "from tensorflow.contrib.opt import GGTOptimizer",
            ImportError,
            r"opt.GGTOptimizer is not supplied.*tf.train",
        ),
        ("import tensorflow.contrib.timeseries.python", ImportError, "timeseries is not supplied"),
        ("import tensorflow.contrib.layers.python.layers.encoders", ImportError, "encoders is not supplied"),
        ("contrib.training.HParams(a=1).to_proto()", NotImplementedError, "Use to_json"),
    ],
)
def test_a_name_that_we_lack_says_so_and_what_to_use(code, error, message):
    with pytest.raises(error, match=message):
        exec(code, {"contrib": contrib})


def test_the_old_strategies_take_numbers_of_gpus():
    with tf.Graph().as_default():
        (device,) = contrib.distribute.MirroredStrategy(num_gpus=0).extended.worker_devices
        assert device.endswith("CPU:0")
        assert contrib.distribute.CollectiveAllReduceStrategy().num_replicas_in_sync == 1
        assert contrib.distribute.ParameterServerStrategy().num_replicas_in_sync == 1
    with pytest.raises(ValueError, match="num_gpus_per_worker is 64"):
        contrib.distribute.CollectiveAllReduceStrategy(num_gpus_per_worker=64)
    with pytest.raises(ValueError, match="auto_shard_dataset"):
        contrib.distribute.MirroredStrategy(auto_shard_dataset=True)


@pytest.mark.parametrize("kind", ["CudnnLSTM", "CudnnGRU", "CudnnRNNTanh", "CudnnRNNRelu"])
@pytest.mark.parametrize(
    "direction", ["unidirectional", pytest.param("bidirectional", marks=pytest.mark.slow)]
)
def test_a_cudnn_layer_has_the_variables_and_values_of_its_compatible_cells(kind, direction):
    """TensorFlow 1.15 ran these layers only on a GPU, and saved them under the names of these cells."""
    make_cell = {
        "CudnnLSTM": contrib.cudnn_rnn.CudnnCompatibleLSTMCell,
        "CudnnGRU": contrib.cudnn_rnn.CudnnCompatibleGRUCell,
        "CudnnRNNTanh": contrib.rnn.BasicRNNCell,
        "CudnnRNNRelu": lambda units: contrib.rnn.BasicRNNCell(units, tf.nn.relu),
    }[kind]

    def with_cells(inputs, lengths):
        forward, backward = ([make_cell(2), make_cell(2)] for _ in range(2))
        options = {"sequence_length": lengths, "dtype": tf.float32, "time_major": True}
        with tf.variable_scope("model"):
            if direction == "unidirectional":
                return tf.nn.dynamic_rnn(contrib.rnn.MultiRNNCell(forward), inputs, **options)[0]
            return contrib.rnn.stack_bidirectional_dynamic_rnn(forward, backward, inputs, **options)[0]

    def with_layer(inputs, lengths):
        layer = getattr(contrib.cudnn_rnn, kind)(2, 2, direction=direction, name="model")
        return layer(inputs, sequence_lengths=lengths)[0]

    def computed(build):
        random = np.random.RandomState(0)
        with tf.Session(graph=tf.Graph()) as session:
            outputs = build(tf.constant(random.normal(size=(4, 2, 3)), tf.float32), [4, 2])
            variables = sorted(tf.global_variables(), key=lambda variable: variable.name)
            values = {v.initializer.inputs[1]: random.normal(size=v.shape.as_list()) for v in variables}
            session.run(tf.global_variables_initializer(), values)
            return [variable.name for variable in variables], session.run(outputs)

    (names, expected), (layer_names, actual) = computed(with_cells), computed(with_layer)
    assert layer_names == names
    assert expected.any()
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)


def test_memory_stats_are_counts_of_bytes():
    with tf.Session(graph=tf.Graph()) as session:
        now = session.run(contrib.memory_stats.BytesInUse())
        assert session.run(contrib.memory_stats.MaxBytesInUse()) >= now >= 0


def test_a_damaged_or_absent_mnist_file_is_named(tmp_path):
    for name in ("train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"):
        (tmp_path / name).write_text("<html>Not found</html>")
    read = contrib.learn.datasets.mnist.read_data_sets
    with pytest.raises(ValueError, match=r"train-images-idx3-ubyte\.gz is not a gzip file of MNIST images"):
        read(str(tmp_path))
    with pytest.raises(OSError, match=r"does not exist.*Put the file there"):
        read(str(tmp_path / "empty"), source_url=(tmp_path / "nowhere").as_uri() + "/")


def test_adam_w_minimize_decays_only_the_listed_variables():
    with tf.Session(graph=tf.Graph()) as session:
        listed_one, other = tf.Variable(1.0), tf.Variable(1.0)
        optimizer = contrib.opt.AdamWOptimizer(0.25, learning_rate=0.0)
        train_op = optimizer.minimize(listed_one + other, decay_var_list=[listed_one])
        session.run(tf.global_variables_initializer())
        session.run(train_op)
        assert session.run([listed_one, other]) == [0.75, 1]


def train_with_async_saves(model_dir, listener, between_steps):
    with tf.Graph().as_default():
        advance = tf.assign_add(tf.train.create_global_step(), 1)
        hook = contrib.tpu.AsyncCheckpointSaverHook(model_dir, save_steps=1, listeners=[listener])
        with tf.train.MonitoredSession(hooks=[hook]) as session:
            for _ in range(3):
                session.run(advance)
            between_steps()


def test_training_goes_on_during_an_async_save(model_dir):
    class Slow(tf.train.CheckpointSaverListener):
        def before_save(self, session, step):
            assert trained.wait(60)

    trained = threading.Event()
    train_with_async_saves(model_dir, Slow(), trained.set)
    assert checkpoint_steps(model_dir) == [0, 3]


def test_a_failed_async_save_is_not_lost(model_dir):
    class Failing(tf.train.CheckpointSaverListener):
        def before_save(self, session, step):
            if step == 0:
                raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        train_with_async_saves(model_dir, Failing(), lambda: None)


WORDS = st.text("abc/._-", min_size=1)
VALUES = st.one_of(*(kind | st.lists(kind, min_size=1) for kind in (st.integers(), st.booleans(), WORDS)))


@given(
    st.dictionaries(st.from_regex(r"h[a-z0-9_]{0,3}", fullmatch=True), VALUES | st.floats(allow_nan=False))
)
def test_hparams_parse_what_they_print(values):
    hparams = contrib.training.HParams(**values)
    assert contrib.training.HParams(**values).parse(str(hparams).replace("'", "")).values() == values


@given(st.integers(0, 2**31), st.integers(1, 4), st.integers(1, 3))
def test_the_crf_agrees_with_trying_every_path(seed, length, num_tags):
    random = np.random.RandomState(seed)
    scores, moves = random.normal(size=(4, num_tags)), random.normal(size=(num_tags, num_tags))
    totals = {
        path: scores[range(length), path].sum() + moves[path[:-1], path[1:]].sum()
        for path in itertools.product(range(num_tags), repeat=length)
    }
    best = max(totals, key=totals.get)
    tags, score = contrib.crf.crf_decode(scores[None], moves, [length])
    assert (tuple(tags[0, :length].numpy()), float(score[0])) == (best, pytest.approx(totals[best]))
    log_norm = contrib.crf.crf_log_norm(scores[None], [length], moves)
    assert float(log_norm[0]) == pytest.approx(np.logaddexp.reduce(list(totals.values())))


@given(st.integers(1, 6), st.integers(-4, 4), st.integers(-6, 6), st.integers(-6, 6))
def test_quarter_turns_and_whole_pixel_moves_are_numpys(side, turns, right, down):
    image = np.arange(1, side * side + 1, dtype=np.float32).reshape(side, side)
    np.testing.assert_array_equal(contrib.image.rotate(image, turns * np.pi / 2), np.rot90(image, turns))
    moved = np.roll(np.pad(image, 6), (down, right), (0, 1))[6:-6, 6:-6]
    np.testing.assert_array_equal(contrib.image.translate(image, [right, down]), moved)
