"""The real TPU graphs, built for a simulated 8-core topology, and not run."""

import os
import shutil

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from bin import model_tpu_main
from estimators import UsageError
from model_fns.object_detection import model_lib
from tests.detection import samples, tiny
from tests.detection.test_training import one_batch
from tests.support import model_dirs, tpu

MINING = "model { ssd { loss { hard_example_miner { max_negatives_per_positive: 3 } } } }"
SHARED_HEADS = f"""model {{ ssd {{ box_predictor {{ weight_shared_convolutional_box_predictor {{
    depth: 8 num_layers_before_predictor: 1 {tiny.HYPERPARAMS}
}} }} }} }}"""
BFLOAT16 = "train_config { use_bfloat16: true }"


def tpu_graph(monkeypatch, config_path, model_dir, override, *arguments):
    tpu.describe_topology(monkeypatch)
    flags = [
        f"--pipeline_config_path={config_path}",
        f"--model_dir={model_dir}",
        f"--config_override={override}",
    ]
    return tpu.graph_built_by(
        monkeypatch, lambda: model_tpu_main.main([*flags, "--tpu_name=local", *arguments])
    )


def assert_is_sharded(graph, image_shape, precision):
    assert tpu.ops_of_type(graph, "TPUReplicateMetadata")[0].get_attr("num_replicas") == 8
    assert len(tpu.ops_of_type(graph, "InfeedEnqueueTuple")) == 8
    (dequeue,) = tpu.ops_of_type(graph, "InfeedDequeueTuple")
    assert image_shape in [output.shape.as_list() for output in dequeue.outputs]
    assert len(tpu.ops_of_type(graph, "CrossReplicaSum")) == len(graph.get_collection("trainable_variables"))
    assert len(tpu.ops_of_type(graph, "OutfeedDequeueTuple")) == 8
    assert len(tpu.ops_of_type(graph, "WriteScalarSummary")) == 5
    assert {op.outputs[0].dtype.name for op in tpu.ops_of_type(graph, "Conv2D")} == {precision}
    assert all(op.inputs[0].shape.is_fully_defined() for op in tpu.ops_of_type(graph, "ArgMax"))
    # The pipeline runs on the TPU's host, where there is no Python of ours.
    assert "PyFunc" not in str(graph.as_graph_def().library)


@pytest.mark.parametrize(
    ("override", "precision"),
    [pytest.param(MINING, "float32", marks=pytest.mark.slow), (SHARED_HEADS + BFLOAT16, "bfloat16")],
    ids=["mining", "bfloat16"],
)
def test_the_training_graph(monkeypatch, short_trunk, config_path, model_dir, trained, override, precision):
    override += f'train_config {{ fine_tune_checkpoint: "{trained}" }}'
    graph = tpu_graph(monkeypatch, config_path, model_dir, override, "--train_batch_size=16")
    assert_is_sharded(graph, [2, 32, 32, 3], precision)


@pytest.mark.slow
def test_the_training_graph_of_a_sample(monkeypatch, config_path, tmp_path, model_dir):
    text = (samples.folder() / "ssd_mobilenet_v1_0.75_depth_300x300_coco14_sync.config").read_text()
    text = text.replace(
        "PATH_TO_BE_CONFIGURED/mscoco_train.record-00000-of-00100", f"{config_path.parent}/train.record"
    )
    (tmp_path / "a.config").write_text(
        text.replace("PATH_TO_BE_CONFIGURED/mscoco_label", f"{samples.folder()}/mscoco_label")
    )
    graph = tpu_graph(
        monkeypatch, tmp_path / "a.config", model_dir, BFLOAT16 + 'train_config { fine_tune_checkpoint: "" }'
    )
    assert_is_sharded(graph, [256, 300, 300, 3], "bfloat16")


@pytest.mark.slow
def test_a_tpu_run_evaluates_on_this_machine(monkeypatch, short_trunk, config_path, trained, model_dir):
    """Its batch is num_shards, which the 7 images do not fill."""
    shutil.copytree(trained, model_dir)
    os.remove(f"{model_dir}/eval_results.jsonl")
    tpu.describe_topology(monkeypatch)
    flags = [f"--pipeline_config_path={config_path}", f"--model_dir={model_dir}", "--mode=train_and_eval"]
    model_tpu_main.main([*flags, "--tpu_name=local"])
    (line,), (expected,) = model_dirs.eval_lines(model_dir), model_dirs.eval_lines(trained)
    assert line["DetectionBoxes_Precision/mAP"] == pytest.approx(expected["DetectionBoxes_Precision/mAP"])


def test_a_batch_that_the_shards_cannot_share_is_refused(monkeypatch, config_path, model_dir):
    with pytest.raises(UsageError, match="12, which 8 shards cannot split evenly"):
        tpu_graph(monkeypatch, config_path, model_dir, "", "--train_batch_size=12")


@pytest.mark.slow
def test_bfloat16_gives_nearly_the_loss_of_float32(monkeypatch, short_trunk, config_path):
    monkeypatch.setattr(tf.tpu, "CrossShardOptimizer", lambda optimizer: optimizer)

    def regularization_and_loss(override):
        configs = tiny.configs(config_path, SHARED_HEADS + override)
        make = lambda **options: model_lib.build_detector(configs["model"], **options)  # noqa: E731
        with tf.Session(graph=tf.Graph()) as session:
            spec = model_lib.create_model_fn(make, configs, use_tpu=True)(*one_batch(), "train")
            assert {variable.dtype.base_dtype for variable in tf.trainable_variables()} == {tf.float32}
            starts = {
                v.initializer.inputs[1]: np.random.RandomState(0).normal(0, 0.3, v.shape)
                for v in tf.trainable_variables()
            }
            session.run(tf.global_variables_initializer(), starts)
            return session.run(
                [tf.add_n([tf.cast(x, tf.float32) for x in tf.losses.get_regularization_losses()]), spec.loss]
            )

    assert regularization_and_loss(BFLOAT16) == pytest.approx(regularization_and_loss(""), rel=0.02)


@pytest.mark.slow
def test_xla_compiles_the_losses_and_nms(short_trunk, config_path):
    """A TPU has to: every shape in them must be static."""
    detector = model_lib.build_detector(tiny.configs(config_path, MINING)["model"], is_training=False)
    features, labels = one_batch()
    random = np.random.RandomState(0)
    starts = np.float32(random.rand(40, 2) / 2)
    predictions = {
        "preprocessed_inputs": features["image"],
        "anchors": np.hstack([starts, starts + 0.5]),
        "box_encodings": np.float32(random.randn(2, 40, 4)),
        "class_predictions_with_background": np.float32(random.randn(2, 40, 3)),
    }

    def outputs(predictions, labels):
        model_lib.provide_groundtruth(detector, labels)
        shapes = features["true_image_shape"]
        return detector.loss(predictions, shapes) | detector.postprocess(predictions, shapes)

    compiled = tf.function(outputs, jit_compile=True, autograph=False)(predictions, labels)
    for key, expected in tf.function(outputs, autograph=False)(predictions, labels).items():
        np.testing.assert_allclose(compiled[key], expected, rtol=1e-4, atol=1e-6, err_msg=key)
