"""`tf.contrib.training`'s queues that batch similar examples together. They need queue runners."""

import functools
from collections.abc import Sequence
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.training.input import _as_original_type, _as_tensor_list


def bucket(
    tensors: Any,
    which_bucket: Any,
    batch_size: Any,
    num_buckets: int,
    num_threads: int = 1,
    capacity: int = 32,
    bucket_capacities: Sequence[int] | None = None,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    keep_input: Any = True,
    shared_name: str | None = None,
    name: str | None = None,
) -> tuple[tf.Tensor, Any]:
    """Sends each example to a bucket, and returns a bucket's number and a batch from it.

    `tensors` is a list or a dict of dense tensors. `batch_size` is one size, or a list with each bucket's.
    """
    has_own_sizes = isinstance(batch_size, list | tuple)
    sizes = batch_size if has_own_sizes else [batch_size] * num_buckets
    capacities = [capacity] * num_buckets if bucket_capacities is None else bucket_capacities
    if not len(sizes) == len(capacities) == num_buckets:
        raise ValueError(
            f"There are {num_buckets} buckets, but {len(sizes)} batch sizes and {len(capacities)} capacities."
        )
    if any(isinstance(part, tf.SparseTensor) for part in _as_tensor_list(tensors)):
        raise TypeError("A SparseTensor cannot be bucketed. Make it dense, and pass dynamic_pad=True.")
    with tf.name_scope(name, "bucket"):
        example = [tf.convert_to_tensor(part) for part in _as_tensor_list(tensors)]
        dtypes = [part.dtype for part in example]
        shapes = [part.shape for part in example] if shapes is None else shapes
        kind = tf.PaddingFIFOQueue if dynamic_pad else tf.FIFOQueue
        buckets = [
            kind(room, dtypes, shapes, shared_name=shared_name and f"{shared_name}_{number}")
            for number, room in enumerate(capacities)
        ]
        rows = None if has_own_sizes or allow_smaller_final_batch else tf.get_static_value(batch_size)
        batch_shapes = [tf.TensorShape([rows]).concatenate(shape) for shape in shapes]
        batches = tf.PaddingFIFOQueue(
            capacity, [tf.int32, *dtypes], [[], *batch_shapes], shared_name=shared_name
        )

        fills, drains = [], []
        for number, (queue, size) in enumerate(zip(buckets, sizes, strict=True)):
            belongs = tf.logical_and(keep_input, tf.equal(which_bucket, number))
            fills.append(tf.cond(belongs, functools.partial(queue.enqueue, example), tf.no_op))
            batch = (queue.dequeue_up_to if allow_smaller_final_batch else queue.dequeue_many)(size)
            drains.append(batches.enqueue([number, *tf.nest.flatten(batch)]))
        _keep_running([tf.group(fills)] * num_threads, buckets)
        _keep_running(drains, [batches])
        number, *batch = batches.dequeue()
        return number, _as_original_type(tensors, batch[0] if len(batch) == 1 else batch)


def _keep_running(ops: list[tf.Operation], destinations: list[tf.QueueBase]) -> None:
    """Gives each op a thread. When their inputs have all run out, the queues that they fill are closed."""
    runner = tf.train.QueueRunner(
        destinations[0],
        ops,
        close_op=tf.group([queue.close() for queue in destinations]),
        cancel_op=tf.group([queue.close(cancel_pending_enqueues=True) for queue in destinations]),
        queue_closed_exception_types=(tf.errors.OutOfRangeError, tf.errors.CancelledError),
    )
    tf.train.add_queue_runner(runner)


def bucket_by_sequence_length(
    input_length: Any,
    tensors: Any,
    batch_size: Any,
    bucket_boundaries: Sequence[int],
    num_threads: int = 1,
    capacity: int = 32,
    bucket_capacities: Sequence[int] | None = None,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    keep_input: Any = True,
    shared_name: str | None = None,
    name: str | None = None,
) -> tuple[tf.Tensor, Any]:
    """Returns the lengths and the tensors of a batch. A length equal to a boundary starts the next bucket."""
    if not bucket_boundaries or list(bucket_boundaries) != sorted(set(bucket_boundaries)):
        raise ValueError(
            f"bucket_boundaries is {bucket_boundaries}, but must be an increasing list of lengths."
        )
    with tf.name_scope(name, "bucket_by_sequence_length"):
        length = tf.convert_to_tensor(input_length, tf.int32)
        _, (lengths, *batch) = bucket(
            [length, *_as_tensor_list(tensors)],
            tf.reduce_sum(tf.cast(length >= bucket_boundaries, tf.int32)),
            batch_size,
            len(bucket_boundaries) + 1,
            num_threads,
            capacity,
            bucket_capacities,
            None if shapes is None else [[], *shapes],
            dynamic_pad,
            allow_smaller_final_batch,
            keep_input,
            shared_name,
        )
        return lengths, _as_original_type(tensors, batch)
