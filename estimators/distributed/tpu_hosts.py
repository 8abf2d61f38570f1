"""Input pipelines on a TPU with several hosts, where TPUEstimator calls the `input_fn` once for each."""

from collections.abc import Mapping
from typing import Any

import tensorflow.compat.v1 as tf


def padded_share(
    examples: tf.data.Dataset, padding: tf.data.Dataset, params: Mapping[str, Any]
) -> tf.data.Dataset:
    """Returns this host's part of the examples to evaluate, followed by the endless `padding`.

    Otherwise every host would score the same first examples, and none would reach the last ones.
    """
    context = params.get("context")
    if context is not None and context.num_hosts > 1:
        examples = examples.shard(context.num_hosts, context.current_host)
    return examples.concatenate(padding)
