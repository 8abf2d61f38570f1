"""Learning to Transfer Learn: the `model_fn`s of joint training and of fine-tuning, for a TPUEstimator."""

from model_fns.resnet_l2tl.finetuning import get_model_fn
from model_fns.resnet_l2tl.joint import get_src_num_classes, train_model_fn

__all__ = ["get_model_fn", "get_src_num_classes", "train_model_fn"]
