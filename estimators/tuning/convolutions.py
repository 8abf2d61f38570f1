"""A stride-1 NHWC convolution and its two gradients, as matrix products."""

import abc
import dataclasses
import math

import numpy as np
import tensorflow.compat.v1 as tf

from estimators.tuning import transforms
from estimators.tuning.transforms import Transform

Pair = tuple[int, int]  # Height and width.


@dataclasses.dataclass(frozen=True)
class Geometry:
    inputs: Pair
    kernel: Pair
    outputs: Pair
    padding: Pair  # Above and to the left.
    input_depth: int
    output_depth: int

    @property
    def is_padded_by_less_than_the_kernel(self) -> bool:
        """Whether every output sees some input, as these methods assume."""
        sizes = zip(self.inputs, self.kernel, self.outputs, self.padding, strict=True)
        return all(
            before < taps and 0 < outputs <= inputs + before for inputs, taps, outputs, before in sizes
        )

    def reversed(self) -> "Geometry":
        """Returns the geometry of the convolution that takes the outputs' gradient to the inputs'."""
        top, left = (taps - 1 - padding for taps, padding in zip(self.kernel, self.padding, strict=True))
        return Geometry(
            self.outputs, self.kernel, self.inputs, (top, left), self.output_depth, self.input_depth
        )


