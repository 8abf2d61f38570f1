"""`tf.contrib.lookup`'s tables from tensors, whose first argument was called `mapping`."""

from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.ops import lookup_ops


def index_table_from_tensor(mapping: Any, *args: Any, **kwargs: Any) -> Any:
    return lookup_ops.index_table_from_tensor(mapping, *args, **kwargs)


def index_to_string_table_from_tensor(mapping: Any, *args: Any, **kwargs: Any) -> Any:
    return lookup_ops.index_to_string_table_from_tensor(mapping, *args, **kwargs)


def string_to_index_table_from_tensor(
    mapping: Any,
    num_oov_buckets: int = 0,
    default_value: int = -1,
    hasher_spec: Any = lookup_ops.FastHashSpec,
    name: str | None = None,
) -> Any:
    return index_table_from_tensor(mapping, num_oov_buckets, default_value, hasher_spec, tf.string, name)
