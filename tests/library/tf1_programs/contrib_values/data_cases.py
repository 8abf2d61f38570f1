import tensorflow as tf
from common import case, contrib, run


@case
def data():
    numbers = tf.data.Dataset.range(5)
    datasets = [
        numbers.apply(contrib.data.batch_and_drop_remainder(2)),
        numbers.map(tf.range).apply(
            contrib.data.padded_batch_and_drop_remainder(2, [4], tf.constant(9, tf.int64))
        ),
        numbers.apply(contrib.data.sloppy_interleave(lambda n: tf.data.Dataset.range(n), cycle_length=1)),
        numbers.apply(contrib.data.parallel_interleave(lambda n: tf.data.Dataset.range(n), cycle_length=2)),
        numbers.apply(contrib.data.map_and_batch(lambda n: n * 2, 2, drop_remainder=True)),
    ]
    return run([dataset.batch(99).make_one_shot_iterator().get_next() for dataset in datasets])


@case
def sliding_windows():
    numbers = tf.data.Dataset.range(7)
    datasets = [
        numbers.apply(contrib.data.sliding_window_batch(3, 2)),
        numbers.map(lambda n: ({"a": n}, -n)).apply(contrib.data.sliding_window_batch(2, window_stride=3)),
    ]
    return run([dataset.batch(99).make_one_shot_iterator().get_next() for dataset in datasets])
