import gzip
import os
import pathlib
import struct
import tempfile

import numpy as np
import tensorflow as tf
from common import (
    case,
    contrib,
    outcome,
)
from tensorflow.examples.tutorials.mnist import input_data


@case
def run_config():
    fields = ["master", "evaluation_master", "save_checkpoints_secs", "save_checkpoints_steps", "is_chief"]
    fields += [
        "keep_checkpoint_max",
        "tf_random_seed",
        "model_dir",
        "log_step_count_steps",
        "num_ps_replicas",
    ]
    configs = [
        contrib.learn.RunConfig(),
        contrib.learn.RunConfig(
            "m", 2, tf_random_seed=3, save_checkpoints_steps=9, evaluation_master="e", model_dir="d"
        ),
    ]
    return [
        [getattr(c, field) for field in fields] + [c.tf_config.intra_op_parallelism_threads] for c in configs
    ]


learn = contrib.learn
STORED_VOCABULARY = pathlib.Path(__file__).parents[3] / "golden" / "contrib" / "vocabulary.pickle"
DOCUMENTS = ["the cat's HTMLParser", "The cat-flap, the café; the CamelCase cat's", "", "b a b a z"]


@case
def mode_keys():
    modes = learn.ModeKeys
    return [
        modes.TRAIN,
        modes.EVAL,
        modes.INFER,
        [outcome(lambda m=m: modes.validate(m)) for m in ("infer", "x")],
    ]


@case
def vocabulary():
    def described(processor):
        ids = list(processor.transform([*DOCUMENTS, "new words"]))
        return [ids, list(processor.reverse(ids)), len(processor.vocabulary_), processor.vocabulary_._mapping]

    common_words = learn.preprocessing.VocabularyProcessor(4, min_frequency=1)
    letters = learn.preprocessing.VocabularyProcessor(3, tokenizer_fn=lambda texts: map(list, texts))
    first = list(common_words.fit_transform(DOCUMENTS))
    with tempfile.TemporaryDirectory() as directory:
        common_words.save(os.path.join(directory, "words"))
        restored = learn.preprocessing.VocabularyProcessor.restore(os.path.join(directory, "words"))
    stored = learn.preprocessing.VocabularyProcessor.restore(str(STORED_VOCABULARY))
    return [first, described(restored), described(letters.fit(["abc", "cd"])), described(stored)]


def write_mnist(directory, count):
    random = np.random.RandomState(0)
    for split in ("train", "t10k"):
        for name, shape in (("images-idx3", (count, 2, 2)), ("labels-idx1", (count,))):
            header = struct.pack(">%dI" % (len(shape) + 1), 0x800 + len(shape), *shape)
            values = random.randint(0, 256 if len(shape) == 3 else 10, shape).astype(np.uint8)
            path = pathlib.Path(directory, "%s-%s-ubyte.gz" % (split, name))
            path.write_bytes(gzip.compress(header + values.tobytes()))


@case
def mnist():
    with tempfile.TemporaryDirectory() as source, tempfile.TemporaryDirectory() as directory:
        write_mnist(source, 7)
        options = {"validation_size": 2, "source_url": pathlib.Path(source).as_uri() + "/"}
        data = input_data.read_data_sets(directory, one_hot=True, seed=3, **options)
        batches = [[data.train.next_batch(3), data.train.epochs_completed] for _ in range(6)]
        raw = input_data.read_data_sets(directory, dtype=tf.uint8, reshape=False, **options)
    in_order = [raw.test.next_batch(4, shuffle=False) for _ in range(2)]
    fake = input_data.read_data_sets("unused", fake_data=True).train
    kinds = [str(part.dtype) for each in (data, raw) for part in (each.test.images, each.test.labels)]
    return [batches, in_order, kinds, data.validation.labels, fake.num_examples, fake.next_batch(1, True)[1]]


@case
def mnist_by_name():
    """It reads the folder MNIST-data, and keeps the first 5,000 images for validation."""
    before = os.getcwd()
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        try:
            os.mkdir("MNIST-data")
            write_mnist("MNIST-data", 5002)
            train = learn.datasets.load_dataset("mnist").train
        finally:
            os.chdir(before)
    return [train.images, train.labels]


@case
def csv_files():
    with tempfile.TemporaryDirectory() as directory:
        path = pathlib.Path(directory, "table.csv")
        path.write_text("2,2,a,b\n1.5,2,0\n3,4,1\n")
        assert learn.datasets.base.maybe_download("table.csv", directory, "file:///absent") == str(path)
        with_header = learn.datasets.base.load_csv_with_header(str(path), np.int32, np.float32)
        path.write_text("7,2,0\n8,4,1\n")
        return [with_header, learn.datasets.base.load_csv_without_header(str(path), np.int32, np.float32, 0)]


@case
def experiment():
    def model_fn(features, mode):
        weight = tf.get_variable("weight", initializer=3.0)
        loss = tf.reduce_sum(tf.square(weight * features["x"]))
        train_op = tf.train.GradientDescentOptimizer(0.1).minimize(loss, tf.train.get_global_step())
        return tf.estimator.EstimatorSpec(mode, weight * features["x"], loss, train_op)

    def inputs():
        return {"x": tf.ones([1])}

    def make(output_dir):
        serving = tf.estimator.export.build_raw_serving_input_receiver_fn(
            {"x": tf.placeholder(tf.float32, [1])}
        )
        return learn.Experiment(
            tf.estimator.Estimator(model_fn, output_dir),
            inputs,
            inputs,
            train_steps=4,
            eval_steps=1,
            eval_delay_secs=0,
            continuous_eval_throttle_secs=0,
            export_strategies=learn.make_export_strategy(serving, exports_to_keep=1),
            train_steps_per_iteration=2,
        )

    with tempfile.TemporaryDirectory() as directory:
        stop_at_once = make(directory).continuous_train_and_eval(lambda metrics: metrics is None)[0]
        metrics, exports = learn.learn_runner.run(make, directory)
        make(directory).continuous_eval()
        folders = sorted(path.name for path in pathlib.Path(directory).iterdir() if path.is_dir())
        kept = os.listdir(os.path.join(directory, "export", "Servo"))
    return [stop_at_once, metrics, len(exports), folders, len(kept)]
