"""A tuned session runs other ops, and nothing else about it differs."""

import json

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.ops import control_flow_util

import estimators
from estimators import tuning
from estimators.compat import internals, onednn
from estimators.tuning import kernels, processor, products
from tests.support import processes

pytestmark = pytest.mark.skipif(
    not processor.is_x86() or onednn.is_refused_by_user(), reason="The rewrites need oneDNN."
)

IMAGES = np.float32(np.random.RandomState(0).randn(4, 12, 12, 96))


@pytest.fixture(autouse=True)
def tiles_even_when_small(monkeypatch):
    monkeypatch.setattr(kernels, "least_multiplications", 0)
    monkeypatch.setattr(products, "_DIRECT_COST", dict.fromkeys(products._DIRECT_COST, 1000))


def conv(net, name, kernel, stride=1, padding="SAME", depth=96, **options):
    shape = [*kernel, net.shape.as_list()[3], depth]
    initial = np.random.RandomState(len(name)).randn(*shape) / np.sqrt(np.prod(shape[:3]))
    weights = tf.get_variable(name, initializer=np.float32(initial), use_resource=True)
    return tf.nn.conv2d(net, weights, stride, padding, **options)


def build_training():
    """Has a case for each rewrite."""
    images = tf.placeholder(tf.float32, IMAGES.shape, "images")
    net = conv(images, "a", (1, 1))
    branches = [conv(net, "bb", (1, 7)), conv(net, "ccc", (7, 1)), conv(net, "dddd", (3, 3))]
    net = conv(tf.concat([tf.nn.relu(branch) for branch in branches], 3), "eeeee", (3, 3), stride=2)
    loss = tf.reduce_mean(net**2) + 0.01 * tf.add_n([tf.nn.l2_loss(w) for w in tf.trainable_variables()])
    return loss, tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss)


def traced(session, fetches, feed=None):
    """Returns the results, and the nodes that ran."""
    metadata = tf.RunMetadata()
    results = session.run(fetches, feed, tf.RunOptions(output_partition_graphs=True), metadata)
    return results, {node.name: node for graph in metadata.partition_graphs for node in graph.node}


def train(tune, steps, restore=None, save=None):
    tuning.tune_own_program(tune)
    with tf.Session(graph=tf.Graph()) as session:
        step, saver, initializer = build_training(), tf.train.Saver(), tf.global_variables_initializer()
        session.graph.finalize()
        built = session.graph.as_graph_def()
        saver.restore(session, restore) if restore else session.run(initializer)
        for _ in range(steps):
            _, nodes = traced(session, step, {"images:0": IMAGES})
        if save:
            saver.save(session, save)
        assert session.graph.as_graph_def() == built
        return session.run({variable.name: variable for variable in tf.global_variables()}), nodes


