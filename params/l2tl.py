"""L2TL's settings: the flags of `bin.l2tl_main` and `bin.finetune_main`, and the `model_fn`s' params.

The declared defaults are the ResNet's. `model_type=small` replaces some; `settings_of` sees to that.
"""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from estimators.errors import UsageError
from params.common import (
    EVAL,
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
from params.fields import fields_of, from_params, like, setting
from params.l2tl_unread import UnreadByFinetuning, UnreadByJointTraining

RESNET_DEPTHS = (18, 34, 50, 101, 152, 200)
TORCHVISION = "torchvision"  # The resnet_style of PyTorch's weights.
IMAGENET_LOGITS = 1001
NO_DATA = "null"  # As data_dir, it asks for blank images.
WEIGHTS = "weights"  # The mode that shows the source classes' weights.
LEARNT_SCALE = 4  # The loss_type in which the controller also scales the source's loss.
MUTUAL_INFORMATION = "mutual_information"

# Data set's name -> classes, for targets whose shards have no dataset.json.
num_classes_map = {"pets": 37}


@dataclasses.dataclass(frozen=True)
class Variant:
    """The constants in which the two published versions differ."""

    source_head: str
    target_head: str
    head_stddev: float
    baseline_momentum: float
    entropy_weight: float  # Only shown in a summary.


FINETUNE_HEAD = "final_dense_dst"
VARIANTS = {
    "resnet": Variant("dense", FINETUNE_HEAD, 0.01, 0.95, 0.0),
    "small": Variant(FINETUNE_HEAD, "final_target_dense", 0.05, 0.9, 0.001),
}

_SMALL_DEFAULTS = {
    "source_dataset": "mnist",
    "target_dataset": "svhn_cropped_small",
    "target_num_classes": 10,
    "image_size": 32,
    "random_seed": 1,
    "eval_batch_size": 600,
    "log_step_count_steps": 200,
    "save_checkpoints_steps": 100,
    "precision": "float32",
    "transpose_input": False,
}


@dataclasses.dataclass(frozen=True)
class SharedParams(CheckpointParams, ContinuousEvalParams, DeviceParams):
    SMALL_DEFAULTS: ClassVar[Mapping[str, Any]]

    # Run
    mode: str = like(ProgramParams, "mode")
    model_type: str = setting(
        "resnet", "The network, which also picks a set of defaults.", choices=tuple(VARIANTS), resume="fixed"
    )
    model_dir: str | None = like(
        ProgramParams,
        "model_dir",
        needed_in=(*READING_DATA, WEIGHTS),
        unless=lambda settings: settings.ckpt_path,
    )
    param_overrides: tuple[str, ...] = setting(
        (), "A name=value pair that overrides param_file. It may be repeated."
    )
    warm_start_ckpt_path: str | None = like(
        OptionalParams, "warm_start_from", aliases=("warm_start_from",), modes=()
    )
    train_steps: int = like(OptionalParams, "train_steps", default=120_000)
    save_checkpoints_steps: int = setting(100, "Steps between checkpoints.", minimum=1)
    keep_checkpoint_max: int = like(CheckpointParams, "keep_checkpoint_max", default=50)
    keep_best_checkpoint: str | None = like(
        CheckpointParams,
        "keep_best_checkpoint",
        kw_only=True,
        choices=("loss", "top_1_accuracy", "top_5_accuracy"),
    )
    use_async_checkpointing: bool = setting(False, "Write checkpoints while training goes on.")
    log_step_count_steps: int = setting(64, "Steps between the summaries of training speed.", minimum=1)
    skip_host_call: bool = setting(False, "Write no summaries of the losses and learning rates at each step.")
    random_seed: int | None = setting(
        None, "The seed for initial weights, shuffling and the controller's sampling.", minimum=0
    )

    # Data
    data_dir: str = setting(
        "", "The folder that holds the data sets; `null` for blank images.", is_path=True, resume="in_eval"
    )
    target_dataset: str = setting(
        "",
        "The target data set: a folder from make_records, relative to data_dir.",
        is_path=True,
        needed_in=TRAINING,
        unless=lambda settings: settings.data_dir,
        resume="in_eval",
    )
    target_num_classes: int | None = setting(
        None, "The number of target classes. By default, taken from the data.", minimum=2
    )
    subset_example_per_class: int = setting(
        0,
        "Train on only the first so many target images of each class; 0 for all.",
        minimum=0,
        resume="in_training",
    )
    image_size: int = setting(
        224,
        "Input image width and height in pixels.",
        minimum=8,
        aliases=("target_hw",),
        resume="always",
        affects_metrics=True,
    )
    src_hw: int = setting(
        28,
        "For the small network: images with this width and height are padded, not resized.",
        minimum=1,
        variant="small",
        resume="always",
        affects_metrics=True,
    )
    num_parallel_calls: int = setting(
        8, "The number of images that each input stream preprocesses at once.", minimum=1
    )
    skip_bad_records: bool = like(ReaderParams, "skip_bad_records")

    # Evaluation
    steps_per_eval: int = like(OptionalParams, "train_steps_per_eval", default=1251)
    eval_batch_size: int = setting(
        1024, "Images in an evaluation step, over all cores.", minimum=1, sharded_in=EVALUATING
    )
    eval_split: str | None = setting(None, "The split to evaluate on. By default test, or else validation.")
    ckpt_path: str | None = setting(
        None,
        "Use this checkpoint, not model_dir's newest.",
        is_path=True,
        aliases=("checkpoint_path",),
        modes=(EVAL, WEIGHTS),
    )
    cls_dense_name: str | None = setting(
        None,
        "The classification head to evaluate. By default, the target's.",
        choices=("dense", FINETUNE_HEAD, "final_target_dense"),
        modes=(EVAL,),
    )

    # Device
    num_cores: int = like(OptionalParams, "num_shards", aliases=("num_shards",))
    iterations_per_loop: int = like(OptionalParams, "iterations_per_loop", default=1251)
    precision: str = setting(
        "bfloat16",
        "The data type of the activations on a TPU.",
        choices=("bfloat16", "float32"),
        affects_metrics=True,
    )
    transpose_input: bool = setting(True, "Send images in the TPU's own layout. By default, only to a TPU.")
    master: str = setting("", "The address of a TensorFlow server to run on.")

    # Model
    resnet_depth: int = setting(
        50, "The ResNet's depth: 18, 34, 50, 101, 152 or 200.", variant="resnet", resume="fixed"
    )
    resnet_style: str = setting(
        "tpu",
        "Whose ResNet it is: tensorflow/tpu's, or torchvision's. They differ in the first pooling's padding, "
        "and below depth 50 in one shortcut. By default, that of the checkpoint that the run starts from.",
        choices=("tpu", TORCHVISION),
        variant="resnet",
        resume="fixed",
    )
    data_format: str = setting(
        "channels_last",
        "The tensor layout inside the ResNet.",
        choices=("channels_last", "channels_first"),
        variant="resnet",
    )
    dropblock_groups: str = setting(
        "",
        "The block groups that use DropBlock, such as 3,4. It needs ResNet-50 or deeper.",
        variant="resnet",
        resume="in_training",
    )
    dropblock_keep_prob: float = setting(
        0.9,
        "DropBlock's keep probability in the ResNet's group 4, at the last step.",
        above=0,
        maximum=1,
        variant="resnet",
        resume="in_training",
    )
    dropblock_size: int = setting(
        7,
        "The side of a block that DropBlock drops in the ResNet.",
        minimum=1,
        variant="resnet",
        resume="in_training",
    )
    dropout_rate: float = setting(
        0.0,
        "The dropout rate after each layer of the small network.",
        minimum=0,
        maximum=0.99,
        variant="small",
        resume="in_training",
    )

    # Learning rate. An optimizer's slots are of no use without the schedule that they were trained under.
    momentum: float = setting(
        0.9, "The momentum of the momentum optimizer.", minimum=0, maximum=1, resume="in_training"
    )
    ramp_prop: float = setting(
        0.0,
        "The fraction of the ResNet's schedule in which the learning rate rises to its peak.",
        minimum=0,
        variant="resnet",
        resume="in_training",
    )
    constant_prop: float = setting(
        0.0,
        "The fraction of the ResNet's schedule in which the learning rate stays at its peak.",
        minimum=0,
        variant="resnet",
        resume="in_training",
    )
    epsilon_prop: float = setting(
        0.0,
        "The fraction at the end of the ResNet's schedule that has a learning rate of 1e-6.",
        minimum=0,
        variant="resnet",
        resume="in_training",
    )
    lr_drop_steps: tuple[int, ...] = setting(
        (800,),
        "A step after which the small network's learning rates drop to a tenth. It may be repeated.",
        minimum=0,
        variant="small",
        resume="in_training",
    )

    def __post_init__(self) -> None:
        if self.resnet_depth not in RESNET_DEPTHS:
            raise UsageError(f"resnet_depth is {self.resnet_depth}; it must be one of {RESNET_DEPTHS}.")
        if self.dropblock_group_numbers and self.resnet_depth < 50:
            raise UsageError(
                f"dropblock_groups is set, but ResNet-{self.resnet_depth} has no bottleneck blocks to apply "
                "it to. Leave it out, or make resnet_depth 50 or more."
            )
        if self.ramp_prop + self.constant_prop + self.epsilon_prop >= 1 - 1e-9:
            raise UsageError(
                "ramp_prop, constant_prop and epsilon_prop leave no step for the cosine decay. "
                "Make their sum less than 1."
            )

    @property
    def is_small(self) -> bool:
        return self.model_type == "small"

    @property
    def variant(self) -> Variant:
        return VARIANTS[self.model_type]

    @property
    def uses_bfloat16(self) -> bool:
        return bool(self.use_tpu) and self.precision == "bfloat16"

    @property
    def image_shape(self) -> tuple[int, int, int]:
        return self.image_size, self.image_size, 1 if self.is_small else 3

    @property
    def dropblock_group_numbers(self) -> set[int]:
        groups = set(self.dropblock_groups.replace(",", " ").split())
        if not groups <= {"1", "2", "3", "4"}:
            raise UsageError(f"dropblock_groups is {self.dropblock_groups!r}; list some of 1,2,3,4.")
        return set(map(int, groups))

    @property
    def target_classes(self) -> int:
        # A listed name wins, because `resnet_params` carries a target_num_classes that means nothing.
        if classes := num_classes_map.get(self.target_dataset, self.target_num_classes):
            return classes
        raise UsageError(
            f"target_dataset is {self.target_dataset!r}, not in num_classes_map. Give target_num_classes."
        )


@dataclasses.dataclass(frozen=True)
class JointParams(UnreadByJointTraining, SharedParams):
    SMALL_DEFAULTS: ClassVar[Mapping[str, Any]] = {
        **_SMALL_DEFAULTS,
        "src_num_classes": 10,
        "train_batch_size": 128,
        "model_optimizer": "momentum",
        "dst_weight_decay": 0.0005,
        "loss_type": LEARNT_SCALE,
        "num_choices": 100,
        "rl_learning_rate": 0.001,
        "keep_checkpoint_max": 100,
    }

    mode: str = like(
        ProgramParams,
        "mode",
        help="What the command does. `weights` shows the learnt weight of each source class.",
        choices=(*READING_DATA, WEIGHTS),
    )
    source_dataset: str = like(
        SharedParams,
        "target_dataset",
        help="The source data set: a folder from make_records, relative to data_dir.",
        resume=None,
    )
    src_num_classes: int = setting(
        IMAGENET_LOGITS, "The number of source classes. By default, taken from the data.", minimum=2
    )
    train_batch_size: int = setting(
        1024,
        "Source images kept in a step, over all cores.",
        minimum=1,
        resume="in_training",
        sharded_in=TRAINING,
    )
    train_batch_size_multiplier: int = setting(
        5,
        "Source images that are drawn for each one that is kept.",
        minimum=1,
        aliases=("source_train_batch_multiplier",),
        resume="in_training",
    )
    target_train_batch_multiplier: int = setting(
        1,
        "The size of the target's training batch, as a multiple of train_batch_size.",
        minimum=1,
        resume="in_training",
    )
    target_batch_multiplier: int = setting(
        4,
        "The size of the target's batch that gives the reward, as a multiple of train_batch_size.",
        minimum=1,
        aliases=("target_val_batch_multiplier",),
        resume="in_training",
    )

    model_optimizer: str = setting(
        "rms", "The network's optimizer.", choices=("rms", "momentum"), resume="always"
    )
    base_learning_rate_scale: float = setting(
        0.001,
        "The ResNet's peak learning rate is this x train_batch_size / 2560.",
        minimum=0,
        resume="in_training",
    )
    learning_rate: float = setting(
        0.001, "The small network's initial learning rate.", minimum=0, variant="small", resume="in_training"
    )
    decay_steps: int = setting(
        40_000,
        "The length of the ResNet's learning rate schedule, and the first period of loss_type's factor d.",
        minimum=1,
        resume="in_training",
    )
    cosine_alpha: float = setting(
        0.01,
        "The minimum of loss_type's factor d, which is a cosine with restarts.",
        minimum=0,
        maximum=1,
        resume="in_training",
    )
    dst_weight_decay: float = setting(
        0.0, "The L2 penalty on all variables but batch norm's.", minimum=0, resume="in_training"
    )
    loss_type: int = setting(
        0,
        "What is added to the target's loss T, given the source's loss S and a decaying factor d. "
        "0: d S; 1: S; 2: d; 3: d (S - T); 4: S with a learnt scale; 5: 0.1 S; 6: nothing.",
        minimum=0,
        maximum=6,
        resume="always",
    )

    soft_weight: int = setting(
        0,
        "How source images are weighted. 0: keep the heaviest, and rescale their weights; "
        "1: keep all, without rescaling; 2: a softmax over those kept.",
        minimum=0,
        maximum=2,
        resume="in_training",
    )
    uniform_weight: int = setting(
        0, "With 1, the kept source images all have the weight 1.", minimum=0, maximum=1, resume="in_training"
    )
    num_choices: int = setting(
        10,
        "The number of weights that the controller can choose from for a class.",
        minimum=2,
        resume="always",
    )
    reward: str = setting(
        "accuracy",
        "What teaches the class weights. accuracy: the paper's one reward for all classes. "
        "mutual_information: how much each source class tells about the target's labels; it is far less "
        "noisy, and is not in the paper.",
        choices=("accuracy", MUTUAL_INFORMATION),
        resume="fixed",
    )
    rl_learning_rate: float = setting(0.1, "The controller's learning rate.", minimum=0, resume="in_training")
    loss_weight_scale: float = setting(
        1000.0,
        "With loss_type 4, the source loss's scale is the controller's action divided by this.",
        above=0,
        resume="in_training",
    )
    use_smooth_update: int = setting(
        0,
        "With 1 and loss_type 4, an action adjusts the source loss's scale, and does not set it.",
        minimum=0,
        maximum=1,
        resume="always",
    )
    first_pretrain_steps: int = setting(
        0,
        "Steps before the controller learns, and before loss_type 4 uses the source.",
        minimum=0,
        resume="in_training",
    )


@dataclasses.dataclass(frozen=True)
class FinetuneParams(UnreadByFinetuning, SharedParams):
    SMALL_DEFAULTS: ClassVar[Mapping[str, Any]] = {
        **_SMALL_DEFAULTS,
        "target_batch_size": 256,
        "target_base_learning_rate": 0.001,
        "weight_decay": 0.0005,
        "moving_average": False,
        "keep_checkpoint_max": 200,
    }

    train_steps: int = like(SharedParams, "train_steps", default=100)
    save_checkpoints_steps: int = like(SharedParams, "save_checkpoints_steps", default=1251)
    keep_checkpoint_max: int = like(SharedParams, "keep_checkpoint_max", default=100)
    target_num_classes: int | None = like(SharedParams, "target_num_classes", aliases=("src_num_classes",))
    dataset_split: str = setting("train", "The split to train on.", resume="in_training")
    target_batch_size: int = setting(
        1024,
        "Images in a training step, over all cores.",
        minimum=1,
        aliases=("train_batch_size",),
        resume="in_training",
        sharded_in=TRAINING,
    )
    optimizer: str = setting(
        "momentum", "The network's optimizer.", choices=("momentum", "RMS", "adam"), resume="always"
    )
    target_base_learning_rate: float = setting(
        0.01,
        "The ResNet's peak learning rate for a batch of 256, or the small network's initial one.",
        minimum=0,
        resume="in_training",
    )
    start_finetune_step: int = setting(
        0,
        "The step at which the ResNet's learning rate schedule begins.",
        minimum=0,
        variant="resnet",
        resume="in_training",
    )
    weight_decay: float = setting(
        4e-5,
        "The L2 penalty on the ResNet's variables but batch norm's, or on the small network's kernels.",
        minimum=0,
        resume="in_training",
    )
    label_smoothing: float = setting(
        0.0, "The label smoothing of the training loss.", minimum=0, maximum=1, resume="in_training"
    )
    moving_average: bool = setting(
        True,
        "Keep moving averages of the weights, and evaluate with them.",
        resume="always",
        affects_metrics=True,
    )


Settings = TypeVar("Settings", bound=SharedParams)


def settings_of(cls: type[Settings], params: Mapping[str, Any] | None) -> Settings:
    """As `from_params`, with the defaults of the `model_type`. A setting's own name wins over an alias."""
    given = dict(params or {})
    for field in fields_of(cls).values():
        for alias in given.keys() & field.rules.aliases:
            given.setdefault(field.name, given.pop(alias))
    settings = from_params(cls, given)
    if not settings.is_small:
        return settings
    defaults = dict(cls.SMALL_DEFAULTS)
    if cls is FinetuneParams and os.path.basename(settings.target_dataset.rstrip("/")) == "mnist":
        defaults["lr_drop_steps"] = (500, 1500)
    return from_params(cls, {**defaults, **given})
