"""ResNet v1 without its head (He et al., 2015), with DropBlock (Ghiasi et al., 2018).

Variables are named as `tf.layers` numbers them in a fresh graph (`conv2d_7/kernel`), so the checkpoints of
tensorflow/tpu's ResNet fit. Every call in a graph uses the same variables.
"""

import collections
import dataclasses
from collections.abc import Mapping, Sequence

import tensorflow.compat.v1 as tf

from model_fns.nets.layers import variable
from params.l2tl import TORCHVISION

# Only the torchvision style has this variable, so that a checkpoint says which network its weights are for.
TORCHVISION_DEPTH = "torchvision_resnet_depth"

_BLOCKS_IN_GROUPS = {
    18: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
    200: (3, 24, 36, 3),
}
_LEAST_BOTTLENECK_DEPTH = 50
_BATCH_NORM_DECAY = 0.9
_BATCH_NORM_EPSILON = 1e-5

Statistics = Sequence[tuple[tf.Variable, tf.Tensor]]  # A moving statistic, and its value in one batch.


@dataclasses.dataclass(frozen=True)
class Trunk:
    pooled: tf.Tensor  # [batch, channels]
    end_points: Mapping[str, tf.Tensor]  # In the `data_format`.
    statistics: Statistics  # Empty unless training. Nothing changes until `update_statistics` gets them.


def resnet_v1(
    images: tf.Tensor,
    depth: int,
    is_training: bool,
    data_format: str = "channels_last",
    dropblock_keep_probs: Mapping[int, tf.Tensor | float] | None = None,
    dropblock_size: int = 7,
    style: str = "tpu",
) -> Trunk:
    """Runs the network in the dtype of `images` [batch, height, width, 3]. Variables are float32.

    `dropblock_keep_probs` is keyed by the block groups, from 1 to 4, that have DropBlock in training.
    The `style` "torchvision" gives PyTorch's network, which its published weights need.
    """
    layers = _Layers(is_training, "NCHW" if data_format == "channels_first" else "NHWC", dropblock_size)
    net = tf.transpose(images, [0, 3, 1, 2]) if layers.layout == "NCHW" else images
    net = tf.nn.relu(layers.normalized_conv(net, 64, 7, stride=2))
    is_torchvision = style == TORCHVISION
    if is_torchvision:
        variable(TORCHVISION_DEPTH, [], tf.constant_initializer(depth), trainable=False, dtype=tf.int32)
        net = tf.pad(net, [[1, 1] if axis in "HW" else [0, 0] for axis in layers.layout])
    net = tf.nn.max_pool2d(net, 3, 2, "VALID" if is_torchvision else "SAME", layers.layout)
    end_points = {"initial_max_pool": net}
    for group, blocks in enumerate(_BLOCKS_IN_GROUPS[depth], 1):
        filters = 32 << group
        keep_prob = (dropblock_keep_probs or {}).get(group) if is_training else None
        for block in range(blocks):
            stride = 2 if block == 0 and group > 1 else 1
            if depth >= _LEAST_BOTTLENECK_DEPTH:
                convs = [(filters, 1, 1), (filters, 3, stride), (4 * filters, 1, 1)]
            else:
                convs = [(filters, 3, stride), (filters, 3, 1)]
            keeps_shape = group == 1 and depth < _LEAST_BOTTLENECK_DEPTH
            projects = block == 0 and not (is_torchvision and keeps_shape)
            net = layers.block(net, convs, stride if projects else None, keep_prob)
        end_points[f"block_group{group}"] = net
    pooled = tf.reduce_mean(tf.cast(net, tf.float32), [layers.layout.index(axis) for axis in "HW"])
    return Trunk(tf.cast(pooled, net.dtype), end_points, layers.statistics)


def update_statistics(*passes: Statistics) -> tf.Operation:
    """Moves the batch-norm statistics towards each pass in turn. One write each, so passes cannot race."""
    updates = []
    for pairs in zip(*passes, strict=True):
        moving = value = pairs[0][0]
        for _, in_batch in pairs:
            value = _BATCH_NORM_DECAY * value + (1 - _BATCH_NORM_DECAY) * in_batch
        updates.append(moving.assign(value, read_value=False))
    return tf.group(updates)


