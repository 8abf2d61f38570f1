import tensorflow as tf
from common import case, contrib, normal, run

distributions = contrib.distributions


def described(each, value):
    moments = [each.log_prob(value), each.entropy(), each.mean(), each.mode(), each.variance()]
    shapes = [each.batch_shape_tensor(), each.event_shape_tensor()]
    return [moments, shapes, tf.constant(each.event_shape.as_list()), each.sample(2, seed=1)]


@case
def vectors_of_independent_parts():
    loc, scale, value = (tf.constant(normal(name, 2, 3)) for name in ("loc", "scale", "value"))
    normals = [
        distributions.MultivariateNormalDiag(loc, scale),
        distributions.MultivariateNormalDiag(loc[0], scale_identity_multiplier=[2.0, 0.5]),
        distributions.MultivariateNormalDiag(loc[1]),
    ]
    divergence = distributions.kl_divergence(normals[0], normals[2])
    laplace = distributions.Independent(distributions.Laplace(loc, tf.abs(scale)))
    return run(
        [
            [described(each, value) for each in [*normals, laplace]],
            [divergence, tf.gradients(divergence, scale), normals[0].covariance()],
        ]
    )


@case
def percentiles():
    values = tf.constant(normal("values", 2, 3, 4))
    options = [{}, {"keep_dims": True}, {"axis": -1, "interpolation": "lower", "validate_args": True}]
    options.append({"axis": [0, 2], "interpolation": "higher", "keep_dims": True})
    return run([distributions.percentile(values, q, **each) for each in options for q in (0, 30, 50)])
