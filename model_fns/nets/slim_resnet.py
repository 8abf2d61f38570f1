"""The trunk of slim's ResNet v1, tapped at the end of each block, before that block's stride."""

import tensorflow.compat.v1 as tf
import tf_slim as slim
from tf_slim.nets import resnet_utils, resnet_v1

from model_fns.nets.layers import EndPoints

UNITS = {50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3)}

_STEM_DEPTH = 64

resnet_arg_scope = resnet_utils.resnet_arg_scope


def stem(images: tf.Tensor) -> tf.Tensor:
    """Builds the layers before `block1`, which end at stride 4."""
    net = resnet_utils.conv2d_same(images, _STEM_DEPTH, 7, stride=2, scope="conv1")
    return slim.max_pool2d(net, 3, stride=2, padding="SAME", scope="pool1")


def resnet_v1_blocks(
    images: tf.Tensor, layers: int, *, depth_multiplier: float = 1.0, min_depth: int = 8
) -> EndPoints:
    """Returns `block1` to `block4`, at strides 4 to 32. The caller opens the outer variable scope."""
    net = stem(images)
    end_points = {}
    for index, units in enumerate(UNITS[layers]):
        name, depth = f"block{index + 1}", max(int(_STEM_DEPTH * 2**index * depth_multiplier), min_depth)
        net = resnet_utils.subsample(net, 2 if index else 1)
        for unit in range(1, units + 1):
            with tf.variable_scope(f"{name}/unit_{unit}"):
                net = resnet_v1.bottleneck(net, depth=4 * depth, depth_bottleneck=depth, stride=1)
        end_points[name] = net
    return end_points