def dropblock(net: tf.Tensor, keep_prob: tf.Tensor | float, size: int, layout: str = "NHWC") -> tf.Tensor:
    """Zeroes squares that lie wholly inside each feature map, and scales up what is left."""
    height, width, channels = (net.shape.as_list()[layout.index(axis)] for axis in "HWC")
    size = min(size, height, width)
    rows, columns = height - size + 1, width - size + 1
    corner_rate = (1 - keep_prob) * height * width / (size**2 * rows * columns)
    corners = tf.random.uniform([tf.shape(net)[0], rows, columns, channels]) < corner_rate
    margin = [size - 1, size - 1]
    padded = tf.pad(tf.cast(corners, tf.float32), [[0, 0], margin, margin, [0, 0]])
    kept = 1 - tf.nn.max_pool2d(padded, size, 1, "VALID")
    mask = tf.cast(tf.math.divide_no_nan(kept, tf.reduce_mean(kept)), net.dtype)
    return net * tf.stop_gradient(tf.transpose(mask, [0, 3, 1, 2]) if layout == "NCHW" else mask)


class _Layers:
    """One pass through the network. It numbers the layers in the order of their creation."""

    def __init__(self, is_training: bool, layout: str, dropblock_size: int) -> None:
        self.layout = layout
        self.statistics: list[tuple[tf.Variable, tf.Tensor]] = []
        self._is_training, self._dropblock_size = is_training, dropblock_size
        self._counts: collections.Counter[str] = collections.Counter()

    def block(
        self,
        net: tf.Tensor,
        convs: Sequence[tuple[int, int, int]],
        projection_stride: int | None,
        keep_prob: tf.Tensor | float | None,
    ) -> tf.Tensor:
        """Each of `convs` is (filters, kernel size, stride)."""

        def dropped(x: tf.Tensor) -> tf.Tensor:
            return x if keep_prob is None else dropblock(x, keep_prob, self._dropblock_size, self.layout)

        shortcut = net
        if projection_stride:
            shortcut = self.normalized_conv(net, convs[-1][0], 1, projection_stride)
        for conv in convs[:-1]:
            net = dropped(tf.nn.relu(self.normalized_conv(net, *conv)))
        # With a gamma of zero, a new block passes its shortcut through.
        net = dropped(self.normalized_conv(net, *convs[-1], initial_gamma=0.0))
        return tf.nn.relu(net + dropped(shortcut))

    def normalized_conv(
        self, net: tf.Tensor, filters: int, size: int, stride: int, initial_gamma: float = 1.0
    ) -> tf.Tensor:
        shape = [size, size, net.shape.as_list()[self.layout.index("C")], filters]
        kernel = variable(f"{self._next_name('conv2d')}/kernel", shape, tf.variance_scaling_initializer())
        if stride > 1 and size > 1:  # SAME would pad by an amount that depends on the image's size.
            margin = [(size - 1) // 2, size // 2]
            net = tf.pad(net, [margin if axis in "HW" else [0, 0] for axis in self.layout])
        padding = "SAME" if stride == 1 else "VALID"
        net = tf.nn.conv2d(net, tf.cast(kernel, net.dtype), stride, padding, data_format=self.layout)
        return self._batch_norm(net, filters, initial_gamma)

    def _batch_norm(self, net: tf.Tensor, channels: int, initial_gamma: float) -> tf.Tensor:
        scope = self._next_name("batch_normalization")
        gamma = variable(f"{scope}/gamma", [channels], tf.constant_initializer(initial_gamma))
        beta = variable(f"{scope}/beta", [channels])
        moving = [
            variable(f"{scope}/moving_mean", [channels], trainable=False),
            variable(f"{scope}/moving_variance", [channels], tf.ones_initializer(), trainable=False),
        ]
        net, *in_batch = tf.nn.fused_batch_norm(
            net,
            gamma,
            beta,
            *(() if self._is_training else moving),
            epsilon=_BATCH_NORM_EPSILON,
            data_format=self.layout,
            is_training=self._is_training,
        )
        if self._is_training:
            self.statistics += zip(moving, in_batch, strict=True)
        return net

    def _next_name(self, kind: str) -> str:
        number = self._counts[kind]
        self._counts[kind] += 1
        return f"{kind}_{number}" if number else kind
