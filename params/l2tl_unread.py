"""Settings that the original L2TL programs declare and never read. Old commands may still pass them."""

import dataclasses

from params.fields import setting

HELP = "No effect, as in the original."


@dataclasses.dataclass(frozen=True)
class UnreadByBoth:
    pre_train_steps: int | None = setting(None, HELP)
    finetune_steps: int | None = setting(None, HELP)
    ctrl_steps: int | None = setting(None, HELP)
    model_name: str | None = setting(None, HELP)
    inference_batch_sizes: tuple[int, ...] | None = setting(None, HELP)
    use_cosine_lr: int | None = setting(None, HELP)
    metric: str | None = setting(None, HELP)
    batch_norm_decay: float | None = setting(None, HELP)
    condv2: bool | None = setting(None, HELP)
    subset_idx: int | None = setting(None, HELP)
    num_train_images: int | None = setting(None, HELP)
    num_eval_images: int | None = setting(None, HELP)
    base_learning_rate: float | None = setting(None, HELP)
    enable_lars: bool | None = setting(None, HELP)
    num_label_classes: int | None = setting(None, HELP)
    use_cache: bool | None = setting(None, HELP)
    poly_rate: float | None = setting(None, HELP)
    rl_delay_steps: int | None = setting(None, HELP)


@dataclasses.dataclass(frozen=True)
class UnreadByJointTraining(UnreadByBoth):
    label_smoothing: float | None = setting(None, HELP)
    src_label_smoothing: float | None = setting(None, HELP)
    weight_decay: float | None = setting(None, HELP)
    reset_dense_layer: bool | None = setting(None, HELP)
    dst_add_dropout: bool | None = setting(None, HELP)
    load_pretrain_dense: int | None = setting(None, HELP)
    multi_cls_branch: int | None = setting(None, HELP)
    src_multi_branch: int | None = setting(None, HELP)
    profile_every_n_steps: int | None = setting(None, HELP)
    extra: str | None = setting(None, HELP)


@dataclasses.dataclass(frozen=True)
class UnreadByFinetuning(UnreadByBoth):
    source_dataset: str | None = setting(None, HELP)
    rl_learning_rate: float | None = setting(None, HELP)