@dataclasses.dataclass(frozen=True)
class Pointwise:
    """Computes a 1 x 1 convolution as one matrix product."""

    geometry: Geometry

    def convolve(self, images: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        product = tf.matmul(_rows(images), _rows(kernel))
        return tf.reshape(product, [-1, *self.geometry.outputs, self.geometry.output_depth])

    def input_gradient(self, output_gradient: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        product = tf.matmul(_rows(output_gradient), _rows(kernel), transpose_b=True)
        return tf.reshape(product, [-1, *self.geometry.inputs, self.geometry.input_depth])

    def kernel_gradient(self, images: tf.Tensor, output_gradient: tf.Tensor) -> tf.Tensor:
        product = tf.matmul(_rows(images), _rows(output_gradient), transpose_a=True)
        return tf.reshape(product, [1, 1, self.geometry.input_depth, self.geometry.output_depth])


@dataclasses.dataclass(frozen=True)
class WholeRows:
    """Computes a convolution whose kernel is as wide as its input, as in a text CNN, by matrix products."""

    geometry: Geometry

    _TALLEST_KERNEL = 11
    _SHORTEST_ROW = 32

    @classmethod
    def fits(cls, geometry: Geometry) -> bool:
        (height, width), (taps, kernel_width) = geometry.inputs, geometry.kernel
        is_unpadded = kernel_width == width and geometry.outputs == (height - taps + 1, 1)
        return (
            is_unpadded and taps <= cls._TALLEST_KERNEL and width * geometry.input_depth >= cls._SHORTEST_ROW
        )

    @property
    def values_per_image(self) -> int:
        return self.geometry.outputs[0] * self.geometry.kernel[0] * self._row_length

    def convolve(self, images: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        product = tf.matmul(self._windows(images), _rows(kernel))
        return tf.reshape(product, [-1, *self.geometry.outputs, self.geometry.output_depth])

    def input_gradient(self, output_gradient: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        geometry, taps = self.geometry, self.geometry.kernel[0]
        by_tap = tf.unstack(tf.reshape(kernel, [taps, self._row_length, geometry.output_depth]))
        parts = []
        for tap, weights in enumerate(by_tap):
            product = tf.matmul(_rows(output_gradient), weights, transpose_b=True)
            flat = tf.reshape(product, [-1, geometry.outputs[0] * self._row_length])
            parts.append(
                tf.pad(flat, [[0, 0], [tap * self._row_length, (taps - 1 - tap) * self._row_length]])
            )
        return tf.reshape(tf.add_n(parts), [-1, *geometry.inputs, geometry.input_depth])

    def kernel_gradient(self, images: tf.Tensor, output_gradient: tf.Tensor) -> tf.Tensor:
        geometry = self.geometry
        product = tf.matmul(self._windows(images), _rows(output_gradient), transpose_a=True)
        return tf.reshape(product, [*geometry.kernel, geometry.input_depth, geometry.output_depth])

    @property
    def _row_length(self) -> int:
        return self.geometry.inputs[1] * self.geometry.input_depth

    def _windows(self, images: tf.Tensor) -> tf.Tensor:
        """Returns [batch x outputs, the values under the kernel]."""
        taps, rows = (
            self.geometry.kernel[0],
            tf.reshape(images, [-1, self.geometry.inputs[0], self._row_length]),
        )
        places = np.add.outer(np.arange(self.geometry.outputs[0]), np.arange(taps))
        return tf.reshape(tf.gather(rows, places.ravel(), axis=1), [-1, taps * self._row_length])


@dataclasses.dataclass(frozen=True)
class Tiled(abc.ABC):
    """Cuts the images into tiles, transforms those, and mixes the channels once for each transformed value.

    Tiles are [position in the tile, tile, depth].
    """

    geometry: Geometry

    @property
    @abc.abstractmethod
    def transform(self) -> Transform: ...

    @property
    @abc.abstractmethod
    def tiles_per_image(self) -> int: ...

    @abc.abstractmethod
    def input_tiles(self, images: tf.Tensor) -> tf.Tensor: ...

    @abc.abstractmethod
    def output_tiles(self, images: tf.Tensor) -> tf.Tensor: ...

    @abc.abstractmethod
    def joined(self, output_tiles: tf.Tensor) -> tf.Tensor: ...

    @property
    def values_per_image(self) -> int:
        """The number of values in an image's transformed input and output tiles."""
        depths = self.geometry.input_depth + self.geometry.output_depth
        return len(self.transform.taps) * self.tiles_per_image * depths

    def convolve(self, images: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        return self._apply(images, _times(self.transform.taps, _by_tap(kernel)), transpose_kernel=False)

    def input_gradient(self, output_gradient: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        back = type(self)(self.geometry.reversed())
        flipped = _times(back.transform.taps[:, ::-1], _by_tap(kernel))
        return back._apply(output_gradient, flipped, transpose_kernel=True)

    def kernel_gradient(self, images: tf.Tensor, output_gradient: tf.Tensor) -> tf.Tensor:
        geometry, transform = self.geometry, self.transform
        products = tf.matmul(
            _times(transform.inputs, self.input_tiles(images)),
            _times(transform.outputs, self.output_tiles(output_gradient)),
            adjoint_a=True,
        )
        shape = [*geometry.kernel, geometry.input_depth, geometry.output_depth]
        return tf.reshape(_times(transform.taps.T, products), shape)

    def _apply(self, images: tf.Tensor, kernel: tf.Tensor, transpose_kernel: bool) -> tf.Tensor:
        tiles = _times(self.transform.inputs, self.input_tiles(images))
        return self.joined(
            _times(self.transform.outputs.T, tf.matmul(tiles, kernel, adjoint_b=transpose_kernel))
        )


class Lines(Tiled):
    """Fourier tiles, for a kernel of one row or one column. Each row or column of an image is a tile."""

    @property
    def _axis(self) -> int:
        return 0 if self.geometry.kernel[1] == 1 else 1

    @property
    def _order(self) -> list[int]:
        return [1 + self._axis, 0, 2 - self._axis, 3]

    @property
    def transform(self) -> Transform:
        sizes = (self.geometry.inputs, self.geometry.kernel, self.geometry.outputs, self.geometry.padding)
        return transforms.fourier(*(pair[self._axis] for pair in sizes))

    @property
    def tiles_per_image(self) -> int:
        return self.geometry.outputs[1 - self._axis]

    def input_tiles(self, images: tf.Tensor) -> tf.Tensor:
        lines = tf.transpose(images, self._order)
        return tf.reshape(lines, [lines.shape[0], -1, lines.shape[3]])

    output_tiles = input_tiles

    def joined(self, output_tiles: tf.Tensor) -> tf.Tensor:
        sides = self.geometry.outputs
        lines = tf.reshape(
            output_tiles, [sides[self._axis], -1, sides[1 - self._axis], output_tiles.shape[2]]
        )
        return tf.transpose(lines, np.argsort(self._order))


class Squares(Tiled):
    """Winograd tiles, for a 3 x 3 kernel. Each 4 x 4 outputs are a tile."""

    _SIDE = 4

    @property
    def transform(self) -> Transform:
        return transforms.winograd().by(transforms.winograd())

    @property
    def _grid(self) -> list[int]:
        return [math.ceil(side / self._SIDE) for side in self.geometry.outputs]

    @property
    def tiles_per_image(self) -> int:
        return math.prod(self._grid)

    def input_tiles(self, images: tf.Tensor) -> tf.Tensor:
        return self._tiles(images, self._SIDE + 2, self.geometry.padding)

    def output_tiles(self, images: tf.Tensor) -> tf.Tensor:
        return self._tiles(images, self._SIDE, (0, 0))

    def _tiles(self, images: tf.Tensor, side: int, padding: Pair) -> tf.Tensor:
        _, height, width, depth = images.shape.as_list()
        rows, columns = (
            np.add.outer(np.arange(side), self._SIDE * np.arange(count)) - before
            for count, before in zip(self._grid, padding, strict=True)
        )
        rows, columns = rows[:, None, :, None], columns[None, :, None, :]
        is_inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        pixels = tf.reshape(images, [-1, height * width, depth])
        if not is_inside.all():
            pixels = tf.concat([pixels, tf.zeros([tf.shape(pixels)[0], 1, depth])], axis=1)
        places = np.where(is_inside, rows * width + columns, height * width).reshape(side * side, 1, -1)
        starts = tf.range(tf.shape(pixels)[0])[:, None] * pixels.shape[1]
        return tf.gather(_rows(pixels), tf.reshape(starts + places, [side * side, -1]))

    def joined(self, output_tiles: tf.Tensor) -> tf.Tensor:
        rows, columns = np.indices(self.geometry.outputs, np.int32)
        tiles = tf.shape(output_tiles)[1]
        in_tile = rows % self._SIDE * self._SIDE + columns % self._SIDE
        tile = rows // self._SIDE * self._grid[1] + columns // self._SIDE
        starts = tf.range(0, tiles, self.tiles_per_image)[:, None, None]
        return tf.gather(_rows(output_tiles), tiles * in_tile + tile + starts)


def _rows(tensor: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tensor, [-1, tensor.shape[-1]])


def _by_tap(kernel: tf.Tensor) -> tf.Tensor:
    return tf.reshape(kernel, [-1, *kernel.shape[2:]])


def _times(matrix: np.ndarray, stack: tf.Tensor) -> tf.Tensor:
    """Multiplies along the first of three axes."""
    rows, columns = matrix.shape
    product = tf.matmul(matrix.astype(np.float32), tf.reshape(stack, [columns, -1]))
    return tf.reshape(product, [rows, -1, stack.shape[2]])
