"""NASNet-A large (Zoph et al., arXiv 1707.07012) in the two parts that Faster R-CNN uses.

Scope names are checkpoint keys, so none of them may change.
"""

import dataclasses
from typing import Any, NamedTuple

import tensorflow.compat.v1 as tf
import tf_slim as slim

from model_fns.nets.layers import conv

_STEM_DEPTH, _FIRST_DEPTH = 96, 168
_CELLS_IN_A_GROUP = 6
_TOTAL_CELLS = 22  # Two in the stem, three groups, and a reduction before the second and the third.
_FINAL_DROP_RATE, _DROP_RATE_RISE_STEPS = 0.3, 250_000


class _Design(NamedTuple):
    # Each block adds two (operation, state). State 0 is the cell's input, 1 an earlier cell's output, and
    # the later ones are the blocks' sums.
    blocks: tuple[tuple[tuple[str, int], tuple[str, int]], ...]
    first_output: int  # The states from this one on are concatenated.
    stride: int


_NORMAL = _Design(
    (
        (("5x5", 0), ("3x3", 1)),
        (("5x5", 1), ("3x3", 1)),
        (("average", 0), ("identity", 1)),
        (("average", 1), ("average", 1)),
        (("3x3", 0), ("identity", 0)),
    ),
    first_output=1,
    stride=1,
)
_REDUCTION = _Design(
    (
        (("5x5", 0), ("7x7", 1)),
        (("max", 0), ("7x7", 1)),
        (("average", 0), ("5x5", 1)),
        (("identity", 3), ("average", 2)),
        (("3x3", 2), ("max", 0)),
    ),
    first_output=3,
    stride=2,
)
_POOLS = {"average": slim.avg_pool2d, "max": slim.max_pool2d}


def nasnet_arg_scope() -> dict[str, Any]:
    with (
        slim.arg_scope([slim.batch_norm], epsilon=1e-3, scale=True),
        slim.arg_scope(
            [slim.conv2d, slim.separable_conv2d],
            weights_regularizer=slim.l2_regularizer(5e-5),
            weights_initializer=slim.variance_scaling_initializer(mode="FAN_OUT"),
            activation_fn=None,
            biases_initializer=None,
        ) as scope,
    ):
        return scope


def to_cell_11(images: tf.Tensor, is_training: bool) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the outputs of cells 10 and 11, at stride 16. `is_training` turns drop path on."""
    stem = slim.conv2d(images, _STEM_DEPTH, 3, stride=2, padding="VALID", scope="conv0")
    stem = slim.batch_norm(stem, scope="conv0_bn")
    cells = _Cells(is_training, built=0)
    first = cells.add("cell_stem_0", _REDUCTION, _FIRST_DEPTH // 4, stem, None)
    second = cells.add("cell_stem_1", _REDUCTION, _FIRST_DEPTH // 2, first, stem, halve_earlier=True)
    return cells.add_group(1, *cells.add_group(0, first, second))


def from_cell_12(cell_10: tf.Tensor, cell_11: tf.Tensor, is_training: bool) -> tf.Tensor:
    """Builds the rest of the trunk on the outputs of `to_cell_11`, or on crops of them."""
    cells = _Cells(is_training, built=_TOTAL_CELLS - _CELLS_IN_A_GROUP - 1)
    return tf.nn.relu(cells.add_group(2, cell_10, cell_11)[1])


@dataclasses.dataclass
class _Cells:
    is_training: bool
    built: int  # Deeper cells drop more paths.

    def add_group(self, group: int, earlier: tf.Tensor, net: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Takes and returns the outputs of the last two cells."""
        depth = _FIRST_DEPTH * 2**group
        if group:
            net = self.add(f"reduction_cell_{group - 1}", _REDUCTION, depth, net, earlier)
        for index in range(_CELLS_IN_A_GROUP):
            name = f"cell_{group * _CELLS_IN_A_GROUP + index}"
            earlier, net = net, self.add(name, _NORMAL, depth, net, earlier, halve_earlier=index == 0)
        return earlier, net

    def add(
        self,
        name: str,
        design: _Design,
        depth: int,
        net: tf.Tensor,
        earlier: tf.Tensor | None,
        halve_earlier: bool = False,
    ) -> tf.Tensor:
        self.built += 1
        with tf.variable_scope(name):
            if earlier is None:
                earlier = net
            elif halve_earlier:
                earlier = _halved(earlier, depth)
            else:
                earlier = _projected(earlier, depth, "prev_1x1", "prev_bn")
            states = [_projected(net, depth, "1x1", "beginning_bn"), earlier]
            for number, block in enumerate(design.blocks):
                paths = []
                for side, (operation, state) in zip(("left", "right"), block, strict=True):
                    with tf.variable_scope(f"comb_iter_{number}/{side}"):
                        paths.append(
                            self._path(states[state], operation, depth, design.stride if state < 2 else 1)
                        )
                states.append(paths[0] + paths[1])
            return tf.concat(states[design.first_output :], axis=3)

    def _path(self, net: tf.Tensor, operation: str, depth: int, stride: int) -> tf.Tensor:
        if operation == "identity":
            return net
        if operation in _POOLS:
            net = _POOLS[operation](net, 3, stride=stride, padding="SAME")
        else:
            for number, layer_stride in ((1, stride), (2, 1)):
                name, kernel = f"{operation}_{number}", int(operation[0])
                net = conv(
                    tf.nn.relu(net),
                    depth,
                    kernel,
                    stride=layer_stride,
                    separable=True,
                    scope=f"separable_{name}",
                )
                net = slim.batch_norm(net, scope=f"bn_sep_{name}")
        return self._with_drop_path(net) if self.is_training else net

    def _with_drop_path(self, net: tf.Tensor) -> tf.Tensor:
        """Drops the path for whole images, at a rate that rises with the depth and with the step."""
        step = tf.cast(tf.train.get_or_create_global_step(), tf.float32)
        keep = 1 - _FINAL_DROP_RATE * self.built / _TOTAL_CELLS * tf.minimum(step / _DROP_RATE_RISE_STEPS, 1)
        is_kept = tf.random.uniform([tf.shape(net)[0], 1, 1, 1]) < keep
        return net * tf.cast(tf.cast(is_kept, tf.float32) / keep, net.dtype)


def _projected(net: tf.Tensor, depth: int, conv_name: str, batch_norm_name: str) -> tf.Tensor:
    return slim.batch_norm(conv(tf.nn.relu(net), depth, 1, scope=conv_name), scope=batch_norm_name)


def _halved(net: tf.Tensor, depth: int) -> tf.Tensor:
    """Halves the sides. Half of the channels come from the even pixels, and half from the odd ones."""
    net = tf.nn.relu(net)
    even, odd = net[:, ::2, ::2], tf.pad(net, [[0, 0], [0, 1], [0, 1], [0, 0]])[:, 1::2, 1::2]
    halves = [conv(even, depth // 2, 1, scope="path1_conv"), conv(odd, depth // 2, 1, scope="path2_conv")]
    return slim.batch_norm(tf.concat(halves, axis=3), scope="final_path_bn")
