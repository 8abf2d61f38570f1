"""Looking into a model directory without the code under test."""

import collections
import json
import pathlib

import tensorflow.compat.v1 as tf


def snapshot(directory):
    paths = sorted(pathlib.Path(directory).rglob("*"))
    return {str(path.relative_to(directory)): path.is_file() and path.read_bytes() for path in paths}


def checkpoint_steps(directory):
    return sorted(int(path.stem.split("-")[1]) for path in pathlib.Path(directory).glob("model.ckpt-*.index"))


def eval_lines(directory):
    with tf.gfile.GFile(f"{directory}/eval_results.jsonl") as file:
        lines = [json.loads(line) for line in file.read().splitlines()]
    return [{key: value for key, value in line.items() if key != "fingerprint"} for line in lines]


def scalars(directory, pattern="events.*"):
    """Returns tag -> step -> value."""
    tf.summary.FileWriterCache.clear()
    found = collections.defaultdict(dict)
    for path in pathlib.Path(directory).glob(pattern):
        for event in tf.train.summary_iterator(str(path)):
            for value in event.summary.value:
                found[value.tag][event.step] = value.simple_value
    return found


def write_checkpoint(path, values, **saver_options):
    with tf.Session(graph=tf.Graph()) as session:
        inputs = {name: tf.placeholder(value.dtype, value.shape) for name, value in values.items()}
        saver = tf.train.Saver({name: tf.Variable(start) for name, start in inputs.items()}, **saver_options)
        session.run(tf.global_variables_initializer(), {inputs[name]: values[name] for name in values})
        return saver.save(session, str(path), write_meta_graph=False, write_state=False)


def flip_last_byte(path):
    content = bytearray(pathlib.Path(path).read_bytes())
    content[-1] ^= 0xFF
    pathlib.Path(path).write_bytes(content)
