"""Moving averages of the weights: kept in training, used by evaluation, prediction and export."""

import tensorflow.compat.v1 as tf

from estimators.checkpoints import variables
from estimators.console import log

SUFFIX = "/ExponentialMovingAverage"


def update_moving_averages(train_op: tf.Operation, decay: float) -> tf.Operation:
    """Returns an op that runs `train_op`, then updates the average of each trainable variable.

    Early on the decay is lower: `min(decay, (1 + step) / (10 + step))`.
    """
    averages = tf.train.ExponentialMovingAverage(decay, num_updates=tf.train.get_global_step())
    with tf.control_dependencies([train_op]), tf.name_scope("moving_average"):
        return averages.apply(tf.trainable_variables() + tf.moving_average_variables())


def moving_average_scaffold() -> tf.train.Scaffold:
    """Returns a Scaffold that restores the averages in place of the raw weights.

    Use it in the EVAL and PREDICT specs, once the model is built; it fits `TPUEstimatorSpec.scaffold_fn`.
    """
    return tf.train.Scaffold(saver=_AveragesSaver(sharded=True))


class _AveragesSaver(tf.train.Saver):
    """Restores the moving averages. A Saver is told the checkpoint in use; a hook would have to guess."""

    restores_every_name = True

    def restore(self, sess: tf.Session, save_path: str) -> None:
        super().restore(sess, save_path)
        stored = variables.stored_shapes(save_path)
        averages = {name.removesuffix(SUFFIX): name for name in stored if name.endswith(SUFFIX)}
        if averages:
            variables.load(sess, save_path, averages)
        else:
            log.warning("%s has no moving averages; using its raw weights.", save_path)
