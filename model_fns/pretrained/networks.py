"""For each architecture: which of our networks it is, and which of its layers is which of ours."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import tensorflow.compat.v1 as tf
import tf_slim as slim

from estimators.errors import UsageError
from model_fns.keras_finetune import backbones
from model_fns.nets import inception_v4, layers, resnet
from model_fns.pretrained.published import Published
from params.l2tl import TORCHVISION

Values = dict[str, np.ndarray]  # By checkpoint name.

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_KERAS_DENSENET_EXTRA_EPSILON = 1.001e-5 - 1e-5
_BACKGROUND_LOGIT = -30.0
_STATISTICS = {
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}


@dataclasses.dataclass(frozen=True)
class Network:
    convert: Callable[[Published], Values]  # Also builds the network's variables in the default graph.
    normalization: tuple[Sequence[float], Sequence[float]]  # What our input pipeline does to [0, 1].
    command: str  # The start of a command that fine-tunes it, up to the checkpoint's path.


def _resnet(depth: int, model: Published) -> Values:
    trunk = resnet.resnet_v1(tf.zeros([1, 32, 32, 3]), depth, is_training=False, style=TORCHVISION)
    values = _trunk(model, sort_as={"downsample|shortcut": "0"})  # A block's projection is created first.
    for head in model.layers(2):
        kernel, bias = _dense(model, head)
        layers.dense(trunk.pooled, "dense", len(bias), tf.zeros_initializer())
        values |= {"dense/kernel": kernel, "dense/bias": bias}
    return values


def _inception_v4(model: Published) -> Values:
    heads = [_dense(model, head) for head in model.layers(2)]
    if heads and len(heads[0][1]) == 1000:  # Our ImageNet labels count from 1, after a background class.
        kernel, bias = heads[0]
        heads = [(np.pad(kernel, [(0, 0), (1, 0)]), np.insert(bias, 0, _BACKGROUND_LOGIT))]
    with slim.arg_scope(inception_v4.inception_v4_arg_scope()):
        classes = len(heads[0][1]) if heads else None
        inception_v4.inception_v4(tf.zeros([1, 75, 75, 3]), classes, is_training=False)
    values = _trunk(model, sort_as={})
    for name in [name for name in values if name.endswith("/gamma")]:
        if not np.allclose(values.pop(name), 1):
            raise UsageError(
                f"{model.name} has learnt batch norm's scale, which slim's Inception v4 does not have. "
                "Use weights that were ported from TensorFlow, such as timm/inception_v4.tf_in1k."
            )
    for kernel, bias in heads:
        values |= {"InceptionV4/Logits/Logits/weights": kernel, "InceptionV4/Logits/Logits/biases": bias}
    return values


def _densenet(name: str, model: Published) -> Values:
    backbones.ModelConstructor(name, (32, 32, 3), weights=None).construct()
    values = _trunk(model, sort_as={"conv0|norm0": "0", r"transition(\d)": r"denseblock\1.transition"})
    return {
        name: value - _KERAS_DENSENET_EXTRA_EPSILON if name.endswith("/moving_variance") else value
        for name, value in values.items()
    }


def _trunk(model: Published, sort_as: Mapping[str, str]) -> Values:
    """Pairs the graph's convolutions and batch norms, in the order of their creation, with the model's."""
    shapes = {variable.op.name: variable.shape for variable in tf.global_variables()}
    kernels = [name for name, shape in shapes.items() if shape.rank == 4]
    batch_norms = [name.removesuffix("/moving_mean") for name in shapes if name.endswith("/moving_mean")]
    values = {
        name: model.tensors[f"{layer}.weight"].transpose(2, 3, 1, 0)
        for name, layer in _paired(model, "convolutions", kernels, model.layers(4, sort_as))
    }
    for scope, layer in _paired(model, "batch norms", batch_norms, model.layers(1, sort_as)):
        values |= {
            f"{scope}/{ours}": model.tensors[f"{layer}.{theirs}"] for ours, theirs in _STATISTICS.items()
        }
    return values


def _dense(model: Published, layer: str) -> tuple[np.ndarray, np.ndarray]:
    return model.tensors[f"{layer}.weight"].T, model.tensors[f"{layer}.bias"]


def _paired(model: Published, kind: str, ours: Sequence[str], theirs: Sequence[str]) -> list[tuple[str, str]]:
    if len(ours) != len(theirs):
        raise UsageError(
            f"{model.name} has {len(theirs)} {kind}, but {model.architecture}, which its config names, has "
            f"{len(ours)}. Check that the weights and the config belong together."
        )
    return list(zip(ours, theirs, strict=True))


NETWORKS = {
    **{
        f"resnet{depth}": Network(
            functools.partial(_resnet, depth),
            _IMAGENET,
            "finetune_main --target_dataset=records --model_dir=run --warm_start_ckpt_path=",
        )
        for depth in (18, 34, 50, 101, 152)
    },
    "inception_v4": Network(
        _inception_v4,
        ((0.5,) * 3, (0.5,) * 3),
        "inception_main --data_dir=records --model_dir=run --batch_norm_decay=0.9 --warm_start_from=",
    ),
    **{
        name: Network(
            functools.partial(_densenet, name), _IMAGENET, "estimator_gpus --config=config.yaml --weights="
        )
        for name in ("densenet121", "densenet169", "densenet201")
    },
}
