"""Evaluation, serving, L2TL, LAG and a matrix product, with tuning on or off.

Usage: python -m benchmarks.other_speeds (evaluation | l2tl | lag | product) (ours | stock) PHOTOS RECORDS
"""

import glob
import pathlib
import sys
import tempfile

import numpy as np

import estimators
from benchmarks import workloads
from benchmarks.measuring import median_seconds, product_gflops, report

_STEPS = 5


def _evaluation(flags: list[str], photos: str, records: str, run: str) -> None:
    """Inception v4 from JPEGs to classes: in evaluation, and from the SavedModel in a session."""
    import tensorflow.compat.v1 as tf

    from benchmarks.step_log import StepLog
    from bin import inception_main
    from model_fns.inception_v4 import inception_model_fn

    with tf.Session(graph=tf.Graph()) as session:
        tf.train.create_global_step()
        inception_model_fn(tf.zeros([1, *[workloads.INCEPTION_SIDE] * 2, 3]), None, "infer", {})
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, f"{run}/model.ckpt", write_meta_graph=False)
    log, batch = StepLog(), workloads.BATCH_SIZE
    paths = [f"--model_dir={run}", f"--data_dir={records}", f"--export_dir={run}/export"]
    sizes = [f"--eval_batch_size={batch}", f"--eval_total_size={_STEPS * batch}"]
    inception_main.main([*flags, *paths, *sizes, "--mode=eval", "--run_once", "--num_classes=1001"])

    images = [path.read_bytes() for path in sorted(pathlib.Path(photos).glob("*/*"))[:batch]]
    with tf.Session(graph=tf.Graph()) as session:
        signature = tf.saved_model.load(session, ["serve"], *glob.glob(f"{run}/export/*")).signature_def
        (given,), wanted = signature["classify"].inputs.values(), signature["classify"].outputs["classes"]
        seconds = median_seconds(lambda: session.run(wanted.name, {given.name: images}), 1, at_least_secs=0)
    report(images_per_second=batch / log.warm_seconds(False), export_images_per_second=batch / seconds)


def _l2tl(flags: list[str], photos: str, records: str, run: str) -> None:
    """A joint step of ResNet-50 at 224 pixels, on blank images."""
    from benchmarks.step_log import StepLog
    from bin import l2tl_main

    log = StepLog()
    sizes = ["--train_batch_size=2", "--src_num_classes=1000", "--target_num_classes=37"]
    l2tl_main.main(
        [*flags, *sizes, "--data_dir=null", "--mode=train", f"--train_steps={_STEPS}", f"--model_dir={run}"]
    )
    report(step_secs=log.warm_seconds(True))


def _lag(flags: list[str], photos: str, records: str, run: str) -> None:
    """The last stage of 16 to 64 pixels, with 64 filters."""
    import tensorflow.compat.v1 as tf

    from input_pipelines import image_sets
    from model_fns.lag import LAG

    dataset, model = image_sets.get_dataset(photos, image_size=64), LAG(run, scale=4, filters=64, batch=8)
    with tf.Session(graph=tf.Graph()) as session:
        tf.train.create_global_step()
        ops = model.model(dataset=dataset, lod_start=2, lod_stop=2, lod_max=2, **model.params)
        session.run(tf.global_variables_initializer())
        batch = {ops.x: session.run(tf.random.uniform([8, 3, 64, 64], -1, 1)), ops.lod: 2}
        report(step_secs=median_seconds(lambda: session.run(ops.train_op, batch), at_least_secs=3))


def _product(flags: list[str], photos: str, records: str, run: str) -> None:
    """The machine's limit is the fastest of these and PyTorch's."""
    import tensorflow.compat.v1 as tf

    with tf.Session(graph=tf.Graph()) as session:
        matrix = tf.Variable(tf.ones([workloads.PRODUCT_SIDE] * 2))
        product = tf.matmul(matrix, matrix).op
        session.run(matrix.initializer)
        tuned = product_gflops(lambda: session.run(product))
    ones = np.ones([workloads.PRODUCT_SIDE] * 2, np.float32)
    report(tensorflow_gflops=tuned, numpy_gflops=product_gflops(lambda: ones @ ones))


def main() -> None:
    name, side, photos, records = sys.argv[1:]
    tune = {"ours": True, "stock": False}[side]
    estimators.tuning.tune_own_program(tune)
    estimators.install()
    with tempfile.TemporaryDirectory() as run:
        measure = {"evaluation": _evaluation, "l2tl": _l2tl, "lag": _lag, "product": _product}[name]
        measure([f"--tune={tune}"], photos, records, run)


if __name__ == "__main__":
    estimators.run_command(main)
