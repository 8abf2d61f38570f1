"""The most used of the names that `tf.contrib.distributions` had beyond `tf.distributions`."""

from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

_ROUNDINGS = {"nearest": tf.round, "lower": tf.ceil, "higher": tf.floor}  # Of a place counted from the top.


class Independent(tf.distributions.Distribution):
    """Takes the last batch dimensions of a distribution as one event. By default, all but the first."""

    def __init__(
        self,
        distribution: Any,
        reinterpreted_batch_ndims: int | None = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        parameters = dict(locals())
        if reinterpreted_batch_ndims is None:
            reinterpreted_batch_ndims = max(distribution.batch_shape.rank - 1, 0)
        self.distribution, self.reinterpreted_batch_ndims = distribution, reinterpreted_batch_ndims
        super().__init__(
            distribution.dtype,
            distribution.reparameterization_type,
            validate_args,
            distribution.allow_nan_stats,
            parameters,
            name=name or f"Independent{distribution.name}",
        )

    def _split(self, batch_shape: Any) -> tuple[Any, Any]:
        count = self.reinterpreted_batch_ndims
        return (batch_shape[:-count], batch_shape[-count:]) if count else (batch_shape, batch_shape[:0])

    def _batch_shape(self) -> tf.TensorShape:
        return self._split(self.distribution.batch_shape)[0]

    def _batch_shape_tensor(self) -> tf.Tensor:
        return self._split(self.distribution.batch_shape_tensor())[0]

    def _event_shape(self) -> tf.TensorShape:
        return self._split(self.distribution.batch_shape)[1].concatenate(self.distribution.event_shape)

    def _event_shape_tensor(self) -> tf.Tensor:
        inner = self.distribution
        return tf.concat([self._split(inner.batch_shape_tensor())[1], inner.event_shape_tensor()], 0)

    def _summed(self, values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(values, list(range(-self.reinterpreted_batch_ndims, 0)))

    def _sample_n(self, n: Any, seed: int | None = None) -> tf.Tensor:
        return self.distribution.sample(n, seed)

    def _log_prob(self, value: tf.Tensor) -> tf.Tensor:
        return self._summed(self.distribution.log_prob(value))

    def _entropy(self) -> tf.Tensor:
        return self._summed(self.distribution.entropy())

    def _mean(self) -> tf.Tensor:
        return self.distribution.mean()

    def _mode(self) -> tf.Tensor:
        return self.distribution.mode()

    def _stddev(self) -> tf.Tensor:
        return self.distribution.stddev()


@tf.distributions.RegisterKL(Independent, Independent)
def _divergence(a: Independent, b: Independent, name: str | None = None) -> tf.Tensor:
    if a.reinterpreted_batch_ndims != b.reinterpreted_batch_ndims:
        raise ValueError(f"The events' shapes differ: {a.event_shape} and {b.event_shape}.")
    return a._summed(tf.distributions.kl_divergence(a.distribution, b.distribution, name=name))


class MultivariateNormalDiag(Independent):
    """Normal vectors with independent parts, whose scale is `scale_diag + scale_identity_multiplier`."""

    def __init__(
        self,
        loc: Any = None,
        scale_diag: Any = None,
        scale_identity_multiplier: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalDiag",
    ) -> None:
        parameters = dict(locals())
        if loc is None and scale_diag is None:
            raise ValueError("Pass loc or scale_diag: the length of the vectors comes from them.")
        self.loc = None if loc is None else tf.convert_to_tensor(loc)
        scale = tf.zeros_like(self.loc) if scale_diag is None else tf.convert_to_tensor(scale_diag)
        if scale_identity_multiplier is not None:
            scale += tf.convert_to_tensor(scale_identity_multiplier, scale.dtype)[..., None]
        elif scale_diag is None:
            scale += 1
        self.scale = tf.linalg.LinearOperatorDiag(scale, is_non_singular=True, is_self_adjoint=True)
        center = tf.zeros_like(scale) if loc is None else self.loc
        # Programs pass a layer's raw output as the scale. Its sign matters only to a seeded sample.
        parts = tf.distributions.Normal(center, tf.abs(scale), validate_args, allow_nan_stats)
        super().__init__(parts, 1, validate_args, name)
        self._parameters = parameters

    def _sample_n(self, n: Any, seed: int | None = None) -> tf.Tensor:
        shape = tf.concat([[n], self.distribution.batch_shape_tensor()], 0)
        return self.distribution.loc + self.scale.diag * tf.random_normal(shape, dtype=self.dtype, seed=seed)

    def _covariance(self) -> tf.Tensor:
        return tf.matrix_diag(self.variance())


def percentile(
    x: Any,
    q: Any,
    axis: Any = None,
    interpolation: str | None = None,
    keep_dims: bool = False,
    validate_args: bool = False,
    name: str | None = None,
) -> tf.Tensor:
    """Returns the element that is `q` percent of the way up the sorted values. By default, the nearest."""
    rounding = _ROUNDINGS.get(interpolation or "nearest")
    if rounding is None:
        raise ValueError(f"interpolation is {interpolation!r}, but must be one of {list(_ROUNDINGS)}.")
    with tf.name_scope(name, "percentile"):
        x, q = tf.convert_to_tensor(x), tf.cast(q, tf.float64)
        q.shape.assert_has_rank(0)
        if axis is None:
            rows = tf.reshape(x, [-1])
        else:
            axes = sorted(np.ravel(axis) % x.shape.rank)
            kept = [each for each in range(x.shape.rank) if each not in axes]
            sizes = tf.unstack(tf.shape(x))
            rows = tf.reshape(tf.transpose(x, kept + axes), [*(sizes[each] for each in kept), -1])
        last = tf.shape(rows)[-1] - 1
        checks = [tf.Assert((q >= 0) & (q <= 100), ["q must be from 0 to 100:", q])] if validate_args else []
        with tf.control_dependencies(checks):
            place = tf.cast(rounding(tf.cast(last, tf.float64) * (1 - q / 100)), tf.int32)
        result = tf.nn.top_k(rows, last + 1).values[..., tf.clip_by_value(place, 0, last)]
        if not keep_dims:
            return result
        if axis is None:
            return tf.reshape(result, tf.ones_like(tf.shape(x)))
        return result[tuple(None if each in axes else slice(None) for each in range(x.shape.rank))]
