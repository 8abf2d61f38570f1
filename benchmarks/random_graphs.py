"""Compares seeded random graphs with the tuning on and off: values, gradients, shapes and errors.

Usage: python -m benchmarks.random_graphs [COUNT [FIRST_SEED]]

The graphs are made of the ops that oneDNN takes over or fuses. The reference runs TensorFlow's own kernels,
with channels last. Set ONEDNN_MAX_CPU_ISA=AVX2 to check the kernels of older processors.
"""

import collections
import contextlib
import operator
import random
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import estimators

_TOLERANCE = 2e-4  # Of the largest value.


class RandomGraph:
    """Builds the graph of a seed in the default graph. Only the layout differs for the reference."""

    def __init__(self, tf: Any, seed: int, is_reference: bool) -> None:
        self.tf, self._random, self._arrays = tf, random.Random(seed), np.random.RandomState(seed)
        self._is_reference = is_reference
        self.feeds: dict[Any, np.ndarray] = {}
        self.steps: list[str] = []
        self._statistics: Sequence[Any] = ()
        # Sums of small integers are exact in any order, so these graphs must agree to the last bit.
        self.is_exact = self._random.random() < 0.6

    def fetches(self) -> list[Any]:
        """Returns the output, and its gradients with respect to every input."""
        tf, pick = self.tf, self._pick
        axes = pick(2, 2, 2, 2, 2, 3)
        sides = [pick(1, 2, 3, 5, 6, 8, 9, 14, 17) if axes == 2 else pick(1, 3, 4, 6) for _ in range(axes)]
        shape = [pick(0, 1, 1, 2, 2, 3, 3, 4, 5), *sides, self._depth()]
        self._is_empty = not shape[0]
        unknown = pick(0, 0, 1, 1, 1 + axes, 1 + axes, 2 + axes)
        net = self._input(shape, [None] * unknown + shape[unknown:])
        self._sides_now, self._depth_now = sides, shape[-1]  # The graph may not know these.
        self.steps.append(f"{shape} with {unknown} unknown")
        exact = [self._convolve] * 3 + [
            self._transposed,
            self._depthwise,
            self._product,
            self._pad,
            self._fusable,
        ]
        for _ in range(pick(1, 1, 2, 3) if self.is_exact else pick(0, 1)):
            net = pick(*exact, self._max_pool)(net)
        if not self.is_exact:  # These come last, since a later ReLU or maximum would magnify their rounding.
            net = pick(
                self._batch_norm, self._batch_norm, self._average_pool, self._average_pool, self._smooth
            )(net)
        weights = tf.cast(tf.reshape(tf.range(tf.size(net)) * 7 % 5 - 2, tf.shape(net)), tf.float32)
        gradients = tf.gradients(net, list(self.feeds), weights)
        return [net, *self._statistics, *(gradient for gradient in gradients if gradient is not None)]

    def _pick(self, *choices: Any) -> Any:
        return self._random.choice(choices)

    def _depth(self) -> int:
        return self._pick(1, 2, 3, 4, 5, 8, 13, 16, 17, 32, 48)

    def _input(self, shape: Sequence[int], declared: Sequence[int | None] | None = None) -> Any:
        value = self._arrays.randint(-2, 3, shape) * (self._arrays.rand(*shape) < self._pick(1, 0.5, 0.1))
        if declared and self._pick(True, False):  # Padding, as after a short sentence.
            value[:, shape[1] // 2 + 1 :] = 0
        placeholder = self.tf.placeholder(self.tf.float32, declared or shape)
        self.feeds[placeholder] = value.astype(np.float32)
        return placeholder

    def _in_a_layout(self, name: str, net: Any, build: Callable[[Any, str, Callable[..., list]], Any]) -> Any:
        """Calls `build(images, data_format, arrange)`. `arrange(spatial, batch, depth)` orders sizes."""
        rank = net.shape.rank
        first, last = ("NCHW", "NHWC") if rank == 4 else ("NCDHW", "NDHWC")
        layout = self._pick(first, last, last)
        self.steps.append(f"{name} {layout}")
        if layout == last or self._is_reference:
            return build(net, last, lambda spatial, batch=1, depth=1: [batch, *spatial, depth])
        net = self.tf.transpose(net, [0, rank - 1, *range(1, rank - 1)])
        net = build(net, first, lambda spatial, batch=1, depth=1: [batch, depth, *spatial])
        return self.tf.transpose(net, [0, *range(2, rank), 1])

    def _window(self, net: Any, has_one_stride: bool = False) -> tuple[list[int], list[int], str]:
        axes = net.shape.rank - 2
        taps = [
            self._pick(1, 1, 2, 3, 3, 3, 4, 5, 7) if axes == 2 else self._pick(1, 2, 3) for _ in range(axes)
        ]
        strides = [self._pick(1, 1, 1, 2, 2, 3) for _ in range(axes)]
        if self._pick(True, False):
            taps, strides = taps[:1] * axes, strides[:1] * axes
        # TensorFlow's own kernels crash, or return uninitialized memory, if an output has no rows or columns.
        fits = all(map(operator.le, taps, self._sides_now))
        return (
            taps,
            strides[:1] * axes if has_one_stride else strides,
            self._pick("SAME", "SAME", "VALID" if fits else "SAME"),
        )

    def _slide(self, taps: Sequence[int], strides: Sequence[int], padding: str) -> None:
        sizes = zip(self._sides_now, taps, strides, strict=True)
        self._sides_now = [
            (side - (1 if padding == "SAME" else tap)) // stride + 1 for side, tap, stride in sizes
        ]

    def _kernel(self, taps: Sequence[int], depth: int, is_transposed: bool = False) -> Any:
        depths = [self._depth_now, depth]
        self._depth_now = depth
        return self._input([*taps, *(depths[::-1] if is_transposed else depths)])

    def _convolve(self, net: Any) -> Any:
        taps, strides, padding = self._window(net)
        if len(taps) == 2 and self._random.random() < 0.15:  # As wide as the input, as in a text CNN.
            taps, strides, padding = [min(taps[0], self._sides_now[0]), self._sides_now[1]], [1, 1], "VALID"
        kernel = self._kernel(taps, self._depth())
        dilation = self._pick(*[1] * 9, 2) if len(taps) == 2 and padding == "SAME" else 1
        is_explicit = len(taps) == 2 and padding == "VALID" and self._random.random() < 0.2
        if is_explicit:
            self._sides_now = [self._sides_now[0] + 3, self._sides_now[1] + 1]
        self._slide(taps, strides, padding)
        op = self.tf.nn.conv2d if len(taps) == 2 else self.tf.nn.conv3d

        def build(images: Any, layout: str, arrange: Any) -> Any:
            margins = arrange([[1, 2], [0, 1]], [0, 0], [0, 0]) if is_explicit else padding
            dilations = arrange([dilation] * len(taps))
            return op(images, kernel, arrange(strides), margins, data_format=layout, dilations=dilations)

        return self._in_a_layout(
            f"conv {kernel.shape} {strides} {padding} {dilation} {is_explicit}", net, build
        )

    def _transposed(self, net: Any) -> Any:
        taps, strides, padding = self._window(net)
        kernel, sizes = self._kernel(taps, self._depth(), is_transposed=True), self.tf.shape(net)
        known = [sizes[axis] if size is None else size for axis, size in enumerate(net.shape.as_list())]
        wrong_batch, wrong_side = self._pick(*[(0, 0)] * 10, (1, 0), (0, 4))
        sides, self._sides_now = (
            [
                (side * stride if padding == "SAME" else (side - 1) * stride + tap) + wrong_side
                for side, stride, tap in zip(before, strides, taps, strict=True)
            ]
            for before in (known[1:-1], self._sides_now)
        )
        op = self.tf.nn.conv2d_transpose if len(taps) == 2 else self.tf.nn.conv3d_transpose

        def build(images: Any, layout: str, arrange: Any) -> Any:
            shape = self.tf.stack(arrange(sides, known[0] + wrong_batch, self._depth_now))
            return op(images, kernel, shape, arrange(strides), padding, layout)

        return self._in_a_layout(f"transposed {kernel.shape} {strides} {padding}", net, build)

    def _depthwise(self, net: Any) -> Any:
        if net.shape.rank == 5 or self._is_empty:  # TensorFlow leaves that kernel's gradient uninitialized.
            return self._convolve(net)
        (taps, strides, padding), multiplier = self._window(net, True), self._pick(1, 1, 1, 2)
        self._slide(taps, strides, padding)
        kernel = self._input([*taps, self._depth_now, multiplier])
        self._depth_now *= multiplier

        def build(images: Any, layout: str, arrange: Any) -> Any:
            return self.tf.nn.depthwise_conv2d_native(images, kernel, arrange(strides), padding, layout)

        return self._in_a_layout(f"depthwise {kernel.shape} {strides} {padding}", net, build)

    def _pool(self, net: Any, name: str) -> Any:
        taps, strides, padding = self._window(net)
        self._slide(taps, strides, padding)
        op = getattr(self.tf.nn, name if len(taps) == 2 else f"{name}3d")

        def build(images: Any, layout: str, arrange: Any) -> Any:
            return op(images, arrange(taps), arrange(strides), padding, layout)

        return self._in_a_layout(f"{name} {taps} {strides} {padding}", net, build)

    def _max_pool(self, net: Any) -> Any:
        return self._pool(net, "max_pool")

    def _average_pool(self, net: Any) -> Any:
        return self._pool(net, "avg_pool")

    def _product(self, net: Any) -> Any:
        tf, depth = self.tf, self._depth_now
        is_batched, is_transposed = self._pick(True, False), self._pick(True, False)
        matrix = self._kernel([1] * self._pick(0, 1) if is_batched else [], self._depth(), is_transposed)
        self.steps.append(f"product {matrix.shape} {is_batched} {is_transposed}")
        if is_batched:
            return tf.matmul(net, matrix, adjoint_b=is_transposed)
        rows = tf.matmul(tf.reshape(net, [-1, depth]), matrix, transpose_b=is_transposed)
        product = tf.reshape(rows, tf.concat([tf.shape(net)[:-1], [self._depth_now]], 0))
        return tf.ensure_shape(product, [*net.shape[:-1], self._depth_now])

    def _pad(self, net: Any) -> Any:
        margins = [[self._pick(0, 0, 1), self._pick(0, 0, 2)] for _ in range(net.shape.rank)]
        self._sides_now = list(map(operator.add, self._sides_now, map(sum, margins[1:])))
        self._depth_now += sum(margins[-1])
        self.steps.append(f"pad {margins}")
        return self._convolve(self.tf.pad(net, margins))

    def _fusable(self, net: Any) -> Any:
        tf = self.tf
        net = tf.nn.bias_add(self._pick(self._convolve, self._product)(net), self._input([self._depth_now]))
        slope = self._pick(0.0, 0.25, 3.0, -1.0)
        self.steps.append(f"bias and activation {slope}")
        return self._pick(tf.nn.relu, tf.nn.relu6, lambda x: tf.maximum(x, slope * x) + 0.5)(net)

    def _smooth(self, net: Any) -> Any:
        tf = self.tf
        self.steps.append("smooth activation")
        return self._pick(tf.nn.softmax, tf.nn.elu, tf.tanh, lambda x: x * tf.sigmoid(x))(net / 16)

    def _batch_norm(self, net: Any) -> Any:
        if net.shape.rank == 5 and self._is_empty:  # TensorFlow refuses that in NCDHW, tuned or not.
            return self._smooth(net)
        scale, offset, mean, spread = (self._input([self._depth_now]) for _ in range(4))
        is_training, factor, shift = (
            self._pick(True, True, False),
            self._pick(1.0, 1.0, 0.25),
            self._pick(0, 0, 20),
        )
        moving = (None, None) if is_training and factor == 1 else (mean, spread**2)

        def build(images: Any, layout: str, arrange: Any) -> Any:
            normalized, *self._statistics = self.tf.nn.fused_batch_norm(
                images + shift,
                scale,
                offset,
                *moving,
                0.1,
                layout,
                is_training,
                exponential_avg_factor=factor,
            )
            return normalized

        return self._in_a_layout(f"batch norm {is_training} {factor} {shift}", net, build)


def _outcome(seed: int, is_reference: bool) -> tuple[RandomGraph, Any]:
    """Returns the graph, and its results or the name of its error. That is None if it cannot be built."""
    import tensorflow.compat.v1 as tf

    estimators.tune(not is_reference)
    with tf.Graph().as_default():
        graph = RandomGraph(tf, seed, is_reference)
        with contextlib.suppress(ValueError):
            fetches = graph.fetches()
            try:
                with tf.Session() as session:
                    return graph, session.run(fetches, graph.feeds)
            except tf.errors.OpError as error:
                return graph, type(error).__name__
    return graph, None


def compare(seed: int) -> str:
    """Returns "same", "same error", "not built", or a description of the difference."""
    graph, expected = _outcome(seed, is_reference=True)
    if expected is None:
        return "not built"
    _, found = _outcome(seed, is_reference=False)
    where = f"Seed {seed} ({'; '.join(graph.steps)})"
    if not (isinstance(expected, list) and isinstance(found, list)):
        outcomes = ["results" if isinstance(each, list) else each for each in (found, expected)]
        return "same error" if outcomes[0] == outcomes[1] else "{} gives {}, not {}.".format(where, *outcomes)
    for index, (value, reference) in enumerate(zip(found, expected, strict=True)):
        if value.shape != reference.shape:
            return f"{where}: result {index} has shape {value.shape}, not {reference.shape}."
        largest = np.abs(np.nan_to_num(reference)).max(initial=1)
        is_exact = graph.is_exact and largest < 1 << 16
        if not np.allclose(value, reference, 0, 0 if is_exact else _TOLERANCE * largest, equal_nan=True):
            return f"{where}: result {index} is off by {np.abs(value - reference).max():g} of {largest:g}."
    return "same"


def main() -> None:
    count, first = map(int, (*sys.argv[1:], *("5000", "0")[len(sys.argv) - 1 :]))
    estimators.tune()
    estimators.install()
    from estimators.tuning import kernels

    kernels.least_multiplications = 0  # These graphs are small, and would otherwise never reach oneDNN.
    verdicts: collections.Counter[str] = collections.Counter()
    seed = first
    while verdicts.total() - verdicts["not built"] < count:
        verdict = compare(seed)
        if verdict.startswith("Seed"):
            print(verdict, flush=True)
            verdict = "different"
        verdicts[verdict] += 1
        seed += 1
    print(dict(verdicts))
    sys.exit(1 if verdicts["different"] else 0)


if __name__ == "__main__":
    main()
