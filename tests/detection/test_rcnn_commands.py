"""Two-stage models through the commands: on this machine, on replicas, and built for a TPU."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from benchmarks import sample_configs
from bin import export_inference_graph, model_main, model_tpu_main
from estimators import UsageError
from model_fns.object_detection import model_lib
from model_fns.object_detection.rcnn import crops
from params.detection import pipeline
from tests.detection import samples, tiny
from tests.detection.test_tpu import BFLOAT16, tpu_graph
from tests.detection.test_training import one_batch
from tests.detection.tiny_rcnn import MASK_MODEL, MASK_READERS, RFCN, STATIC, model
from tests.support import model_dirs, tpu

BOX_MAP, MASK_MAP = (f"Detection{kind}_Precision/mAP@.50IOU" for kind in ("Boxes", "Masks"))
BOTH_METRICS = 'eval_config { metrics_set: ["coco_detection_metrics", "coco_mask_metrics"] }'


def train_and_evaluate(config_path, model_dir, override, *arguments, main=model_tpu_main):
    flags = [
        f"--pipeline_config_path={config_path}",
        f"--model_dir={model_dir}",
        f"--config_override={override}",
    ]
    mode = ["--mode=train_and_eval"] if main is model_tpu_main else []
    main.main([*flags, *mode, "--random_seed=1", *arguments])
    return model_dirs.eval_lines(model_dir)[-1]


@pytest.mark.slow
def test_mask_rcnn_learns_and_exports(short_backbone, rcnn_config, model_dir, tmp_path):
    scores = train_and_evaluate(
        rcnn_config, model_dir, MASK_MODEL + MASK_READERS + BOTH_METRICS, main=model_main
    )
    assert min(scores[BOX_MAP], scores[MASK_MAP]) > 0.8
    assert len([key for key in scores if key.startswith("Loss/")]) == 6

    export_inference_graph.main(
        [f"--trained_checkpoint_prefix={model_dir}", f"--output_directory={tmp_path}/out"]
    )
    images = np.zeros((3, 48, 64, 3), np.uint8)
    images[:, 12:36, 32:56, 1] = 255
    with tf.Session(graph=tf.Graph()) as session:
        signature = tf.saved_model.load(session, ["serve"], f"{tmp_path}/out/saved_model").signature_def
        names = {key: tensor.name for key, tensor in signature["serving_default"].outputs.items()}
        found = session.run(names, {"image_tensor:0": images})
    assert found["detection_classes"][:, 0].tolist() == [2, 2, 2]
    np.testing.assert_allclose(found["detection_boxes"][0, 0], [0.25, 0.5, 0.75, 0.875], atol=0.1)
    assert (found["detection_masks"].shape, found["raw_detection_boxes"].shape) == ((3, 5, 6, 6), (3, 12, 4))
    assert found["detection_masks"][0, 0, 2:4, 2:4].min() > 0.5


@pytest.mark.slow
def test_one_stage_is_scored_without_classes(short_backbone, rcnn_config, model_dir):
    scores = train_and_evaluate(rcnn_config, model_dir, model("number_of_stages: 1"))
    assert scores["DetectionBoxes_Recall/AR@100"] > 0.5  # Which is the most that one class of two can give.


@pytest.mark.slow
def test_it_learns_on_replicas(short_backbone, rcnn_config, model_dir):
    scores = train_and_evaluate(
        rcnn_config, model_dir, STATIC + MASK_MODEL + MASK_READERS, "--num_replicas=2"
    )
    assert scores[BOX_MAP] > 0.5
    assert scores["loss"] < 0.6 * model_dirs.scalars(model_dir)["Loss/total_loss"][1]


def test_a_tpu_needs_the_matmul_crop(monkeypatch, rcnn_config, model_dir):
    with pytest.raises(UsageError, match="use_matmul_crop_and_resize to true"):
        tpu_graph(monkeypatch, rcnn_config, model_dir, "")


@pytest.mark.slow
@pytest.mark.parametrize("override", [MASK_MODEL + MASK_READERS + BFLOAT16, RFCN], ids=["masks", "rfcn"])
def test_the_tpu_training_graph(monkeypatch, short_backbone, rcnn_config, model_dir, override):
    graph = tpu_graph(monkeypatch, rcnn_config, model_dir, STATIC + override, "--train_batch_size=16")
    assert len(tpu.ops_of_type(graph, "CrossReplicaSum")) == len(graph.get_collection("trainable_variables"))
    assert not tpu.ops_of_type(graph, "CropAndResize")
    assert {op.outputs[0].dtype.name for op in tpu.ops_of_type(graph, "Conv2D")} == {
        "bfloat16" if BFLOAT16 in override else "float32"
    }


@pytest.mark.slow
def test_xla_compiles_a_training_step(monkeypatch, short_backbone, rcnn_config):
    """A TPU has to: every shape in it must be static, and every op needs a kernel."""
    monkeypatch.setattr(crops, "is_in_shard", lambda: True)
    take_all = model("second_stage_batch_size: 12 second_stage_balance_fraction: 1.0")
    config = tiny.configs(rcnn_config, STATIC + MASK_MODEL + take_all)["model"]

    def step(features, labels):
        detector = model_lib.build_detector(config, is_training=True)
        model_lib.provide_groundtruth(
            detector, labels | {"groundtruth_instance_masks": tf.ones([2, 1, 32, 32], tf.uint8)}
        )
        with tf.variable_scope("model", reuse=tf.AUTO_REUSE, use_resource=True):
            predictions = detector.predict(features["image"], features["true_image_shape"])
        loss = tf.add_n(list(detector.loss(predictions, features["true_image_shape"]).values()))
        return loss, tf.linalg.global_norm(tf.gradients(loss, features["image"]))

    with tf.Session(graph=tf.Graph()) as session:
        tf.set_random_seed(0)
        features, labels = one_batch()
        features["image"] = tf.constant(np.random.RandomState(0).randn(2, 32, 32, 3), tf.float32)
        plain = step(features, labels)
        compiled = tf.function(step, jit_compile=True, autograph=False)(features, labels)
        session.run(tf.global_variables_initializer())
        assert session.run(compiled) == pytest.approx(session.run(plain), rel=1e-3)


@pytest.mark.slow
def test_a_sample_takes_a_step_and_evaluates(rcnn_config, model_dir):
    """Its images have no fixed size. `benchmarks.sample_configs` tries all the samples."""
    path = samples.folder() / "mask_rcnn_inception_v2_coco.config"
    paths = (rcnn_config.parent / name for name in ("train.record", "eval.record", "labels.pbtxt"))
    override = sample_configs.override_for(pipeline.get_configs_from_pipeline_file(path), *paths)
    scores = train_and_evaluate(path, model_dir, override, "--num_train_steps=1")
    assert scores["global_step"] == 1
    assert scores["Loss/RPNLoss/objectness_loss"] > 0
    assert BOX_MAP in scores


@pytest.mark.slow
def test_a_run_resumes_unless_the_config_contradicts_it(short_backbone, rcnn_config, model_dir):
    flags = [f"--pipeline_config_path={rcnn_config}", f"--model_dir={model_dir}"]
    model_tpu_main.main([*flags, "--num_train_steps=2"])
    before = model_dirs.snapshot(model_dir)
    with pytest.raises(UsageError, match=r"model.faster_rcnn.num_classes is 3 but was 2"):
        model_tpu_main.main([*flags, f"--config_override={model('num_classes: 3')}"])
    assert model_dirs.snapshot(model_dir) == before
    model_tpu_main.main([*flags, "--num_train_steps=4"])
    assert model_dirs.checkpoint_steps(model_dir) == [2, 4]
