"""The flags of `bin.estimator_gpus`, and the backbones and optimizers that it knows."""

import dataclasses
from typing import NamedTuple

from estimators.errors import UsageError
from params.common import ALL_MODES, EXPORT, TRAINING, OptionalParams, ProgramParams
from params.fields import like, setting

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
class FinetuneFlags(ProgramParams):
    mode: str = like(ProgramParams, "mode", choices=ALL_MODES)
    model_dir: str | None = setting(
        None,
        "The directory for checkpoints, summaries and evaluation results. By default, train_<model.name>.",
        is_path=True,
    )
    random_seed: int | None = setting(
        None, "The seed for new weights and for shuffling.", minimum=0, maximum=(1 << 31) - 1
    )
    keep_best_checkpoint: str | None = like(
        ProgramParams, "keep_best_checkpoint", kw_only=True, choices=("loss", "acc")
    )
    keep_checkpoint_max: int | None = like(  # type: ignore[assignment]
        ProgramParams,
        "keep_checkpoint_max",
        default=None,
        help="The number of recent checkpoints to keep; 0 for all. By default, one for each epoch.",
    )
    config: str = setting(
        DEFAULT_CONFIG, "The YAML file that describes the data set, the model and the training.", is_path=True
    )
    weights: str | None = setting(
        None,
        "Initial weights, in place of model.weights: imagenet, none, a Keras weights file or a checkpoint.",
        is_path=True,
        modes=TRAINING,
    )
    images: tuple[str, ...] = like(OptionalParams, "images")
    top_k: int = like(OptionalParams, "top_k")
    export_dir: str | None = like(OptionalParams, "export_dir", needed_in=())
    save_backbone: str | None = setting(
        None, "Write the backbone's weights to this .h5 file at the end, to fine-tune from.", is_path=True
    )
    skip_bad_records: bool = setting(
        False, "Skip unusable images and records, and report how many there were."
    )

    def __post_init__(self) -> None:
        if self.mode == EXPORT and not (self.export_dir or self.save_backbone):
            raise UsageError("--mode=export needs --export_dir or --save_backbone. See --help.")
        if self.save_backbone is not None and not self.save_backbone.endswith(".h5"):
            raise UsageError(f"save_backbone is {self.save_backbone}; give a file name that ends in .h5.")
