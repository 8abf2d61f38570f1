"""Writing records into several shards."""

import contextlib

import tensorflow.compat.v1 as tf


def open_sharded_output_tfrecords(
    exit_stack: contextlib.ExitStack, base_path: str, num_shards: int
) -> list[tf.io.TFRecordWriter]:
    """Returns a writer for each shard. They are closed with `exit_stack`."""
    paths = (f"{base_path}-{number:05}-of-{num_shards:05}" for number in range(num_shards))
    return [exit_stack.enter_context(tf.io.TFRecordWriter(path)) for path in paths]
