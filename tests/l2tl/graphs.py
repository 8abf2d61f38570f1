"""Building the joint step by hand, so that a test can feed it and look inside."""

import contextlib
from unittest import mock

import numpy as np
import tensorflow.compat.v1 as tf

from model_fns import resnet_l2tl
from model_fns.nets import resnet
from tests.golden import formula

SUMMARIES = [
    *(f"classifier/{name}" for name in ("src_loss", "finetune_loss", "src_learning_rate")),
    *(f"rlcontroller/{name}" for name in ("rl_learning_rate", "empirical_loss", "entropy_loss", "reward")),
    *(f"rlcontroller/{name}" for name in ("step_baseline", "baseline", "advantage", "log_prob")),
]
SMALL = {
    "model_type": "small",
    "image_size": 8,
    "src_num_classes": 4,
    "target_num_classes": 3,
    "num_choices": 5,
    "source_train_batch_multiplier": 2,
}
RESNET = {**SMALL, "model_type": "resnet", "resnet_depth": 18, "image_size": 16, "transpose_input": False}


@contextlib.contextmanager
def short_resnet():
    """One block in each of two groups, at any depth."""
    with mock.patch.dict(resnet._BLOCKS_IN_GROUPS, dict.fromkeys(resnet._BLOCKS_IN_GROUPS, (1, 1))):
        yield


def batch(params, salt=""):
    side, channels = params["image_size"], 1 if params["model_type"] == "small" else 3
    sizes = {"src": 8, "finetune": 4, "target": 16}
    images = {key: formula.images(key, (size, side, side, channels), salt) for key, size in sizes.items()}
    labels = {key: formula.labels(key, size, 3, salt) for key, size in sizes.items()}
    return images, {**labels, "src": np.int32([0, 1, 2, 3, 3, 2, 1, 0])}


def variables():
    return {variable.op.name: variable for variable in tf.global_variables()}


class JointStep:
    """Make it inside a Session. With `fixed_draws`, each `run` is told the controller's actions."""

    def __init__(self, session, params, fixed_draws=True):
        self.session, self.params, self.draws = session, params, []
        images, labels = batch(params)
        self.images = {key: tf.placeholder_with_default(value, value.shape) for key, value in images.items()}
        self.labels = {key: tf.placeholder_with_default(value, value.shape) for key, value in labels.items()}
        features = self.images
        if params.get("transpose_input"):
            features = {
                key: tf.reshape(tf.transpose(value, [1, 2, 3, 0]), [-1]) for key, value in features.items()
            }

        def fixed(logits, count, dtype):
            self.draws.append(tf.placeholder(dtype, [logits.shape[0]]))
            return self.draws[-1][:, None]

        with mock.patch.object(tf.random, "categorical", fixed) if fixed_draws else contextlib.nullcontext():
            self.spec = resnet_l2tl.train_model_fn(
                features, self.labels, "train", {**params, "model_dir": "unused"}
            )
        names = [*SUMMARIES, "rlcontroller/loss_scale"]
        scalars = zip(names, self.spec.host_call[1][1:], strict=False)
        self.scalars = {"loss": self.spec.loss, **{name.split("/")[1]: value[0] for name, value in scalars}}
        self.variables = variables()
        session.run(tf.global_variables_initializer())

    def load(self, values):
        chosen = [self.variables[name].initializer for name in values]
        self.session.run(
            chosen, {op.inputs[1]: value for op, value in zip(chosen, values.values(), strict=True)}
        )

    def load_formula(self):
        network = ("conv", "dense", "batch_normalization", "target_CLS")
        self.load(
            {
                name: formula.weight(name, v.shape)
                for name, v in self.variables.items()
                if name.startswith(network)
            }
        )

    def values(self):
        return self.session.run(self.variables)

    def run(self, *draws, images=None, labels=None):
        feeds = dict(zip(self.draws, draws, strict=False))
        feeds.update({self.images[key]: value for key, value in (images or {}).items()})
        feeds.update({self.labels[key]: value for key, value in (labels or {}).items()})
        return self.session.run([self.scalars, self.spec.train_op], feeds)[0]