def test_training_has_the_same_numbers_and_checkpoints_go_both_ways(tmp_path):
    expected, plain_nodes = train(False, 3)
    path = str(tmp_path / "model")
    _, nodes = train(True, 1, save=path)
    train(False, 1, restore=path, save=path)
    found, _ = train(True, 1, restore=path)
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, rtol=0, atol=1e-3 * np.abs(value).max(), err_msg=name)

    assert "PartitionedCall" not in {node.op for node in plain_nodes.values()}
    assert {nodes[name].op for name in ("Conv2D", "Conv2D_1", "Conv2D_2", "Conv2D_3")} == {"PartitionedCall"}
    assert sum(name.endswith("ReluGrad/tuned_Slice") for name in nodes) == 3


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": (3, 3), "stride": 2},
        {"kernel": (4, 2), "stride": 3},
        {"kernel": (7, 1), "padding": "VALID"},
        {"kernel": (15, 3)},
        {"kernel": (3, 3), "padding": [[0, 0], [3, 0], [1, 4], [0, 0]]},
        {"kernel": (1, 1), "padding": [[0, 0], [0, 1], [0, 0], [0, 0]]},
        {"kernel": (1, 1), "stride": 2},
    ],
    ids=str,
)
@pytest.mark.parametrize("shape", [[1, 12, 12, 96], [None, 12, 12, 96], [None, None, None, 96]], ids=str)
def test_odd_convolutions_keep_their_values_and_gradients(monkeypatch, options, shape):
    monkeypatch.setattr(processor, "lacks_avx512", lambda: True)
    results = []
    for tune in (False, True):
        tuning.tune_own_program(tune)
        with tf.Session(graph=tf.Graph()) as session:
            images = tf.placeholder(tf.float32, shape)
            output = conv(images, "w", depth=4, **options)
            gradients = tf.gradients(tf.nn.l2_loss(output), [images, *tf.trainable_variables()])
            session.run(tf.global_variables_initializer())
            values, nodes = traced(session, [output, *gradients], {images: IMAGES[:1]})
            results.append(values)
    for expected, found in zip(*results, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
    assert not nodes["Conv2D"].op.startswith("_Mkl")  # oneDNN would crawl on a batch of one.


def test_a_graph_may_grow_and_be_run_in_every_way():
    ones = np.ones([2, 3, 3, 2], np.float32)

    def doubled(images):
        return tf.nn.conv2d(images, tf.ones([1, 1, 2, 2]), 1, "SAME")

    with tf.Session(graph=tf.Graph()) as session:
        images = tf.placeholder(tf.float32, ones.shape)
        session.run(images, {images: ones})
        first = doubled(images)
        handle = session.partial_run_setup([first], [images])
        assert session.partial_run(handle, first, {images: ones}).max() == 2

        counter = tf.Variable(0)
        session.run(counter.initializer)
        with tf.control_dependencies([first.op, counter.assign_add(1)]):
            second = tf.function(doubled)(doubled(first))
        assert session.make_callable(second, [images])(ones).max() == 8

        with internals.tf1_control_flow():
            _, looped = tf.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, doubled(x)), (0, first))
        value, nodes = traced(session, looped, {first: 5 * ones})
        assert (value.max(), session.run(counter), nodes["while/Conv2D"].op) == (40, 1, "PartitionedCall")


def test_a_loop_of_transposed_convolutions_ends():
    with tf.Session(graph=tf.Graph()) as session, internals.tf1_control_flow():
        images, kernel = tf.random.uniform([2, 4, 4, 3], 1, 1), tf.ones([1, 1, 3, 3])
        _, last = tf.while_loop(
            lambda i, x: i < 3,
            lambda i, x: (i + 1, tf.nn.conv2d_transpose(images, kernel, [2, 4, 4, 3], 1)),
            (0, images),
        )
        assert session.run(last, options=tf.RunOptions(timeout_in_ms=60_000)).max() == 3


@pytest.mark.parametrize(
    "wrap", [lambda function: function, tf.function], ids=["in the graph", "in a function"]
)
def test_the_gradient_that_onednn_gets_wrong_is_right(wrap):
    pixels, weights = IMAGES[..., :3], IMAGES[:, :6, :6, 3:7]

    def gradient(images):
        kernel = tf.ones([1, 1, 3, 4])
        return tf.gradients(tf.nn.conv2d(images, kernel, 2, "SAME") * weights, kernel)[0]

    with tf.Session(graph=tf.Graph()) as session:
        images = tf.placeholder(tf.float32)
        found = session.run(wrap(gradient)(images), {images: pixels})
    np.testing.assert_allclose(
        found[0, 0], np.einsum("nhwc,nhwk->ck", pixels[:, ::2, ::2], weights), atol=1e-4
    )


def test_the_gradient_is_right_in_a_graph_that_is_not_rewritten():
    pixels, weights = IMAGES[..., :3], IMAGES[:, :6, :6, 3:19]
    with tf.Session(graph=tf.Graph()) as session:
        session.run(tf.constant(np.arange(5 << 20, dtype=np.float32)).op)
        images, kernel = tf.placeholder(tf.float32, pixels.shape), tf.ones([1, 1, 3, 16])
        (gradient,) = tf.gradients(tf.nn.conv2d(images, kernel, 2, "SAME") * weights, kernel)
        found = session.run(gradient, {images: pixels})
    expected = np.einsum("nhwc,nhwk->ck", pixels[:, ::2, ::2], weights)
    np.testing.assert_allclose(found[0, 0], expected, atol=1e-4)


def test_a_batch_too_large_for_tiles_gives_the_same_values(monkeypatch):
    monkeypatch.setattr(products, "_most_images", lambda method: 4)
    with tf.Session(graph=tf.Graph()) as session:
        images = tf.placeholder(tf.float32, [None, 12, 11, 96])
        output = conv(images, "w", (7, 1))
        fetches = [output, *tf.gradients(tf.nn.l2_loss(output), [images, *tf.trainable_variables()])]
        session.run(tf.global_variables_initializer())
        batch = IMAGES[:, :, :11]
        tiled, direct = (session.run(fetches, {images: np.concatenate([batch] * n)}) for n in (1, 2))
    for small, large in zip(tiled, (direct[0][:4], direct[1][:4], direct[2] / 2), strict=True):
        assert 0 < np.abs(small - large).max() < 1e-5 * np.abs(large).max()


