"""The real TPU graphs, built for a simulated 8-core topology, and not run."""

import contextlib
import importlib.machinery
import sys
import types

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import estimators
from bin import inception_main
from tests.support import short_inception, tpu


def tpu_graph(monkeypatch, *arguments):
    tpu.describe_topology(monkeypatch)
    return tpu.graph_built_by(monkeypatch, lambda: inception_main.main([*map(str, arguments), "--tpu=local"]))


def infeed_shapes(graph):
    (dequeue,) = tpu.ops_of_type(graph, "InfeedDequeueTuple")
    return [(output.dtype.name, output.shape.as_list()) for output in dequeue.outputs]


@pytest.mark.parametrize("trunk", ["short", pytest.param("whole", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("precision", "arguments", "image_shape"),
    [
        ("float32", [], [32, 299, 299, 3]),
        (
            "bfloat16",
            ["--transpose_enabled", "--train_batch_size=1024", "--skip_bad_records"],
            [299, 299, 3, 128],
        ),
    ],
)
def test_the_training_graph(monkeypatch, data_dir, model_dir, trunk, precision, arguments, image_shape):
    arguments = [f"--data_dir={data_dir}", f"--model_dir={model_dir}", f"--precision={precision}", *arguments]
    with short_inception.short_trunk() if trunk == "short" else contextlib.nullcontext():
        graph = tpu_graph(monkeypatch, "--use_tpu", *arguments)

    assert tpu.ops_of_type(graph, "TPUReplicateMetadata")[0].get_attr("num_replicas") == 8
    assert len(tpu.ops_of_type(graph, "InfeedEnqueueTuple")) == 8
    assert infeed_shapes(graph) == [
        (precision, image_shape),
        ("int32", [np.prod(image_shape) // (299 * 299 * 3)]),
    ]
    assert len(tpu.ops_of_type(graph, "CrossReplicaSum")) == len(graph.get_collection("trainable_variables"))
    assert len(tpu.ops_of_type(graph, "OutfeedEnqueueTuple")) == 1
    assert len(tpu.ops_of_type(graph, "OutfeedDequeueTuple")) == 8
    assert len(tpu.ops_of_type(graph, "WriteScalarSummary")) == 3
    assert {op.outputs[0].dtype.name for op in tpu.ops_of_type(graph, "Conv2D")} == {precision}
    # The pipeline runs on the TPU's host, where there is no Python of ours.
    assert "PyFunc" not in str(graph.as_graph_def().library)


@pytest.mark.slow
def test_input_can_be_made_for_each_core(monkeypatch, data_dir, model_dir):
    arguments = [f"--data_dir={data_dir}", f"--model_dir={model_dir}", "--noper_host_input_for_training"]
    with short_inception.short_trunk():
        graph = tpu_graph(monkeypatch, *arguments)
    assert len(tpu.ops_of_type(graph, "IteratorGetNext")) == 8
    assert infeed_shapes(graph)[0] == ("float32", [32, 299, 299, 3])


@pytest.mark.slow
def test_the_evaluation_graph_covers_every_example(monkeypatch, data_dir, model_dir):
    common = [f"--data_dir={data_dir}", f"--model_dir={model_dir}", *short_inception.SMALL]
    short_inception.main(*common, "--mode=train", "--train_steps=1")
    steps = []
    evaluate = tf.estimator.tpu.TPUEstimator.evaluate

    def note_steps(estimator, input_fn, **options):
        steps.append(options["steps"])
        return evaluate(estimator, input_fn, **options)

    monkeypatch.setattr(tf.estimator.tpu.TPUEstimator, "evaluate", note_steps)
    with short_inception.short_trunk():
        graph = tpu_graph(monkeypatch, *common, "--mode=eval", "--run_once", "--eval_batch_size=8")
    assert steps == [2]  # For 9 images.
    assert infeed_shapes(graph) == [("float32", [1, 75, 75, 3]), ("int32", [1])]
    assert len(tpu.ops_of_type(graph, "OutfeedDequeueTuple")) == 8


def test_the_tpu_flags_arrive_intact(monkeypatch, model_dir):
    client = types.ModuleType("cloud_tpu_client")
    client.__spec__ = importlib.machinery.ModuleSpec(client.__name__, None)
    monkeypatch.setitem(sys.modules, client.__name__, client)
    tpu.describe_topology(monkeypatch, cores=32)
    configs = []
    monkeypatch.setattr(
        estimators,
        "train_and_evaluate",
        lambda estimator, *_: configs.append(estimator.config),
    )
    tpu_flags = [
        "--tpu_name=my tpu",
        "--tpu_zone=zone-a",
        "--gcp_project=proj",
        "--num_shards=32",
        "--iterations=7",
    ]
    run_flags = ["--log_device_placement", "--save_checkpoints_secs=12", "--save_summary_steps=34"]
    inception_main.main(
        [f"--model_dir={model_dir}", "--use_data=fake", "--mode=train", *tpu_flags, *run_flags]
    )
    (config,) = configs
    assert config.cluster.given == (("my tpu",), {"zone": "zone-a", "project": "proj"})
    assert (config.tpu_config.num_shards, config.tpu_config.iterations_per_loop) == (32, 7)
    assert (config.save_checkpoints_secs, config.save_summary_steps) == (12, 34)
    assert config.session_config.log_device_placement
