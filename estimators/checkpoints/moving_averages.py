"""Moving averages of the weights: kept in training, used by evaluation, prediction and export."""

import contextlib

import tensorflow.compat.v1 as tf

from estimators import tuning
from estimators.checkpoints import variables
from estimators.compat import internals
from estimators.compat.required import restored_shapes
from estimators.console import log

SUFFIX = "/ExponentialMovingAverage"


def update_moving_averages(train_op: tf.Operation, decay: float) -> tf.Operation:
    """Returns an op that runs `train_op`, then updates the average of each trainable variable.

    Early on the decay is lower: `min(decay, (1 + step) / (10 + step))`.
    """
    averages = tf.train.ExponentialMovingAverage(decay, num_updates=tf.train.get_global_step())
    with tf.control_dependencies([train_op]), tf.name_scope("moving_average"):
        return apply(averages, tf.trainable_variables() + tf.moving_average_variables())


def apply(averages: tf.train.ExponentialMovingAverage, weights: list[tf.Variable]) -> tf.Operation:
    """Each average's initial value is a `cond`. TF2's takes seconds to build, and fails on a RefVariable."""
    prefers_tf1 = tuning.chosen.enabled or not all(hasattr(weight, "handle") for weight in weights)
    needs_tf2 = tf.get_default_graph().building_function or tf.distribute.has_strategy()
    with internals.tf1_control_flow() if prefers_tf1 and not needs_tf2 else contextlib.nullcontext():
        return averages.apply(weights)


def moving_average_scaffold() -> tf.train.Scaffold:
    """Returns a Scaffold that restores the averages in place of the raw weights.

    Use it in the EVAL and PREDICT specs, once the model is built; it fits `TPUEstimatorSpec.scaffold_fn`.
    """
    return tf.train.Scaffold(saver=_AveragesSaver())


class _AveragesSaver(tf.train.Saver):
    """Restores the moving averages. A Saver is told the checkpoint in use; a hook would have to guess."""

    restores_every_name = True

    def __init__(self) -> None:
        graph = tf.get_default_graph()
        before = len(graph.get_operations())
        super().__init__(sharded=True)
        lists = [op.inputs[1] for op in graph.get_operations()[before:] if op.type == "RestoreV2"]
        self._names_to_read = {
            names: [name.decode() for name in tf.make_ndarray(names.op.get_attr("value"))] for names in lists
        }

    def restore(self, sess: tf.Session, save_path: str) -> None:
        stored = variables.stored_shapes(save_path)
        if not any(name.endswith(SUFFIX) for name in stored):
            super().restore(sess, save_path)
            log.warning("%s has no moving averages; using its raw weights.", save_path)
            return
        restored_shapes.check(self, stored, save_path)
        # The restore ops are fed other names, so that no raw weight is read only to be overwritten.
        feeds = {
            tensor: [name + SUFFIX if name + SUFFIX in stored else name for name in names]
            for tensor, names in self._names_to_read.items()
        }
        sess.run(self.saver_def.restore_op_name, {self.saver_def.filename_tensor_name: save_path, **feeds})
