"""Training summaries that work on and off a TPU."""

from collections.abc import Callable, Mapping

import tensorflow as tf

from estimators.compat import internals

HostCall = tuple[Callable[..., list[tf.Operation]], list[tf.Tensor]]

_QUEUED_EVENTS = 1000  # Writing each event at once would stall a TPU on its bucket.
_FLUSH_MILLIS = 10_000


def scalar_host_call(model_dir: str, step: tf.Tensor, scalars: Mapping[str, tf.Tensor]) -> HostCall:
    """Returns a `TPUEstimatorSpec.host_call` that writes each scalar, averaged over the shards."""

    def write(steps: tf.Tensor, *values: tf.Tensor) -> list[tf.Operation]:
        writer = tf.summary.create_file_writer(
            model_dir, max_queue=_QUEUED_EVENTS, flush_millis=_FLUSH_MILLIS
        )
        return [
            internals.write_scalar(writer, name, tf.reduce_mean(value), tf.cast(steps[0], tf.int64))
            for name, value in zip(scalars, values, strict=True)
        ]

    # The outfeed joins the shards' tensors along their first axis.
    tensors = [tf.cast(step, tf.int32), *(tf.cast(value, tf.float32) for value in scalars.values())]
    return write, [tf.reshape(tensor, [1]) for tensor in tensors]
