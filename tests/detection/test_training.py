"""Schedules, the training step, fine-tuning, and the extractors that have no golden file."""

import math

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimators import UsageError
from model_fns.object_detection import model_hparams, model_lib, optimization
from params.detection import training
from tests.detection import tiny
from tests.support import model_dirs

FIRST = "FeatureExtractor/MobilenetV1/Conv2d_0/weights"
MEAN = "FeatureExtractor/MobilenetV1/Conv2d_0/BatchNorm/moving_mean"
HEAD = "BoxPredictor_0/ClassPredictor/weights"
STEPS = (training.ManualStep(10, 0.5), training.ManualStep(20, 0.25))


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        (training.ManualSteps(1.0, STEPS, False), {9: 1, 10: 0.5, 19: 0.5, 20: 0.25}),
        (training.ManualSteps(0.1, STEPS, True), {0: 0.1, 5: 0.3, 10: 0.5, 15: 0.5}),
        (training.ManualSteps(1.0, (training.ManualStep(0, 0.7), *STEPS), True), {0: 0.7, 9: 0.7, 10: 0.5}),
        (training.ExponentialDecay(1.0, 10, 0.5, True, 0.0, 0, 0.2), {9: 1, 10: 0.5, 29: 0.25, 30: 0.2}),
        (training.ExponentialDecay(1.0, 10, 0.25, False, 0.1, 4, 0.0), {3: 0.1, 4: 1, 9: 0.5}),
        (training.CosineDecay(1.0, 40, 0.2, 8, 2), {0: 0.2, 4: 0.6, 9: 1, 20: 0.75, 25: 0.5, 40: 0, 99: 0}),
    ],
)
def test_learning_rate(schedule, expected):
    rates = {step: float(optimization.learning_rate(tf.constant(step), schedule)) for step in expected}
    assert rates == pytest.approx(expected, abs=1e-6)


