"""A TPUEstimator program with the deep imports of early 2018, run without a TPU."""

import sys

import tensorflow as tf
from tensorflow.contrib import summary
from tensorflow.contrib.data.python.ops import batching
from tensorflow.contrib.framework.python.ops import arg_scope
from tensorflow.contrib.tpu.python.tpu import async_checkpoint, tpu_config, tpu_estimator
from tensorflow.contrib.training.python.training import evaluation
from tensorflow.python.estimator import estimator

slim = tf.contrib.slim
MODEL_DIR = sys.argv[1]


def input_fn(params):
    examples = tf.data.Dataset.from_tensors(([1.0, 2.0], [3.0])).repeat()
    return (
        examples.apply(batching.batch_and_drop_remainder(params.batch_size))
        .make_one_shot_iterator()
        .get_next()
    )


def model_fn(features, labels, mode, params):
    assert features.shape[0].value == 8
    with arg_scope([slim.fully_connected], activation_fn=None):
        loss = tf.losses.mean_squared_error(labels, slim.fully_connected(features, 1))
    step = tf.train.get_global_step()

    def host_call(steps, losses):
        with summary.create_file_writer(MODEL_DIR).as_default(), summary.always_record_summaries():
            summary.scalar("host_loss", losses[0], step=steps[0])
            return summary.all_summary_ops()

    return tpu_estimator.TPUEstimatorSpec(
        mode,
        loss=loss,
        train_op=tf.train.GradientDescentOptimizer(params.rate).minimize(loss, step),
        host_call=(host_call, [tf.reshape(step, [1]), tf.reshape(loss, [1])]),
    )


tf.logging.set_verbosity(tf.logging.INFO)
config = tpu_config.RunConfig(
    cluster=tf.contrib.cluster_resolver.TPUClusterResolver(None, zone=None, project=None),
    model_dir=MODEL_DIR,
    log_step_count_steps=10,
    tpu_config=tpu_config.TPUConfig(iterations_per_loop=1000, num_shards=8),
)
hparams = tf.contrib.training.HParams(rate=1.0).parse("rate=0.05")
model = tpu_estimator.TPUEstimator(
    model_fn, config=config, params=hparams, use_tpu=False, train_batch_size=8, eval_batch_size=8
)
model.train(input_fn, [async_checkpoint.AsyncCheckpointSaverHook(MODEL_DIR, save_steps=10)], max_steps=25)
for path in evaluation.checkpoints_iterator(MODEL_DIR, timeout=0):
    loss = model.evaluate(input_fn, steps=1, checkpoint_path=path)["loss"]
    print(estimator._load_global_step_from_checkpoint_dir(MODEL_DIR), loss)
