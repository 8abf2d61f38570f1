"""Inception's training input, ours or a straightforward one, from the same shards.

Usage: python -m benchmarks.input_speed (ours | plain | fused) RECORDS
"""

import sys
import time
from typing import Any

import estimators
from benchmarks import workloads
from benchmarks.measuring import report

_WARM_UP_BATCHES = 20
_SECS = 5


def _plain(records: str, fused: bool = False) -> Any:
    """Parallel and prefetched. As in the original, the colours are shifted one by one, unless `fused`."""
    import tensorflow.compat.v1 as tf

    def prepare(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        wanted = {"image/encoded": tf.string, "image/class/label": tf.int64}
        features = tf.io.parse_single_example(
            record, {key: tf.io.FixedLenFeature([], dtype) for key, dtype in wanted.items()}
        )
        image = tf.image.convert_image_dtype(tf.io.decode_jpeg(features["image/encoded"], 3), tf.float32)
        begin, size, _ = tf.image.sample_distorted_bounding_box(
            tf.shape(image),
            tf.zeros([1, 0, 4]),
            aspect_ratio_range=(3 / 4, 4 / 3),
            area_range=(0.05, 1),
            use_image_if_no_bounding_boxes=True,
        )
        crop = tf.ensure_shape(tf.slice(image, begin, size), [None, None, 3])
        image = tf.image.random_flip_left_right(tf.image.resize(crop, [workloads.INCEPTION_SIDE] * 2))
        brightness = tf.random.uniform([], -32 / 255, 32 / 255)
        cb, cr = tf.unstack(tf.random.uniform([2], -0.1, 0.1))
        shifts = [brightness + shift for shift in (1.402 * cr, -0.344136 * cb - 0.714136 * cr, 1.772 * cb)]
        if fused:
            image += tf.stack(shifts)
        else:
            image = tf.stack(
                [plane + shift for plane, shift in zip(tf.unstack(image, axis=2), shifts, strict=True)], 2
            )
        return 2 * tf.clip_by_value(image, 0, 1) - 1, features["image/class/label"]

    paths = tf.data.Dataset.list_files(f"{records}/train-*").repeat()
    shuffled = paths.interleave(tf.data.TFRecordDataset, num_parallel_calls=tf.data.AUTOTUNE).shuffle(1000)
    return shuffled.map(prepare, tf.data.AUTOTUNE).batch(workloads.BATCH_SIZE, True).prefetch(2)


def _ours(records: str) -> Any:
    from input_pipelines.imagenet import InputPipeline

    return InputPipeline(True, records).input_fn({"batch_size": workloads.BATCH_SIZE})


def main() -> None:
    side, records = sys.argv[1:]
    estimators.tune()  # For both, so that only the pipelines differ.
    estimators.install()
    import tensorflow.compat.v1 as tf

    with tf.Graph().as_default(), tf.Session() as session:
        iterator = tf.data.make_initializable_iterator(
            _ours(records) if side == "ours" else _plain(records, side == "fused")
        )
        next_batch = iterator.get_next()[0].op
        session.run(iterator.initializer)
        for _ in range(_WARM_UP_BATCHES):
            session.run(next_batch)
        start, batches = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < _SECS:
            session.run(next_batch)
            batches += 1
    report(images_per_second=batches * workloads.BATCH_SIZE / elapsed)


if __name__ == "__main__":
    estimators.run_command(main)
