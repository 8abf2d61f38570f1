"""The flags of `bin.estimator_gpus`, and the backbones and optimizers that it knows."""

import dataclasses
from typing import NamedTuple

from params.common import ContinuousEvalParams, ReplicaParams
from params.fields import setting

DEFAULT_CONFIG = "yaml/config.yaml"
IMAGENET = "imagenet"
NO_WEIGHTS = "none"
CHANNELS = {"gray": 1, "rgb": 3, "rgba": 4}
OPTIMIZERS = ("adadelta", "adagrad", "adam", "ftrl", "gradient_descent", "momentum", "rmsprop")


class Backbone(NamedTuple):
    module: str  # In tf.keras.applications. Its `preprocess_input` is the backbone's pixel convention.
    application: str
    side: int
    min_side: int = 32


BACKBONES = {
    "densenet121": Backbone("densenet", "DenseNet121", 224),
    "densenet169": Backbone("densenet", "DenseNet169", 224),
    "densenet201": Backbone("densenet", "DenseNet201", 224),
    "inceptionv3": Backbone("inception_v3", "InceptionV3", 299, min_side=75),
    "inception_resnet_v2": Backbone("inception_resnet_v2", "InceptionResNetV2", 299, min_side=75),
    "mobilenet": Backbone("mobilenet", "MobileNet", 224),
    "mobilenetv2": Backbone("mobilenet_v2", "MobileNetV2", 224),
    "nasnet_mobile": Backbone("nasnet", "NASNetMobile", 224),
    "nasnet_large": Backbone("nasnet", "NASNetLarge", 331),
    "resnet": Backbone("resnet50", "ResNet50", 224),
    "vgg16": Backbone("vgg16", "VGG16", 224),
    "vgg19": Backbone("vgg19", "VGG19", 224),
    "xception": Backbone("xception", "Xception", 299, min_side=71),
}


@dataclasses.dataclass(frozen=True)
class FinetuneFlags(ContinuousEvalParams, ReplicaParams):
    config: str = setting(DEFAULT_CONFIG, "The YAML file: data set, model and training.", is_path=True)
    mode: str = setting(
        "train_and_eval", "What to do.", choices=("train_and_eval", "train", "eval", "predict", "export")
    )
    model_dir: str | None = setting(
        None, "Where checkpoints, summaries and results go. By default, train_<model.name>.", is_path=True
    )
    weights: str | None = setting(
        None, "Overrides model.weights: imagenet, none, a Keras weights file or a checkpoint.", is_path=True
    )
    checkpoint_path: str | None = setting(
        None, "Evaluate, predict or export this checkpoint, not model_dir's newest.", is_path=True
    )
    images: tuple[str, ...] = setting(
        (), "For predict mode: files, folders or patterns, with commas between."
    )
    top_k: int = setting(5, "Classes to show for each image in predict mode.", minimum=1)
    export_dir: str | None = setting(None, "Write a SavedModel here at the end.", is_path=True)
    save_backbone: str | None = setting(
        None, "Write the backbone's weights to this .h5 file at the end, to fine-tune from.", is_path=True
    )
    skip_bad_records: bool = setting(
        False, "Go on past unusable images and records, and report how many there were."
    )
    random_seed: int | None = setting(
        None, "Seeds new weights and shuffling.", minimum=0, maximum=(1 << 31) - 1
    )