PROGRAM = """
import json
import tensorflow as tf

images = tf.placeholder(tf.float32, [8, 16, 16, 128])
kernel = tf.random_normal([3, 3, 128, 128])
total = tf.reduce_sum(tf.exp(tf.nn.conv2d(images, kernel, [1] * 4, "SAME")) * 2 + 1)
metadata = tf.RunMetadata()
feed = {images: [[[[0] * 128] * 16] * 16] * 8}
value = tf.Session().run(total, feed, tf.RunOptions(output_partition_graphs=True), metadata)
ops = {node.op for node in metadata.partition_graphs[0].node}
print(json.dumps([float(value), *sorted(ops & {"_MklNativeConv2D", "PartitionedCall", "_XlaRun"})]))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "env", "expected"),
    [
        ([], {}, ["_MklNativeConv2D"]),
        (
            ["--tiled_convolutions"],
            {},
            ["PartitionedCall", "_MklNativeConv2D"],
        ),  # The second is the fallback.
        ([], {"TF_ENABLE_ONEDNN_OPTS": "0"}, []),
        (["--notune"], {}, []),
        (["--notune", "--xla"], {}, ["_XlaRun"]),
    ],
)
def test_the_runner_tunes_unless_told_otherwise(tmp_path, options, env, expected):
    (tmp_path / "program.py").write_text(PROGRAM)
    result = processes.python("-m", "bin.run_legacy", *options, tmp_path / "program.py", env=env)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == [3 * 8 * 16 * 16 * 128, *expected]


@pytest.mark.parametrize(
    "layer",
    [
        lambda net: tf.nn.avg_pool(net, [2, 1], 1, "VALID", data_format="NCHW"),
        lambda net: tf.nn.conv2d(net, np.full((3, 16, 1, 8), 1 / 48, np.float32), 1, "VALID"),
        lambda net: tf.nn.conv2d(net, np.full((3, 3, 1, 8), 1 / 9, np.float32), 1, "VALID"),
    ],
)
def test_feeding_a_tensor_does_not_run_its_op(layer):
    estimators.tune()
    with tf.Session(graph=tf.Graph()) as session:
        batches = tf.data.Dataset.range(9).map(lambda n: tf.fill([2, 8, 16, 1], tf.cast(n, tf.float32)))
        batch = tf.data.make_one_shot_iterator(batches).get_next()
        largest = tf.reduce_max(layer(batch))
        feeds = (None, {batch: np.full(batch.shape, 50)}, None)
        assert [session.run(largest, feed) for feed in feeds] == pytest.approx([0, 50, 1], rel=1e-5)


def test_a_later_node_may_have_the_name_of_an_earlier_scope():
    with tf.Session(graph=tf.Graph()) as session:
        weights = tf.get_variable("logits/weights", initializer=np.ones((3, 2), np.float32))
        session.run(weights.initializer)
        logits = tf.matmul(tf.ones([1, 3]) + 1, weights, name="logits")
        assert session.run(logits * 2).tolist() == [[12, 12]]


def test_a_program_can_refuse_onednn_after_the_default_was_set(monkeypatch):
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "0")
    with tf.Session(graph=tf.Graph()) as session:
        matrix = tf.placeholder(tf.float32, [256, 256])
        _, nodes = traced(session, matrix @ matrix, {matrix: np.ones(matrix.shape)})
    assert "MatMul" in {node.op for node in nodes.values()}


def test_an_nchw_op_runs_inside_a_tf1_loop(monkeypatch):
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", False)
    with tf.Session(graph=tf.Graph()) as session:
        kernel = tf.ones([1, 1, 2, 2])

        def double(count, net):
            return count + 1, tf.nn.conv2d(net, kernel, 1, "SAME", data_format="NCHW")

        images = tf.placeholder(tf.float32, [1, 2, 3, 3])
        result = tf.while_loop(lambda count, _: count < 3, double, (0, images))[1]
        assert (session.run(result, {images: np.ones(images.shape)}) == 8).all()
