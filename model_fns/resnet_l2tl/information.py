"""A reward for each source class: how much it tells about the target's labels. It is not in the paper."""

import tensorflow.compat.v1 as tf

_TINY = 1e-30  # A product of two small chances may round to zero.


def above_chance(source_logits: tf.Tensor, target_labels: tf.Tensor, num_target_classes: int) -> tf.Tensor:
    """As `of_classes`, less what a batch of this size seems to show when the labels are other images'."""
    mismatched = tf.concat([target_labels[1:], target_labels[:1]], 0)
    real, by_chance = (
        of_classes(source_logits, each, num_target_classes) for each in (target_labels, mismatched)
    )
    return real - by_chance


def of_classes(source_logits: tf.Tensor, target_labels: tf.Tensor, num_target_classes: int) -> tf.Tensor:
    """Returns each source class's part of the mutual information, in nats, over a batch of target images.

    That information is between the class that the source's head sees in an image, and the image's label. A
    class has none of it if no target image looks like it, or if those of every label do alike.
    """
    labels = tf.one_hot(target_labels, num_target_classes)
    joint = tf.matmul(tf.nn.softmax(source_logits), labels, transpose_a=True) / tf.reduce_sum(labels)
    independent = tf.reduce_sum(joint, 1, keepdims=True) * tf.reduce_sum(joint, 0)
    return tf.reduce_sum(tf.math.xlogy(joint, joint) - tf.math.xlogy(joint, independent + _TINY), 1)
