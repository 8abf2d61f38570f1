"""Backbones, weights, heads, optimizers, and the Estimator that is made of them."""

import json
import shutil
import urllib.error

import numpy as np
import pytest
import tensorflow as tf

from estimators import UsageError
from model_fns.keras_finetune import (
    Classifier,
    ModelConstructor,
    StaircaseDecay,
    assemble,
    assemble_gpus,
    get_input_shape,
    model_to_estimator,
    weight_files,
)
from model_fns.keras_finetune.backbones import PixelConvention
from params.keras_finetune import BACKBONES, OPTIMIZERS

IMAGES = np.random.RandomState(0).rand(6, 32, 32, 3).astype(np.float32)
LABELS = np.arange(6) % 2

# Name: (side, convention, the parameters without the top, the depth of the last feature map).
PUBLISHED = {
    "densenet121": (224, "torch", 7_037_504, 1024),
    "densenet169": (224, "torch", 12_642_880, 1664),
    "densenet201": (224, "torch", 18_321_984, 1920),
    "inceptionv3": (299, "tf", 21_802_784, 2048),
    "inception_resnet_v2": (299, "tf", 54_336_736, 1536),
    "mobilenet": (224, "tf", 3_228_864, 1024),
    "mobilenetv2": (224, "tf", 2_257_984, 1280),
    "nasnet_mobile": (224, "tf", 4_269_716, 1056),
    "nasnet_large": (331, "tf", 84_916_818, 4032),
    "resnet": (224, "caffe", 23_587_712, 2048),
    "vgg16": (224, "caffe", 14_714_688, 512),
    "vgg19": (224, "caffe", 20_024_384, 512),
    "xception": (299, "tf", 20_861_480, 2048),
}


def constructor(weights=None, name="mobilenet", shape=(32, 32, 3), **options):
    tf.keras.backend.reset_uids()
    return ModelConstructor(name, shape, weights=weights, **options)


def backbone(weights=None, **options):
    made = constructor(weights, **options)
    made.construct()
    return made.backbone


def predictions(estimator, images=IMAGES):
    results = estimator.predict(lambda: tf.data.Dataset.from_tensors(images))
    return np.array([result["probabilities"] for result in results])


def assert_same_weights(ours, theirs):
    for mine, other in zip(ours.get_weights(), theirs.get_weights(), strict=True):
        np.testing.assert_array_equal(mine, other)


@pytest.fixture(scope="module")
def mobilenet_file(tmp_path_factory):
    """Written by Keras alone. The statistics are those of IMAGES, or the outputs would ignore the input."""
    model = tf.keras.applications.MobileNet((32, 32, 3), include_top=False, weights=None)
    for layer in model.layers:
        if hasattr(layer, "momentum"):
            layer.momentum = 0.0
    model(IMAGES * 2 - 1, training=True)
    path = tmp_path_factory.mktemp("weights") / "mobilenet.h5"
    model.save_weights(path)
    return path, model(IMAGES * 2 - 1).numpy()


@pytest.mark.parametrize("name", BACKBONES)
def test_each_backbone_has_its_own_size_and_pixels(name):
    side, convention, *_ = PUBLISHED[name]
    expected = {
        "tf": IMAGES * 2 - 1,
        "torch": (IMAGES - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225],
        "caffe": IMAGES[..., ::-1] * 255 - [103.939, 116.779, 123.68],
    }
    np.testing.assert_allclose(PixelConvention(name)(IMAGES), expected[convention], atol=1e-4)
    assert get_input_shape(name, "gray") == (side, side, 1)


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLISHED)
def test_each_backbone_builds_and_becomes_an_estimator(name, model_dir):
    side, _, parameters, depth = PUBLISHED[name]
    made = constructor(name=name, shape=None)
    model = assemble_gpus(made, Classifier(2))
    assert model.input_shape == (None, side, side, 3)
    assert (made.backbone.count_params(), made.backbone.output_shape[-1]) == (parameters, depth)
    estimator = model_to_estimator(model, model_dir)
    with tf.Graph().as_default():
        spec = estimator.model_fn(tf.zeros([1, side, side, 3]), None, "infer", None)
        assert spec.predictions["probabilities"].shape == (1, 2)


def test_step_0_predictions_are_the_keras_models_own(mobilenet_file, model_dir):
    path, features = mobilenet_file
    model = assemble_gpus(constructor(path), Classifier(3))
    estimated = predictions(model_to_estimator(model, model_dir))
    kernel, bias = model.layers[-1].get_weights()
    assert np.ptp(estimated, axis=0).min() > 0.01
    np.testing.assert_allclose(estimated, model(IMAGES), atol=1e-3)
    np.testing.assert_allclose(estimated, tf.nn.softmax(features[:, 0, 0] @ kernel + bias), atol=1e-3)


def test_a_reused_directory_serves_the_new_models_weights(tiny, model_dir):
    first = assemble_gpus(constructor(), Classifier(2))
    before = predictions(model_to_estimator(first, model_dir))
    tf.keras.estimator.model_to_estimator(first, model_dir=model_dir)  # It leaves its weights in keras/.
    second = assemble_gpus(constructor(), Classifier(2))
    after = predictions(model_to_estimator(second, model_dir))
    np.testing.assert_allclose(after, second(IMAGES), atol=1e-5)
    assert np.abs(after - before).max() > 0.01


def test_imagenet_is_the_default_and_comes_from_keras(mobilenet_file, replace_downloader):
    path, features = mobilenet_file
    asked = []
    replace_downloader(lambda url, target, progress: (asked.append(url), shutil.copy(path, target)))
    made = ModelConstructor("mobilenet", (32, 32, 3))
    made.construct()
    assert [url.rpartition("/")[2] for url in asked] == ["mobilenet_1_0_224_tf_no_top.h5"]
    np.testing.assert_allclose(made.backbone(IMAGES), features, atol=1e-2)


