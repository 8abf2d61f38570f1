"""What a two-stage config may say, and what its options do where no golden file reaches."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimators import UsageError
from model_fns.object_detection import fine_tuning, model_lib
from params.detection import pipeline
from params.detection.pipeline import Pipeline
from tests.detection import records, tiny
from tests.detection.test_inputs import batches
from tests.detection.test_training import one_batch, train
from tests.detection.tiny_rcnn import MASK_MODEL, MASK_READERS, RFCN, STATIC, model, predictor
from tests.support import model_dirs

pytestmark = pytest.mark.usefixtures("short_backbone")

PADDED = model(
    """image_resizer { keep_aspect_ratio_resizer {
        min_dimension: 16 max_dimension: 32 pad_to_max_dimension: true
    } }"""
)


def run(config_path, override, is_training, fetches):
    """Calls `fetches(detector, predictions, true_shapes)` on `one_batch`, and returns the values."""
    with tf.Session(graph=tf.Graph()) as session:
        tf.set_random_seed(1)
        features, labels = one_batch()
        detector = model_lib.build_detector(tiny.configs(config_path, override)["model"], is_training)
        images, true_shapes = detector.preprocess(255 * features["image"])
        detector.provide_groundtruth(
            labels["groundtruth_boxes"],
            labels["groundtruth_classes"],
            groundtruth_masks_list=tf.ones([2, 1, 32, 32], tf.uint8),
        )
        predictions = detector.predict(images, true_shapes)
        wanted = fetches(detector, predictions, true_shapes)
        session.run(tf.global_variables_initializer())
        return session.run([predictions, wanted])


def detections(detector, predictions, true_shapes):
    return detector.postprocess(predictions, true_shapes)


def losses(detector, predictions, true_shapes):
    return detector.loss(predictions, true_shapes)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (model("number_of_stages: 4"), "number_of_stages is 4, which is not supported. Supported: 1, 2, 3"),
        (model("number_of_stages: 3"), "needs a mask_rcnn_box_predictor with predict_instance_masks"),
        (model("maxpool_kernel_size: 5"), "a maxpool_kernel_size no larger than it"),
        (model("feature_extractor { first_stage_features_stride: 4 }"), "Supported: 8, 16"),
        (model('feature_extractor { type: "faster_rcnn_nas" first_stage_features_stride: 8 }'), "of 16"),
        (
            model('feature_extractor { type: "faster_rcnn_resnet50" depth_multiplier: 0.5 }'),
            "only faster_rcnn_inc",
        ),
        (model('feature_extractor { type: "faster_rcnn_inception_resnet_v2" }'), "crop is 2 x 2, too small"),
        (model("first_stage_max_proposals: 5"), "second_stage_batch_size is 6, but there are only 5"),
        (model("first_stage_anchor_generator { grid_anchor_generator { scales: 3 } }"), "every anchor of"),
        (predictor("predict_keypoints: true"), "predict_keypoints is true, but only false"),
        (RFCN.replace("crop_height: 6", "crop_height: 7"), "must be multiples of"),
        (
            RFCN + model("output_final_box_features: true"),
            "need a second stage with a mask_rcnn_box_predictor",
        ),
        (model("context_config { max_num_context_features: 9 }"), "context_config is not supported"),
        (model('feature_extractor { type: "faster_rcnn_resnet50_keras" }'), "a TF2 config.*model_main_tf2"),
        (MASK_MODEL, "Add load_instance_masks: true .* to train_input_reader"),
        (MASK_MODEL + MASK_READERS[: MASK_READERS.index("eval")], "to eval_input_reader"),
        ('eval_config { metrics_set: "coco_mask_metrics" }', "but the model predicts no masks"),
    ],
)
def test_what_cannot_work_is_refused(rcnn_config, override, message):
    with pytest.raises(UsageError, match=message):
        Pipeline.of(tiny.configs(rcnn_config, override))


def test_evaluation_may_have_fewer_proposals_than_training_samples(rcnn_config):
    configs = tiny.configs(rcnn_config, model("first_stage_max_proposals: 5"))
    assert Pipeline.of(configs, pipeline.TRAINING_BLOCKS).model.first_stage_max_proposals == 5


def test_the_loss_ratio_reaches_both_stages(rcnn_config):
    edited = Pipeline.of(tiny.configs(rcnn_config, classification_localization_weight_ratio=3.0)).model
    assert (edited.first_stage_objectness_loss_weight, edited.second_stage_classification_loss_weight) == (
        3,
        3,
    )


@pytest.mark.slow
def test_the_static_sampler_is_always_full(rcnn_config):
    few = model("first_stage_nms_iou_threshold: 0.0 second_stage_batch_size: 12")
    assert max(run(rcnn_config, few, True, losses)[0]["num_proposals"]) < 12
    assert run(rcnn_config, few + STATIC, True, losses)[0]["num_proposals"].tolist() == [12, 12]


def test_an_image_that_no_anchor_fits_adds_no_loss(rcnn_config):
    thin = model("image_resizer { fixed_shape_resizer { height: 8 } }")
    predictions, found = run(rcnn_config, thin, True, losses)
    assert predictions["num_proposals"].tolist() == [0, 0]
    assert set(found.values()) == {0}


def test_one_stage_gives_its_proposals_relative_to_the_true_image(rcnn_config):
    both_stages, _ = run(rcnn_config, PADDED, False, detections)
    predictions, found = run(rcnn_config, PADDED + model("number_of_stages: 1"), False, detections)
    assert "refined_box_encodings" not in predictions
    assert not found["detection_classes"].any()
    np.testing.assert_allclose(found["detection_boxes"] * 16, both_stages["proposal_boxes"], atol=1e-4)


def test_the_final_crops_allow_for_the_padding(rcnn_config):
    outputs = model("output_final_box_rpn_features: true output_final_box_features: true")
    predictions, found = run(rcnn_config, PADDED + MASK_MODEL + outputs, False, detections)
    crops = tf.image.crop_and_resize(
        predictions["feature_maps"][0], found["detection_boxes"][0] / 2, [0] * 5, [4, 4]
    )
    np.testing.assert_allclose(
        found["cropped_rpn_box_features"][0], tf.nn.max_pool2d(crops, 2, 2, "VALID"), atol=1e-5
    )
    assert found["detection_features"].shape == (2, 5, 2, 2, 16)
    assert found["detection_masks"].shape == (2, 5, 6, 6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fields", "mean"),
    [("", 0), ("batch_norm_trainable: true batch_norm_decay: 0.5", pytest.approx(0.1, abs=0.099))],
)
def test_batch_norm_statistics_are_frozen_unless_trainable(rcnn_config, fields, mean):
    before, after, _ = train(rcnn_config, model(f"feature_extractor {{ {fields} }}"))
    for scope in (
        "FirstStageFeatureExtractor/InceptionV2/Conv2d_1a",
        "SecondStageFeatureExtractor/InceptionV2/Mixed_5a",
    ):
        assert np.abs(after[f"{scope}/BatchNorm/moving_mean"]).mean() == mean
        assert np.any(after[f"{scope}/BatchNorm/gamma"] != before[f"{scope}/BatchNorm/gamma"])


@pytest.mark.parametrize(
    ("backbone", "sources"),
    [
        ("resnet50", {"First/r/block4/w": "r/block4/w", "Second/r/block4/w": "r/block4/w"}),
        (
            "inception_resnet_v2",
            {
                "First/I/Repeat/block35_1/w": "I/Repeat/block35_1/w",
                "Second/I/Repeat/block8_1/w": "I/Repeat_2/block8_1/w",
            },
        ),
        ("nas", {"Second/cell_12/w": "cell_12/w/ExponentialMovingAverage"}),
    ],
)
def test_a_classification_checkpoint_fills_both_stages(rcnn_config, tmp_path, backbone, sources):
    stored = {name: np.float32([number]) for number, name in enumerate(sources.values(), 1)}
    path = model_dirs.write_checkpoint(tmp_path / "model.ckpt", stored)
    override = model(f'feature_extractor {{ type: "faster_rcnn_{backbone}" }} initial_crop_size: 14')
    configs = tiny.configs(rcnn_config, override + f'train_config {{ fine_tune_checkpoint: "{path}" }}')
    detector = model_lib.build_detector(configs["model"], is_training=True)
    with tf.Session(graph=tf.Graph()) as session:
        variables = {
            name: tf.Variable([0.0], name=name.replace("/", "StageFeatureExtractor/", 1)) for name in sources
        }
        scaffold = fine_tuning.warm_start(Pipeline.of(configs).train_config, detector).scaffold()
        session.run(tf.global_variables_initializer())
        scaffold.init_fn(session)
        assert session.run(variables) == {name: stored[source] for name, source in sources.items()}


@pytest.mark.slow
def test_a_detection_checkpoint_fills_the_heads_only_if_asked(rcnn_config, tmp_path):
    _, trained, _ = train(rcnn_config, "", 0)
    path = model_dirs.write_checkpoint(tmp_path / "model.ckpt", {k: v + 1 for k, v in trained.items()})
    extractors = {"FirstStageFeatureExtractor", "SecondStageFeatureExtractor"}
    heads = {"Conv", "FirstStageBoxPredictor", "SecondStageBoxPredictor"}
    for load_all, scopes in (("false", extractors), ("true", extractors | heads)):
        fields = f'fine_tune_checkpoint: "{path}" load_all_detection_checkpoint_vars: {load_all}'
        start, _, _ = train(rcnn_config, f"train_config {{ {fields} }}", 0)
        assert {k.split("/")[0] for k, v in start.items() if np.all(v == trained[k] + 1)} == scopes


def test_equal_boxes_are_merged_in_training(rcnn_config, tmp_path):
    first, near, other = [0.1, 0.2, 0.5, 0.6], [0.100005, 0.2, 0.5, 0.6], [0.1002, 0.2, 0.5, 0.6]
    pixels = np.zeros((8, 8, 3), np.uint8)
    examples = [
        records.example(pixels, [first, other, near, first, other], [1, 2, 2, 1, 2]),
        records.example(pixels),
    ]
    override = """train_config { merge_multiple_label_boxes: true batch_size: 2 }
        train_input_reader { num_epochs: 1 shuffle: false }"""
    _, ((_, labels),) = batches(
        rcnn_config, records.write(tmp_path / "a", examples), override, is_training=True
    )
    assert labels["num_groundtruth_boxes"].tolist() == [2, 0]
    np.testing.assert_allclose(labels["groundtruth_boxes"][0, :3], [first, other, [0] * 4])
    assert labels["groundtruth_classes"][0].tolist() == [[1, 1], [0, 1], [0, 0], [0, 0]]
    assert labels["groundtruth_weights"][0].tolist() == [1, 1, 0, 0]
