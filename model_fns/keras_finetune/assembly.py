"""The head, and joining it to a backbone as one compiled Keras model."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from estimators.errors import UsageError
from model_fns.keras_finetune import optimizers
from model_fns.keras_finetune.backbones import ModelConstructor
from model_fns.keras_finetune.optimizers import StaircaseDecay

Loss = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]

_SOFTMAX_TYPE = "multiclass"


class Classifier:
    """Dense layers on the flattened feature map. Any type but `multiclass` ends in a sigmoid."""

    def __init__(
        self,
        num_classes: int,
        classification_layers: Sequence[int] | None = None,
        classification_type: str = _SOFTMAX_TYPE,
        activation_func: Any = tf.nn.relu,
    ) -> None:
        least = 2 if classification_type == _SOFTMAX_TYPE else 1
        if num_classes < least:
            raise UsageError(f"num_classes is {num_classes}; this head needs {least} or more.")
        self.num_classes = num_classes
        self.classification_layers = classification_layers
        self.classification_type = classification_type
        self.activation_func = activation_func

    def construct(self, features: Any) -> Any:
        """Returns probabilities [batch, num_classes] for a feature map [batch, height, width, depth]."""
        hidden = tf.keras.layers.Flatten()(features)
        for units in self.classification_layers or ():
            hidden = tf.keras.layers.Dense(units, self.activation_func)(hidden)
        last_activation = "softmax" if self.classification_type == _SOFTMAX_TYPE else "sigmoid"
        return tf.keras.layers.Dense(self.num_classes, last_activation)(hidden)


def get_loss(label_type: str, num_classes: int, classification_type: str = _SOFTMAX_TYPE) -> Loss:
    """Returns the cross-entropy for a head, with `onehot` or `sparse` labels."""
    if label_type not in ("onehot", "sparse"):
        raise UsageError(f"label_type is {label_type!r}; it must be onehot or sparse.")
    losses = tf.keras.losses
    if classification_type == _SOFTMAX_TYPE:
        # For two classes the original took the binary loss, which was equal to this one. It no longer is:
        # Keras now reaches past the softmax, and would put a sigmoid on its logits.
        is_sparse = label_type == "sparse"
        return losses.sparse_categorical_crossentropy if is_sparse else losses.categorical_crossentropy
    if label_type == "onehot" or num_classes == 1:
        return losses.binary_crossentropy

    def sparse_binary_crossentropy(labels: tf.Tensor, probabilities: tf.Tensor) -> tf.Tensor:
        one_hot = tf.one_hot(tf.cast(tf.reshape(labels, [-1]), tf.int32), num_classes)
        return losses.binary_crossentropy(one_hot, probabilities)

    return sparse_binary_crossentropy


def assemble(
    model: ModelConstructor,
    classifier: Classifier,
    optimizer_noun: str = "adam",
    learning_rate: float | StaircaseDecay = 1e-3,
    label_type: str = "onehot",
) -> Any:
    """Returns the compiled Keras model from `model.input_placeholder` to the probabilities."""
    optimizer = optimizers.make(optimizer_noun, learning_rate)
    loss = get_loss(label_type, classifier.num_classes, classifier.classification_type)
    assembly = tf.keras.Model(model.input_placeholder, classifier.construct(model.construct()))
    assembly.compile(optimizer, loss, metrics=[_accuracy(label_type, classifier.num_classes)])
    return assembly


def assemble_gpus(
    model: ModelConstructor,
    classifier: Classifier,
    optimizer_noun: str = "adam",
    learning_rate: float | StaircaseDecay = 1e-4,
    label_type: str = "onehot",
) -> Any:
    """As `assemble`, with a lower default rate. No layer is tied to a device: the Estimator places them."""
    return assemble(model, classifier, optimizer_noun, learning_rate, label_type)


def _accuracy(label_type: str, num_classes: int) -> Any:
    """Keras would score each output of a sigmoid head, and give "no" to all of ten classes 90%."""
    metrics = tf.keras.metrics
    if num_classes == 1:
        return metrics.BinaryAccuracy("accuracy")
    kind = metrics.SparseCategoricalAccuracy if label_type == "sparse" else metrics.CategoricalAccuracy
    return kind("accuracy")