def test_a_failed_download_says_how_to_give_a_file(replace_downloader):
    def offline(*args):
        raise urllib.error.URLError("no route")

    replace_downloader(offline)
    with pytest.raises(
        UsageError, match=r"https://.*vgg16.*notop\.h5.*no route.*model\.weights or --weights"
    ):
        backbone("imagenet", name="vgg16")


def test_imagenet_weights_need_three_channels():
    with pytest.raises(UsageError, match="need 3 channels"):
        ModelConstructor("vgg16", image_type="gray")


@pytest.mark.parametrize("form", ["backbone.h5", "with_head.h5", "whole.h5", "backbone.keras", "ram"])
def test_weights_load_from_keras_files(tiny, tmp_path, form):
    made = constructor()
    whole = tf.keras.Model(made.input_placeholder, Classifier(2).construct(made.construct()))
    made.backbone.set_weights([weight + 1 for weight in made.backbone.get_weights()])
    path = f"ram://{tmp_path.name}/backbone.h5" if form == "ram" else str(tmp_path / form)
    savers = {
        "with_head.h5": whole.save_weights,
        "whole.h5": whole.save,
        "backbone.keras": made.backbone.save,
    }
    savers.get(form, lambda path: weight_files.save(made.backbone, path))(path)
    assert_same_weights(backbone(path), made.backbone)


def test_weights_that_do_not_fit_are_refused(tiny, tmp_path, mobilenet_file):
    weight_files.save(backbone(shape=(32, 32, 1)), f"{tmp_path}/grey.h5")
    (tmp_path / "cut.h5").write_bytes((tmp_path / "grey.h5").read_bytes()[:999])
    (tmp_path / "text.keras").write_text(json.dumps({}))
    for path in (mobilenet_file[0], tmp_path / "grey.h5", tmp_path / "cut.h5", tmp_path / "text.keras"):
        with pytest.raises(
            UsageError, match=f"weights is {path}, which is damaged or does not fit mobilenet"
        ):
            backbone(path)
    with pytest.raises(UsageError, match="no such file"):
        backbone(tmp_path / "absent.h5")


def test_the_pixel_convention_can_be_left_out(tiny):
    plain, converting = backbone(preprocess_input=False), backbone()
    plain.set_weights(converting.get_weights())
    np.testing.assert_allclose(plain(IMAGES * 2 - 1), converting(IMAGES), atol=1e-5)


@pytest.mark.parametrize("label_type", ["onehot", "sparse"])
@pytest.mark.parametrize(("classes", "kind"), [(2, "multiclass"), (3, "multilabel")])
def test_the_loss_suits_the_head(tiny, model_dir, classes, kind, label_type):
    model = assemble(constructor(), Classifier(classes, [5], kind), label_type=label_type)
    assert [layer.name for layer in model.layers[-3:]] == ["flatten", "dense", "dense_1"]
    scores, one_hot = model(IMAGES).numpy(), np.eye(classes, dtype=np.float32)[LABELS]
    assert np.allclose(scores.sum(1), 1) == (kind == "multiclass")
    examples = (IMAGES, one_hot if label_type == "onehot" else LABELS)
    metrics = model_to_estimator(model, model_dir).evaluate(lambda: tf.data.Dataset.from_tensors(examples))
    # The binary cross-entropy of the probabilities, which the original also took for a 2-way softmax.
    assert metrics["loss"] == pytest.approx(-np.log(np.where(one_hot, scores, 1 - scores)).mean(), rel=1e-4)
    assert metrics["acc"] == pytest.approx(np.mean(scores.argmax(1) == LABELS))


# What the first step subtracts from a weight of zero, per unit of rate, with TF1's defaults.
FIRST_STEPS = {
    "adadelta": lambda g: g * np.sqrt(1e-8 / (0.05 * g**2 + 1e-8)),
    "adagrad": lambda g: g / np.sqrt(0.1 + g**2),
    "adam": np.sign,
    "ftrl": lambda g: g / np.sqrt(0.1 + g**2),
    "gradient_descent": lambda g: g,
    "momentum": lambda g: g,
    "rmsprop": lambda g: g / np.sqrt(0.9 + 0.1 * g**2 + 1e-10),
}


@pytest.mark.parametrize("noun", OPTIMIZERS)
def test_each_optimizer_takes_tf1s_first_step(tiny, model_dir, noun):
    model = assemble_gpus(constructor(), Classifier(3), noun, StaircaseDecay(0.05, 10, 0.5))
    one_hot = np.eye(3, dtype=np.float32)[LABELS]
    gradient = (model(IMAGES, training=True).numpy() - one_hot).mean(0)
    estimator = model_to_estimator(model, model_dir)
    estimator.train(lambda: tf.data.Dataset.from_tensors((IMAGES, one_hot)), steps=1)
    expected = -0.05 * FIRST_STEPS[noun](gradient)
    np.testing.assert_allclose(estimator.get_variable_value("dense/bias"), expected, rtol=1e-2, atol=1e-7)
    assert estimator.get_variable_value("global_step") == 1


def test_the_assembled_model_also_trains_with_fit(tiny):
    model = assemble_gpus(constructor(), Classifier(2), "momentum", 0.01)
    history = model.fit(IMAGES, np.eye(2)[LABELS], epochs=10, verbose=0).history
    assert history["loss"][-1] < history["loss"][0] / 2
    assert history["accuracy"][-1] == 1
