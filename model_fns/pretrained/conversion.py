"""Writing a published model's weights as a checkpoint."""

import os

import numpy as np
import tensorflow.compat.v1 as tf

from estimators import files
from estimators.checkpoints import variables
from estimators.errors import UsageError, first_few
from model_fns.pretrained.networks import NETWORKS, Network
from model_fns.pretrained.published import Published


def write_checkpoint(model: Published, output_dir: str) -> Network:
    """Returns the network that the checkpoint fits."""
    network = _network_of(model)
    with tf.Graph().as_default(), tf.Session() as session:
        try:
            values = network.convert(model)
        except KeyError as missing:
            raise UsageError(f"{model.name} lacks the tensor {missing} of {model.architecture}.") from None
        wanted = variables.shapes_of(tf.global_variables())
        if unfit := [name for name, value in values.items() if list(value.shape) != wanted[name]]:
            raise UsageError(
                f"{model.name} is not the usual {model.architecture}: its tensors have other shapes than "
                f"{first_few(unfit, 3)}."
            )
        session.run([each.initializer for each in tf.global_variables() if each.op.name not in values])
        variables.assign(session, values)
        with files.output_directory(output_dir, "output_dir"), files.published_together(output_dir) as draft:
            saver = tf.train.Saver(save_relative_paths=True)
            saver.save(session, os.path.join(draft, "model.ckpt"), 0, write_meta_graph=False)
    return network


def _network_of(model: Published) -> Network:
    if model.architecture not in NETWORKS:
        raise UsageError(
            f"{model.name} is {model.architecture}, which cannot be converted. These architectures can: "
            f"{', '.join(NETWORKS)}."
        )
    network = NETWORKS[model.architecture]
    if model.normalization and not np.allclose(model.normalization, network.normalization):
        raise UsageError(
            f"{model.name} expects its input normalized with the mean and deviation {model.normalization}, "
            f"but the program for {model.architecture} uses {network.normalization}. Choose other weights."
        )
    return network
