"""L2TL's settings: the flags of `bin.l2tl_main` and `bin.finetune_main`, and the `model_fn`s' params.

The declared defaults are the ResNet's. `model_type=small` replaces some; `settings_of` sees to that.
"""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar, cast

from estimators.errors import UsageError
from params.common import ContinuousEvalParams, DeviceParams
from params.fields import fields_of, from_params, setting
from params.l2tl_unread import UnreadByFinetuning, UnreadByJointTraining

RESNET_DEPTHS = (18, 34, 50, 101, 152, 200)
IMAGENET_LOGITS = 1001
NO_DATA = "null"  # As data_dir, it asks for blank images.
LEARNT_SCALE = 4  # The loss_type in which the controller also scales the source's loss.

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

_MODES = ("train_and_eval", "train", "eval")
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
class SharedParams(ContinuousEvalParams, DeviceParams):
    SMALL_DEFAULTS: ClassVar[Mapping[str, Any]]

    # Run
    mode: str = setting("train_and_eval", "What to do.", choices=_MODES)
    model_type: str = setting("resnet", "The network, and its set of defaults.", choices=tuple(VARIANTS))
    model_dir: str | None = setting(None, "Where checkpoints, summaries and results go.", is_path=True)
    param_overrides: tuple[str, ...] = setting((), "name=value; repeatable. It overrides param_file.")
    warm_start_ckpt_path: str | None = setting(
        None, "A checkpoint to take the first weights from.", is_path=True, aliases=("warm_start_from",)
    )
    train_steps: int = setting(120_000, "The step to stop at.", minimum=1)
    save_checkpoints_steps: int = setting(100, "Steps between checkpoints.", minimum=1)
    keep_checkpoint_max: int = setting(50, "Checkpoints to keep; 0 for all.", minimum=0)
    use_async_checkpointing: bool = setting(False, "Write checkpoints while training goes on.")
    log_step_count_steps: int = setting(64, "Steps between the summaries of speed.", minimum=1)
    skip_host_call: bool = setting(False, "Write no summaries of losses and rates at each step.")
    random_seed: int | None = setting(None, "Seeds initial weights, shuffling and draws.", minimum=0)

    # Data
    data_dir: str = setting("", "The folder that holds the data sets; `null` for blank images.", is_path=True)
    target_dataset: str = setting("", "The target's shards: a folder, relative to data_dir.", is_path=True)
    target_num_classes: int | None = setting(None, "By default, taken from the data.", minimum=2)
    subset_example_per_class: int = setting(
        0, "Train on only the first so many target images of each class; 0 for all.", minimum=0
    )
    image_size: int = setting(224, "The side of the network's input.", minimum=8, aliases=("target_hw",))
    src_hw: int = setting(28, "Small: images with this side are padded, not resized.", minimum=1)
    num_parallel_calls: int = setting(8, "Images that each stream prepares at once.", minimum=1)
    skip_bad_records: bool = setting(False, "Go on past unreadable records, and report how many there were.")

    # Evaluation
    steps_per_eval: int = setting(1251, "Steps between evaluations in train_and_eval mode.", minimum=1)
    eval_batch_size: int = setting(1024, "Images in an evaluation step, over all cores.", minimum=1)
    eval_split: str | None = setting(None, "The split to score. By default test, or else validation.")
    ckpt_path: str | None = setting(
        None, "Use this checkpoint, not model_dir's newest.", is_path=True, aliases=("checkpoint_path",)
    )
    cls_dense_name: str | None = setting(
        None,
        "The head to score. By default, the target's.",
        choices=("dense", FINETUNE_HEAD, "final_target_dense"),
    )

    # Device
    num_cores: int = setting(8, "TPU cores.", minimum=1, aliases=("num_shards",))
    iterations_per_loop: int = setting(1251, "Steps that a TPU runs before it returns.", minimum=1)
    precision: str = setting("bfloat16", "Of the activations on a TPU.", choices=("bfloat16", "float32"))
    transpose_input: bool = setting(True, "Send images in the TPU's own layout. By default, only to a TPU.")
    master: str = setting("", "The address of a TensorFlow server to run on.")

    # Model
    resnet_depth: int = setting(50, "ResNet: 18, 34, 50, 101, 152 or 200.")
    data_format: str = setting(
        "channels_last", "ResNet: the layout inside the network.", choices=("channels_last", "channels_first")
    )
    dropblock_groups: str = setting("", "ResNet 50 and up: the block groups with DropBlock, such as 3,4.")
    dropblock_keep_prob: float = setting(0.9, "ResNet: in group 4, at the last step.", above=0, maximum=1)
    dropblock_size: int = setting(7, "ResNet: the side of a dropped block.", minimum=1)
    dropout_rate: float = setting(0.0, "Small: after each layer.", minimum=0, maximum=0.99)

    # Learning rate
    momentum: float = setting(0.9, "Of the momentum optimizer.", minimum=0, maximum=1)
    ramp_prop: float = setting(0.0, "ResNet: the share of the schedule that rises to the peak.", minimum=0)
    constant_prop: float = setting(0.0, "ResNet: the share that then stays at the peak.", minimum=0)
    epsilon_prop: float = setting(0.0, "ResNet: the share at the end with a rate of 1e-6.", minimum=0)
    lr_drop_steps: tuple[int, ...] = setting(
        (800,), "Small: after this step, rates drop to a tenth; repeatable.", minimum=0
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

    mode: str = setting(
        "train_and_eval", "`weights` shows the classes' weights.", choices=(*_MODES, "weights")
    )
    source_dataset: str = setting("", "The source's shards: a folder, relative to data_dir.", is_path=True)
    src_num_classes: int = setting(IMAGENET_LOGITS, "By default, taken from the data.", minimum=2)
    train_batch_size: int = setting(1024, "Source images kept in a step, over all cores.", minimum=1)
    train_batch_size_multiplier: int = setting(
        5, "Source images drawn for each one kept.", minimum=1, aliases=("source_train_batch_multiplier",)
    )
    target_train_batch_multiplier: int = setting(1, "The l2l_train batch, in batches.", minimum=1)
    target_batch_multiplier: int = setting(
        4,
        "The l2l_valid batch that gives the reward, in batches.",
        minimum=1,
        aliases=("target_val_batch_multiplier",),
    )

    model_optimizer: str = setting("rms", "For the network.", choices=("rms", "momentum"))
    base_learning_rate_scale: float = setting(
        0.001, "ResNet: the peak rate is this x batch / 2560.", minimum=0
    )
    learning_rate: float = setting(0.001, "Small: the first rate.", minimum=0)
    decay_steps: int = setting(40_000, "The ResNet's schedule, and the first period of d (below).", minimum=1)
    cosine_alpha: float = setting(0.01, "The floor of d, a cosine with restarts.", minimum=0, maximum=1)
    dst_weight_decay: float = setting(0.0, "L2 penalty on all but batch norm.", minimum=0)
    loss_type: int = setting(
        0,
        "What is added to the target's loss T, given the source's S. 0: d S; 1: S; 2: d; 3: d (S - T); "
        "4: S with a learnt scale; 5: 0.1 S; 6: nothing.",
        minimum=0,
        maximum=6,
    )

    soft_weight: int = setting(
        0,
        "1: keep every source image, without rescaling. 2: a softmax over those kept.",
        minimum=0,
        maximum=2,
    )
    uniform_weight: int = setting(0, "1: the kept source images all weigh 1.", minimum=0, maximum=1)
    num_choices: int = setting(10, "The weights that a class can have.", minimum=2)
    rl_learning_rate: float = setting(0.1, "The controller's rate.", minimum=0)
    loss_weight_scale: float = setting(1000.0, "The learnt scale is its action divided by this.", above=0)
    use_smooth_update: int = setting(0, "1: an action nudges the learnt scale.", minimum=0, maximum=1)
    first_pretrain_steps: int = setting(
        0, "Steps before the controller learns, and before loss_type 4 uses the source.", minimum=0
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

    train_steps: int = setting(100, "The step to stop at.", minimum=1)
    save_checkpoints_steps: int = setting(1251, "Steps between checkpoints.", minimum=1)
    keep_checkpoint_max: int = setting(100, "Checkpoints to keep; 0 for all.", minimum=0)
    target_num_classes: int | None = setting(
        None, "By default, taken from the data.", minimum=2, aliases=("src_num_classes",)
    )
    dataset_split: str = setting("train", "The split to train on.")
    target_batch_size: int = setting(
        1024, "Images in a training step, over all cores.", minimum=1, aliases=("train_batch_size",)
    )
    optimizer: str = setting("momentum", "For the network.", choices=("momentum", "RMS", "adam"))
    target_base_learning_rate: float = setting(
        0.01, "ResNet: the peak rate for a batch of 256. Small: the first rate.", minimum=0
    )
    start_finetune_step: int = setting(0, "ResNet: the step at which the schedule begins.", minimum=0)
    weight_decay: float = setting(4e-5, "L2 penalty on all but batch norm. Small: on kernels.", minimum=0)
    label_smoothing: float = setting(0.0, "Of the training loss.", minimum=0, maximum=1)
    moving_average: bool = setting(True, "Keep averages of the weights, and evaluate with them.")


Settings = TypeVar("Settings", bound=SharedParams)


def settings_of(cls: type[Settings], params: Mapping[str, Any] | None) -> Settings:
    """As `from_params`, with the defaults of the `model_type`. A setting's own name wins over an alias."""
    given = dict(params or {})
    for field in fields_of(cast(type, cls)).values():
        for alias in given.keys() & field.rules.aliases:
            given.setdefault(field.name, given.pop(alias))
    settings = from_params(cls, given)
    if not settings.is_small:
        return settings
    defaults = dict(cls.SMALL_DEFAULTS)
    if cls is FinetuneParams and os.path.basename(settings.target_dataset.rstrip("/")) == "mnist":
        defaults["lr_drop_steps"] = (500, 1500)
    return from_params(cls, {**defaults, **given})
