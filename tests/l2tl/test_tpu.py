"""The real TPU graphs, built for a simulated 8-core topology, and not run."""

import pytest
import tensorflow.compat.v1 as tf

import estimators
from bin import l2tl_main
from estimators import UsageError
from tests.l2tl.commands import SMALL, finetune
from tests.support import tpu


def tpu_graph(monkeypatch, command, *arguments):
    tpu.describe_topology(monkeypatch)
    return tpu.graph_built_by(monkeypatch, lambda: command(*arguments, "--tpu=local"))


def infeed(graph):
    (dequeue,) = tpu.ops_of_type(graph, "InfeedDequeueTuple")
    return [(output.dtype.name, output.shape.as_list()) for output in dequeue.outputs]


@pytest.mark.slow
def test_the_joint_graph_of_resnet50(monkeypatch, data_dir, model_dir):
    paths = [
        f"--source_dataset={data_dir}/source",
        f"--target_dataset={data_dir}/target",
        f"--model_dir={model_dir}",
    ]
    arguments = ["--mode=train", "--loss_type=4", "--use_async_checkpointing", "--dropblock_groups=4"]
    graph = tpu_graph(monkeypatch, lambda *flags: l2tl_main.main(flags), *paths, *arguments)

    assert tpu.ops_of_type(graph, "TPUReplicateMetadata")[0].get_attr("num_replicas") == 8
    assert len(tpu.ops_of_type(graph, "InfeedEnqueueTuple")) == 8
    sizes = [128, 5 * 128, 4 * 128]  # finetune, src, target
    assert infeed(graph) == [
        *(("bfloat16", [224 * 224 * 3 * n]) for n in sizes),
        *(("int32", [n]) for n in sizes),
    ]
    # Each gradient, the controller's too, and then the rewards and the count of cores.
    assert (
        len(tpu.ops_of_type(graph, "CrossReplicaSum")) == len(graph.get_collection("trainable_variables")) + 2
    )
    assert len(tpu.ops_of_type(graph, "WriteScalarSummary")) == 12
    assert {op.outputs[0].dtype.name for op in tpu.ops_of_type(graph, "Conv2D")} == {"bfloat16"}
    names = {variable.op.name for variable in graph.get_collection("variables")}
    assert {"beta1_power", "src/conv2d/kernel/RMSProp", "rl_controller/logits_rl_w/Adam"} <= names
    assert "PyFunc" not in str(graph.as_graph_def().library)


@pytest.mark.slow
def test_the_fine_tuning_and_evaluation_graphs(monkeypatch, data_dir, model_dir):
    graph = tpu_graph(monkeypatch, finetune, data_dir, f"{model_dir}2", "--mode=train", "--image_size=16")
    assert infeed(graph) == [("bfloat16", [16 * 16 * 3 * 128]), ("int32", [128])]
    assert len(tpu.ops_of_type(graph, "CrossReplicaSum")) == len(graph.get_collection("trainable_variables"))

    finetune(data_dir, model_dir, *SMALL, "--mode=train", "--train_steps=1")
    steps, evaluate = [], tf.estimator.tpu.TPUEstimator.evaluate

    def note_steps(estimator, input_fn, **options):
        steps.append(options["steps"])
        return evaluate(estimator, input_fn, **options)

    monkeypatch.setattr(tf.estimator.tpu.TPUEstimator, "evaluate", note_steps)
    arguments = ["--mode=eval", "--eval_batch_size=8", "--eval_split=train"]
    graph = tpu_graph(monkeypatch, finetune, data_dir, model_dir, *arguments)
    assert steps == [3]  # For 18 images.
    assert infeed(graph) == [("float32", [1, 8, 8, 1]), ("int32", [1])]


def test_a_batch_that_the_cores_cannot_share_is_refused(monkeypatch, model_dir):
    tpu.describe_topology(monkeypatch)
    with pytest.raises(UsageError, match="8 cores cannot split evenly"):
        finetune("null", model_dir, *SMALL, "--tpu=local")


def test_the_run_flags_reach_the_config(monkeypatch, model_dir):
    configs = []
    monkeypatch.setattr(
        estimators, "train_and_evaluate", lambda estimator, *_: configs.append(estimator.config)
    )
    arguments = ["--master=grpc://localhost:1"]
    finetune("null", model_dir, *SMALL, *arguments, "--random_seed=5")
    (config,) = configs
    assert config.master == "grpc://localhost:1"
    assert (config.tf_random_seed, config.save_checkpoints_steps, config.keep_checkpoint_max) == (5, 100, 200)

    tpu.describe_topology(monkeypatch, cores=32)
    finetune(
        "null", model_dir, "--target_dataset=pets", "--tpu=local", "--num_cores=32", "--iterations_per_loop=7"
    )
    assert (configs[1].tpu_config.num_shards, configs[1].tpu_config.iterations_per_loop) == (32, 7)
