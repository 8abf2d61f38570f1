import numpy as np
import tensorflow as tf
from common import case, contrib, normal, run, with_gradients


@case
def image():
    batch = tf.constant(normal("images", 2, 4, 5, 2))
    skew = [1.1, 0.2, -0.3, -0.1, 0.9, 0.4, 0.02, 0.03]
    turned = contrib.image.rotate(batch, [0.4, -2.0], "BILINEAR")
    fetches = [
        with_gradients(turned, batch),
        contrib.image.rotate(batch[0], 0.3),
        contrib.image.rotate(np.arange(20, dtype=np.uint8).reshape(4, 5), 1.1, interpolation="bilinear"),
        contrib.image.translate(batch, [[1, -2], [0.25, 0.75]], "BILINEAR"),
        contrib.image.translate(batch[0, :, :, 0], [2, 1]),
        contrib.image.transform(batch, skew, output_shape=[3, 6]),
        contrib.image.angles_to_projective_transforms([0.5], 4.0, 5.0),
        contrib.image.translations_to_projective_transforms([3, 4]),
    ]
    return dict(run(fetches), shape=turned.shape.as_list())


@case
def bipartite_match():
    distances = normal("distances", 4, 3)
    problems = [(distances, -1), (distances.T, -1), (distances, 2), (distances, [4.0], 1), (distances[:0], 0)]
    return run([list(contrib.image.bipartite_match(*problem)) for problem in problems])


@case
def composed_transforms():
    turn = contrib.image.angles_to_projective_transforms([0.5, 1.0], 4.0, 5.0)
    composed = contrib.image.compose_transforms(turn, normal("skews", 2, 8))
    matrices = contrib.image.flat_transforms_to_matrices(composed[0])
    return run([composed, matrices, contrib.image.matrices_to_flat_transforms(matrices[0] * 2)])


@case
def warps():
    images, flow = tf.constant(normal("images", 2, 3, 4, 1)), normal("flow", 2, 3, 4, 2) * 2
    flow[0, 1] = 0
    flow = tf.constant(flow)
    points, values = (
        normal("points", 2, 4, 2).astype(np.float64),
        normal("values", 2, 4, 1).astype(np.float64),
    )
    sources = np.array([[[1, 1.5]], [[0.7, 2]]], np.float32)
    return run(
        [
            with_gradients(contrib.image.dense_image_warp(images, flow), flow),
            [
                contrib.image.interpolate_spline(points, values, points[:, :2] + 0.3, n, 0.1)
                for n in (1, 2, 3, 4)
            ],
            contrib.image.sparse_image_warp(images, sources, sources + 0.3, num_boundary_points=2),
        ]
    )
