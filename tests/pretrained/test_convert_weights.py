"""`convert_weights`: published models against PyTorch's own outputs, and files that must be refused.

`golden/pretrained.json` has every 50th output of timm 1.0.32 and transformers 5.27 for `pattern()`.
"""

import json
import pathlib

import numpy as np
import pytest
import safetensors.numpy
import tensorflow.compat.v1 as tf
import tf_slim as slim

from bin import convert_weights
from estimators import UsageError
from model_fns.keras_finetune import ModelConstructor
from model_fns.nets import inception_v4, layers, resnet
from model_fns.pretrained import published
from tests.l2tl import commands, graphs
from tests.l2tl.conftest import data_dir  # noqa: F401

GOLDEN = json.loads((pathlib.Path(__file__).parents[1] / "golden" / "pretrained.json").read_text())
MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
TIMM_CONFIG = {"architecture": "resnet18", "pretrained_cfg": {"mean": MEAN, "std": DEVIATION}}


def pattern(side=96):
    return (np.sin(np.arange(side * side * 3).reshape(1, side, side, 3) ** 2 * 1e-5) + 1) / 2


def outputs(name, checkpoint_dir, images):
    """The logits for pixels in [0, 1]; of DenseNet, which loses its head, the pooled features."""
    with tf.Graph().as_default(), tf.Session() as session:
        if "densenet" in name:
            backbone = ModelConstructor("densenet121", images.shape[1:], weights=checkpoint_dir)
            return session.run(backbone.construct(), {backbone.input_placeholder: images}).mean((1, 2))
        if "inception" in name:
            with slim.arg_scope(inception_v4.inception_v4_arg_scope()):
                pixels = tf.constant(images * 2 - 1, tf.float32)
                logits = inception_v4.inception_v4(pixels, is_training=False, create_aux_logits=False)[0][
                    :, 1:
                ]
        else:
            pixels = tf.constant((images - MEAN) / DEVIATION, tf.float32)
            trunk = resnet.resnet_v1(pixels, 18 if "18" in name else 50, False, style="torchvision")
            logits = layers.dense(trunk.pooled, "dense", 1000, None)
        tf.train.Saver().restore(session, tf.train.latest_checkpoint(checkpoint_dir))
        return session.run(logits)


@pytest.mark.slow
@pytest.mark.parametrize("name", GOLDEN)
def test_a_published_model_gives_pytorchs_outputs(name, tmp_path):
    try:
        convert_weights.main([f"--model={name}", f"--output_dir={tmp_path}"])
    except UsageError as error:
        if "could not be fetched" not in str(error):
            raise
        pytest.skip(str(error))
    np.testing.assert_allclose(outputs(name, str(tmp_path), pattern())[0, ::50], GOLDEN[name], atol=1e-3)


def short_resnet_tensors():
    """timm's names for a ResNet with one block in each of two groups."""
    random = np.random.RandomState(0)
    convolutions = {
        ("conv1", "bn1"): (64, 3, 7, 7),
        ("layer1.0.conv1", "layer1.0.bn1"): (64, 64, 3, 3),
        ("layer1.0.conv2", "layer1.0.bn2"): (64, 64, 3, 3),
        ("layer2.0.conv1", "layer2.0.bn1"): (128, 64, 3, 3),
        ("layer2.0.conv2", "layer2.0.bn2"): (128, 128, 3, 3),
        ("layer2.0.downsample.0", "layer2.0.downsample.1"): (128, 64, 1, 1),
    }
    tensors = {}
    for (convolution, batch_norm), shape in convolutions.items():
        tensors[f"{convolution}.weight"] = random.normal(0, 0.05, shape)
        for part in ("weight", "bias", "running_mean", "running_var"):
            tensors[f"{batch_norm}.{part}"] = random.uniform(0.5, 1, shape[0])
    return {name: value.astype(np.float16) for name, value in tensors.items()}


def convert(folder, tensors, config):
    (folder / "model").mkdir()
    safetensors.numpy.save_file(tensors, folder / "model" / "model.safetensors")
    if config:
        (folder / "model" / "config.json").write_text(json.dumps(config), encoding="utf-8-sig")
    with graphs.short_resnet():
        convert_weights.main([f"--model={folder}/model", f"--output_dir={folder}/converted"])
    return folder / "converted"


def test_fine_tuning_takes_its_network_from_the_converted_checkpoint(tmp_path, data_dir):  # noqa: F811
    tensors = short_resnet_tensors()
    arguments = (f"--warm_start_ckpt_path={convert(tmp_path, tensors, TIMM_CONFIG)}", "--image_size=16")
    with pytest.raises(UsageError, match=r"resnet_style is tpu, but .* needs torchvision"):
        commands.finetune(data_dir, tmp_path / "run", *arguments, "--resnet_style=tpu")
    standing_still = ("--train_steps=1", "--target_base_learning_rate=0", "--mode=train")
    commands.finetune(data_dir, tmp_path / "run", *arguments, *standing_still)
    first = commands.stored(tmp_path / "run")
    assert first[resnet.TORCHVISION_DEPTH] == 18
    shortcut = tensors["layer2.0.downsample.0.weight"][:, :, 0, 0]
    np.testing.assert_allclose(first["conv2d_3/kernel"][0, 0], shortcut.T, atol=1e-6)
    np.testing.assert_allclose(first["batch_normalization_5/beta"], tensors["layer2.0.bn2.bias"], atol=1e-6)


@pytest.mark.parametrize(
    ("changed_tensors", "config", "message"),
    [
        ({}, None, "has no config.json"),
        ({}, {"architecture": "resnet50d"}, "resnet50d, which cannot be converted"),
        ({}, {"model_type": "resnet", "downsample_in_bottleneck": True}, "changes downsample_in_bottleneck"),
        ({}, {**TIMM_CONFIG, "pretrained_cfg": {"mean": [0.5] * 3, "std": [0.5] * 3}}, "normalized"),
        ({"conv1.weight": np.zeros((64, 1, 7, 7))}, TIMM_CONFIG, "other shapes than conv2d/kernel"),
        ({"extra.weight": np.zeros((1, 1, 1, 1))}, TIMM_CONFIG, "has 7 convolutions"),
    ],
)
def test_a_model_that_would_give_other_numbers_is_refused(tmp_path, changed_tensors, config, message):
    with pytest.raises(UsageError, match=message):
        convert(tmp_path, short_resnet_tensors() | changed_tensors, config)
    assert not (tmp_path / "converted").exists()


def test_a_file_that_is_not_safetensors_is_named(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(TIMM_CONFIG))
    (tmp_path / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(UsageError, match=r"Cannot read .*model\.safetensors.*git lfs pull"):
        published.load(str(tmp_path))