def one_batch(side=32):
    images = np.zeros((2, side, side, 3), np.float32)
    images[0, : side // 2, : side // 2, 0] = images[1, side // 4 :, side // 2 :, 1] = 1
    features = {"image": images, "true_image_shape": np.int32([[side, side, 3]] * 2)}
    labels = {
        "num_groundtruth_boxes": np.int32([1, 1]),
        "groundtruth_boxes": np.float32([[[0, 0, 0.5, 0.5]], [[0.25, 0.5, 1, 1]]]),
        "groundtruth_classes": np.float32([[[1, 0]], [[0, 1]]]),
    }
    return tf.nest.map_structure(tf.constant, (features, labels))


def train(config_path, override, steps=1, hparams=None, side=32):
    """Returns the variables before and after, and each step's loss."""
    configs = tiny.configs(config_path, override)
    model_fn = model_lib.create_model_fn(
        lambda **options: model_lib.build_detector(configs["model"], **options), configs, hparams
    )
    with tf.Session(graph=tf.Graph()) as session:
        tf.set_random_seed(0)
        spec = model_fn(*one_batch(side), "train")
        variables = {variable.op.name: variable for variable in tf.global_variables()}
        session.run(tf.global_variables_initializer())
        if spec.scaffold.init_fn:
            spec.scaffold.init_fn(session)
        before = session.run(variables)
        losses = [session.run([spec.loss, spec.train_op])[0] for _ in range(steps)]
        return before, session.run(variables), losses


def changed(before, after):
    return {name for name in before if not np.array_equal(before[name], after[name])}


def optimizer(kind, more=""):
    rate = "learning_rate { constant_learning_rate { learning_rate: 0.5 } }"
    return f"train_config {{ optimizer {{ {kind}_optimizer {{ {rate} }} }} {more} }}"


def test_clipping_and_averaging(config_path, short_trunk):
    before, after, _ = train(config_path, optimizer("momentum", "gradient_clipping_by_norm: 0.01"))
    trained = [name.removesuffix("/Momentum") for name in after if name.endswith("/Momentum")]
    assert math.hypot(*(np.linalg.norm(after[n] - before[n]) for n in trained)) == pytest.approx(
        0.005, rel=1e-3
    )
    halfway = (before[HEAD] + after[HEAD]) / 2
    np.testing.assert_allclose(after[f"{HEAD}/ExponentialMovingAverage"], halfway, atol=1e-7, rtol=0)
    assert {MEAN, "global_step"} <= changed(before, after)


def test_freezing_and_rmsprops_slots(config_path, short_trunk):
    patterns = 'update_trainable_variables: ["Predictor_0", "Conv2d_0"]'
    patterns += 'freeze_variables: "biases|Extractor|Encoding"'
    before, after, _ = train(
        config_path, optimizer("rms_prop", patterns) + "model { ssd { freeze_batchnorm: true } }"
    )
    slots = [f"{HEAD}/{slot}" for slot in ("RMSProp", "RMSProp_1", "ExponentialMovingAverage")]
    assert changed(before, after) == {"global_step", HEAD, *slots}
    assert np.all(before[slots[0]] == 1)


def test_a_pattern_that_freezes_nothing_is_refused(config_path, short_trunk):
    with pytest.raises(UsageError, match="freeze_variables has 'Resnet', which matches no variable"):
        train(config_path, 'train_config { freeze_variables: "Resnet" }')


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zoo")
    values = {FIRST: np.full((5, 5, 3, 8), 2.0, "f"), MEAN: np.full(8, 3.0, "f"), "global_step": np.int64(99)}
    bare = {name.removeprefix("FeatureExtractor/"): value for name, value in values.items()}
    heads = {HEAD: np.full((3, 3, 8, 6), 4.0, "f"), HEAD.replace("_0", "_1"): np.zeros((3, 3, 8, 546), "f")}
    return {
        "detection": model_dirs.write_checkpoint(folder / "detector.ckpt", values | heads),
        "classification": model_dirs.write_checkpoint(folder / "classifier.ckpt", bare),
    }


@pytest.mark.parametrize(
    ("kind", "fields", "loads_heads", "logged"),
    [
        ("classification", "", False, "is a classification checkpoint"),
        ("detection", "", False, "is a detection checkpoint"),
        (
            "detection",
            "from_detection_checkpoint: true load_all_detection_checkpoint_vars: true",
            True,
            "1 reshaped",
        ),
    ],
)
def test_fine_tuning(config_path, short_trunk, checkpoints, capsys, kind, fields, loads_heads, logged):
    start, _, _ = train(
        config_path, f'train_config {{ fine_tune_checkpoint: "{checkpoints[kind]}" {fields} }}', 0
    )
    assert [start[name].mean() for name in (FIRST, f"{FIRST}/ExponentialMovingAverage", MEAN)] == [2, 2, 3]
    assert (start[HEAD].mean() == 4) == loads_heads
    assert start["global_step"] == 0
    assert logged in capsys.readouterr().err


def test_a_checkpoint_of_the_other_type_is_refused_unless_it_is_turned_off(
    config_path, short_trunk, checkpoints
):
    path = checkpoints["classification"]
    override = f'train_config {{ fine_tune_checkpoint: "{path}" fine_tune_checkpoint_type: "detection" }}'
    with pytest.raises(UsageError, match='set fine_tune_checkpoint_type: "classification"'):
        train(config_path, override)
    start, _, _ = train(config_path, override, 0, model_hparams.create_hparams("load_pretrained=false"))
    assert start[MEAN].mean() == 0


def fpn(extractor, lite):
    return f"""
        feature_extractor {{ type: "{extractor}" use_depthwise: {lite} fpn {{ min_level: 3 max_level: 6 }} }}
        anchor_generator {{ multiscale_anchor_generator {{
            max_level: 6 anchor_scale: 3 aspect_ratios: 1 scales_per_octave: 1
        }} }}
        box_predictor {{ weight_shared_convolutional_box_predictor {{
            depth: 8 num_layers_before_predictor: 1 use_depthwise: {lite} {tiny.HYPERPARAMS}
        }} }}"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fields", "variable", "shape"),
    [
        (
            fpn("ssd_mobilenet_v2_fpn", "true"),
            "MobilenetV2/fpn/bottom_up_Conv2d_20/depthwise_weights",
            (3, 3, 8, 1),
        ),
        (
            fpn("ssd_resnet101_v1_fpn", "false"),
            "resnet_v1_101/block3/unit_23/bottleneck_v1/conv3/weights",
            (1, 1, 8, 32),
        ),
        (
            fpn("ssd_mobilenet_v1_fpn", "true") + "feature_extractor { use_explicit_padding: true }",
            "MobilenetV1/fpn/smoothing_1/pointwise_weights",
            (1, 1, 8, 8),
        ),
        (
            'feature_extractor { type: "ssd_mobilenet_v2" use_explicit_padding: true }'
            "loss { hard_example_miner { max_negatives_per_positive: 3 } }",
            "MobilenetV2/expanded_conv_16/expand/weights",
            (1, 1, 8, 48),
        ),
    ],
    ids=["mobilenet_v2_fpnlite", "resnet101_fpn", "mobilenet_v1_fpnlite_padded", "mobilenet_v2_padded"],
)
def test_an_extractor_overfits_one_batch(config_path, fields, variable, shape):
    override = f"model {{ ssd {{ {fields} }} }} train_config {{ optimizer {{ use_moving_average: false }} }}"
    _, after, losses = train(config_path, override, steps=80, side=50)
    assert after[f"FeatureExtractor/{variable}"].shape == shape
    assert losses[-1] < losses[0] / 20
