"""A growing model of a few numbers. Its weights depend on every step's lod, and not on the data."""

import os
import signal
import sys

import tensorflow.compat.v1 as tf

import estimators
from estimators.progressive import AttrDict, DataSet, HookReport, Model, ModelPro, TrainSchedule

BATCH = 256
STEADY, FADE, BOUNDARY = 2, 6, 4  # Steps of `schedule()`, each of whose phases has four.


def schedule():
    return TrainSchedule(2, 4, transition_kimg=1, training_kimg=1, stop_kimg=0)


def counting(limit=1 << 40):
    """Example n is the number n."""
    with tf.Graph().as_default():
        numbers = tf.data.Dataset.range(limit).map(lambda n: {"x": tf.cast(n, tf.float32), "label": n})
        return DataSet("counting", numbers, numbers.take(4), 1, 1, 1)


class CrashError(BaseException):
    """Leaves the loop as a kill would: with nothing more saved."""


def crash():
    raise CrashError


def _inputs():
    return AttrDict(x=tf.placeholder(tf.float32, [None]), label=tf.placeholder(tf.int64, [None]))


class Toy(ModelPro):
    def __init__(self, train_dir, events=None, **params):
        super().__init__(train_dir, **params)
        self.events = events or {}  # Step -> what to call before it is taken.
        self.steps = []  # (step, lod, first example)

    def stage_scopes(self, stage):
        return [f"stage_{k}/" for k in range(stage + 1)]

    def model(self, lod_start, lod_stop, size=2, **_):
        ops = _inputs()
        ops.lod = tf.placeholder(tf.float32, [])
        ops.level = ops.lod if lod_start < lod_stop else tf.constant(float(lod_stop))
        updates = []
        for stage in range(1, lod_stop + 1):
            with tf.variable_scope(f"stage_{stage}"):
                weight = tf.get_variable("w", [size], initializer=tf.constant_initializer(stage))
                loss = tf.reduce_sum(tf.square(weight - 10 * ops.lod))
                updates.append(tf.train.AdamOptimizer(0.1).minimize(loss))
        HookReport.log_tensor(ops.lod, "level")
        with tf.control_dependencies(updates):
            ops.train_op = tf.assign_add(tf.train.get_global_step(), 1)
        return ops

    def train_step(self, data, lod, ops):
        step = self.nimg_cur // self.options.batch
        self.events.get(step, lambda: None)()
        batch = next(data)
        super().train_step(iter([batch]), lod, ops)
        self.steps.append((step, lod, int(batch["label"][0])))


class Summing(Model):
    """Adds up the first example of each batch."""

    def model(self, factor=1.0, **_):
        ops = _inputs()
        ops.total = tf.get_variable("total", initializer=0.0)
        ops.scaled = ops.total * factor
        ops.train_op = [ops.total.assign_add(ops.x[0]), tf.assign_add(tf.train.get_global_step(), 1)]
        return ops


def train(train_dir, events=None, phases=None, **options):
    model = Toy(str(train_dir), events)
    model.train(counting(), phases or schedule(), **{"batch": BATCH, **options})
    return model


def stored(prefix):
    reader = tf.train.NewCheckpointReader(str(prefix))
    return {name: reader.get_tensor(name).tolist() for name in reader.get_variable_to_shape_map()}


if __name__ == "__main__":
    kill = {int(sys.argv[2]): lambda: os.kill(os.getpid(), signal.SIGKILL)}
    estimators.run_command(lambda: train(sys.argv[1], kill, save_checkpoints_secs=1e-9))
