"""A Keras application with a new head, compiled with a `tf.train` optimizer, as an Estimator."""

from model_fns.keras_finetune.assembly import Classifier, assemble, assemble_gpus, get_loss
from model_fns.keras_finetune.backbones import ModelConstructor, get_input_shape, get_model
from model_fns.keras_finetune.conversion import model_to_estimator
from model_fns.keras_finetune.optimizers import StaircaseDecay

__all__ = [
    "Classifier",
    "ModelConstructor",
    "StaircaseDecay",
    "assemble",
    "assemble_gpus",
    "get_input_shape",
    "get_loss",
    "get_model",
    "model_to_estimator",
]
