"""Inception v4's settings: the flags of `bin.inception_main`, and the keys of the `model_fn`'s params."""

import dataclasses

from estimators.errors import UsageError
from params.common import (
    ALL_MODES,
    EVALUATING,
    READING_DATA,
    TRAINING,
    CheckpointParams,
    ContinuousEvalParams,
    DeviceParams,
    OptionalParams,
    ProgramParams,
    ReaderParams,
)
from params.fields import like, setting

MIN_IMAGE_SIZE = 75
VGG_EVAL_SIDE = 300
IMAGENET_TRAIN_IMAGES = 1_281_167
IMAGENET_EVAL_IMAGES = 50_000
_LEAST_EARLY_DECAY = 1e-30

Order = tuple[int, ...]
_NHWC: Order = (0, 1, 2, 3)
_HWCN: Order = (1, 2, 3, 0)
_HWNC: Order = (1, 2, 0, 3)


@dataclasses.dataclass(frozen=True)
class InceptionParams(CheckpointParams, ReaderParams, ContinuousEvalParams, DeviceParams):
    """Callers may pass these by position, so their order is fixed. A new one is keyword-only."""

    # Run
    mode: str = like(ProgramParams, "mode", choices=ALL_MODES)
    data_dir: str | None = setting(
        None,
        "The directory of the train-* and validation-* shards.",
        is_path=True,
        needed_in=READING_DATA,
        unless=lambda settings: settings.use_data == "fake",
        affects_metrics=True,
    )
    model_dir: str | None = like(ProgramParams, "model_dir")
    export_dir: str | None = like(OptionalParams, "export_dir")
    warm_start_from: str | None = like(OptionalParams, "warm_start_from")
    checkpoint_path: str | None = like(ProgramParams, "checkpoint_path")
    images: tuple[str, ...] = like(OptionalParams, "images")
    top_k: int = like(OptionalParams, "top_k")
    use_data: str = setting(
        "real",
        "Read real records, or use fake images, which need no data_dir.",
        choices=("real", "fake"),
        affects_metrics=True,
    )
    train_steps: int = like(OptionalParams, "train_steps", default=80_000)
    train_steps_per_eval: int = like(OptionalParams, "train_steps_per_eval")
    train_batch_size: int = setting(
        256,
        "The training batch size, summed over all TPU cores or replicas.",
        minimum=1,
        resume="in_training",
        sharded_in=TRAINING,
    )
    eval_batch_size: int = setting(
        1024, "The evaluation batch size, summed over all TPU cores.", minimum=1, sharded_in=EVALUATING
    )
    eval_total_size: int = setting(
        0, "Evaluate only this many images; 0 for all.", minimum=0, affects_metrics=True
    )
    save_summary_steps: int = setting(100, "Steps between Estimator's own summaries.", minimum=0)
    save_checkpoints_secs: int = setting(
        1000, "Seconds between checkpoints; with 0, save only to evaluate and to stop.", minimum=0
    )
    skip_host_call: bool = setting(
        False, "Write no summaries of the loss, learning rate and epoch at each step."
    )
    random_seed: int | None = like(ProgramParams, "random_seed")

    # Device
    num_shards: int = like(OptionalParams, "num_shards")
    iterations: int = like(OptionalParams, "iterations_per_loop")
    per_host_input_for_training: bool = setting(
        True, "Run one input pipeline for each TPU host, not for each core."
    )
    transpose_enabled: bool = setting(False, "Transpose images on the host into the TPU's own layout.")
    precision: str = setting(
        "float32", "The data type of the activations.", choices=("float32", "bfloat16"), affects_metrics=True
    )
    log_device_placement: bool = setting(False, "Print the device of every op.")
    model_transpose_dims: tuple[int, ...] | None = setting(
        None, "The transposition that brings the input's images back to NHWC.", is_flag=False
    )
    pipeline_transpose_dims: tuple[int, ...] | None = setting(
        None, "The transposition that the input applies to NHWC images.", is_flag=False
    )

    # Model
    num_classes: int = setting(
        1001, "The number of logits. By default, taken from the data.", minimum=2, resume="fixed"
    )
    width: int = setting(
        299, "Input image width in pixels.", minimum=MIN_IMAGE_SIZE, resume="always", affects_metrics=True
    )
    height: int = setting(
        299, "Input image height in pixels.", minimum=MIN_IMAGE_SIZE, resume="always", affects_metrics=True
    )
    moving_average: bool = setting(
        True,
        "Keep moving averages of the weights, and evaluate and serve with them.",
        resume="always",
        affects_metrics=True,
    )
    moving_average_decay: float = setting(
        0.995, "The decay of the weights' moving averages.", minimum=0, maximum=1, resume="in_training"
    )
    batch_norm_decay: float = setting(
        0.995,
        "The decay of batch norm's moving mean and variance.",
        minimum=0,
        maximum=1,
        resume="in_training",
    )
    initial_batch_norm_beta: float = setting(
        0.0, "The initial value of batch norm's beta. At 1, a run from scratch starts to learn much sooner."
    )
    dropout_keep_prob: float = setting(
        0.8,
        "The keep probability of the dropout before the last layer.",
        above=0,
        maximum=1,
        resume="in_training",
    )
    weight_decay: float = setting(
        4e-5, "The L2 penalty on convolution and dense weights.", minimum=0, resume="always"
    )
    clear_update_collections: bool = setting(
        True, "Update batch-norm statistics in place, not by UPDATE_OPS."
    )
    display_tensors: bool = setting(False, "Print predictions and labels in evaluation, off a TPU.")
    use_logits: bool = setting(True, "Compute metrics from the logits, not the Predictions end point.")

    # Learning rate. An optimizer's slots are of no use without the schedule that they were trained under.
    optimizer: str = setting(
        "RMS",
        "The optimizer. Adam needs a learning rate near 0.002.",
        choices=("RMS", "momentum", "sgd", "adam"),
        resume="always",
    )
    learning_rate: float = setting(
        0.15,
        "The learning rate for a batch of 256. It is scaled with the batch size.",
        minimum=0,
        resume="in_training",
    )
    learning_rate_decay: float = setting(
        0.94, "The factor by which the learning rate decays.", above=0, maximum=1, resume="in_training"
    )
    learning_rate_decay_epochs: float = setting(
        2, "Epochs between two decays of the learning rate.", above=0, resume="in_training"
    )
    cold_learning_rate: float = setting(
        0.001, "The learning rate during the first cold_epochs.", minimum=0, resume="in_training"
    )
    cold_epochs: int = setting(
        1, "Epochs at the start that use cold_learning_rate.", minimum=0, resume="in_training"
    )
    warmup_epochs: int = setting(
        2, "Epochs after cold_epochs in which the learning rate rises.", minimum=0, resume="in_training"
    )
    num_train_images: int = setting(
        IMAGENET_TRAIN_IMAGES, "The number of images in an epoch. By default, taken from the data.", minimum=1
    )
    keep_best_checkpoint: str | None = like(
        CheckpointParams, "keep_best_checkpoint", kw_only=True, choices=("loss", "accuracy", "accuracy@5")
    )

    # Preprocessing
    preprocessing: str = setting(
        "inception", "How images are cropped and scaled.", choices=("inception", "vgg"), resume="fixed"
    )
    use_annotated_bbox: bool = setting(
        True, "Keep training crops on the records' boxes, if they have any.", resume="in_training"
    )
    min_crop_area: float = setting(
        0.05,
        "The smallest fraction of an image that a training crop covers.",
        above=0,
        maximum=1,
        resume="in_training",
    )
    use_fast_color_distort: bool = setting(
        True, "Augment brightness and chroma, not brightness and saturation.", resume="in_training"
    )
    cb_distortion_range: float = setting(
        0.1, "The largest random shift of blue chroma.", minimum=0, resume="in_training"
    )
    cr_distortion_range: float = setting(
        0.1, "The largest random shift of red chroma.", minimum=0, resume="in_training"
    )

    def __post_init__(self) -> None:
        if self.preprocessing == "vgg" and max(self.width, self.height) > VGG_EVAL_SIDE:
            raise UsageError(
                f"The input is {self.width} x {self.height}, but vgg preprocessing crops it from a side of "
                f"{VGG_EVAL_SIDE}. Lower width and height, or use inception preprocessing."
            )
        stairs = (self.cold_epochs + self.warmup_epochs) / self.learning_rate_decay_epochs
        if self.learning_rate_decay**stairs < _LEAST_EARLY_DECAY:
            raise UsageError(
                f"The learning rate would decay {stairs:g} times during the cold and warm-up epochs, "
                "and its peak could not make up for that. "
                "Raise learning_rate_decay or learning_rate_decay_epochs."
            )
        for name in ("model_transpose_dims", "pipeline_transpose_dims"):
            order = getattr(self, name)
            if order is not None and tuple(sorted(order)) != _NHWC:
                raise UsageError(f"{name} is {list(order)}; it must be an ordering of 0, 1, 2, 3.")

    @property
    def pipeline_order(self) -> Order:
        """The transposition that the input pipeline applies to NHWC images."""
        if not self.transpose_enabled:
            return _NHWC
        if self.pipeline_transpose_dims:
            return self.pipeline_transpose_dims
        if self.model_transpose_dims:
            return _inverse(self.model_transpose_dims)
        return _HWCN if self.train_batch_size // self.num_shards >= 64 else _HWNC

    @property
    def model_order(self) -> Order:
        """The transposition that brings the features back to NHWC."""
        if self.transpose_enabled and self.model_transpose_dims:
            return self.model_transpose_dims
        return _inverse(self.pipeline_order)

    @property
    def batch_axis(self) -> tuple[int, int]:
        """Of the images and of the labels, as TPUEstimator takes it."""
        return self.pipeline_order.index(0), 0


def _inverse(order: Order) -> Order:
    return tuple(order.index(axis) for axis in range(len(order)))
