"""`tf.contrib.image`'s warps by a flow field. Images are NHWC; points and flows are (row, column) pixels."""

from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

_SMALLEST_SQUARED_DISTANCE = 1e-10


def _pixel_grid(images: tf.Tensor, dtype: Any) -> tf.Tensor:
    """Returns [height, width, 2]: each pixel's own place."""
    rows, columns = (tf.range(tf.shape(images)[axis]) for axis in (1, 2))
    return tf.cast(tf.stack(tf.meshgrid(rows, columns, indexing="ij"), 2), dtype)


def dense_image_warp(image: Any, flow: Any, name: str = "dense_image_warp") -> tf.Tensor:
    """Reads each pixel bilinearly from its own place minus its flow. Outside, the nearest edge stands in."""
    with tf.name_scope(name):
        image, flow = tf.convert_to_tensor(image), tf.convert_to_tensor(flow)
        places, last = _pixel_grid(image, flow.dtype) - flow, tf.shape(image)[1:3] - 1
        corners = tf.clip_by_value(tf.cast(tf.floor(places), tf.int32), 0, last - 1)
        fractions = tf.cast(places - tf.cast(corners, flow.dtype), image.dtype)
        # On a whole pixel, the order of these two decides which side gives the gradient.
        zero = tf.zeros([], image.dtype)
        down, right = tf.split(tf.minimum(tf.maximum(zero, fractions), zero + 1), 2, 3)

        def along_row(row: int) -> tf.Tensor:
            near, far = (tf.gather_nd(image, corners + (row, column), batch_dims=1) for column in (0, 1))  # noqa: RUF005
            return near + right * (far - near)

        top = along_row(0)
        return tf.ensure_shape(top + down * (along_row(1) - top), image.shape)


def interpolate_spline(
    train_points: Any,
    train_values: Any,
    query_points: Any,
    order: int,
    regularization_weight: float = 0.0,
    name: str = "interpolate_spline",
) -> tf.Tensor:
    """Fits a polyharmonic spline to values [batch, n, k] at points [batch, n, d], and reads it elsewhere."""
    with tf.name_scope(name):
        centers, values, queries = map(tf.convert_to_tensor, (train_points, train_values, query_points))

        def basis(points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            """Returns the radial terms and the affine terms."""
            squares = tf.reduce_sum(tf.square(points[:, :, None] - centers[:, None]), 3)
            squares = tf.maximum(squares, _SMALLEST_SQUARED_DISTANCE)
            radial = squares ** (order / 2) * (1 if order % 2 else tf.log(squares) / 2)
            return radial, tf.concat([points, tf.ones_like(points[..., :1])], 2)

        radial, affine = basis(centers)
        radial += regularization_weight * tf.eye(tf.shape(centers)[1], dtype=centers.dtype)
        extra = tf.shape(affine)[2]
        constraints = tf.pad(tf.matrix_transpose(affine), [[0, 0], [0, 0], [0, extra]])
        weights = tf.matrix_solve(
            tf.concat([tf.concat([radial, affine], 2), constraints], 1),
            tf.pad(values, [[0, 0], [0, extra], [0, 0]]),
        )
        result = tf.matmul(tf.concat(basis(queries), 2), weights)
        return tf.ensure_shape(result, queries.shape[:2].concatenate(values.shape[2:]))


def sparse_image_warp(
    image: Any,
    source_control_point_locations: Any,
    dest_control_point_locations: Any,
    interpolation_order: int = 2,
    regularization_weight: float = 0.0,
    num_boundary_points: int = 0,
    name: str = "sparse_image_warp",
) -> tuple[tf.Tensor, tf.Tensor]:
    """Moves control points [batch, n, 2], and the rest smoothly with them. Returns the image and the flow.

    `num_boundary_points` pins the edges: 1 is the corners, and each one more is another point on each edge.
    """
    with tf.name_scope(name):
        image, points = tf.convert_to_tensor(image), tf.convert_to_tensor(dest_control_point_locations)
        flows, shape = points - source_control_point_locations, tf.shape(image)

        def for_each_image(places: tf.Tensor) -> tf.Tensor:
            return tf.tile(tf.reshape(places, [1, -1, 2]), [shape[0], 1, 1])

        if num_boundary_points > 0:
            marks = np.linspace(0, 1, num_boundary_points + 1)
            edges = [(y, x) for y in marks for x in marks if {y, x} & {0, 1}]
            pinned = for_each_image(tf.cast(shape[1:3] - 1, points.dtype) * np.array(edges))
            points, flows = tf.concat([points, pinned], 1), tf.concat([flows, tf.zeros_like(pinned)], 1)
        pixels = for_each_image(_pixel_grid(image, image.dtype))
        field = interpolate_spline(points, flows, pixels, interpolation_order, regularization_weight)
        field = tf.reshape(field, [shape[0], shape[1], shape[2], 2])
        return dense_image_warp(image, field), field
