"""Inception v4's settings: the flags of `bin.inception_main`, and the keys of the `model_fn`'s params."""

import dataclasses

from estimators.errors import UsageError
from params.common import ContinuousEvalParams, DeviceParams, ReaderParams
from params.fields import setting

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
class InceptionParams(ReaderParams, ContinuousEvalParams, DeviceParams):
    # Run
    mode: str = setting(
        "train_and_eval", "What to do.", choices=("train_and_eval", "train", "eval", "predict", "export")
    )
    data_dir: str | None = setting(None, "Where the train-* and validation-* shards are.", is_path=True)
    model_dir: str | None = setting(None, "Where checkpoints, summaries and results go.", is_path=True)
    export_dir: str | None = setting(None, "Write a SavedModel here at the end.", is_path=True)
    warm_start_from: str | None = setting(
        None, "A checkpoint to take the first weights from: a prefix, a file or a directory.", is_path=True
    )
    checkpoint_path: str | None = setting(
        None, "Evaluate, predict or export this checkpoint, not model_dir's newest.", is_path=True
    )
    images: tuple[str, ...] = setting(
        (), "For predict mode: files, folders or patterns, with commas between."
    )
    top_k: int = setting(5, "Classes to show for each image in predict mode.", minimum=1)
    use_data: str = setting("real", "`fake` needs no data_dir.", choices=("real", "fake"))
    train_steps: int = setting(80_000, "The step to stop at.", minimum=1)
    train_steps_per_eval: int = setting(2000, "Steps between evaluations in train_and_eval mode.", minimum=1)
    train_batch_size: int = setting(256, "Images in a training step, over all shards.", minimum=1)
    eval_batch_size: int = setting(1024, "Images in an evaluation step, over all shards.", minimum=1)
    eval_total_size: int = setting(0, "Evaluate only this many images; 0 for all.", minimum=0)
    save_summary_steps: int = setting(100, "Steps between Estimator's own summaries.", minimum=0)
    save_checkpoints_secs: int = setting(
        1000, "Seconds between checkpoints; with 0, save only to evaluate and to stop.", minimum=0
    )
    skip_host_call: bool = setting(False, "Write no loss, rate and epoch summaries at each step.")
    random_seed: int | None = setting(None, "Seeds initial weights, shuffling and augmentation.", minimum=0)

    # Device
    num_shards: int = setting(8, "TPU cores.", minimum=1)
    iterations: int = setting(100, "Steps that a TPU runs before it returns to the host.", minimum=1)
    per_host_input_for_training: bool = setting(True, "One input pipeline for each TPU host, not each core.")
    transpose_enabled: bool = setting(False, "Transpose images on the host into the TPU's own layout.")
    precision: str = setting("float32", "Of the activations.", choices=("float32", "bfloat16"))
    log_device_placement: bool = setting(False, "Print the device of every op.")
    model_transpose_dims: tuple[int, ...] | None = setting(None, "Undoes the next one.", is_flag=False)
    pipeline_transpose_dims: tuple[int, ...] | None = setting(None, "The order sent to a TPU.", is_flag=False)

    # Model
    num_classes: int = setting(1001, "Logits. By default, taken from the data.", minimum=2)
    width: int = setting(299, "Of the network's input.", minimum=MIN_IMAGE_SIZE)
    height: int = setting(299, "Of the network's input.", minimum=MIN_IMAGE_SIZE)
    moving_average: bool = setting(True, "Keep averages of the weights; evaluate and serve with them.")
    moving_average_decay: float = setting(0.995, "Of those averages.", minimum=0, maximum=1)
    batch_norm_decay: float = setting(0.995, "Of the batch-norm statistics.", minimum=0, maximum=1)
    initial_batch_norm_beta: float = setting(0.0, "At 1, a run from scratch starts to learn much sooner.")
    dropout_keep_prob: float = setting(0.8, "Before the last layer.", above=0, maximum=1)
    weight_decay: float = setting(4e-5, "L2 penalty on convolution and dense weights.", minimum=0)
    clear_update_collections: bool = setting(
        True, "Update batch-norm statistics in place, not by UPDATE_OPS."
    )
    display_tensors: bool = setting(False, "Print predictions and labels in evaluation, off a TPU.")
    use_logits: bool = setting(True, "Compute metrics from the logits, not the Predictions end point.")

    # Learning rate
    optimizer: str = setting(
        "RMS", "Adam needs a rate near 0.002.", choices=("RMS", "momentum", "sgd", "adam")
    )
    learning_rate: float = setting(0.15, "For a batch of 256; scaled with the batch size.", minimum=0)
    learning_rate_decay: float = setting(0.94, "The factor of each decay.", above=0, maximum=1)
    learning_rate_decay_epochs: float = setting(2, "Epochs between decays.", above=0)
    cold_learning_rate: float = setting(0.001, "The rate in the first epochs.", minimum=0)
    cold_epochs: int = setting(1, "Epochs at the cold rate.", minimum=0)
    warmup_epochs: int = setting(2, "Epochs in which the rate then rises.", minimum=0)
    num_train_images: int = setting(
        IMAGENET_TRAIN_IMAGES, "The size of an epoch. By default, taken from the data.", minimum=1
    )

    # Preprocessing
    preprocessing: str = setting(
        "inception", "How images are cropped and scaled.", choices=("inception", "vgg")
    )
    use_annotated_bbox: bool = setting(True, "Keep training crops on the records' boxes, if they have any.")
    min_crop_area: float = setting(
        0.05, "The least share of an image in a training crop.", above=0, maximum=1
    )
    use_fast_color_distort: bool = setting(
        True, "Shift brightness and chroma, not brightness and saturation."
    )
    cb_distortion_range: float = setting(0.1, "The largest shift of blue chroma.", minimum=0)
    cr_distortion_range: float = setting(0.1, "The largest shift of red chroma.", minimum=0)

    def __post_init__(self) -> None:
        if self.preprocessing == "vgg" and max(self.width, self.height) > VGG_EVAL_SIDE:
            raise UsageError(
                f"The input is {self.width} x {self.height}, but vgg preprocessing crops it from a side of "
                f"{VGG_EVAL_SIDE}. Lower width and height, or use inception preprocessing."
            )
        stairs = (self.cold_epochs + self.warmup_epochs) / self.learning_rate_decay_epochs
        if self.learning_rate_decay**stairs < _LEAST_EARLY_DECAY:
            raise UsageError(
                f"The rate would decay {stairs:g} times during the cold and warm-up epochs, and its peak "
                "could not make up for that. Raise learning_rate_decay or learning_rate_decay_epochs."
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
